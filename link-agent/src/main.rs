//! Stands between a cluster's istiod and its peers' publishers.
//!
//! Every replica runs the [`relay`]. The replica that has the Lease is also the [`leader`], which probes the
//! links and writes. The two meet in the last-good Secrets, and in each replica's account of its [`traffic`].
//! The same binary is the job that moves a cluster to its [`own_root`].

mod caches;
mod config_map;
mod flags;
mod identity;
mod leader;
mod metrics;
mod own_root;
mod relay;
mod run;
mod traffic;
mod upstream;

use clap::Parser;
use mesh_api::link;
use mesh_common::process;

/// glibc's allocator keeps the memory of a burst of unread answers for good.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let flags = flags::Flags::parse();
    process::init_logging(link::COMPONENT, &flags.telemetry);
    // One thread copies bytes faster than istiod decodes them.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = match &flags.command {
        Some(flags::Command::OwnRoot(own)) => runtime.block_on(own_root::run(own, &flags.namespace)),
        None => runtime.block_on(run::run(flags)),
    };
    // A DNS lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    result
}
