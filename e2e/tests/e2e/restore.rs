//! Revocation where the ledger is lost or is not ours alone: backups, recreated meshes and rejoins.

use crate::{
    prelude::*,
    revocation::{FIRST, pending_with, rounds},
    topology::star,
};
use mesh_e2e::fleet::ADDON_NAMESPACE;

#[tokio::test]
async fn a_hub_restored_without_status_keeps_the_successors() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.leave("c").await?;
            mesh.converged(&["a", "b"]).await?;
            settle(sandbox).await?;
            sandbox.kill_all();
            mesh.api().patch_status("prod", Value::Null).await?;
            let mark = sandbox.audit.mark()?;
            sandbox.roll_out().await?;
            mesh.converged(&["a", "b"]).await?;
            let mut writes = sandbox.audit.writes_since(mark)?;
            writes.retain(|write| write.object_ref.namespace != "team");
            assert!(writes.is_empty(), "{writes:?}");
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_status_that_a_backup_tool_also_owns_still_forgets_a_leaver() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.kill_all();
            let backup = mesh.api().get("prod").await?["status"].take();
            mesh.api().patch_status("prod", Value::Null).await?;
            mesh.api().patch_status("prod", backup).await?;
            sandbox.roll_out().await?;
            // A new expiry makes the condition ours alone, while the record beside it stays shared.
            let before = mesh.says_of("c", "TokenIssued", "Issued").await?;
            until("a new expiry", async || {
                sandbox.rotate("c").await?;
                check!(mesh.says_of("c", "TokenIssued", "Issued").await? != before)
            })
            .await?;
            sandbox.leave("c").await?;
            mesh.converged(&["a", "b"]).await?;
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            assert_eq!(rounds(&mesh).await?, 1);
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_status_that_was_restored_after_a_departure_is_written_again() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.kill_all();
            // The leaver's conditions are each controller's alone, and their list is the backup tool's too.
            let mut backup = mesh.api().get("prod").await?["status"].take();
            backup["clusterStatus"][2]["conditions"] = json!([]);
            mesh.api().apply_status_as("backup", "prod", backup).await?;
            sandbox.leave("c").await?;
            sandbox.roll_out().await?;
            mesh.converged(&["a", "b"]).await?;
            mesh.says("Revoked", "Revoked").await?;
            check!(mesh.status().await?.cluster("c").is_none())
        })
        .await
}

#[tokio::test]
async fn a_mesh_replaced_unseen_revokes_what_it_no_longer_allows() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let clusters = sandbox.hub.all(CLUSTER);
            clusters.label("a", "tier", "core").await?;
            clusters.label("c", "dropped", "").await?;
            let without_c = json!({"matchExpressions": [{"key": "dropped", "operator": "DoesNotExist"}]});
            for (spec, members) in
                [(json!({"clusterSelector": without_c}), 2), (json!({"topology": star()}), 3)]
            {
                let mesh = sandbox.mesh(json!({})).await?;
                mesh.converged(ABC).await?;
                assert_eq!(mesh.accounts("b").await?, [FIRST]);
                second_after(jiff::Timestamp::now()).await?;

                sandbox.kill_all();
                mesh.delete().await?;
                sandbox.mesh(spec).await?;
                sandbox.roll_out().await?;
                until("a successor", async || check!(mesh.accounts("b").await? != [FIRST])).await?;
                mesh.steady(members).await?;
                mesh.reads("b", &["a"]).await?;
                assert_eq!(rounds(&mesh).await?, 1);
                mesh.delete().await?;
                mesh.leaves_nothing_but_for(&[]).await?;
                // An account from the second in which a link was lost counts as exposed, and would add a round.
                second_after(jiff::Timestamp::now()).await?;
            }
            Ok(())
        })
        .await
}

#[tokio::test]
async fn an_offline_cluster_that_a_replaced_mesh_no_longer_reads_gets_no_successor() -> Result<()> {
    Options::hub_only(&["a", "away", "leaver"])
        .direct()
        .run(async |sandbox| {
            sandbox.hub.all(CLUSTER).label("a", "tier", "core").await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "away", "leaver"]).await?;
            let old = mesh.held_by("away").await?;
            sandbox.set_online("away", false).await?;

            sandbox.kill_all();
            mesh.delete().await?;
            sandbox.leave("leaver").await?;
            sandbox.mesh(json!({"topology": {"links": [star()["links"][1]]}})).await?;
            sandbox.roll_out().await?;
            pending_with(&mesh, "away (offline), a (waiting for an offline reader").await?;
            assert!(mesh.held_by("away").await?["a"] == old["a"]);

            sandbox.set_online("away", true).await?;
            mesh.steady(2).await?;
            mesh.reads("away", &["a"]).await
        })
        .await
}

#[tokio::test]
async fn a_recreated_mesh_does_not_keep_a_name_that_an_offline_cluster_still_honours() -> Result<()> {
    recreate_beside_an_offline_cluster(Addon::Stays).await
}

#[tokio::test]
async fn a_missing_addon_does_not_hide_that_an_offline_cluster_still_honours_the_name() -> Result<()> {
    recreate_beside_an_offline_cluster(Addon::IsDeleted).await
}

/// What becomes of the offline cluster's managed-serviceaccount add-on.
#[derive(PartialEq)]
enum Addon {
    Stays,
    IsDeleted,
}

async fn recreate_beside_an_offline_cluster(addon: Addon) -> Result<()> {
    Options::hub_only(&["a", "away", "leaver"])
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "away", "leaver"]).await?;
            sandbox.set_online("away", false).await?;
            mesh.delete().await?;
            mesh.leaves_nothing_but_for(&["away"]).await?;
            until("its account and grant going", async || {
                let grant = sandbox.hub.within(WORK, "away").get(&mesh.key.name_for("rbac")).await?;
                check!(
                    mesh.accounts("away").await?.is_empty()
                        && grant["metadata"]["deletionTimestamp"].is_string()
                )
            })
            .await?;
            sandbox.leave("leaver").await?;
            if addon == Addon::IsDeleted {
                sandbox.hub.within(ADDON, "away").delete("managed-serviceaccount").await?;
            }
            // So that no controller sees the new mesh before the leave.
            sandbox.roll_out().await?;
            let mesh = sandbox.mesh(json!({})).await?;
            pending_with(&mesh, "1 of 2 clusters still have an exposed identity: away (offline)").await?;
            sandbox.enable_addon("away", ADDON_NAMESPACE).await?;
            sandbox.set_online("away", true).await?;
            mesh.converged(&["a", "away"]).await?;
            assert_ne!(mesh.accounts("away").await?, [FIRST]);
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_cluster_that_rejoins_while_offline_gets_no_token_beside_its_old_grant() -> Result<()> {
    Options::hub_only(&["a", "b", "away"])
        .direct()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b", "away"]).await?;
            sandbox.set_online("away", false).await?;
            sandbox.leave("away").await?;
            mesh.converged(&["a", "b"]).await?;
            sandbox.move_to_set("away", "fleet").await?;
            pending_with(&mesh, "1 of 3 clusters still have an exposed identity: away (offline)").await?;

            // Its agent comes back, and gets to this work before the grant's.
            let (works, peers) = (sandbox.hub.within(WORK, "away"), mesh.key.name_for("peers-0"));
            sandbox.report_available("away", "True").await?;
            works.patch(&peers, json!({"metadata": {"finalizers": null}})).await?;
            settle(sandbox).await?;
            works.gone(&peers).await?;

            sandbox.set_online("away", true).await?;
            mesh.converged(&["a", "b", "away"]).await
        })
        .await
}
