//! Clusters, sets and meshes come and go, and our objects are tampered with.

use crate::prelude::*;

#[tokio::test]
async fn every_change_of_membership_converges() -> Result<()> {
    Options::hub_only(ABC)
        .run_in_both_modes(async |sandbox| {
            sandbox.add_set("other").await?;
            sandbox.bind("team", "other").await?;
            let other = sandbox.mesh_named("team", "other", json!({"clusterSet": "other"})).await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;

            sandbox.rotate("a").await?;
            mesh.converged(ABC).await?;

            mesh.edit(json!({"security": {"discovery": {"tokenValidity": "1h30m"}}})).await?;
            mesh.ready().await?;
            for account in sandbox.hub.all(MSA).list(&mesh.selector()).await? {
                assert_eq!(account["spec"]["rotation"]["validity"], "1h30m");
            }

            for joiner in ["d", "e"] {
                sandbox.add_cluster(joiner, "fleet").await?;
            }
            mesh.converged(&["a", "b", "c", "d", "e"]).await?;
            assert_eq!(withdrawn(sandbox), [""; 0]);

            sandbox.move_to_set("a", "other").await?;
            sandbox.move_to_set("b", "other").await?;
            sandbox.hub.all(CLUSTER).delete("e").await?;
            mesh.converged(&["c", "d"]).await?;
            mesh.leaves_nothing_but_for(&["c", "d"]).await?;
            other.converged(&["a", "b"]).await?;

            sandbox.hub.all(SET).delete("fleet").await?;
            mesh.explains("Ready", "ClusterSetNotFound", "fleet").await?;
            mesh.leaves_nothing_but_for(&[]).await?;

            other.delete().await?;
            other.leaves_nothing_but_for(&[]).await
        })
        .await
}

#[tokio::test]
async fn two_meshes_on_one_set_do_not_disturb_each_other() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let first = sandbox.mesh(json!({})).await?;
            first.converged(ABC).await?;
            let before = sandbox.hub.all(WORK).list(&first.selector()).await?;

            let second = sandbox
                .mesh_named("team", "second", json!({"controlPlane": {"namespace": "istio-2"}}))
                .await?;
            second.converged(ABC).await?;
            assert_ne!(first.held_by("a").await?["b"], second.held_by("a").await?["b"]);
            second.delete().await?;
            second.leaves_nothing_but_for(&[]).await?;

            assert!(sandbox.hub.all(WORK).list(&first.selector()).await? == before);
            first.converged(ABC).await
        })
        .await
}

/// Each sealing gives other bytes. `converged` opens them.
fn comparable(field: &Value) -> Value {
    let mut field = field.clone();
    if let Some(sealed) = field.pointer_mut(&format!("/workload/manifests/0/data/{}", link::SEALED)) {
        sealed.take();
    }
    field
}

#[tokio::test]
async fn edited_and_deleted_objects_are_repaired_and_foreign_labels_stay() -> Result<()> {
    Options::hub_only(ABC).run_in_both_modes(async |sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(ABC).await?;
        let stray = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "stray", "namespace": "x"}});
        let work_edit = json!({"spec": {"workload": {"manifests": [stray]}}});
        let staged = mesh.staged("a", "remote-secret").await?;
        let cases = [
            (MSA, "a", mesh.accounts("a").await?.remove(0), "spec", json!({"spec": {"rotation": {"validity": "11m"}}})),
            (SECRET, OUR_NAMESPACE, name(&staged).into(), "data", json!({"data": {"a": encode("edited")}})),
            (WORK, "a", mesh.key.name_for("rbac"), "spec", work_edit.clone()),
            (WORK, "a", mesh.first_token_work().await?, "spec", work_edit),
            (WORK, "a", mesh.key.name_for("namespace"), "spec", json!({"spec": {"deleteOption": {"propagationPolicy": "Foreground"}}})),
        ];
        for (kind, namespace, name, field, edit) in cases {
            mesh.converged(ABC).await?;
            let objects = sandbox.hub.within(kind, namespace);
            let good = objects.label(&name, "theirs", "stays").await?;
            let unlabel = json!({"metadata": {"labels": {labels::MESH_NAME: null, labels::MANAGED_BY: null}}});
            for edit in [edit, unlabel] {
                objects.patch(&name, edit).await?;
                until(&format!("{name} repaired"), async || {
                    let live = objects.get(&name).await?;
                    check!(comparable(&live[field]) == comparable(&good[field]) && live["metadata"]["labels"] == good["metadata"]["labels"])
                })
                .await?;
            }
            objects.delete(&name).await?;
            until(&format!("{name} back"), async || {
                let live = objects.get(&name).await?;
                // A new account gets a new token, which would change what the next case takes as good.
                ensure!(kind.name != MSA.name || live["status"]["tokenSecretRef"].is_object(), "it has no token");
                check!(comparable(&live[field]) == comparable(&good[field]) && live["metadata"]["uid"] != good["metadata"]["uid"])
            })
            .await?;
        }
        mesh.converged(ABC).await
    })
    .await
}
