//! Tokens, identities, CAs and the root are replaced.

use crate::{
    fleet::{Fleet, ISTIO_SYSTEM, Member, TEAM},
    setup::example,
    traffic::{self, CALLS_PER_SECOND, Service},
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use mesh_api::{istio::PUBLISHED_ROOTS, labels, link::CACERTS};
use mesh_e2e::{
    check,
    kinds::{CONFIG_MAP, MSA, SECRET},
    objects::{decode, text},
    pki::fingerprints,
    until,
};
use mesh_model::link_agent::secrets::last_good_name;
use serde_json::{Value, json};

/// By then the kubelet has shown istiod a new `cacerts`, and each workload has renewed its short certificate.
const SOAK_SECONDS: usize = 120;

/// Deletes a Secret on the hub, and waits until the Secret on the member that follows from it has other data.
async fn replace(
    fleet: &Fleet,
    (namespace, name): (&str, &str),
    member: &Member,
    delivered: &str,
) -> Result<()> {
    let data = async || anyhow::Ok(member.within(SECRET, ISTIO_SYSTEM).get(delivered).await?["data"].take());
    let before = data().await?;
    fleet.hub.within(SECRET, namespace).delete(name).await?;
    until(&format!("a new {delivered} on {}", member.name), async || check!(data().await? != before)).await
}

async fn accounts_of(fleet: &Fleet, member: &Member) -> Result<Vec<String>> {
    fleet.hub.within(MSA, &member.name).names(&fleet.mesh.selector()).await
}

pub async fn rotate_tokens(fleet: &Fleet) -> Result<()> {
    for (source, reader) in [(&fleet.far, &fleet.near), (&fleet.near, &fleet.far)] {
        let account = accounts_of(fleet, source).await?.pop().context("it has no account")?;
        replace(fleet, (&source.name, &account), reader, &last_good_name(&source.name)).await?;
    }
    Ok(())
}

pub async fn revoke(fleet: &Fleet) -> Result<()> {
    let before = [accounts_of(fleet, &fleet.near).await?, accounts_of(fleet, &fleet.far).await?];
    fleet
        .mesh
        .api()
        .annotate(&fleet.mesh.key.name, labels::ROTATE_IDENTITIES, Timestamp::now().to_string())
        .await?;
    for (member, old) in fleet.members().into_iter().zip(before) {
        until("the old identity gone", async || {
            check!(accounts_of(fleet, member).await?.iter().all(|account| !old.contains(account)))
        })
        .await?;
    }
    Ok(())
}

pub async fn renew_cas(fleet: &Fleet) -> Result<()> {
    for member in fleet.members() {
        let issued = fleet.mesh.key.name_for_cluster(&member.name.as_str().into(), "ca");
        replace(fleet, (TEAM, &issued), member, CACERTS).await?;
    }
    traffic::go_on_for(fleet, &[Service::Local], SOAK_SECONDS * CALLS_PER_SECOND).await
}

pub async fn change_root(fleet: &Fleet) -> Result<()> {
    let name = format!("root-{}", fastrand::u32(..));
    for object in example("cert-manager-root.yaml")? {
        let renamed = object.to_string().replace("mesh-root", &name).replace("Mesh Root CA", &name);
        fleet.hub.apply(&renamed.parse::<Value>()?).await?;
    }
    let issued = until("the new root", async || fleet.hub.within(SECRET, TEAM).get(&name).await).await?;
    let root = fingerprints(&decode(&issued["data"]["ca.crt"])?);
    let trust = json!({
        "certManager": {"issuerRef": {"name": name}},
        "root": root.first(),
        "rootRotation": {"soak": format!("{SOAK_SECONDS}s")},
    });
    fleet.mesh.edit(json!({"security": {"trust": trust}})).await?;
    for phase in ["Adding", "Signing", "Dropping"] {
        fleet.mesh.says("RootRotating", phase).await?;
    }
    until("the rotation end", async || {
        check!(fleet.mesh.status().await?.root.is_some_and(|root| root.phase.is_none()))
    })
    .await?;
    for member in fleet.members() {
        let published = member.within(CONFIG_MAP, ISTIO_SYSTEM).get(PUBLISHED_ROOTS).await?;
        ensure!(
            fingerprints(text(&published["data"]["root-cert.pem"])) == root,
            "{} has other roots",
            member.name
        );
    }
    Ok(())
}
