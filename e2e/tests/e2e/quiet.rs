//! What we cost the hub, counted in its audit log.

use crate::prelude::*;

/// A replica that is still taking its Lease has not begun to work.
async fn leaders_settle(sandbox: &Sandbox) -> Result<()> {
    for controller in Controller::ALL {
        let replica = sandbox.replica(controller)?;
        until("a first pass", async || replica.metric("passes_total").await).await?;
    }
    settle(sandbox).await
}

#[tokio::test]
async fn a_converged_hub_gets_only_watches_and_leases_and_no_write_after_a_restart() -> Result<()> {
    // No machine is slow enough to lose a Lease this long.
    Options { launch: Launch::with(&["--lease-duration=10m"]), ..Options::hub_only(ABC) }
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.add_set("other").await?;
            sandbox.bind("team", "other").await?;
            let bystander = sandbox.mesh_named("team", "other", json!({"clusterSet": "other"})).await?;
            bystander.says("Ready", "NoClusters").await?;
            leaders_settle(sandbox).await?;
            let passes = async || {
                let mut counts = Vec::new();
                for controller in Controller::ALL {
                    counts.push(sandbox.replica(controller)?.metric("passes_total").await?);
                }
                anyhow::Ok(counts)
            };

            let (mark, passes_before) = (sandbox.audit.mark()?, passes().await?);
            for cluster in ABC.repeat(5) {
                sandbox.report_available(cluster, "True").await?;
                sandbox
                    .hub
                    .within(SECRET, cluster)
                    .apply(&json!({"metadata": {"name": "unrelated"}}))
                    .await?;
            }
            settle(sandbox).await?;
            let mut requests = sandbox.audit.since(mark)?;
            requests.retain(|request| request.verb != "watch" && request.object_ref.resource != "leases");
            requests.retain(|request| !(request.is_write() && request.is_for_an_addon()));
            assert!(requests.is_empty(), "{requests:?}");
            assert_eq!(passes().await?, passes_before);

            // Only the mesh that has the cluster gets a pass.
            sandbox.hub.all(CLUSTER).label("a", "region", "east").await?;
            settle(sandbox).await?;
            assert_eq!(passes().await?, Vec::from_iter(passes_before.iter().map(|count| count + 1.0)));

            sandbox.kill_all();
            for controller in Controller::ALL {
                sandbox.hub.within(LEASE, OUR_NAMESPACE).delete(&controller.manager()).await?;
            }
            sandbox.roll_out().await?;
            leaders_settle(sandbox).await?;
            let writes = sandbox.audit.writes_since(mark)?;
            assert!(writes.is_empty(), "{writes:?}");
            Ok(())
        })
        .await
}
