//! Delivers what is staged to the clusters of a mesh, and derives the mesh's `Ready`.

mod cacerts;
mod claim;
mod content;
mod namespace;
mod operator;
mod peers;
mod ready;
mod reconcile;
mod wanted;

use clap::Parser;
use mesh_common::{controllers::Controller, runtime};

/// Delivers the secrets and the operator of a MultiClusterMesh to its clusters.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    runtime::run(Controller::Manifestwork, cli.flags, |runtime| Ok(reconcile::Delivery::watch(runtime)))
}
