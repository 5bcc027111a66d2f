//! The delay, the hold and its confirmation, under the chart's own settings.

use crate::{
    prelude::*,
    revocation::rounds,
    trust::{trusting, with_issuer},
};
use jiff::{SignedDuration, Timestamp};
use mesh_e2e::kinds::Kind;

const ABCD: &[&str] = &["a", "b", "c", "d"];

pub fn with_delay(delay: &str, options: Options) -> Options {
    Options { values: json!({"logLevel": "trace", "withdrawalDelay": delay}), ..options }
}

pub fn careful(mut spec: Value) -> Value {
    spec["confirmBulkWithdrawal"] = true.into();
    spec
}

fn typo() -> Value {
    json!({"clusterSelector": {"matchLabels": {"evn": "prod"}}})
}

/// Waits for an event with this reason and text.
pub async fn event(sandbox: &Sandbox, reason: &str, part: &str) -> Result<String> {
    until(&format!("an event {reason}"), async || {
        let events = sandbox.hub.within(EVENT, "team").list("").await?;
        let found =
            events.iter().find(|event| event["reason"] == reason && text(&event["note"]).contains(part));
        Ok(text(&found.context("there is none")?["note"]).to_owned())
    })
    .await
}

/// Fails if a controller has written anything but statuses, MeshMembers, events and rosters.
async fn nothing_changed(sandbox: &Sandbox, mark: usize, slip: &str) -> Result<()> {
    settle(sandbox).await?;
    let mut writes = sandbox.audit.writes_since(mark)?;
    writes.retain(|write| {
        !["multiclustermeshes", "meshmembers", "events", "configmaps"].contains(&&*write.object_ref.resource)
    });
    ensure!(writes.is_empty(), "{slip}: {writes:?}");
    Ok(())
}

#[tokio::test]
async fn a_slip_that_is_undone_in_time_changes_nothing_and_gives_a_rival_nothing() -> Result<()> {
    with_delay("10m", Options::hub_only(ABC))
        .run_in_both_modes(async |sandbox| {
            with_issuer(sandbox).await?;
            let mesh = sandbox.mesh(careful(trusting())).await?;
            mesh.links(ABC).await?;
            mesh.says("SecretsReady", "Ready").await?;
            // The work of `cacerts` changes until the cluster has its CA.
            for cluster in ABC {
                mesh.says_of(cluster, "TrustDelivered", "Delivered").await?;
            }
            let rival = sandbox.mesh_named("team", "rival", json!({})).await?;
            rival.says("Ready", "NamespaceConflict").await?;
            settle(sandbox).await?;
            let mark = sandbox.audit.mark()?;

            let deletions: [(Kind, &str, &str); 3] =
                [(BINDING, "team", "fleet"), (SET, "", "fleet"), (MESH, "team", "prod")];
            for (kind, namespace, name) in deletions {
                let objects = sandbox.hub.within(kind, namespace);
                let spec = objects.get(name).await?["spec"].take();
                objects.delete(name).await?;
                nothing_changed(sandbox, mark, kind.name).await?;
                objects.create(&json!({"metadata": {"name": name}, "spec": spec})).await?;
                nothing_changed(sandbox, mark, kind.name).await?;
            }
            let no_trust = json!({"security": {"trust": {"certManager": null}}});
            for (slip, undo) in [(typo(), json!({"clusterSelector": null})), (no_trust, trusting())] {
                mesh.edit(slip.clone()).await?;
                mesh.withdrawing("NeedsConfirmation").await?;
                nothing_changed(sandbox, mark, &slip.to_string()).await?;
                mesh.edit(undo).await?;
            }
            sandbox.leave("c").await?;
            mesh.withdrawing("Delayed").await?;
            sandbox.move_to_set("c", "fleet").await?;
            nothing_changed(sandbox, mark, "the set's label").await?;

            until("nothing waiting", async || check!(mesh.status().await?.withdrawal.is_none())).await?;
            assert!(mesh.condition("Withdrawing").await.is_err());
            assert_eq!(rounds(&mesh).await?, 0);
            rival.says("Ready", "NamespaceConflict").await.map(drop)
        })
        .await
}

