//! Two istiods that watch 100 sources. One API server plays them all, and each has a link and a connection of its own.

use super::{Link, READER, SOURCE};
use crate::{meter::Usage, table::Table};
use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use mesh_api::{
    labels,
    link::{self, LINKS, LinkGroup},
};
use mesh_e2e::{
    Sandbox,
    kinds::{ENDPOINT_SLICE, SECRET},
    links::group_in,
    standin::istiod::Connection,
};
use serde_json::json;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

const SOURCES: u16 = 100;
const ISTIODS: usize = 2;
const WATCHES_PER_SOURCE: usize = 10;
const EVENTS: usize = 2000;
/// Links that were proved together spread their probes over this time.
const WARM_UP: Duration = Duration::from_secs(90);
const REST: Duration = Duration::from_secs(120);

/// The watches on one source's EndpointSlices.
struct Watched {
    name: String,
    relayed: Vec<Incoming>,
    direct: Incoming,
}

pub async fn run(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let link = Link::start(sandbox).await?;
    let names = add_sources(sandbox, &link).await?;
    let warm = Instant::now() + WARM_UP;
    sandbox.agents.stop();

    let direct = link.through_the_service_proxy().await?;
    let (mut sources, mut idle) = (Vec::new(), Vec::new());
    let others = ["namespaces", "nodes", "pods", "services"].map(|resource| format!("/api/v1/{resource}?"));
    for name in names {
        let slices = format!("/apis/discovery.k8s.io/v1/endpointslices?fieldSelector=metadata.name%3D{name}");
        let mut relayed = Vec::new();
        for _ in 0..ISTIODS {
            let connection = link.through_the_relay(&name).await?;
            relayed.push(watch(&connection, &slices).await?);
            for path in others.iter().cycle().take(WATCHES_PER_SOURCE - 1) {
                idle.push(watch(&connection, &format!("{path}fieldSelector=metadata.name%3Dnone")).await?);
            }
        }
        sources.push(Watched { name, relayed, direct: watch(&direct, &slices).await? });
    }
    table.note("open watches", link.agent.metric("relay_open_requests").await?);

    let mut added = Vec::new();
    for event in 0..EVENTS {
        added.extend(added_millis(sandbox, &mut sources[event % usize::from(SOURCES)], event).await?);
    }
    added.sort_by(f64::total_cmp);
    table.measure("added to an event: median", added[added.len() / 2], None, " ms");
    table.at_most("added to an event: 99th percentile", added[added.len() * 99 / 100], 5.0, " ms");

    sleep_until(warm).await;
    rest(table, sandbox, &link).await?;
    table.at_most("the agent's peak", Usage::of(link.agent.pid())?.peak_mib, 64.0, " MiB");
    Ok(())
}

/// Lists the real source again under other names, as the hub would. Returns all the names.
pub(super) async fn add_sources(sandbox: &Sandbox, link: &Link<'_>) -> Result<Vec<String>> {
    let secrets = sandbox.spoke(READER)?.within(SECRET, &link.mesh.control_plane);
    let sent = secrets.list(&format!("{}={LINKS}", labels::CONTENT)).await?.pop().context("no links")?;
    let key = link.mesh.sealing_key(READER).await?;
    let real = group_in(&sent, key.as_ref()).links.remove(SOURCE).and_then(|link| link.credential);
    let real = real.context("no credential")?;
    let (mut group, mut names) = (LinkGroup::default(), vec![SOURCE.to_owned()]);
    for number in 1..SOURCES {
        let name = format!("source-{number}");
        let credential = Some(link::Credential { id: name.clone(), ..real.clone() });
        group.links.insert(name.as_str().into(), link::Link::new(SOURCES + number, credential));
        names.push(name);
    }
    let metadata = json!({"name": "more-links", "labels": {labels::CONTENT: LINKS}});
    secrets.create(&json!({"metadata": metadata, "data": group.to_data()})).await?;
    link.links_work(SOURCES.into()).await?;
    Ok(names)
}

async fn watch(connection: &Connection, path_and_query: &str) -> Result<Incoming> {
    let answer =
        connection.get(&format!("{path_and_query}&watch=true&resourceVersion=0"), "application/json").await?;
    ensure!(answer.status().is_success(), "{path_and_query}: {}", answer.status());
    Ok(answer.into_body())
}

/// Changes one EndpointSlice, and returns how much later each istiod hears of it than a watch past the relay does.
async fn added_millis(sandbox: &Sandbox, source: &mut Watched, event: usize) -> Result<Vec<f64>> {
    let metadata =
        json!({"name": source.name, "labels": {"source": source.name, "event": event.to_string()}});
    let slice =
        json!({"metadata": metadata, "addressType": "IPv4", "endpoints": [{"addresses": ["10.0.0.1"]}]});
    let (slices, began) = (sandbox.spoke(SOURCE)?.within(ENDPOINT_SLICE, "default"), Instant::now());
    // Bookmarks and earlier events come on the same watch.
    let label = format!(r#""event":"{event}""#);
    let arrival = async |body: &mut Incoming| {
        let mut heard = String::new();
        while !heard.contains(&label) {
            let frame = body.frame().await.context("a watch ended")??;
            heard += &String::from_utf8_lossy(&frame.into_data().unwrap_or_default());
        }
        anyhow::Ok(began.elapsed().as_secs_f64() * 1000.0)
    };
    let relayed = futures::future::try_join_all(source.relayed.iter_mut().map(arrival));
    let (direct, relayed, _) = tokio::try_join!(arrival(&mut source.direct), relayed, slices.apply(&slice))?;
    Ok(relayed.into_iter().map(|millis| millis - direct).collect())
}

async fn rest(table: &Table, sandbox: &Sandbox, link: &Link<'_>) -> Result<()> {
    let (reader, source) = (&sandbox.kubelet(READER)?.audit, &sandbox.kubelet(SOURCE)?.audit);
    let marks = (sandbox.audit.mark()?, reader.mark()?, source.mark()?);
    let cpu_before = Usage::of(link.agent.pid())?.cpu_seconds;
    sleep(REST).await;

    let mut to_hub = sandbox.audit.since(marks.0)?;
    to_hub.retain(|request| request.verb != "watch" && request.object_ref.resource != "leases");
    table.at_most(
        "at rest: requests to the hub, apart from Leases and watches",
        to_hub.len() as f64,
        0.0,
        "",
    );
    table.at_most(
        "at rest: the agent's writes, apart from its Lease",
        reader.writes_since(marks.1)?.len() as f64,
        0.0,
        "",
    );
    // The audit log has a request through the proxy twice, at its start and its end.
    let mut asked = source.since(marks.2)?;
    asked.retain(|request| request.object_ref.subresource == "proxy" && !request.uri.contains("watch="));
    let probes = asked.iter().map(|request| request.received).collect::<BTreeSet<_>>().len();
    let per_minute = probes as f64 / f64::from(SOURCES) / (REST.as_secs_f64() / 60.0);
    table.at_most("at rest: probes a minute for each link", per_minute, 1.0, "");
    let cores = (Usage::of(link.agent.pid())?.cpu_seconds - cpu_before) / REST.as_secs_f64();
    table.measure("at rest: the agent's CPU", cores * 1000.0, None, "m");
    Ok(())
}
