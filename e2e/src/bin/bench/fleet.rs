//! The steps that the hub's scenarios share.

use crate::{
    meter::{Cost, Meter, Usage, patiently},
    table::Table,
};
use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use mesh_api::controllers::Controller;
use mesh_e2e::{Sandbox, mesh::Mesh, pki::USUAL_CA, trust};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::sleep;

pub async fn add_clusters(sandbox: &Sandbox, set: &str, count: usize) -> Result<Vec<String>> {
    let names: Vec<_> = (0..count).map(|n| format!("{set}-cluster-{n:03}")).collect();
    sandbox.add_set(set).await?;
    sandbox.bind("team", set).await?;
    let add = async |name: &String| {
        sandbox.add_cluster(name, set).await?;
        sandbox.agents.change(name, |behaviour| behaviour.ca = USUAL_CA.into()).await;
        anyhow::Ok(())
    };
    stream::iter(&names).map(add).buffer_unordered(8).try_collect::<()>().await?;
    Ok(names)
}

/// Starts the issuer, and returns the spec of a mesh that has trust and otherwise its defaults.
pub async fn default_spec(sandbox: &Sandbox) -> Result<Value> {
    trust::with_issuer(sandbox).await?;
    // The API server delays each create while its CRD is new.
    sleep(Duration::from_secs(6)).await;
    let mut spec = trust::trusting();
    // The sandbox would set these two for quick tests.
    spec["confirmBulkWithdrawal"] = json!(true);
    spec["rollout"]["minReady"] = json!("1m");
    Ok(spec)
}

pub async fn links_written(sandbox: &Sandbox, links: usize) -> Result<()> {
    patiently("every link written", async || Ok(sandbox.agents.tally().remote_secrets == links)).await
}

pub async fn ready(mesh: &Mesh<'_>) -> Result<()> {
    patiently("the mesh ready", async || Ok(mesh.condition("Ready").await?.reason == "Ready")).await
}

/// Creates a mesh of this many links, and prints what that cost.
pub async fn create<'a>(
    table: &Table,
    sandbox: &'a Sandbox,
    spec: Value,
    links: usize,
) -> Result<(Mesh<'a>, Cost)> {
    let meter = Meter::start(sandbox).await?;
    let mesh = sandbox.mesh(spec).await?;
    links_written(sandbox, links).await?;
    ready(&mesh).await?;
    let until_ready = meter.seconds();
    let (cost, tally) = (meter.finish().await?, sandbox.agents.tally());
    table.note("creation: until the last work", format!("{:.1} s", cost.last_work_written()?));
    table.note("creation: until Ready", format!("{until_ready:.1} s"));
    table.note("works", tally.works);
    cost.print(table, "creation");
    table.at_most("creation: slowest request", cost.slowest_request(), 10.0, " s");
    table.at_most("largest work", tally.largest as f64 / 1024.0, 500.0, " KiB");
    ensure!(sandbox.agents.refusals().is_empty(), "OCM would have refused a work");
    Ok((mesh, cost))
}

/// Prints each controller's share, and returns the sum of their peaks.
pub fn memory(table: &Table, sandbox: &Sandbox) -> Result<f64> {
    let peaks: Vec<_> = Usage::of_controllers(sandbox)?.iter().map(|usage| usage.peak_mib).collect();
    table.note("peak MiB: msa, rbac, secret, manifestwork", format!("{peaks:.1?}"));
    Ok(peaks.iter().sum())
}

/// Returns the sum of the peaks after each new process has made a pass.
pub async fn restart(sandbox: &Sandbox) -> Result<f64> {
    let mark = sandbox.audit.mark()?;
    sandbox.kill_all();
    for controller in Controller::ALL {
        sandbox.start(controller).await?;
    }
    for controller in Controller::ALL {
        let replica = sandbox.replica(controller)?;
        patiently("a pass", async || Ok(replica.metric("passes_total").await? > 0.0)).await?;
    }
    Meter::start(sandbox).await?.finish().await?;
    ensure!(sandbox.audit.writes_since(mark)?.is_empty(), "a restart caused writes");
    Ok(Usage::of_controllers(sandbox)?.iter().map(|usage| usage.peak_mib).sum())
}

/// As the API server stores it, with its field managers.
pub async fn mesh_mib(mesh: &Mesh<'_>) -> Result<f64> {
    Ok(mesh.api().get(&mesh.key.name).await?.to_string().len() as f64 / crate::meter::MIB)
}
