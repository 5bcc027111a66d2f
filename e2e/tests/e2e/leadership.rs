//! Two replicas of one controller. Order and cause are checked here, and times in the benchmark.

use crate::{prelude::*, revocation::FIRST};
use mesh_e2e::{controller::Replica, proxy::Proxy};
use std::collections::BTreeSet;

const MSA_CONTROLLER: Controller = Controller::Msa;

/// Longer than the test's limit, so a slow machine neither loses the Lease nor passes it on.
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
    Options::hub_only(ABC)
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

#[tokio::test]
async fn a_standby_whose_mesh_watch_has_stalled_does_not_undo_a_revocation() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            sandbox.kill(MSA_CONTROLLER);
            let first = sandbox.launch(MSA_CONTROLLER, &long_lease()).await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let proxy = Proxy::to(sandbox.hub.port).await?;
            // It would take longer than the test's limit to notice the stall.
            let launch = Launch::with(&["--lease-duration=10m", "--watch-timeout=230s"]);
            let stale = standby(sandbox, &Launch { via: Some(proxy.port), ..launch }).await?;

            // Its other watches go on, so it sees successors that its copy of the mesh does not list.
            proxy.stall_one_connection_after(100_000);
            mesh.api().annotate("prod", "example.com/ballast", "x".repeat(200_000)).await?;
            until("the mesh watch stalled", async || check!(!proxy.is_waiting_to_stall())).await?;
            mesh.api().annotate("prod", "example.com/ballast", Value::Null).await?;
            sandbox.leave("c").await?;
            mesh.converged(&["a", "b"]).await?;
            let successors = mesh.accounts("a").await?;
            assert_ne!(successors, [FIRST]);
            let revocation = mesh.api().get("prod").await?["status"]["revocation"].take();

            resign(&first).await?;
            let mark = sandbox.audit.mark()?;
            leads(&stale).await?;
            until("a whole pass", async || stale.metric("passes_total").await).await?;
            assert_eq!(mesh.accounts("a").await?, successors);

            mesh.edit(json!({"security": {"discovery": {"tokenValidity": "2h"}}})).await?;
            mesh.converged(&["a", "b"]).await?;
            assert_eq!(mesh.api().get("prod").await?["status"]["revocation"], revocation);
            for write in sandbox.audit.writes_since(mark)? {
                if write.object_ref.resource == "managedserviceaccounts" {
                    assert!(write.verb != "delete" && write.object_ref.name != FIRST, "{write:?}");
                }
            }
            Ok(())
        })
        .await
}
