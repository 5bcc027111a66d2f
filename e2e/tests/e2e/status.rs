//! What a user learns from kubectl alone.

use crate::prelude::*;
use mesh_api::ocm::msa::ADDON_NAME;
use mesh_e2e::fleet::ADDON_NAMESPACE;

#[tokio::test]
async fn three_clusters_broken_in_three_ways_show_three_reasons() -> Result<()> {
    Options::default()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            assert_has(&mesh.says("Ready", "NoClusters").await?, "fleet");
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
            let table = sandbox.hub.kubectl(&["-n", "team", "get", "mcm"]).await?;
            let words: Vec<_> = table.split_whitespace().collect();
            assert_eq!(
                words[..11],
                [
                    "NAME",
                    "READY",
                    "REASON",
                    "SET",
                    "CLUSTERS",
                    "AGE",
                    "prod",
                    "False",
                    "AddonMissing",
                    "fleet",
                    "1/4"
                ]
            );
            let manifestwork = sandbox.replica(Controller::Manifestwork)?;
            for (series, value) in [
                ("ready{", 0.0),
                ("clusters{", 4.0),
                ("clusters_ready{", 1.0),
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

#[tokio::test]
async fn ready_waits_for_each_agent_and_each_controller() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;

            // The work still says Applied, of its previous generation.
            sandbox.agents.change("b", |agent| agent.work_agent = false).await;
            sandbox.rotate("a").await?;
            mesh.says_of("b", "PeersDelivered", "Pending").await?;
            mesh.says("Ready", "Pending").await?;
            sandbox.agents.change("b", |agent| agent.work_agent = true).await;
            mesh.ready().await?;

            sandbox.kill(Controller::Rbac);
            mesh.edit(json!({"security": {"discovery": {"readSecrets": false}}})).await?;
            let waits = async || check!(mesh.condition("Ready").await?.message.contains("rbac-controller"));
            until("Ready wait for rbac-controller", waits).await?;
            sandbox.start(Controller::Rbac).await?;
            mesh.ready().await
        })
        .await
}
