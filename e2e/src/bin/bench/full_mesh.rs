//! The life of one mesh in which every cluster reads every other.

use crate::{
    fleet::{add_clusters, create, default_spec, links_written, memory, mesh_mib, ready, restart},
    floor::Finished,
    meter::{Cost, KIB, MIB, Meter, patiently},
    plugin,
    table::Table,
};
use anyhow::Result;
use mesh_api::{link::LINKS, spec::Mode};
use mesh_e2e::{Sandbox, mesh::Mesh};
use serde_json::json;
use std::{collections::HashMap, time::Duration};
use tokio::time::{Instant, sleep_until};

/// The size that most targets are for.
const TARGET_SIZE: usize = 100;
/// A departure in Direct costs more, beside a creation, at this size than at 100.
const DIRECT_SIZE: usize = 60;

pub async fn relayed(table: &Table, sandbox: &Sandbox, size: usize) -> Result<()> {
    let clusters = add_clusters(sandbox, "fleet", size).await?;
    let (mesh, creation) = create(table, sandbox, default_spec(sandbox).await?, size * (size - 1)).await?;
    // The floor's copies for a larger mesh would not fit in memory beside its hub.
    let finished = if size == TARGET_SIZE { Some(Finished::read(sandbox).await?) } else { None };
    let at_target_size = |limit: f64| (size == TARGET_SIZE).then_some(limit);

    let works = mesh.works(&clusters[0], LINKS).await?;
    let bytes: usize = works.iter().map(|work| work.to_string().len()).sum();
    let per_link = bytes as f64 / KIB / (size - 1) as f64;
    table.measure(
        "a link, with its share of its work",
        per_link,
        (size >= TARGET_SIZE).then_some(3.0),
        " KiB",
    );
    table.at_most("mesh object", mesh_mib(&mesh).await?, 1.2, " MiB");
    plugin::time_commands(table, sandbox, &mesh, &clusters).await?;

    let rotation = rotate(sandbox, &clusters[0], size - 1).await?;
    table.note("one rotation: until the last work", format!("{:.2} s", rotation.last_work_written()?));
    table.measure("one rotation: writes", rotation.writes("").count() as f64, at_target_size(110.0), "");
    table.measure("one rotation: stored", rotation.bytes_stored / MIB, at_target_size(8.0), " MiB");
    if size == TARGET_SIZE {
        rotate_all(table, sandbox, &clusters).await?;
    }
    ready(&mesh).await?;
    depart(table, sandbox, &mesh, &clusters, &creation, at_target_size(1.2)).await?;

    let limit = if size <= TARGET_SIZE { 80.0 } else { 200.0 };
    table.at_most("peak memory of all four", memory(table, sandbox)?, limit, " MiB");
    table.at_most("the same after a restart", restart(sandbox).await?, limit, " MiB");
    if let Some(finished) = finished {
        let floor = finished.store_again(table, sandbox).await?;
        table.at_most("creation over floor", creation.last_work_written()? / floor, 1.5, "×");
    }
    Ok(())
}

pub async fn direct(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let clusters = add_clusters(sandbox, "fleet", DIRECT_SIZE).await?;
    let mut spec = default_spec(sandbox).await?;
    spec["security"]["discovery"] = json!({"mode": Mode::Direct});
    let (mesh, creation) = create(table, sandbox, spec, DIRECT_SIZE * (DIRECT_SIZE - 1)).await?;
    depart(table, sandbox, &mesh, &clusters, &creation, Some(1.5)).await?;
    table.measure("peak memory of all four", memory(table, sandbox)?, None, " MiB");
    Ok(())
}

async fn rotate(sandbox: &Sandbox, cluster: &str, readers: usize) -> Result<Cost> {
    let meter = Meter::start(sandbox).await?;
    sandbox.agents.change(cluster, |agent| agent.rotations += 1).await;
    patiently(
        "the token sent",
        async || Ok(meter.so_far().await?.writes("manifestworks").count() >= readers),
    )
    .await?;
    meter.finish().await
}

/// They are spread over a whole minute, which is harder to gather than all at once.
async fn rotate_all(table: &Table, sandbox: &Sandbox, clusters: &[String]) -> Result<()> {
    let (meter, began) = (Meter::start(sandbox).await?, Instant::now());
    let mut random = fastrand::Rng::with_seed(1);
    let mut times: Vec<_> = clusters.iter().map(|cluster| (random.u64(..60_000), cluster)).collect();
    times.sort();
    for (millis, cluster) in times {
        sleep_until(began + Duration::from_millis(millis)).await;
        sandbox.agents.change(cluster, |agent| agent.rotations += 1).await;
    }
    let cost = meter.finish().await?;
    let mut per_work = HashMap::<_, u32>::new();
    for write in cost.writes("manifestworks") {
        *per_work.entry((&write.object_ref.namespace, &write.object_ref.name)).or_default() += 1;
    }
    let most = per_work.into_values().max().unwrap_or_default();
    table.at_most("all tokens in a minute: most writes of one work", most.into(), 3.0, "");
    table.note("all tokens in a minute: until the last work", format!("{:.0} s", cost.last_work_written()?));
    cost.print(table, "all tokens in a minute");
    Ok(())
}

/// One cluster leaves. The withdrawal is confirmed, so that its delay is not measured.
async fn depart(
    table: &Table,
    sandbox: &Sandbox,
    mesh: &Mesh<'_>,
    clusters: &[String],
    creation: &Cost,
    limit: Option<f64>,
) -> Result<()> {
    let meter = Meter::start(sandbox).await?;
    sandbox.leave(&clusters[clusters.len() / 2]).await?;
    mesh.confirm(&mesh.withdrawing("Delayed").await?).await?;
    links_written(sandbox, (clusters.len() - 1) * (clusters.len() - 2)).await?;
    patiently("the revocation", async || Ok(mesh.condition("Revoked").await?.reason == "Revoked")).await?;
    table.note("departure: until Revoked", format!("{:.1} s", meter.seconds()));
    ready(mesh).await?;
    let cost = meter.finish().await?;
    cost.print(table, "departure");
    let writes = cost.writes("").count() as f64 / creation.writes("").count() as f64;
    table.measure("departure over creation: writes", writes, limit, "×");
    table.measure("departure over creation: stored", cost.bytes_stored / creation.bytes_stored, limit, "×");
    Ok(())
}
