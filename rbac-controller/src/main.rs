//! Grants each member's identity the right to read that member, and keeps the mesh CRD installed.

mod crd;
mod grant;
mod reader_role;
mod reconcile;

use clap::{ArgAction, Parser};
use mesh_common::{controllers::Controller, runtime};

/// Grants the identities of a MultiClusterMesh their rights.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,

    #[command(flatten)]
    role: reader_role::RoleFlags,

    /// Install the MultiClusterMesh CRD and keep it current
    #[arg(long, default_value_t = true, action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    manage_crd: bool,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    runtime::run(Controller::Rbac, cli.flags, |runtime| {
        if cli.manage_crd {
            crd::maintain(runtime);
        }
        Ok(reconcile::Grants::watch(runtime, cli.role))
    })
}
