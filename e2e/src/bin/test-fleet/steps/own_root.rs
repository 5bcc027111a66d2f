//! The near cluster leaves with a CA that is about to expire, while its callers call a Service beside them.

use crate::{
    fleet::{Fleet, ISTIO_SYSTEM, SET, TEAM},
    traffic::{self, CALLS_PER_SECOND, Service},
};
use anyhow::{Context, Result, ensure};
use mesh_api::{istio::ISTIOD, labels, link::CACERTS};
use mesh_e2e::{
    check,
    kinds::{CLUSTER, CRON_JOB, ISSUER, SECRET},
    objects::decode,
    pki::{Pair, ca_params, fingerprints},
    until,
};
use mesh_model::trust::own_root::NAME;
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};

/// A workload's certificate lasts a minute here, and the kubelet can take two to show istiod a changed `cacerts`.
const SOAK: &str = "180s";
/// With that soak, the job begins at once.
const CA_LIFE: Duration = Duration::from_mins(10);

async fn roots(fleet: &Fleet) -> Result<Vec<String>> {
    let cacerts = fleet.near.within(SECRET, ISTIO_SYSTEM).get(CACERTS).await?;
    Ok(fingerprints(&decode(&cacerts["data"]["ca.crt"])?))
}

async fn set_of_near(fleet: &Fleet, set: impl Into<Value>) -> Result<()> {
    fleet.hub.all(CLUSTER).label(&fleet.near.name, labels::CLUSTER_SET, set).await.map(drop)
}

/// Returns once the cluster has added a root of its own, with the time at which its CA expires.
async fn leave_with_a_short_ca(fleet: &Fleet) -> Result<SystemTime> {
    fleet.mesh.edit(json!({"security": {"trust": {"rootRotation": {"soak": SOAK}}}})).await?;
    let mesh = fleet.mesh.api().get(&fleet.mesh.key.name).await?;
    let name = mesh["spec"]["security"]["trust"]["certManager"]["issuerRef"]["name"]
        .as_str()
        .context("no issuer")?;
    let (issuers, secrets) = (fleet.hub.within(ISSUER, TEAM), fleet.hub.within(SECRET, TEAM));
    // cert-manager issues nothing shorter than an hour, and without its Issuer it leaves our CA alone.
    let issuer = issuers.get(name).await?;
    issuers.delete(name).await?;
    let root = Pair::from_secret(
        &secrets.get(issuer["spec"]["ca"]["secretName"].as_str().context("no CA")?).await?,
    )?;
    let (mut params, expiry) = (ca_params("Istio CA"), SystemTime::now() + CA_LIFE);
    params.not_after = expiry.into();
    let (ca, issued) =
        (root.issue(&params)?, fleet.mesh.key.name_for_cluster(&fleet.near.name.as_str().into(), "ca"));
    secrets.patch(&issued, json!({"data": ca.to_data(&root.certificate)})).await?;
    until("the short CA", async || {
        check!(Pair::from_secret(&fleet.near.within(SECRET, ISTIO_SYSTEM).get(CACERTS).await?)? == ca)
    })
    .await?;

    set_of_near(fleet, Value::Null).await?;
    until("a second root", async || check!(roots(fleet).await?.len() == 2)).await?;
    issuers.apply(&json!({"metadata": {"name": name}, "spec": issuer["spec"]})).await?;
    Ok(expiry)
}

pub async fn rejoin_in_time(fleet: &Fleet) -> Result<()> {
    let before = roots(fleet).await?;
    leave_with_a_short_ca(fleet).await?;
    traffic::go_on_for(fleet, &[Service::Local], 60 * CALLS_PER_SECOND).await?;
    set_of_near(fleet, SET).await?;
    until("the mesh's root alone", async || check!(roots(fleet).await? == before)).await?;
    fleet.mesh.steady(2).await
}

pub async fn stay_away(fleet: &Fleet) -> Result<()> {
    let before = roots(fleet).await?;
    let expiry = leave_with_a_short_ca(fleet).await?;
    until("the job gone", async || fleet.near.within(CRON_JOB, ISTIO_SYSTEM).gone(NAME).await).await?;
    let after = roots(fleet).await?;
    ensure!(after.len() == 1 && after != before, "it has the roots {after:?}");
    until("the old CA expired", async || check!(expiry < SystemTime::now())).await?;

    // The workloads renew their certificates from the new istiod within the minute that follows.
    fleet.near.kubectl(&["-n", ISTIO_SYSTEM, "rollout", "restart", "deployment", ISTIOD]).await?;
    fleet.near.rolled_out(ISTIO_SYSTEM, ISTIOD).await?;
    traffic::go_on_for(fleet, &[Service::Local], 60 * CALLS_PER_SECOND).await
}
