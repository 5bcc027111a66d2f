//! Two replicas of one controller. Order and cause are checked here, and times in the benchmark.

use crate::prelude::*;
use mesh_e2e::{controller::Replica, proxy::Proxy};
use std::collections::BTreeSet;

const MSA_CONTROLLER: Controller = Controller::Msa;

/// Longer than the test's patience, so a slow machine neither loses the Lease nor passes it on.
fn long_lease() -> Launch {
    Launch::with(&["--lease-duration=10m"])
}

async fn resign(leader: &Replica) -> Result<()> {
    leader.process.lock().signal("TERM")?;
    check!(leader.exited().await?, "it did not end cleanly")
}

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
            let first = sandbox.launch(MSA_CONTROLLER, &long_lease()).await?;
            leads(&first).await?;
            let second = standby(sandbox, &long_lease()).await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;

            resign(&first).await?;
            leads(&second).await?;
            let third = standby(sandbox, &long_lease()).await?;
            cause_writes(&mesh, "2h").await?;

            // A killed leader releases nothing. Shortening its Lease stands for the time that passes.
            second.process.lock().signal("KILL")?;
            second.exited().await?;
            let shortened = json!({"spec": {"leaseDurationSeconds": 1}});
            sandbox.hub.within(LEASE, OUR_NAMESPACE).patch(&MSA_CONTROLLER.manager(), shortened).await?;
            leads(&third).await?;
            cause_writes(&mesh, "3h").await?;

            // Nothing is asked of this leader, so it does not matter if a slow machine ends it early.
            let proxy = Proxy::to(sandbox.hub.port).await?;
            let short_lease = Launch { via: Some(proxy.port), ..Launch::with(&["--lease-duration=6s"]) };
            let cut_off = standby(sandbox, &short_lease).await?;
            resign(&third).await?;
            until("it leading", async || check!(cut_off.log().contains("leading"))).await?;
            proxy.set_silent(true);
            let fourth = sandbox.launch(MSA_CONTROLLER, &long_lease()).await?;
            assert!(!cut_off.exited().await?);
            assert_has(&cut_off.log(), "lost the lease");
            leads(&fourth).await?;
            cause_writes(&mesh, "4h").await?;

            let mut writes = sandbox.audit.writes_since(0)?;
            writes.retain(|write| write.is_by(MSA_CONTROLLER));
            let mut turns: Vec<_> = writes.iter().map(|write| write.credential()).collect();
            turns.dedup();
            let writers: BTreeSet<_> = turns.iter().collect();
            assert!(writers.len() >= 4, "{writers:?}");
            assert_eq!(turns.len(), writers.len(), "a replica wrote after its successor: {turns:?}");
            Ok(())
        })
        .await
}
