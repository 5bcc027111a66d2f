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
use mesh_common::process::{self, Address, Telemetry, parse_address};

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

    /// How often a quiet watch gets a bookmark, and has its token looked at again
    #[arg(long, default_value = "25s", value_parser = process::seconds(1..=25))]
    pub sign_of_life: std::time::Duration,

    #[command(flatten)]
    telemetry: Telemetry,
}

fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    process::init_logging(mesh_api::publisher::COMPONENT, &flags.telemetry);
    // Each change is compressed once for all readers, so one thread is enough.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run::run(flags))
}

#[cfg(test)]
mod tests;
