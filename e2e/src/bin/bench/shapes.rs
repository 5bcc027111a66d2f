//! Hubs that are unusual in one way each.

use crate::{
    fleet::{add_clusters, create, default_spec, memory, mesh_mib, ready, restart},
    meter::{Meter, Usage, patiently},
    table::Table,
};
use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use mesh_api::{controllers::Controller, labels, status::ConditionStatus};
use mesh_e2e::{
    Sandbox,
    kinds::{CLUSTER, SECRET, WORK},
    objects::encode,
};
use mesh_model::trust::issuance::ISSUED_CA;
use serde_json::json;

pub async fn many_meshes(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let sets: Vec<_> = (0..200).map(|n| format!("small-{n:03}")).collect();
    for set in &sets {
        add_clusters(sandbox, set, 10).await?;
    }
    let mut spec = default_spec(sandbox).await?;
    let meter = Meter::start(sandbox).await?;
    let mut meshes = Vec::new();
    for set in &sets {
        spec["clusterSet"] = json!(set);
        meshes.push(sandbox.mesh_named("team", set, spec.clone()).await?);
    }
    for mesh in &meshes {
        ready(mesh).await?;
    }
    table.note("creation: until all are Ready", format!("{:.0} s", meter.seconds()));
    meter.finish().await?.print(table, "creation");

    let (before, meter) = (passes(sandbox).await?, Meter::start(sandbox).await?);
    sandbox.hub.all(CLUSTER).label("small-100-cluster-000", "region", "east").await?;
    let cost = meter.finish().await?;
    table.at_most("a cluster's label changes: passes of all four", passes(sandbox).await? - before, 4.0, "");
    cost.print(table, "that change, and the quiet after it");
    table.measure("peak memory of all four", memory(table, sandbox)?, None, " MiB");
    Ok(())
}

async fn passes(sandbox: &Sandbox) -> Result<f64> {
    let mut sum = 0.0;
    for controller in Controller::ALL {
        sum += sandbox.replica(controller)?.metric("passes_total").await?;
    }
    Ok(sum)
}

/// The largest status there is: every condition fails with a message, in mid-revocation.
pub async fn failing(table: &Table, sandbox: &Sandbox) -> Result<()> {
    // This gives the clusters the longest names there are.
    let set = "x".repeat(51);
    let clusters = add_clusters(sandbox, &set, 500).await?;
    sandbox.hub.all(CLUSTER).label(&clusters[0], "tier", "core").await?;
    let core = json!({"matchLabels": {"tier": "core"}});
    let links = json!([{"readers": core, "sources": {}}, {"readers": {}, "sources": core}]);
    let (mesh, _) =
        create(table, sandbox, json!({"clusterSet": set, "topology": {"links": links}}), 2 * 499).await?;

    for cluster in &clusters {
        let break_it = |agents: &mut mesh_e2e::standin::Behaviour| {
            (agents.refusal, agents.token_agent) = (Some("is forbidden".into()), false)
        };
        sandbox.agents.change(cluster, break_it).await;
        sandbox.hub.all(CLUSTER).annotate(cluster, labels::API_SERVER, "http://wrong").await?;
    }
    let trust = json!({"certManager": {"issuerRef": {"name": "none"}}});
    let control_plane = json!({"istio": {"version": "v1.30.3"}});
    mesh.edit(json!({"security": {"trust": trust}, "operator": {}, "controlPlane": control_plane})).await?;
    mesh.api().annotate(&mesh.key.name, labels::ROTATE_IDENTITIES, "now").await?;
    let types: usize = Controller::ALL.iter().map(|controller| controller.cluster_conditions().len()).sum();
    patiently("every condition failing", async || {
        let status = mesh.status().await?;
        let conditions = status.cluster_status.iter().flat_map(|cluster| &cluster.conditions);
        Ok(conditions.filter(|condition| condition.status == ConditionStatus::False).count()
            == types * clusters.len())
    })
    .await?;
    Meter::start(sandbox).await?.finish().await?;
    table.at_most("mesh object, all failing", mesh_mib(&mesh).await?, 1.2, " MiB");
    table.at_most("peak memory of all four", memory(table, sandbox)?, 200.0, " MiB");
    Ok(())
}

pub async fn unrelated(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let clusters = add_clusters(sandbox, "fleet", 10).await?;
    ready(&sandbox.mesh(json!({})).await?).await?;
    Meter::start(sandbox).await?.finish().await?;
    // The stand-ins would answer for the works.
    sandbox.agents.stop();
    let alone = restart(sandbox).await?;
    let add = async |n: usize| {
        let (namespace, metadata) =
            (&clusters[n % clusters.len()], json!({"name": format!("unrelated-{n}")}));
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": encode([0; 2000])}});
        let work = json!({"metadata": metadata, "spec": {"workload": {"manifests": [secret]}}});
        let (kind, object) = if n < 20_000 { (SECRET, secret) } else { (WORK, work) };
        sandbox.hub.within(kind, namespace).create(&object).await.map(drop)
    };
    stream::iter(0..25_000).map(add).buffer_unordered(8).try_collect::<()>().await?;
    let growth = restart(sandbox).await? / alone * 100.0 - 100.0;
    table.at_most("memory change with 20,000 unrelated Secrets and 5,000 works", growth.abs(), 10.0, "%");
    Ok(())
}

pub async fn flood(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let clusters = add_clusters(sandbox, "fleet", 10).await?;
    let mesh = sandbox.mesh(default_spec(sandbox).await?).await?;
    ready(&mesh).await?;
    let labels_of = |count: usize, length: usize| {
        let prefix = ["p".repeat(length), "q".repeat(length), "r".repeat(length)].join(".");
        serde_json::Map::from_iter(
            (0..count).map(|n| (format!("{prefix}/{n:0length$}"), "v".repeat(length).into())),
        )
    };
    // Short labels cost a controller the most memory, and the API server the most time.
    let (long, short) = (labels_of(3300, 62), labels_of(60_000, 1));
    let add = async |n: usize| {
        let mut metadata =
            json!({"name": format!("flood-{n}"), "labels": if n % 100 < 2 { &short } else { &long }});
        match n % 2 {
            0 => metadata["labels"][labels::MSA_TOKEN] = "true".into(),
            _ => {
                for (key, value) in labels::ownership(Controller::Secret, &mesh.key, None) {
                    metadata["labels"][key] = value.into();
                }
                metadata["labels"][labels::CONTENT] = ISSUED_CA.into();
            }
        }
        sandbox.hub.within(SECRET, &clusters[0]).create(&json!({"metadata": metadata})).await.map(drop)
    };
    stream::iter(0..500).map(add).buffer_unordered(2).try_collect::<()>().await?;
    let peak = || anyhow::Ok(Usage::of_controllers(sandbox)?[Controller::Secret as usize].peak_mib);
    table.at_most("secret-controller's peak, while they are written", peak()?, 256.0, " MiB");

    let meter = Meter::start(sandbox).await?;
    sandbox.start(Controller::Secret).await?;
    sandbox.leave(&clusters[9]).await?;
    mesh.confirm(&mesh.withdrawing("Delayed").await?).await?;
    patiently("the revocation", async || Ok(mesh.condition("Revoked").await?.reason == "Revoked")).await?;
    table.note("a restart and a revocation", format!("{:.0} s", meter.seconds()));
    table.at_most("its peak then", peak()?, 256.0, " MiB");
    Ok(())
}
