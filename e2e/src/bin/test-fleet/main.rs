//! `make test-fleet`: follows the walk-through on a real fleet, and counts failed calls through each event.

mod cluster;
mod fleet;
mod sample;
mod setup;
mod steps;
mod traffic;

use anyhow::{Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use fleet::Fleet;
use std::{path::PathBuf, time::Instant};
use steps::Step;

/// Needs a hub and two clusters with OCM and its managed-serviceaccount add-on, cert-manager on the hub, and Sail and
/// load balancers on the clusters. It removes what it made.
#[derive(Parser)]
pub struct Cli {
    /// The kubeconfig context of the hub
    #[arg(long)]
    hub: String,

    /// The contexts of two of its clusters. The callers run on the first
    #[arg(long, num_args = 2, required = true)]
    clusters: Vec<String>,

    /// Our image with its tag, which all three can pull
    #[arg(long)]
    image: String,

    /// The chart of an earlier release. That is installed first, and the first step is an upgrade
    #[arg(long, requires = "from_image")]
    from_chart: Option<PathBuf>,

    /// The image of that release, with its tag
    #[arg(long, requires = "from_chart")]
    from_image: Option<String>,

    /// The link agent's image for the step agent-image. The default is the same image by its digest
    #[arg(long)]
    next_image: Option<String>,

    /// The version of Istio to start with
    #[arg(long, default_value = "v1.30.3")]
    istio_version: String,

    /// The version of Istio for the step version
    #[arg(long, default_value = "v1.30.2")]
    next_istio_version: String,

    /// A YAML file with what the fleet needs in spec.controlPlane.istio, such as values or gateway
    #[arg(long)]
    istio: Option<PathBuf>,

    /// Run only these steps, in this order
    #[arg(long, value_delimiter = ',')]
    steps: Vec<Step>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let fleet = Fleet::connect(Cli::parse()).await?;
    setup::check_is_unused(&fleet).await?;
    let result = tokio::select! {
        result = run(&fleet) => result,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
    };
    if let Err(error) = &result {
        eprintln!("{error:#}\n{}", fleet.describe().await);
    }
    println!("Removing what the test made");
    let removed = setup::remove(&fleet).await;
    result.and(removed)
}

async fn run(fleet: &Fleet) -> Result<()> {
    setup::install(fleet).await?;
    let began = Instant::now();
    setup::create_mesh(fleet).await?;
    fleet.mesh.steady(2).await?;
    println!("The mesh was ready after {} s", began.elapsed().as_secs());
    sample::deploy(fleet).await?;
    println!("A call crossed after {} s\n", began.elapsed().as_secs());

    let steps = if fleet.cli.steps.is_empty() { Step::value_variants() } else { &fleet.cli.steps };
    let mut failed_steps = Vec::new();
    println!("{:<20}{:>8}{:>20}{:>20}", "Step", "Seconds", "Kept connections", "New connections");
    for step in fleet.cli.from_chart.iter().map(|_| &Step::Upgrade).chain(steps) {
        step.prepare(fleet).await?;
        let (began, before) = (Instant::now(), traffic::Mark::now(fleet, step.services()).await?);
        let result = step.run(fleet).await;
        let calls = before.calls_since(fleet).await?;
        println!("{:<20}{:>8}{calls}", step.to_string(), began.elapsed().as_secs());
        result?;
        if calls.any_failed() {
            failed_steps.push(step.to_string());
        }
    }
    ensure!(failed_steps.is_empty(), "calls failed in: {}", failed_steps.join(", "));
    println!("\nNo call failed");
    Ok(())
}
