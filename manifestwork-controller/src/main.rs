//! Delivers what is staged to the clusters of a mesh, and derives the mesh's `Ready`.

mod reconcile;

use clap::Parser;
use mesh_api::controllers::Controller;
use mesh_common::runtime;

/// Delivers the secrets and the operator of a MultiClusterMesh to its clusters.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    runtime::run(Controller::Manifestwork, cli.flags, reconcile::Delivery::watch)
}
