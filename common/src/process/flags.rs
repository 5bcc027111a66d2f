//! The flags, and kinds of value, that several binaries take.

use clap::{Args, ValueEnum};
use mesh_api::duration::parse_duration;
use std::{ops::RangeInclusive, time::Duration};

#[derive(Args, Clone, Debug)]
pub struct Telemetry {
    /// Where to serve /metrics: host:port, :port, or 0 for nowhere
    #[arg(long, default_value = ":8080", value_parser = parse_address)]
    pub metrics_addr: Address,

    /// Where to serve /healthz and /readyz: host:port, :port, or 0 for nowhere
    #[arg(long, default_value = ":8081", value_parser = parse_address)]
    pub health_probe_addr: Address,

    /// error, warn, info, debug or trace
    #[arg(long, default_value = "info")]
    pub log_level: tracing::Level,

    #[arg(long, default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Nowhere,
    EveryInterface(u16),
    Host(String),
}

pub fn parse_address(text: &str) -> Result<Address, &'static str> {
    match text.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
        Some(("", Ok(port))) => Ok(Address::EveryInterface(port)),
        Some((_, Ok(_))) => Ok(Address::Host(text.into())),
        None if text == "0" => Ok(Address::Nowhere),
        _ => Err("write host:port, :port, or 0 for nowhere"),
    }
}

pub fn seconds(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| match parse_duration(text)?.as_secs() {
        seconds if range.contains(&seconds) => Ok(Duration::from_secs(seconds)),
        _ => Err(format!("it must be from {}s to {}s", range.start(), range.end())),
    }
}
