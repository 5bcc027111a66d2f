//! Serves a cluster's peers only what their istiods need, from memory.
//!
//! [`source`] follows the cluster's API server, and [`rebuild`]s each object from the [`fields`] that are allowed. A
//! [`collection`] keeps those and their recent changes. The [`server`] has each token [`review`]ed, and then [`answer`]s.

mod answer;
mod collection;
mod fields;
mod gzip;
mod identity;
mod metrics;
mod rebuild;
mod request;
mod review;
mod run;
mod server;
mod source;

use clap::Parser;
use mesh_common::process::{self, Address, LogFormat, parse_address};

/// Serves the peers of this cluster what their istiods need.
#[derive(Parser)]
#[command(version, args_override_self = true)]
pub struct Flags {
    /// The control-plane namespace, in which the publisher runs
    #[arg(long, env = "POD_NAMESPACE", default_value = "istio-system")]
    namespace: String,

    /// Where to serve readers: host:port or :port
    #[arg(long, default_value = ":15017", value_parser = parse_address)]
    listen: Address,

    /// Where to serve /metrics: host:port, :port, or 0 for nowhere
    #[arg(long, default_value = ":8080", value_parser = parse_address)]
    metrics_addr: Address,

    /// Where to serve /healthz and /readyz: host:port, :port, or 0 for nowhere
    #[arg(long, default_value = ":8081", value_parser = parse_address)]
    health_probe_addr: Address,

    /// How often a quiet watch gets a bookmark, and has its token looked at again
    #[arg(long, default_value = "25s", value_parser = process::seconds(1..=25))]
    pub sign_of_life: std::time::Duration,

    /// error, warn, info, debug or trace
    #[arg(long, default_value = "info")]
    log_level: tracing::Level,

    #[arg(long, default_value = "text")]
    log_format: LogFormat,
}

fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    process::init_logging(mesh_api::publisher::COMPONENT, flags.log_level, flags.log_format);
    // Each change is compressed once for all readers, so one thread is enough.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run::run(flags))
}

#[cfg(test)]
mod tests;
