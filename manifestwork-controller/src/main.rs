//! Delivers what is staged to the clusters of a mesh, and derives the mesh's `Ready`.

mod addons;
mod reconcile;

use clap::Parser;
use mesh_api::Controller;
use mesh_common::runtime;
use mesh_model::discovery::agent::{AgentSettings, PodSettings};

/// Delivers the secrets and the operator of a MultiClusterMesh to its clusters.
#[derive(Parser)]
#[command(version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: runtime::Flags,

    /// The image of the link agent, which the clusters must be able to pull
    #[arg(long, value_parser = AgentSettings::parse_image)]
    agent_image: Option<String>,

    /// Pull secrets, resources, placement and environment of the link agent's pods, as JSON
    #[arg(long, default_value = "{}", value_parser = PodSettings::parse)]
    agent_pod: PodSettings,

    /// The port of the publisher's pods, which each cluster's API server must be able to reach
    #[arg(long, default_value = "15017", value_parser = AgentSettings::parse_port)]
    publisher_port: u16,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    let agent =
        AgentSettings { image: cli.agent_image, pod: cli.agent_pod, publisher_port: cli.publisher_port };
    runtime::run(Controller::Manifestwork, cli.flags, |runtime| reconcile::Delivery::watch(runtime, agent))
}
