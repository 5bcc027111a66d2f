//! The publisher beside a direct remote secret, on a source whose weight is in its Services and EndpointSlices.

use super::{
    Link, SOURCE,
    compare::{self, compare, kib},
    readers::Readers,
    workloads::{self, NAMESPACE},
};
use crate::{meter::Usage, table::Table};
use anyhow::Result;
use mesh_e2e::{
    Sandbox,
    kinds::{ENDPOINT_SLICE, SERVICE},
};
use serde_json::{Value, json};

const SERVICES: usize = 3000;
const LARGE_SERVICES: usize = 10;
/// The most that an EndpointSlice can have, and ten times the default.
const LARGE: usize = 1000;
const CHANGES: usize = 200;

pub async fn run(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let (mut link, source) = (Link::start(sandbox).await?, sandbox.spoke(SOURCE)?);
    let slices = source.within(ENDPOINT_SLICE, NAMESPACE);
    workloads::for_each(0..SERVICES, async |service| {
        let spec = json!({"clusterIP": "None", "ports": [{"name": "http", "port": 80}]});
        let metadata = json!({"name": name(service)});
        source.within(SERVICE, NAMESPACE).create(&json!({"metadata": metadata, "spec": spec})).await?;
        slices.create(&slice(service, 0)).await.map(drop)
    })
    .await?;
    let bytes = compare::sync(table, &mut link).await?;
    compare(table, "bytes to sync", kib(bytes), " KiB", 1.0);
    compare::latency(table, &link, (0..CHANGES).map(|change| name(change % LARGE_SERVICES))).await?;

    let (mut ours, mut theirs) = (Readers::default(), Readers::default());
    ours.add(&link.through_the_relay(SOURCE).await?).await?;
    theirs.add(&link.at_the_api_server().await?).await?;
    for change in 0..CHANGES {
        let service = change % LARGE_SERVICES;
        slices.patch(&name(service), slice(service, 1 + change / LARGE_SERVICES)).await?;
    }
    let bytes = [ours.bytes_once_quiet().await?, theirs.bytes_once_quiet().await?];
    compare(table, "bytes while 200 endpoints are replaced", kib(bytes), " KiB", 1.0);
    let publisher = sandbox.publishers(SOURCE)?.ready_pods(2).await?.remove(0);
    table.at_most("the publisher's peak", Usage::of(publisher.pid())?.peak_mib, 32.0, " MiB");
    Ok(())
}

fn name(service: usize) -> String {
    format!("service-{service}")
}

/// Its endpoints are numbered from `first`.
fn slice(service: usize, first: usize) -> Value {
    let endpoint = |number: usize| {
        let id = workloads::hex(service * 10_000 + number, 1);
        let pod = format!("{}-{}", name(service), &id[..5]);
        json!({
            "addresses": [format!("10.{}.{}.{}", service % 250, number / 250, 1 + number % 250)],
            "conditions": {"ready": true, "serving": true, "terminating": false},
            "nodeName": format!("node-{}", number % 60), "zone": format!("zone-{}", number % 3),
            "targetRef": {"kind": "Pod", "namespace": NAMESPACE, "name": pod, "uid": id},
        })
    };
    let size = if service < LARGE_SERVICES { LARGE } else { 2 };
    json!({
        "metadata": {"name": name(service), "labels": {"kubernetes.io/service-name": name(service)}},
        "addressType": "IPv4", "ports": [{"name": "http", "port": 8080}],
        "endpoints": Vec::from_iter((first..first + size).map(endpoint)),
    })
}
