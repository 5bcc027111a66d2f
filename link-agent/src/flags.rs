//! The command line.

use mesh_api::link;
use mesh_common::process::{Address, Telemetry, parse_address, seconds};
use mesh_model::link_agent::outage::Pace;
use std::time::Duration;

/// Relays istiod's reads to the peers of this cluster, and reports on those links.
#[derive(clap::Parser)]
#[command(version, args_override_self = true)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// The control-plane namespace, in which the agent runs
    #[arg(long, env = "POD_NAMESPACE", default_value = "istio-system")]
    pub namespace: String,

    /// Where to serve the relay: host:port or :port
    #[arg(long, default_value = ":8443", value_parser = parse_address)]
    pub listen: Address,

    /// How istiod reaches the relay [default: the agent's Service]
    #[arg(long, value_parser = parse_url)]
    advertise_url: Option<String>,

    /// How long a silent leader keeps its Lease
    #[arg(long, default_value = "15s", value_parser = seconds(3..=600))]
    pub lease_duration: Duration,

    /// How often a working link and its gateway are checked
    #[arg(long, default_value = "1m", value_parser = seconds(1..=3600))]
    pub probe_interval: Duration,

    /// How long a watch may be silent before it is ended. A publisher gives a sign of life every 25s
    #[arg(long, default_value = "55s", value_parser = seconds(1..=3600))]
    pub watch_silence: Duration,

    #[command(flatten)]
    pub telemetry: Telemetry,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Takes one step towards a root of this cluster's own, if the mesh no longer renews its CA
    OwnRoot(crate::own_root::Flags),
}

impl Flags {
    pub fn pace(&self) -> Pace {
        Pace { interval: self.probe_interval }
    }

    pub fn relay_url(&self) -> String {
        let service = || format!("https://{}.{}.svc:{}", link::AGENT, self.namespace, link::PORT);
        self.advertise_url.clone().unwrap_or_else(service)
    }
}

fn parse_url(text: &str) -> Result<String, &'static str> {
    match text.parse::<http::Uri>() {
        Ok(url) if url.scheme_str() == Some("https") && url.query().is_none() => Ok(text.into()),
        _ => Err("write https://host:port"),
    }
}
