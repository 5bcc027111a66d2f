//! The publisher's memory, with many pods and with many readers.

use super::{
    Link, SOURCE, compare,
    readers::{self, PATHS, Readers},
    workloads::{self, NAMESPACE, REPLICAS},
};
use crate::{
    meter::{Usage, patiently},
    table::Table,
};
use anyhow::Result;
use mesh_e2e::{Sandbox, kinds::POD};
use tokio::time::Instant;

const READERS: usize = 100;

pub async fn run(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let (mut link, source) = (Link::start(sandbox).await?, sandbox.spoke(SOURCE)?);
    let publisher = sandbox.publishers(SOURCE)?.ready_pods(2).await?.remove(0);
    let peak_with = async |pods: f64| {
        patiently("every pod", async || {
            Ok(publisher.metric(r#"publisher_objects{resource="pods"}"#).await? >= pods)
        })
        .await?;
        anyhow::Ok(Usage::of(publisher.pid())?.peak_mib)
    };
    workloads::add_nodes(source).await?;
    workloads::deploy(source, 0..5000 / REPLICAS).await?;
    table.at_most("5,000 injected pods: the publisher's peak", peak_with(5000.0).await?, 32.0, " MiB");
    let create =
        async |number| source.within(POD, NAMESPACE).create(&workloads::slim_pod(number)?).await.map(drop);
    workloads::for_each(5000..50_000, create).await?;
    let alone = peak_with(50_000.0).await?;
    table.at_most("45,000 more, without status: the publisher's peak", alone, 160.0, " MiB");

    compare::sync(table, &mut link).await?;
    table.at_most("the link agent's peak", Usage::of(link.agent.pid())?.peak_mib, 32.0, " MiB");

    // Half of them read, and the others take nothing. All come at once, as after a restart.
    let (mut reading, mut stalled, began) = (Readers::default(), Vec::new(), Instant::now());
    for index in 0..READERS {
        let connection = link.at_the_publisher(&publisher).await?;
        for path in PATHS {
            let body = readers::get(
                &connection,
                &format!("{path}?watch=true&sendInitialEvents=true&allowWatchBookmarks=true"),
            )
            .await?;
            if index % 2 == 0 { reading.read(body) } else { stalled.push(body) }
        }
    }
    reading.bytes_once_quiet().await?;
    table.measure("100 readers sync, of whom half stall", began.elapsed().as_secs_f64(), None, " s");
    table.at_most("they add to the publisher's peak", peak_with(0.0).await? - alone, 128.0, " MiB");
    Ok(())
}
