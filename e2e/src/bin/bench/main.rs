//! `make bench`: release binaries against a real hub, with stand-ins and no spoke API servers.

mod floor;
mod meter;
mod scenarios;
mod table;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use table::Table;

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
        match scenario {
            Scenario::Unreported => scenarios::unreported(table).await,
            Scenario::Ten => scenarios::one_mesh(table, 10).await,
            Scenario::Hundred => scenarios::one_mesh(table, 100).await,
            Scenario::FiveHundred => scenarios::one_mesh(table, 500).await,
            Scenario::ManyMeshes => scenarios::many_meshes(table).await,
            Scenario::LargeCas => scenarios::large_cas(table).await,
            Scenario::Star => scenarios::star(table).await,
            Scenario::Revocation => scenarios::revocation(table).await,
            Scenario::Failover => scenarios::failover(table).await,
        }?;
    }
    ensure!(table.missed() == 0, "{} targets were missed", table.missed());
    Ok(())
}
