//! The link agent's memory while its callers read nothing, and afterwards.

use super::{Link, SOURCE, readers::SLICES, watches::add_sources};
use crate::{
    meter::{Usage, patiently},
    table::Table,
};
use anyhow::{Result, ensure};
use futures::future::join_all;
use mesh_e2e::{Sandbox, kinds::ENDPOINT_SLICE};
use serde_json::json;

/// For each of 100 sources. That is the relay's smallest limit on all open requests, nearly.
const REQUESTS: usize = 40;

pub async fn run(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let link = Link::start(sandbox).await?;
    let names = add_sources(sandbox, &link).await?;
    let endpoints =
        Vec::from_iter((0..1000).map(|_| json!({"addresses": ["10.0.0.1"], "zone": "z".repeat(60)})));
    for _ in 0..4 {
        let slice =
            json!({"metadata": {"generateName": "large-"}, "addressType": "IPv4", "endpoints": endpoints});
        sandbox.spoke(SOURCE)?.within(ENDPOINT_SLICE, "default").create(&slice).await?;
    }
    let usage = || Usage::of(link.agent.pid());
    table.measure("before: the agent's memory", usage()?.resident_mib, None, " MiB");

    // Earlier answers fill the caller's own window of 5 MiB, so later ones are all the relay's to hold.
    let (connection, mut unread) = (link.through_the_relay("").await?, Vec::new());
    let uris = names.iter().map(|name| format!("/{name}{SLICES}?watch=true"));
    for round in vec![Vec::from_iter(uris); REQUESTS] {
        unread.extend(join_all(round.iter().map(|uri| connection.get(uri, "application/json"))).await);
    }
    let answered = unread.iter().flatten().filter(|answer| answer.status() == 200).count();
    table.note("unread answers of 400 KiB", answered);
    ensure!(answered * 2 > unread.len(), "most requests were refused");
    patiently("every answer cut off", async || Ok(link.agent.metric("relay_open_requests").await? == 0.0))
        .await?;
    table.at_most("the agent's peak", usage()?.peak_mib, 256.0, " MiB");

    drop((unread, connection));
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    table.at_most("10 s after the caller has gone", usage()?.resident_mib, 48.0, " MiB");
    Ok(())
}
