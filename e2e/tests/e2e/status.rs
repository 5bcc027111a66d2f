//! What a user learns from kubectl alone.

use crate::prelude::*;
use mesh_api::ocm::msa::ADDON_NAME;
use mesh_e2e::fleet::ADDON_NAMESPACE;

#[tokio::test]
async fn three_clusters_broken_in_three_ways_show_three_reasons() -> Result<()> {
    Options::default()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.explains("Ready", "NoClusters", "fleet").await?;
            let all = ["a", "b", "c", "healthy"];
            for cluster in all {
                sandbox.add_cluster(cluster, "fleet").await?;
            }
            mesh.converged(&all).await?;
            let healthy = mesh
                .status()
                .await?
                .cluster_status
                .into_iter()
                .find(|entry| &*entry.cluster_name == "healthy");

            sandbox.hub.within(ADDON, "a").delete(ADDON_NAME).await?;
            sandbox.hub.all(CLUSTER).annotate("b", labels::API_SERVER, "http://b").await?;
            sandbox.set_online("c", false).await?;
            until("three reasons", async || {
                let described = sandbox.hub.kubectl(&["-n", "team", "describe", "mcm", "prod"]).await?;
                let causes = [
                    "a (AddonMissing)",
                    "clusteradm addon enable",
                    "b (InvalidAnnotation)",
                    "c (ClusterUnreachable)",
                    "Warning",
                ];
                check!(causes.iter().all(|cause| described.contains(cause)), "{described}")
            })
            .await?;
            // Those may come from the other controllers' summaries, which Ready follows.
            until("the mesh listed", async || {
                let table = sandbox.hub.kubectl(&["-n", "team", "get", "mcm"]).await?;
                let words = table.split_whitespace().take(11).collect::<Vec<_>>().join(" ");
                let expected = "NAME READY REASON SET CLUSTERS AGE prod False AddonMissing fleet 1/4";
                check!(words == expected, "{table}")
            })
            .await?;
            until("the members listed", async || {
                let table = sandbox.hub.kubectl(&["-n", "team", "get", "meshmembers", "-o", "wide"]).await?;
                let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
                let rows = [
                    "NAME MESH CLUSTER READY REASON LINKS ISTIO CLUSTER ID NETWORK URL ROOT",
                    "prod.a prod a False AddonMissing",
                    "prod.c prod c False ClusterUnreachable ?/3",
                    "prod.healthy prod healthy True Ready 3/3 healthy healthy https://api.healthy.test:6443",
                ];
                check!(rows.iter().all(|row| table.contains(row)), "{table}")
            })
            .await?;
            assert_eq!(kstatus(&mesh).await?, "Failed");
            let manifestwork = sandbox.replica(Controller::Manifestwork)?;
            for (series, value) in [
                ("ready{", 0.0),
                ("clusters{", 4.0),
                ("clusters_ready{", 1.0),
                (r#"cluster_ready{mesh_namespace="team",mesh="prod",managed_cluster="a"}"#, 0.0),
                (r#"cluster_ready{mesh_namespace="team",mesh="prod",managed_cluster="healthy"}"#, 1.0),
                ("leader ", 1.0),
                ("caches_filled ", 1.0),
            ] {
                assert_eq!(manifestwork.metric(series).await?, value, "{series}");
            }

            // Neither passes nor a change of reason move a time, and passes make no event.
            let since = mesh.condition("Ready").await?.last_transition_time;
            second_after(since).await?;
            settle(sandbox).await?;
            let events = sandbox.hub.within(EVENT, "team").names("").await?;
            let all = sandbox.hub.within(EVENT, "team").list("").await?;
            assert!(all.iter().all(|event| event["reportingController"] == Controller::Manifestwork.name()));
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            assert_eq!(sandbox.hub.within(EVENT, "team").names("").await?, events);
            sandbox.enable_addon("a", ADDON_NAMESPACE).await?;
            mesh.says("Ready", "InvalidAnnotation").await?;
            assert_eq!(mesh.condition("Ready").await?.last_transition_time, since);
            assert_eq!(
                mesh.status()
                    .await?
                    .cluster_status
                    .into_iter()
                    .find(|entry| &*entry.cluster_name == "healthy"),
                healthy
            );
            Ok(())
        })
        .await
}

/// What kstatus, and so Flux, makes of the mesh.
async fn kstatus(mesh: &Mesh<'_>) -> Result<&'static str> {
    let object = mesh.api().get(&mesh.key.name).await?;
    let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
    let says = |type_: &str, value: &str| {
        items(&status["conditions"])
            .iter()
            .any(|condition| condition["type"] == type_ && condition["status"] == value)
    };
    let is_stale = status.get("observedGeneration").is_some_and(|observed| observed != generation);
    Ok(match (is_stale || says("Reconciling", "True"), says("Stalled", "True"), says("Ready", "False")) {
        (false, true, _) => "Failed",
        (true, ..) | (_, _, true) => "InProgress",
        _ => "Current",
    })
}

#[tokio::test]
async fn ready_waits_for_each_agent_and_each_controller_but_not_for_a_routine_rotation() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            sandbox.kill_all();
            let mesh = sandbox.mesh(json!({})).await?;
            assert_eq!(kstatus(&mesh).await?, "InProgress");
            sandbox.roll_out().await?;
            mesh.converged(ABC).await?;
            assert_eq!(kstatus(&mesh).await?, "Current");

            // The work still says Applied, of its previous generation.
            // The edit is not on a, since a rotation within a second of it would be held back.
            sandbox.agents.change("b", |agent| agent.work_agent = false).await;
            sandbox.hub.all(CLUSTER).annotate("c", labels::API_SERVER, "https://other.test").await?;
            mesh.says_of("b", "PeersDelivered", "Pending").await?;
            mesh.says("Reconciling", "Pending").await?;
            sandbox.agents.change("b", |agent| agent.work_agent = true).await;
            mesh.ready().await?;

            settle(sandbox).await?;
            second_after(jiff::Timestamp::now()).await?;
            let (mark, ready) = (sandbox.audit.mark()?, mesh.condition("Ready").await?);
            sandbox.rotate("a").await?;
            mesh.converged(ABC).await?;
            settle(sandbox).await?;
            assert_eq!(mesh.condition("Ready").await?, ready);
            let mut writes = sandbox.audit.writes_since(mark)?;
            writes.retain(|write| ["meshmembers", "events"].contains(&write.object_ref.resource.as_str()));
            assert!(writes.is_empty(), "{writes:?}");

            for (controller, read_secrets) in [(Controller::Rbac, false), (Controller::Manifestwork, true)] {
                sandbox.kill(controller);
                mesh.edit(json!({"security": {"discovery": {"readSecrets": read_secrets}}})).await?;
                settle(sandbox).await?;
                assert_eq!(kstatus(&mesh).await?, "InProgress");
                if controller == Controller::Rbac {
                    mesh.explains("Ready", "Pending", "rbac-controller").await?;
                }
                sandbox.start(controller).await?;
                until("the mesh current", async || check!(kstatus(&mesh).await? == "Current")).await?;
            }

            let members = sandbox.hub.within(MEMBER, "team");
            members.patch("prod.a", json!({"status": {"reason": "Edited"}})).await?;
            until("the edit undone", async || {
                check!(members.get("prod.a").await?["status"]["reason"] == "Ready")
            })
            .await?;
            sandbox.leave("c").await?;
            until("the leaver unlisted", async || check!(members.names("").await? == ["prod.a", "prod.b"]))
                .await?;
            mesh.delete().await?;
            until("no member", async || check!(members.names("").await?.is_empty())).await
        })
        .await
}
