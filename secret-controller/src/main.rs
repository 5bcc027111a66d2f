//! Builds what the clusters of a mesh need from each other, and stages it for delivery.

mod reconcile;

use clap::Parser;
use mesh_api::Controller;
use mesh_common::runtime;

/// Stages the remote secrets and CAs of a MultiClusterMesh.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    runtime::run(Controller::Secret, cli.flags, reconcile::Secrets::watch)
}
