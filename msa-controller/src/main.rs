//! Gives each member of a mesh a ManagedServiceAccount, whose token its peers read it with.

mod reconcile;

use clap::Parser;
use mesh_api::Controller;
use mesh_api::duration::parse_duration;
use mesh_common::runtime;
use mesh_model::discovery::revocation::ledger::Timing;
use std::time::Duration;

/// Gives each cluster of a MultiClusterMesh a short-lived identity.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,

    /// How long an exposed identity waits for reachable readers that have not applied its successor
    #[arg(long, default_value = "1h", value_parser = parse_duration)]
    revocation_deadline: Duration,

    /// The least time between the starts of two automatic rounds of revocation
    #[arg(long, default_value = "1m", value_parser = parse_duration)]
    revocation_interval: Duration,
}

fn main() -> anyhow::Result<()> {
    let Cli { flags, revocation_deadline, revocation_interval } = Cli::parse();
    let timing = Timing { revocation_deadline, revocation_interval };
    runtime::run(Controller::Msa, flags, |runtime| reconcile::Accounts::watch(runtime, timing))
}
