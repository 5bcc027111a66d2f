//! What we cost the hub, counted in its audit log.

use crate::prelude::*;

/// A clock that the controllers drive themselves.
async fn two_lease_renewals(sandbox: &Sandbox) -> Result<()> {
    let mark = sandbox.audit.mark()?;
    until("two renewals of each Lease", async || {
        let requests = sandbox.audit.since(mark)?;
        let renewals =
            |controller| requests.iter().filter(|it| it.is_by(controller) && it.verb == "update").count();
        check!(Controller::ALL.into_iter().all(|controller| renewals(controller) >= 2))
    })
    .await
}

#[tokio::test]
async fn a_converged_hub_gets_only_watches_and_leases_and_no_write_after_a_restart() -> Result<()> {
    Options { launch: Launch::with(&["--lease-duration=8s"]), ..Options::paper(ABC) }
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            two_lease_renewals(sandbox).await?;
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
            two_lease_renewals(sandbox).await?;
            let mut requests = sandbox.audit.since(mark)?;
            requests.retain(|it| it.verb != "watch" && it.object_ref.resource != "leases");
            assert!(requests.is_empty(), "{requests:?}");
            assert_eq!(passes().await?, passes_before);

            settle(sandbox).await?;
            two_lease_renewals(sandbox).await?;
            let writes = sandbox.audit.writes_since(mark)?;
            assert!(writes.is_empty(), "{writes:?}");
            Ok(())
        })
        .await
}
