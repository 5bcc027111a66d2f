//! One cluster gets other settings than the other.

use crate::fleet::{Fleet, ISTIO_SYSTEM, Member, TEAM};
use anyhow::Result;
use mesh_api::ocm::addon::{CONFIG_RESOURCE, GROUP, NAME};
use mesh_api::{istio::ISTIOD, labels, link::AGENT};
use mesh_e2e::{
    check,
    kinds::{ADDON, ADDON_CONFIG, CLUSTER, DEPLOYMENT},
    objects::items,
    until,
};
use serde_json::{Value, json};

const MARK: &str = "test-fleet";

/// Waits until the Deployment has the mark on the far cluster, and checks that it has none on the near one.
async fn only_far_has_the_mark(fleet: &Fleet, deployment: &str) -> Result<()> {
    let has_mark = async |member: &Member| -> Result<bool> {
        let deployment = member.within(DEPLOYMENT, ISTIO_SYSTEM).get(deployment).await?;
        Ok(items(&deployment["spec"]["template"]["spec"]["tolerations"]).iter().any(|it| it["key"] == MARK))
    };
    until("the toleration", async || check!(has_mark(&fleet.far).await?)).await?;
    fleet.far.rolled_out(ISTIO_SYSTEM, deployment).await?;
    fleet.mesh.steady(2).await?;
    check!(!has_mark(&fleet.near).await?)
}

fn tolerations() -> Value {
    json!([{"key": MARK, "operator": "Exists"}])
}

pub async fn override_istio(fleet: &Fleet) -> Result<()> {
    let istio = json!({"values": {"pilot": {"tolerations": tolerations()}}});
    fleet
        .mesh
        .edit(json!({"overrides": [{"clusterSelector": {"matchLabels": {MARK: "far"}}, "istio": istio}]}))
        .await?;
    fleet.label_far(MARK, "far").await?;
    let outcome = only_far_has_the_mark(fleet, ISTIOD).await;
    fleet.label_far(MARK, Value::Null).await?;
    fleet.mesh.edit(json!({"overrides": null})).await?;
    outcome
}

async fn addon_is(fleet: &Fleet, type_: &str) -> Result<()> {
    until(&format!("the add-on {type_}"), async || {
        let addon = fleet.hub.within(ADDON, &fleet.far.name).get(NAME).await?;
        let conditions = items(&addon["status"]["conditions"]);
        check!(conditions.iter().any(|it| it["type"] == type_ && it["status"] == "True"), "{conditions:?}")
    })
    .await
}

pub async fn configure_and_delete_addon(fleet: &Fleet) -> Result<()> {
    let (far, clusters) = (&fleet.far.name, fleet.hub.all(CLUSTER));
    addon_is(fleet, "Available").await?;
    let config =
        json!({"metadata": {"name": MARK}, "spec": {"nodePlacement": {"tolerations": tolerations()}}});
    fleet.hub.within(ADDON_CONFIG, TEAM).create(&config).await?;
    let reference = json!({"group": GROUP, "resource": CONFIG_RESOURCE, "namespace": TEAM, "name": MARK});
    fleet.hub.within(ADDON, far).patch(NAME, json!({"spec": {"configs": [reference]}})).await?;
    only_far_has_the_mark(fleet, AGENT).await?;

    fleet.hub.within(ADDON, far).delete(NAME).await?;
    clusters.annotate(far, labels::AGENT_IMAGE, "no image").await?;
    let degraded = addon_is(fleet, "Degraded").await;
    clusters.annotate(far, labels::AGENT_IMAGE, Value::Null).await?;
    degraded?;
    addon_is(fleet, "Available").await?;
    only_far_has_the_mark(fleet, AGENT).await
}
