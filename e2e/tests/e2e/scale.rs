//! The benchmark's counts, at a small size.

use crate::prelude::*;
use mesh_api::staged::{MAX_KUBECONFIG, SLOTS_PER_WORK};
use mesh_e2e::pki::{Pair, USUAL_CA};
use std::collections::BTreeMap;

fn fleet(size: usize) -> Vec<String> {
    (0..size).map(|n| format!("{n:02}{}", "x".repeat(61))).collect()
}

fn writes_by_namespace(sandbox: &Sandbox, mark: usize) -> Result<BTreeMap<String, usize>> {
    let mut counts = BTreeMap::new();
    for write in sandbox
        .audit
        .writes_since(mark)?
        .into_iter()
        .filter(|write| write.object_ref.resource == "manifestworks")
    {
        *counts.entry(write.object_ref.namespace).or_default() += 1;
    }
    Ok(counts)
}

#[tokio::test]
async fn a_rotation_a_leave_and_a_join_cost_one_write_per_peer_and_move_no_secret() -> Result<()> {
    let names = fleet(26);
    let all: Vec<_> = names.iter().map(String::as_str).collect();
    Options::hub_only(&all)
        .run(async |sandbox| {
            // Every token is staged before delivery starts, as in a burst.
            sandbox.kill(Controller::Manifestwork);
            let mesh = sandbox.mesh(json!({"security": {"discovery": {"revokeOnLeave": false}}})).await?;
            mesh.says("SecretsReady", "Ready").await?;
            sandbox.start(Controller::Manifestwork).await?;
            mesh.ready().await?;
            assert!(
                writes_by_namespace(sandbox, 0)?.values().all(|count| *count == 7),
                "rbac, namespace, agent, publisher, three of links"
            );

            let (first, peers) = (all[0], &all[1..]);
            for change in ["rotate", "leave", "join"] {
                let mark = sandbox.audit.mark()?;
                match change {
                    "rotate" => sandbox.rotate(first).await.map(drop)?,
                    "leave" => sandbox.leave(first).await?,
                    _ => sandbox.move_to_set(first, "fleet").await?,
                }
                let members = if change == "leave" { peers } else { &all };
                mesh.converged(members).await?;
                let counts = writes_by_namespace(sandbox, mark)?;
                assert!(peers.iter().all(|peer| counts[*peer] == 1), "{change}: {counts:?}");
            }
            assert!(withdrawn(sandbox).iter().all(|link| link.contains(first)));
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_link_with_a_usual_ca_takes_at_most_3_kib() -> Result<()> {
    let names: Vec<_> = (0..=SLOTS_PER_WORK).map(|n| format!("fleet-cluster-{n:03}")).collect();
    let all: Vec<_> = names.iter().map(String::as_str).collect();
    Options::hub_only(&all)
        .run(async |sandbox| {
            for cluster in &all {
                sandbox.agents.change(cluster, |agent| agent.ca = USUAL_CA.into()).await;
            }
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.ready().await?;
            let works = mesh.works(all[usize::from(SLOTS_PER_WORK)], link::LINKS).await?;
            let bytes = json!(works).to_string().len() / usize::from(SLOTS_PER_WORK);
            check!((2048..=3072).contains(&bytes), "{bytes}")
        })
        .await
}

#[tokio::test]
async fn a_work_full_of_the_largest_kubeconfigs_fits() -> Result<()> {
    let names = fleet(usize::from(SLOTS_PER_WORK) + 1);
    let all: Vec<_> = names.iter().map(String::as_str).collect();
    Options::hub_only(&all)
        .direct()
        .run(async |sandbox| {
            let mut ca = String::new();
            while encode(&ca).len() < MAX_KUBECONFIG - 2800 {
                ca += &Pair::root("one of many")?.certificate;
            }
            for cluster in &all {
                sandbox.agents.change(cluster, |agent| agent.ca.clone_from(&ca)).await;
            }
            sandbox.bind(all[0], "fleet").await?;
            let mesh =
                sandbox.mesh_named(all[0], all[0], json!({"controlPlane": {"namespace": all[0]}})).await?;
            mesh.ready().await?;
            assert!(
                (480_000..=512_000).contains(&sandbox.agents.tally().largest),
                "{}",
                sandbox.agents.tally().largest
            );
            mesh.delete().await
        })
        .await
}
