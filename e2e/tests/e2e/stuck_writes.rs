//! Writes that hang for some clusters hold up no other cluster.

use crate::prelude::*;
use mesh_e2e::webhook::HangingWebhook;

const WEBHOOKS: Kind =
    Kind { api_version: "admissionregistration.k8s.io/v1", name: "ValidatingWebhookConfiguration" };

/// Sends our controllers' writes to the works of these clusters through the webhook.
async fn register(sandbox: &Sandbox, webhook: &HangingWebhook, clusters: &[&str]) -> Result<()> {
    let rule = json!({
        "apiGroups": ["work.open-cluster-management.io"],
        "apiVersions": ["*"],
        "resources": ["manifestworks"],
        "operations": ["*"],
    });
    let namespaces = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": clusters});
    let by_us = format!("'system:serviceaccounts:{OUR_NAMESPACE}' in request.userInfo.groups");
    let hook = json!({
        "name": "hangs.example.com",
        "clientConfig": {"url": webhook.url, "caBundle": encode(&webhook.certificate)},
        "rules": [rule],
        "namespaceSelector": {"matchExpressions": [namespaces]},
        "matchConditions": [{"name": "by-us", "expression": by_us}],
        "timeoutSeconds": 30,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let configuration = json!({"metadata": {"name": "hangs"}, "webhooks": [hook]});
    sandbox.hub.all(WEBHOOKS).create(&configuration).await.map(drop)
}

/// How many writes to these clusters the hub has answered with an error.
fn failed_writes(sandbox: &Sandbox, mark: usize, clusters: &[&str]) -> Result<usize> {
    let mut writes = sandbox.audit.writes_since(mark)?;
    writes.retain(|write| write.code() >= 500 && clusters.contains(&write.object_ref.namespace.as_str()));
    Ok(writes.len())
}

/// The first `stuck_count` clusters are stuck, since writes go out in the order of their names.
async fn rotate_past_stuck_clusters(
    mesh: &Mesh<'_>,
    sandbox: &Sandbox,
    all: &[&str],
    stuck_count: usize,
) -> Result<()> {
    let (source, readers) = all.split_last().context("no clusters")?;
    let (stuck, healthy) = readers.split_at(stuck_count);
    let webhook = HangingWebhook::start().await?;
    let start = sandbox.audit.mark()?;
    register(sandbox, &webhook, stuck).await?;

    // The hub takes a moment to start using the webhook.
    until("a write stuck", async || {
        let token = sandbox.rotate(source).await?;
        mesh.delivered(healthy[0], source, |secret| secret.contains(&token)).await?;
        check!(webhook.calls() > 0)
    })
    .await?;
    for rotation in ["first", "second"] {
        let token = sandbox.rotate(source).await?;
        for reader in healthy {
            mesh.delivered(reader, source, |secret| secret.contains(&token)).await?;
        }
        let failed = failed_writes(sandbox, start, stuck)?;
        ensure!(failed == 0, "the {rotation} rotation arrived after {failed} stuck writes had ended");
    }
    until("one write in flight for each stuck cluster", async || {
        let in_flight = webhook.calls().saturating_sub(failed_writes(sandbox, start, stuck)?);
        check!(in_flight == stuck.len(), "there are {in_flight}")
    })
    .await?;

    webhook.fail();
    for cluster in stuck {
        mesh.explains_of(cluster, "PeersDelivered", "WriteFailed", "webhook").await?;
    }
    for cluster in healthy {
        mesh.says_of(cluster, "PeersDelivered", "Delivered").await?;
    }
    sandbox.hub.all(WEBHOOKS).delete("hangs").await?;
    mesh.converged(all).await
}

#[tokio::test]
async fn rotations_reach_the_healthy_while_writes_to_two_others_hang() -> Result<()> {
    with_stuck_clusters(2).await
}

#[tokio::test]
async fn they_do_so_with_more_stuck_than_a_controller_has_writes_in_flight() -> Result<()> {
    with_stuck_clusters(10).await
}

async fn with_stuck_clusters(stuck: usize) -> Result<()> {
    let names: Vec<_> = (0..stuck + 3).map(|number| format!("c{number:02}")).collect();
    let all: Vec<_> = names.iter().map(String::as_str).collect();
    // The hub gives up on the webhook before we give up on the hub.
    let launch = Launch::with(&["--leader-elect=false", "--request-timeout=120s"]);
    Options { launch, ..Options::hub_only(&all) }
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&all).await?;
            rotate_past_stuck_clusters(&mesh, sandbox, &all, stuck).await
        })
        .await
}
