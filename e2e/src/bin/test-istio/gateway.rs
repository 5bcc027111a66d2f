//! A real istiod finds, through the relay, the gateway that we deliver to its peer. Sail is the stand-in there.

use crate::{READER, SOURCE, SPOKES};
use anyhow::{Result, ensure};
use mesh_api::labels;
use mesh_e2e::real_istiod::Istiod;
use mesh_e2e::{
    Sandbox, check, crds,
    kinds::CLUSTER,
    trust::{trusting, with_issuer},
    until,
};
use serde_json::json;
use std::path::Path;

pub async fn show(sandbox: &Sandbox, program: &Path) -> Result<()> {
    let (source, clusters) = (sandbox.spoke(SOURCE)?, sandbox.hub.all(CLUSTER));
    crds::install(source, &crds::SAIL).await?;
    let sail = sandbox.agents.start_sail(source);
    sail.faults.lock().no_address = true;
    with_issuer(sandbox).await?;
    clusters.label(READER, labels::CONTROL_PLANE, labels::DISABLED).await?;
    let mut spec = trusting();
    spec["controlPlane"] = json!({"istio": {"version": "v1.30.3"}});
    let mesh = sandbox.mesh(spec).await?;
    mesh.links(SPOKES).await?;
    until("a Service without an address", async || {
        check!(mesh.says_of(SOURCE, "ControlPlaneReady", "GatewayNotReady").await?.contains("no address"))
    })
    .await?;

    let istiod = Istiod::start(sandbox, program, READER, &[]).await?;
    ensure!(mesh.remote_secrets(READER).await?.is_empty(), "the link did not wait for the gateway");

    sail.faults.lock().no_address = false;
    let gateway = until("istiod know the gateway", async || {
        let mut gateways = istiod.view.gateways().await?;
        ensure!(gateways.len() == 1, "it has {gateways:?}");
        Ok(gateways.remove(0))
    })
    .await?;
    println!("Through the relay, istiod has the gateway {gateway}");
    ensure!(gateway["Network"] == SOURCE && gateway["Cluster"] == SOURCE, "it is in the wrong place");
    ensure!(gateway["Addr"] == json!(sail.address()) && gateway["Port"] == 15443, "it has the wrong address");

    clusters.label(READER, labels::ISTIO_NETWORK, SOURCE).await?;
    until("istiod forget the gateway", async || check!(istiod.view.gateways().await?.is_empty())).await?;
    println!("On one network, it has none");
    istiod.check_nothing_was_refused()
}
