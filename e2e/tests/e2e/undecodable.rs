//! Meshes that this release cannot read, or can read only in part.

use crate::prelude::*;
use mesh_e2e::crds::{edit_schema, field};

const SUMMARIES: [&str; 5] = ["Ready", "IdentitiesReady", "AccessReady", "SecretsReady", "DeliveryReady"];

/// rbac-controller would put the schema back.
pub fn with_own_crd(clusters: &[&str]) -> Options {
    Options { values: json!({"manageCRD": false, "logLevel": "trace"}), ..Options::hub_only(clusters) }
}

async fn status_without_conditions(mesh: &Mesh<'_>) -> Result<Value> {
    let mut status = mesh.api().get("prod").await?["status"].take();
    status["conditions"].take();
    status["observedGeneration"].take();
    Ok(status)
}

/// Checks that the mesh blames `field` and keeps all that it has, also after a restart.
async fn stays_frozen(sandbox: &Sandbox, mesh: &Mesh<'_>, rival: &Mesh<'_>, field: &str) -> Result<()> {
    for restarts in [false, true] {
        if restarts {
            sandbox.roll_out().await?;
        }
        for type_ in SUMMARIES {
            mesh.explains(type_, "Undecodable", field).await?;
            assert_eq!(json!(mesh.condition(type_).await?.status), "False");
        }
        mesh.explains("Stalled", "Undecodable", field).await?;
        let stored = mesh.api().get("prod").await?;
        assert_eq!(stored["status"]["observedGeneration"], stored["metadata"]["generation"]);
        let delivery = sandbox.replica(Controller::Manifestwork)?;
        let series = r#"ready{mesh_namespace="team""#;
        until("the metric down", async || check!(delivery.metric(series).await? == 0.0)).await?;
        settle(sandbox).await?;
        assert_eq!(rival.condition("Ready").await?.reason, "NamespaceConflict");
        assert_eq!(sandbox.hub.all(WORK).names(&rival.selector()).await?, [""; 0]);
        assert_eq!(sandbox.hub.all(MSA).names(&rival.selector()).await?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
async fn a_mesh_that_cannot_be_decoded_says_so_and_keeps_its_clusters() -> Result<()> {
    with_own_crd(ABC)
        .run(async |sandbox| {
            edit_schema(&sandbox.hub, MESH, |schema| {
                field(schema, "spec")["required"].take();
                let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
                *field(schema, "status.revocation.rounds") = anything;
            })
            .await?;
            sandbox.hub.add_namespace("early").await?;
            let rival = sandbox.mesh_named("early", "prod", json!({})).await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.bind("early", "fleet").await?;
            rival.says("Ready", "NamespaceConflict").await?;
            settle(sandbox).await?;
            let mark = sandbox.audit.mark()?;

            let status = status_without_conditions(&mesh).await?;
            until("a lax schema", async || mesh.edit(json!({"clusterSet": null})).await).await?;
            stays_frozen(sandbox, &mesh, &rival, "clusterSet").await?;
            assert_eq!(status_without_conditions(&mesh).await?, status);
            mesh.edit(json!({"clusterSet": "fleet"})).await?;
            mesh.converged(ABC).await?;

            let mut status = status_without_conditions(&mesh).await?;
            status["revocation"]["rounds"] = "many".into();
            mesh.api().patch_status("prod", json!({"revocation": {"rounds": "many"}})).await?;
            stays_frozen(sandbox, &mesh, &rival, "rounds").await?;
            assert_eq!(status_without_conditions(&mesh).await?, status);
            mesh.api().patch_status("prod", json!({"revocation": {"rounds": 0}})).await?;
            mesh.converged(ABC).await?;

            let mut deletions = sandbox.audit.writes_since(mark)?;
            deletions.retain(|write| write.verb == "delete");
            assert!(deletions.is_empty(), "{deletions:?}");
            assert_eq!(withdrawn(sandbox), [""; 0]);
            Ok(())
        })
        .await
}

fn conditions_of_type(holder: &Value, type_: &str) -> Vec<Value> {
    items(&holder["conditions"]).iter().filter(|condition| condition["type"] == type_).cloned().collect()
}

fn entry_of<'a>(status: &'a Value, cluster: &str) -> Result<&'a Value> {
    let entry = items(&status["clusterStatus"]).iter().find(|entry| entry["clusterName"] == cluster);
    entry.with_context(|| format!("{cluster} is not listed"))
}

/// What msa-controller owns of this status, with three more fields, as a newer release would write it.
fn from_a_newer_release(status: &Value) -> Value {
    let mut clusters = Vec::new();
    for entry in items(&status["clusterStatus"]) {
        let mut own = json!({
            "clusterName": entry["clusterName"],
            "conditions": conditions_of_type(entry, "TokenIssued"),
            "identity": entry["identity"],
        });
        if entry["clusterName"] == "a" {
            own["future"] = "of the cluster".into();
            own["identity"]["future"] = "of the record".into();
        }
        clusters.push(own);
    }
    json!({
        "conditions": conditions_of_type(status, "IdentitiesReady"),
        "revocation": status["revocation"],
        "clusterStatus": clusters,
        "future": "of the mesh",
    })
}

async fn has_future_fields(mesh: &Mesh<'_>) -> Result<()> {
    let status = mesh.api().get("prod").await?["status"].take();
    let entry = entry_of(&status, "a")?;
    let found = json!([status["future"], entry["future"], entry["identity"]["future"]]);
    check!(found == json!(["of the mesh", "of the cluster", "of the record"]), "only {found} is left")
}

#[tokio::test]
async fn status_fields_of_a_newer_release_survive_our_writes() -> Result<()> {
    with_own_crd(ABC)
        .run(async |sandbox| {
            edit_schema(&sandbox.hub, MESH, |schema| {
                for parent in ["status", "status.clusterStatus[]", "status.clusterStatus[].identity"] {
                    *field(schema, &format!("{parent}.future")) = json!({"type": "string"});
                }
            })
            .await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.kill(Controller::Msa);
            let status = mesh.api().get("prod").await?["status"].take();
            until("the newer status stored", async || {
                let manager = Controller::Msa.manager();
                mesh.api().apply_status_as(&manager, "prod", from_a_newer_release(&status)).await?;
                has_future_fields(&mesh).await
            })
            .await?;
            // Apply cannot remove a record with a second owner, so the leaver goes by another kind of write.
            let shared = json!({"clusterName": "c", "identity": entry_of(&status, "c")?["identity"]});
            mesh.api().apply_status_as("backup", "prod", json!({"clusterStatus": [shared]})).await?;
            sandbox.start(Controller::Msa).await?;

            let before = mesh.says_of("a", "TokenIssued", "Issued").await?;
            until("a new expiry", async || {
                sandbox.rotate("a").await?;
                check!(mesh.says_of("a", "TokenIssued", "Issued").await? != before)
            })
            .await?;
            has_future_fields(&mesh).await.context("after a rotation")?;

            sandbox.leave("c").await?;
            mesh.converged(&["a", "b"]).await?;
            has_future_fields(&mesh).await.context("after a departure")
        })
        .await
}
