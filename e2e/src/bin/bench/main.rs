//! `make bench`: the image's binaries with their default settings, against real API servers and stand-ins.

mod failover;
mod fleet;
mod floor;
mod full_mesh;
mod meter;
mod plugin;
mod relay;
mod shapes;
mod table;

use anyhow::{Error, Result, ensure};
use clap::{Parser, ValueEnum};
use mesh_e2e::{Options, Sandbox, controller::Launch};
use serde_json::json;
use std::time::Duration;
use table::Table;
use tokio::time::sleep;

#[derive(Parser)]
struct Cli {
    /// All of them, unless some are named
    scenarios: Vec<Scenario>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scenario {
    #[value(name = "3")]
    Three,
    #[value(name = "100")]
    Hundred,
    #[value(name = "500")]
    FiveHundred,
    /// A departure at 60 clusters, in mode Direct
    Direct,
    /// 2,000 clusters in 200 meshes
    ManyMeshes,
    /// A core and 499 edges, all of them failing
    Failing,
    /// A hub that is full of other people's Secrets and works
    Unrelated,
    /// A cluster makes 500 Secrets of 1 MiB that look like tokens and CAs, and another leaves
    Flood,
    /// 2,000 injected pods through the publisher, beside a direct remote secret. ISTIO adds a real istiod
    Publisher,
    /// The same comparison with 3,000 Services, of which ten have 1,000 endpoints
    PublisherServices,
    /// The publisher with 5,000 and 50,000 pods, and with 100 readers
    PublisherMemory,
    /// 2,000 watches on 100 sources through a real link agent, and that agent at rest
    RelayWatches,
    /// 4,000 answers of a real link agent that nobody reads
    RelayStalls,
    /// Leader handover
    Failover,
}

impl Scenario {
    async fn run(self, table: &Table, sandbox: &Sandbox) -> Result<()> {
        match self {
            Self::Three => full_mesh::relayed(table, sandbox, 3).await,
            Self::Hundred => full_mesh::relayed(table, sandbox, 100).await,
            Self::FiveHundred => full_mesh::relayed(table, sandbox, 500).await,
            Self::Direct => full_mesh::direct(table, sandbox).await,
            Self::ManyMeshes => shapes::many_meshes(table, sandbox).await,
            Self::Failing => shapes::failing(table, sandbox).await,
            Self::Unrelated => shapes::unrelated(table, sandbox).await,
            Self::Flood => shapes::flood(table, sandbox).await,
            Self::Publisher => relay::publisher::run(table, sandbox).await,
            Self::PublisherServices => relay::services::run(table, sandbox).await,
            Self::PublisherMemory => relay::memory::run(table, sandbox).await,
            Self::RelayWatches => relay::watches::run(table, sandbox).await,
            Self::RelayStalls => relay::stalls::run(table, sandbox).await,
            Self::Failover => failover::run(table, sandbox).await,
        }
    }

    /// None of the tests' shortcuts is taken.
    async fn sandbox(self) -> Result<Sandbox> {
        let spokes: &[&str] = match self {
            Self::Publisher
            | Self::PublisherServices
            | Self::PublisherMemory
            | Self::RelayWatches
            | Self::RelayStalls => &[relay::READER, relay::SOURCE],
            _ => &[],
        };
        let options = Options {
            for_benchmark: true,
            values: json!({"withdrawalDelay": "1m"}),
            launch: Launch::default(),
            agent_args: Vec::new(),
            ..Options::spokes(spokes)
        };
        let (sandbox, _) = options.start().await?;
        // The API server delays each create by two seconds while its CRD is under five seconds old.
        sleep(Duration::from_secs(6)).await;
        Ok(sandbox)
    }
}

/// A scenario would wait for an hour for the work of a controller that has ended.
async fn controller_ends(sandbox: &Sandbox) -> Error {
    loop {
        if let Err(error) = sandbox.check_replicas_run() {
            return error;
        }
        sleep(Duration::from_secs(1)).await;
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let named = Cli::parse().scenarios;
    let table = &Table::default();
    println!(
        "CRDs: {}",
        if mesh_e2e::crds::real_folder().is_some() { "real" } else { "derived; set MESH_CRDS" }
    );
    for scenario in if named.is_empty() { Scenario::value_variants() } else { &named } {
        println!("\n### {scenario:?}\n\n| Measure | Result | Target |\n|---|---|---|");
        let sandbox = &scenario.sandbox().await?;
        tokio::select! {
            result = scenario.run(table, sandbox) => result?,
            error = controller_ends(sandbox) => return Err(error),
        }
    }
    ensure!(table.missed() == 0, "{} targets were missed", table.missed());
    Ok(())
}
