//! The values of flags that several binaries take.

use clap::ValueEnum;
use mesh_api::duration::parse_duration;
use std::{ops::RangeInclusive, time::Duration};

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
