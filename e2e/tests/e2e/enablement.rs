//! Parts that are switched off, for the hub or for one cluster.

use crate::prelude::*;
use mesh_api::staged::SLOT;

fn without(controller: &str) -> Options {
    Options { values: json!({"controllers": {controller: {"enabled": false}}}), ..Options::hub_only(ABC) }
}

fn user_labels(cluster: &str) -> Value {
    json!({labels::MESH_NAMESPACE: "team", labels::MESH_NAME: "prod", labels::CLUSTER_NAME: cluster})
}

/// Deletes the mesh, and checks that `count` objects of the user's kind outlast every controller's sweep.
async fn deleting_leaves_only(sandbox: &Sandbox, mesh: &Mesh<'_>, kind: Kind, count: usize) -> Result<()> {
    mesh.delete().await?;
    until("our objects gone", async || {
        for other in [MSA, SECRET, WORK].into_iter().filter(|other| other.name != kind.name) {
            ensure!(sandbox.hub.all(other).names(&mesh.selector()).await?.is_empty());
        }
        Ok(())
    })
    .await?;
    // This mesh is not bound, and so makes nothing. It gives every controller a pass to make.
    sandbox.hub.add_namespace("idle").await?;
    sandbox.mesh_named("idle", "idle", json!({})).await?;
    // Only the controller that was off has the right to delete this kind.
    sandbox.install(&Options::default().values).await?;
    sandbox.roll_out().await?;
    settle(sandbox).await?;
    assert_eq!(sandbox.hub.all(kind).names(&mesh.selector()).await?.len(), count);
    Ok(())
}

#[tokio::test]
async fn without_msa_controller_the_user_supplies_accounts() -> Result<()> {
    without("msa").run(async |sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.explains("Ready", "IdentityMissing", "ManagedServiceAccount").await?;
        for cluster in ABC {
            let account = json!({"metadata": {"name": "mine", "labels": user_labels(cluster)}, "spec": {"rotation": {"validity": "1h"}}});
            sandbox.hub.within(MSA, cluster).create(&account).await?;
        }
        mesh.converged(ABC).await?;
        deleting_leaves_only(sandbox, &mesh, MSA, 3).await
    })
    .await
}

#[tokio::test]
async fn without_secret_controller_the_user_stages_secrets() -> Result<()> {
    without("secret")
        .direct()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.says("Ready", "RemoteSecretMissing").await?;
            let staged = sandbox.hub.within(SECRET, OUR_NAMESPACE);
            for (slot, cluster) in ABC.iter().enumerate() {
                let mut metadata = json!({"name": cluster, "labels": user_labels(cluster)});
                metadata["labels"][labels::CONTENT] = "remote-secret".into();
                staged
                    .create(&json!({"metadata": metadata, "stringData": {*cluster: "their kubeconfig"}}))
                    .await?;
                mesh.explains_of(cluster, "PeersDelivered", "InvalidStagedSecret", "slot").await?;
                staged.annotate(cluster, SLOT, slot.to_string()).await?;
            }
            mesh.ready().await?;
            assert_eq!(
                mesh.held_by("a").await?,
                ["b", "c"].map(|id| (id.into(), "their kubeconfig".into())).into()
            );
            deleting_leaves_only(sandbox, &mesh, SECRET, 3).await
        })
        .await
}

#[tokio::test]
async fn without_manifestwork_controller_there_are_summaries_and_no_ready() -> Result<()> {
    without("manifestwork")
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            for summary in ["IdentitiesReady", "AccessReady", "SecretsReady"] {
                mesh.says(summary, "Ready").await?;
            }
            assert_eq!(mesh.status().await?.conditions.len(), 3);
            assert_has(
                &decode(&mesh.staged("a", "remote-secret").await?["data"]["a"])?,
                &sandbox.token("a").await?,
            );
            mesh.delete().await?;
            mesh.leaves_nothing_but_for(&[]).await
        })
        .await
}

#[tokio::test]
async fn switching_rbac_controller_off_leaves_what_it_made() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.kill(Controller::Rbac);
            sandbox.install(&without("rbac").values).await?;
            sandbox.roll_out().await?;
            let of_rbac = "app.kubernetes.io/component=rbac-controller";
            let kinds = "deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings";
            assert_eq!(sandbox.hub.kubectl(&["get", kinds, "-A", "-o=name", "-l", of_rbac]).await?, "");

            sandbox.add_cluster("d", "fleet").await?;
            mesh.converged(&["a", "b", "c", "d"]).await?;
            assert!(!serde_json::to_string(&mesh.status().await?)?.contains("Access"));

            mesh.delete().await?;
            mesh.leaves_nothing_but_for(ABC).await?;
            assert_eq!(sandbox.hub.all(WORK).names(of_rbac).await?.len(), 3);
            let selector = labels::made_by(Controller::Rbac);
            sandbox.hub.kubectl(&["delete", "manifestworks", "-A", "-l", &selector]).await?;
            mesh.leaves_nothing_but_for(&[]).await
        })
        .await
}

#[tokio::test]
async fn a_selector_or_a_label_withdraws_just_its_part() -> Result<()> {
    Options::hub_only(ABC).run(async |sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(ABC).await?;
        let (clusters, works, grant) = (sandbox.hub.all(CLUSTER), sandbox.hub.within(WORK, "a"), mesh.key.name_for("rbac"));
        clusters.label("a", labels::RBAC, "disabled").await?;
        mesh.says_of("a", "AccessGranted", "Disabled").await?;
        until("the grant gone", async || works.gone(&grant).await).await?;
        mesh.converged(ABC).await?;
        assert_eq!(withdrawn(sandbox), [""; 0]);
        clusters.label("a", labels::RBAC, Value::Null).await?;
        mesh.says_of("a", "AccessGranted", "Granted").await?;

        clusters.label("c", "mesh", "off").await?;
        mesh.edit(json!({"clusterSelector": {"matchExpressions": [{"key": "mesh", "operator": "DoesNotExist"}]}})).await?;
        mesh.converged(&["a", "b"]).await?;
        mesh.leaves_nothing_but_for(&["a", "b"]).await?;
        mesh.edit(json!({"clusterSelector": null})).await?;
        mesh.converged(ABC).await
    })
    .await
}
