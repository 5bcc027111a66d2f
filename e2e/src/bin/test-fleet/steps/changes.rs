//! What is rolled out changes.

use crate::fleet::{Fleet, ISTIO_SYSTEM, Member};
use crate::setup;
use anyhow::{Context, Result, ensure};
use mesh_api::{istio::ISTIOD, labels, link, publisher};
use mesh_e2e::{
    check,
    kinds::{DEPLOYMENT, ISTIO, POD, SECRET},
    objects::{items, text},
    until,
};
use serde_json::{Value, json};

const GATEWAY: &str = "multicluster-mesh-eastwest";
const BAD_IMAGE: &str = "no-such-proxy";

async fn container(member: &Member, deployment: &str) -> Result<Value> {
    let mut deployment = member.within(DEPLOYMENT, ISTIO_SYSTEM).get(deployment).await?;
    Ok(deployment["spec"]["template"]["spec"]["containers"][0].take())
}

/// No remote secret may change.
pub async fn upgrade(fleet: &Fleet) -> Result<()> {
    let remote_secrets = async || -> Result<Vec<Value>> {
        let selector = format!("{}=true", labels::ISTIO_MULTICLUSTER);
        let secrets: Vec<Value> = fleet.near.within(SECRET, ISTIO_SYSTEM).list(&selector).await?;
        Ok(secrets.iter().map(|secret| json!([secret["metadata"]["uid"], secret["data"]])).collect())
    };
    let before = remote_secrets().await?;
    fleet.set_chart_values(&setup::image_values(&fleet.cli.image)?).await?;
    for member in fleet.members() {
        for deployment in [link::AGENT, publisher::NAME] {
            until("the new image", async || {
                check!(container(member, deployment).await?["image"] == *fleet.cli.image)
            })
            .await?;
            member.rolled_out(ISTIO_SYSTEM, deployment).await?;
        }
    }
    fleet.mesh.says("Ready", "Ready").await?;
    fleet.mesh.steady(2).await?;
    check!(!before.is_empty() && remote_secrets().await? == before, "a remote secret has changed")
}

pub async fn agent_image(fleet: &Fleet) -> Result<()> {
    let selector = format!("{}={}", labels::COMPONENT, link::COMPONENT);
    let pod =
        fleet.near.within(POD, ISTIO_SYSTEM).list(&selector).await?.pop().context("no link agent runs")?;
    let by_digest = text(&pod["status"]["containerStatuses"][0]["imageID"]);
    let image = fleet.cli.next_image.as_deref().unwrap_or(by_digest);
    ensure!(pod["spec"]["containers"][0]["image"] != image, "the agents have that image already");
    fleet.set_chart_values(&format!("agent.image={image}")).await?;
    for member in fleet.members() {
        until("the new image", async || check!(container(member, link::AGENT).await?["image"] == image))
            .await?;
        member.rolled_out(ISTIO_SYSTEM, link::AGENT).await?;
    }
    Ok(())
}

/// When the mesh says that it is done, the change must be there.
pub async fn values(fleet: &Fleet) -> Result<()> {
    let value = fastrand::u32(..).to_string();
    fleet.edit_istio(json!({"values": {"pilot": {"env": {"TEST_FLEET": value}}}})).await?;
    fleet.mesh.steady(2).await?;
    for member in fleet.members() {
        let istiod = container(member, ISTIOD).await?;
        ensure!(
            items(&istiod["env"]).iter().any(|it| it["value"] == *value),
            "{} lacks the value",
            member.name
        );
    }
    Ok(())
}

/// The images of the gateway's pods that are not on their way out.
async fn proxies(member: &Member) -> Result<Vec<Value>> {
    let pods = member.within(POD, ISTIO_SYSTEM).list(&format!("istio={GATEWAY}")).await?;
    let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    Ok(staying.map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect())
}

pub async fn version(fleet: &Fleet) -> Result<()> {
    let before = proxies(&fleet.near).await?;
    fleet.edit_istio(json!({"version": fleet.cli.next_istio_version})).await?;
    fleet.mesh.steady(2).await?;
    for member in fleet.members() {
        let now = proxies(member).await?;
        ensure!(
            !now.is_empty() && now.iter().all(|image| !before.contains(image)),
            "{} has {now:?}",
            member.name
        );
    }
    Ok(())
}

pub async fn bad_proxy_image(fleet: &Fleet) -> Result<()> {
    let set = async |image: &Value, deadline: Option<&str>| {
        let istio = json!({"values": {"global": {"proxy": {"image": image}}}});
        fleet
            .mesh
            .edit(json!({"controlPlane": {"istio": istio}, "rollout": {"progressDeadline": deadline}}))
            .await
    };
    let good = proxies(&fleet.near).await?;
    set(&BAD_IMAGE.into(), Some("1m")).await?;
    fleet.mesh.says("Progressing", "RolloutStopped").await?;
    let mut reached = 0;
    for member in fleet.members() {
        let istio = member.all(ISTIO).get("default").await?;
        reached += usize::from(istio["spec"]["values"]["global"]["proxy"]["image"] == BAD_IMAGE);
    }
    ensure!(reached == 1, "the bad image has reached {reached} clusters");

    set(&fleet.istio["values"]["global"]["proxy"]["image"], None).await?;
    fleet.mesh.steady(2).await?;
    for member in fleet.members() {
        ensure!(
            proxies(member).await?.iter().all(|image| good.contains(image)),
            "{} is not back",
            member.name
        );
    }
    Ok(())
}
