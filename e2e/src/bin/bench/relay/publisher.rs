//! The publisher beside a direct remote secret, on one source with 2,000 injected pods.

use super::{
    Link, READER, SOURCE,
    compare::{self, compare, kib},
    readers::Readers,
    workloads::{self, NAMESPACE, REPLICAS},
};
use crate::{
    meter::{KIB, Usage, median, patiently},
    table::Table,
};
use anyhow::{Context, Result};
use mesh_api::labels;
use mesh_e2e::{
    Sandbox,
    kinds::{POD, SECRET},
    objects::{encode, name},
    real_istiod::{Build, Istiod},
    standin::istiod::Connection,
};
use serde_json::json;
use std::{env, path::Path, time::Duration};
use tokio::time::sleep;

const APPS: usize = 200;
const REPLACED_APPS: usize = 200 / REPLICAS;
const READERS: usize = 50;
const CHANGES: usize = 500;

pub async fn run(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let (mut link, source) = (Link::start(sandbox).await?, sandbox.spoke(SOURCE)?);
    workloads::add_nodes(source).await?;
    workloads::deploy(source, 0..APPS).await?;
    let pod = source.within(POD, NAMESPACE).get(name(&workloads::pod(0, 0)?)).await?;
    table.note("one pod, in JSON", format!("{:.1} KiB", pod.to_string().len() as f64 / KIB));

    let bytes = compare::sync(table, &mut link).await?;
    compare(table, "bytes to sync", kib(bytes), " KiB", 1.0 / 8.0);
    match env::var_os("ISTIO") {
        Some(folder) => real_istiod(table, sandbox, &Build::find(Path::new(&folder))?).await?,
        None => table.note("a real istiod", "not run; set ISTIO"),
    }
    compare::latency(table, &link, (0..CHANGES).map(|change| format!("app-{}", change % APPS))).await?;

    let (mut ours, mut theirs) = (Readers::default(), Readers::default());
    ours.add(&link.through_the_relay(SOURCE).await?).await?;
    theirs.add(&link.at_the_api_server().await?).await?;
    workloads::replace(source, 0..REPLACED_APPS).await?;
    let bytes = [ours.bytes_once_quiet().await?, theirs.bytes_once_quiet().await?];
    compare(table, "bytes while 200 pods are replaced", kib(bytes), " KiB", 1.0 / 50.0);
    drop((ours, theirs));
    api_server_cpu(table, &link).await
}

/// The writes themselves cost the same in each way, so they are measured alone and taken off.
async fn api_server_cpu(table: &Table, link: &Link<'_>) -> Result<()> {
    let publishers = link.sandbox.publishers(SOURCE)?;
    let pods = publishers.ready_pods(2).await?;
    let own = cpu_with(link, 1, READERS, async |index| link.at_the_publisher(&pods[index % 2]).await).await?;
    let proxied = cpu_with(link, 2, READERS, async |_| link.through_the_service_proxy().await).await?;
    publishers.hold_down().await;
    let direct = cpu_with(link, 3, READERS, async |_| link.at_the_api_server().await).await?;
    let writes = cpu_with(link, 4, 0, async |_| link.at_the_api_server().await).await?;
    table.measure("the API server's CPU for the writes alone", writes, None, " s");
    compare(
        table,
        "what 50 readers add to that, at the publisher's own address",
        [own - writes, direct - writes],
        " s",
        0.5,
    );
    compare(
        table,
        "what 50 readers add to that, through the service proxy",
        [proxied - writes, direct - writes],
        " s",
        1.0,
    );
    Ok(())
}

/// In seconds, while 200 pods are replaced. Each round has pods of its own.
async fn cpu_with(
    link: &Link<'_>,
    round: usize,
    readers: usize,
    connect: impl AsyncFn(usize) -> Result<Connection>,
) -> Result<f64> {
    let (source, mut all) = (link.sandbox.spoke(SOURCE)?, Readers::default());
    for index in 0..readers {
        all.add(&connect(index).await?).await?;
    }
    let usage = || anyhow::Ok(Usage::of(source.pid().context("the source is down")?)?.cpu_seconds);
    let before = usage()?;
    workloads::replace(source, round * REPLACED_APPS..(round + 1) * REPLACED_APPS).await?;
    all.bytes_once_quiet().await?;
    Ok(usage()? - before)
}

async fn real_istiod(table: &Table, sandbox: &Sandbox, build: &Build) -> Result<()> {
    let (reader, mut results) = (sandbox.spoke(READER)?, Vec::new());
    build.install_crds(&sandbox.hub).await?;
    let secrets = reader.within(SECRET, "istio-system");
    let relayed = secrets.list("istio/multiCluster=true").await?.pop().context("no remote secret")?;
    let direct = encode(std::fs::read(&sandbox.spoke(SOURCE)?.kubeconfig)?).into();
    // istiod runs beside the hub's API server, so it has no peer until it is given one.
    sandbox.hub.add_namespace("istio-system").await?;
    let last = workloads::pod(APPS * REPLICAS - 1, 0)?;
    for kubeconfig in [&relayed["data"][SOURCE], &direct].repeat(3) {
        let istiod = Istiod::start(sandbox, &build.program, &sandbox.hub.name, &[]).await?;
        sleep(Duration::from_secs(1)).await;
        let (before, secrets) = (Usage::of(istiod.pid())?, sandbox.hub.within(SECRET, "istio-system"));
        let metadata = json!({"name": "peer", "labels": {labels::ISTIO_MULTICLUSTER: "true"}});
        secrets.create(&json!({"metadata": metadata, "data": {SOURCE: kubeconfig}})).await?;
        patiently("istiod synced", async || istiod.view.is_synced(SOURCE).await).await?;
        sleep(Duration::from_secs(2)).await;
        let after = Usage::of(istiod.pid())?;
        istiod.sees(SOURCE, last["status"]["podIP"].as_str().unwrap_or_default()).await?;
        results.push([after.peak_mib - before.peak_mib, after.cpu_seconds - before.cpu_seconds]);
        secrets.delete("peer").await?;
    }
    let medians = |figure: usize| {
        [0, 1].map(|way| median(results.iter().skip(way).step_by(2).map(|result| result[figure]).collect()))
    };
    compare(table, "istiod's growth in peak memory", medians(0), " MiB", 1.0 / 3.0);
    compare(table, "istiod's CPU to sync", medians(1), " s", 1.5);
    Ok(())
}
