//! Grants each member's identity the right to read that member, and keeps our CRDs installed.

mod crd;
mod reconcile;

use clap::{ArgAction, Parser};
use mesh_api::Controller;
use mesh_common::runtime;
use mesh_model::discovery::grants::{ExtraRules, RoleSettings, parse_rules};

/// Grants the identities of a MultiClusterMesh their rights.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,

    /// Rules to add to the reader role, as a JSON list of PolicyRules
    #[arg(long, value_parser = parse_rules, default_value = "[]")]
    extra_reader_rules: ExtraRules,

    /// Bind this ClusterRole, which each cluster already has, instead of our reader role
    #[arg(long, conflicts_with = "extra_reader_rules")]
    existing_cluster_role: Option<String>,

    /// Install the CRDs of MultiClusterMesh and MeshMember, and keep them current
    #[arg(long, default_value_t = true, action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    manage_crd: bool,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    let role = RoleSettings {
        extra_rules: cli.extra_reader_rules,
        existing_cluster_role: cli.existing_cluster_role,
    };
    runtime::run(Controller::Rbac, cli.flags, |runtime| {
        if cli.manage_crd {
            mesh_api::crd::all().into_iter().for_each(|definition| crd::maintain(runtime, definition));
        }
        reconcile::Grants::watch(runtime, role)
    })
}
