//! `make bench`: release binaries against a real hub, with stand-ins and no spoke API servers.

mod floor;
mod meter;
mod scenarios;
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
    /// 100 clusters, and no work status reported
    Unreported,
    #[value(name = "10")]
    Ten,
    #[value(name = "100")]
    Hundred,
    #[value(name = "500")]
    FiveHundred,
    /// 2,000 clusters in 200 meshes
    ManyMeshes,
    /// 200 clusters with 7.5 KB CA bundles
    LargeCas,
    /// A core and 499 edges, and then all of them failing
    Star,
    /// One round of revocation at 100 clusters
    Revocation,
    /// Leader handover
    Failover,
}

impl Scenario {
    async fn run(self, table: &Table, sandbox: &Sandbox) -> Result<()> {
        match self {
            Self::Unreported => scenarios::unreported(table, sandbox).await,
            Self::Ten => scenarios::one_mesh(table, sandbox, 10).await,
            Self::Hundred => scenarios::one_mesh(table, sandbox, 100).await,
            Self::FiveHundred => scenarios::one_mesh(table, sandbox, 500).await,
            Self::ManyMeshes => scenarios::many_meshes(table, sandbox).await,
            Self::LargeCas => scenarios::large_cas(table, sandbox).await,
            Self::Star => scenarios::star(table, sandbox).await,
            Self::Revocation => scenarios::revocation(table, sandbox).await,
            Self::Failover => scenarios::failover(table, sandbox).await,
        }
    }
}

async fn hub() -> Result<Sandbox> {
    // A restarted controller would have to wait out the lease.
    let launch = Launch::with(&["--leader-elect=false"]);
    let options = Options { for_benchmark: true, values: json!({}), launch, ..Options::default().direct() };
    let sandbox = Sandbox::new(&options).await?;
    // The API server delays each create by two seconds while its CRD is under five seconds old.
    sleep(Duration::from_secs(6)).await;
    Ok(sandbox)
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
        let sandbox = &hub().await?;
        tokio::select! {
            result = scenario.run(table, sandbox) => result?,
            error = controller_ends(sandbox) => return Err(error),
        }
    }
    ensure!(table.missed() == 0, "{} targets were missed", table.missed());
    Ok(())
}
