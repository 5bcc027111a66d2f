//! Parts of the discovery path go away for a while.

use crate::fleet::{Fleet, ISTIO_SYSTEM};
use anyhow::{Context, Result, ensure};
use mesh_api::{ConditionType, istio::ISTIOD, labels, link};
use mesh_e2e::{
    check,
    kinds::{DEPLOYMENT, POD, ROLE_BINDING, SERVICE, WORK},
    until,
};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const ISTIOD_PODS: &str = "app=istiod";

fn agent_pods() -> String {
    format!("{}={}", labels::COMPONENT, link::COMPONENT)
}

pub async fn kill_agents(fleet: &Fleet) -> Result<()> {
    for member in fleet.members() {
        member.kubectl(&["-n", ISTIO_SYSTEM, "delete", "pods", "-l", &agent_pods(), "--force"]).await?;
    }
    for member in fleet.members() {
        member.rolled_out(ISTIO_SYSTEM, link::AGENT).await?;
    }
    Ok(())
}

/// Deletes every istiod pod on the near cluster, and returns once the new ones have been made.
async fn restart_istiod(fleet: &Fleet) -> Result<()> {
    fleet.near.delete_pods(ISTIO_SYSTEM, ISTIOD_PODS).await
}

pub async fn restart_istiod_before_its_agents(fleet: &Fleet) -> Result<()> {
    let (near, pods) = (&fleet.near, fleet.near.within(POD, ISTIO_SYSTEM));
    let scale = async |replicas: u32| {
        near.within(DEPLOYMENT, ISTIO_SYSTEM)
            .patch(link::AGENT, json!({"spec": {"replicas": replicas}}))
            .await
    };
    scale(0).await?;
    until("the agents gone", async || check!(pods.names(&agent_pods()).await?.is_empty())).await?;
    restart_istiod(fleet).await?;
    // The work agent repairs the Deployment every few minutes.
    let restarted = Instant::now();
    until("a minute without agents", async || {
        scale(0).await?;
        check!(restarted.elapsed() >= Duration::from_secs(60))
    })
    .await?;
    scale(2).await?;
    near.rolled_out(ISTIO_SYSTEM, ISTIOD).await.map(drop)
}

/// The far cluster refuses every request, which no network policy is needed for.
pub async fn restart_istiod_without_its_source(fleet: &Fleet) -> Result<()> {
    let (key, bindings) = (&fleet.mesh.key, fleet.far.within(ROLE_BINDING, ISTIO_SYSTEM));
    let binding = format!("multicluster-mesh:{}:{}", key.namespace, key.name);
    ensure!(bindings.find(&binding).await?.is_some(), "{} lacks {binding}", fleet.far.name);
    bindings.delete(&binding).await?;
    restart_istiod(fleet).await?;
    until("istiod give up on its source", async || {
        // The work agent puts it back every few minutes.
        bindings.delete(&binding).await?;
        let istiod = fleet.near.within(DEPLOYMENT, ISTIO_SYSTEM).get(ISTIOD).await?;
        check!(istiod["status"]["availableReplicas"] == istiod["spec"]["replicas"])
    })
    .await?;
    fleet.mesh.says_of(&fleet.near.name, "LinksHealthy", "LinkFailing").await?;
    // A changed label has the work agent apply at once.
    let works = fleet.hub.within(WORK, &fleet.far.name);
    works.label(&key.name_for("rbac"), "test-fleet", fastrand::u32(..).to_string()).await.map(drop)
}

/// The far load balancer closes port 15443 to its callers, while its pods and its address stay. So the hub alone would see nothing.
pub async fn close_gateway(fleet: &Fleet) -> Result<()> {
    let (far, services) = (&fleet.far.name, fleet.far.within(SERVICE, ISTIO_SYSTEM));
    // The work agent leaves a field alone that the work does not have.
    let admit_only = async |ranges: Value| {
        services
            .patch("multicluster-mesh-eastwest", json!({"spec": {"loadBalancerSourceRanges": ranges}}))
            .await
    };
    admit_only(json!(["192.0.2.0/24"])).await?;
    let closed = Instant::now();
    until("the closed port named", async || {
        let status = fleet.mesh.status().await?;
        let ready = status.condition(ConditionType::Ready).context("no Ready")?;
        check!(ready.message.contains(&format!("{far} (GatewayUnreachable)")), "{}", ready.message)
    })
    .await?;
    let (named_after, opened) = (closed.elapsed(), Instant::now());
    admit_only(Value::Null).await?;
    fleet.mesh.says_of(far, "LinksHealthy", "Linked").await?;
    println!(
        "The closed gateway was named after {named_after:.0?}, and cleared after {:.0?}",
        opened.elapsed()
    );
    Ok(())
}
