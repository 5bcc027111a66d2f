//! Gives each member of a mesh a ManagedServiceAccount, whose token its peers read it with.

mod account;
mod ledger;
mod progress;
mod reconcile;

use clap::Parser;
use mesh_common::{controllers::Controller, runtime};

/// Gives each cluster of a MultiClusterMesh a short-lived identity.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,

    #[command(flatten)]
    timing: ledger::Timing,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    runtime::run(Controller::Msa, cli.flags, |runtime| Ok(reconcile::Identities::watch(runtime, cli.timing)))
}
