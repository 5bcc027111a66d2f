//! Two replicas of one controller. Order and cause are checked here, and times in the benchmark.

use crate::prelude::*;
use mesh_e2e::{controller::Replica, proxy::Proxy};

const MSA_CONTROLLER: Controller = Controller::Msa;

async fn leads(replica: &Replica) -> Result<()> {
    until("it leading", async || check!(replica.metric("leader ").await? == 1.0)).await
}

async fn standby(sandbox: &Sandbox, launch: &Launch) -> Result<Replica> {
    let replica = sandbox.launch(MSA_CONTROLLER, launch).await?;
    replica.ready().await?;
    assert_eq!(replica.metric("leader ").await?, 0.0);
    Ok(replica)
}

async fn cause_writes(mesh: &Mesh<'_>, validity: &str) -> Result<()> {
    mesh.edit(json!({"security": {"discovery": {"tokenValidity": validity}}})).await?;
    mesh.converged(ABC).await
}

#[tokio::test]
async fn one_replica_writes_at_a_time_through_every_kind_of_handover() -> Result<()> {
    Options::paper(ABC)
        .run(async |sandbox| {
            sandbox.kill(MSA_CONTROLLER);
            let short = Launch::with(&["--lease-duration=9s"]);
            let proxy = Proxy::to(sandbox.hub.port).await?;
            // Longer than the test's patience, so only a released Lease can pass on.
            let first = sandbox.launch(MSA_CONTROLLER, &Launch::with(&["--lease-duration=10m"])).await?;
            leads(&first).await?;
            let second = standby(sandbox, &Launch { via: Some(proxy.port), ..short.clone() }).await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;

            first.process.lock().signal("TERM")?;
            assert!(first.exited().await?);
            leads(&second).await?;
            let third = standby(sandbox, &short).await?;
            cause_writes(&mesh, "2h").await?;

            proxy.set_silent(true);
            leads(&third).await?;
            assert!(second.process.lock().exit().is_some_and(|exit| !exit.success()), "two leaders");
            assert_has(&second.log(), "lost the lease");
            let fourth = standby(sandbox, &short).await?;
            cause_writes(&mesh, "3h").await?;

            third.process.lock().signal("KILL")?;
            leads(&fourth).await?;
            cause_writes(&mesh, "4h").await?;

            let writes = sandbox.audit.writes_since(0)?;
            let mut writers: Vec<_> =
                writes.iter().filter(|it| it.is_by(MSA_CONTROLLER)).map(|it| it.credential()).collect();
            writers.dedup();
            assert_eq!(writers.len(), 4, "{writers:?}");
            Ok(())
        })
        .await
}