#[tokio::test]
async fn a_bulk_withdrawal_outlasts_the_delay_and_restarts_until_it_is_confirmed() -> Result<()> {
    with_delay("2s", Options::hub_only(ABCD))
        .run(async |sandbox| {
            let mesh = sandbox.mesh(careful(json!({}))).await?;
            mesh.converged(ABCD).await?;
            mesh.edit(typo()).await?;
            let old_id = mesh.withdrawing("NeedsConfirmation").await?;

            // The hold is the author's, and keeps no cluster from the hub's admin.
            let left = Timestamp::now();
            sandbox.leave("d").await?;
            event(sandbox, "Withdrawn", "cluster d left the ManagedClusterSet").await?;
            assert!(Timestamp::now() >= left + SignedDuration::from_secs(2));
            mesh.says("Revoked", "Revoked").await?;
            mesh.links(ABC).await?;
            assert_eq!(rounds(&mesh).await?, 1);

            // An unbound mesh is renewed, and can change nothing.
            sandbox.hub.within(BINDING, "team").delete("fleet").await?;
            mesh.says("Ready", "ClusterSetNotBound").await?;
            mesh.confirm(&old_id).await?;
            mesh.edit(json!({"operator": {}, "deletionPolicy": "Orphan", "confirmBulkWithdrawal": false}))
                .await?;
            sandbox.roll_out().await?;
            second_after(Timestamp::now() + SignedDuration::from_secs(2)).await?;
            sandbox.rotate("a").await?;
            mesh.links(ABC).await?;
            settle(sandbox).await?;
            assert!(mesh.works("a", "operator").await?.is_empty());
            let writer = sandbox.replica(Controller::Manifestwork)?;
            assert_eq!(writer.metric("withdrawal_needs_confirmation").await?, 1.0);

            let id = mesh.withdrawing("NeedsConfirmation").await?;
            assert_has(
                &mesh.condition("Withdrawing").await?.message,
                &format!("{}={id}", labels::CONFIRM_WITHDRAWAL),
            );
            mesh.confirm(&id).await?;
            mesh.leaves_nothing_but_for(&[]).await?;
            until("the alert end", async || {
                check!(writer.metric("withdrawal_needs_confirmation").await? == 0.0)
            })
            .await
        })
        .await
}

#[tokio::test]
async fn suspending_draining_and_terminating_take_nothing_else_away() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mark = sandbox.audit.mark()?;
            let mesh = sandbox.mesh(careful(json!({"suspend": true}))).await?;
            mesh.explains("Ready", "NotStarted", "3 clusters, 6 links").await?;
            nothing_changed(sandbox, mark, "created suspended").await?;
            mesh.edit(json!({"suspend": false})).await?;
            mesh.converged(ABC).await?;

            sandbox.hub.all(CLUSTER).label("c", labels::DRAIN, "true").await?;
            mesh.reads("a", &["b"]).await?;
            mesh.reads("c", &["a", "b"]).await?;
            mesh.steady(3).await?;
            sandbox.hub.all(CLUSTER).label("c", labels::DRAIN, Value::Null).await?;
            mesh.converged(ABC).await?;
            assert_eq!(rounds(&mesh).await?, 0);

            mesh.edit(json!({"suspend": true})).await?;
            mesh.says("Ready", "Suspended").await?;
            sandbox.add_cluster("d", "fleet").await?;
            settle(sandbox).await?;
            assert!(mesh.accounts("d").await?.is_empty());

            mesh.api().patch("prod", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await?;
            mesh.delete().await?;
            mesh.edit(json!({"suspend": false})).await?;
            mesh.converged(ABCD).await
        })
        .await
}
