//! Replacing the identities whose tokens a leaver has held.

use crate::{prelude::*, topology::star};
use jiff::Timestamp;
use mesh_api::staged::SLOTS_PER_WORK;
use mesh_e2e::{mesh::unauthorized, objects::Objects, server::connect};
use std::collections::BTreeMap;

pub const FIRST: &str = "team-prod-istio-reader";

pub async fn rounds(mesh: &Mesh<'_>) -> Result<i64> {
    Ok(mesh.status().await?.revocation.context("no record")?.rounds)
}

pub async fn pending_with(mesh: &Mesh<'_>, part: &str) -> Result<()> {
    until(&format!("revocation pending with {part:?}"), async || {
        let message = mesh.condition("Revoked").await?.message;
        check!(message.contains(part), "{message}")
    })
    .await
}

/// Reads Secrets with the leaver's copies and lists endpoints with the members' own, until one misbehaves.
async fn watch_over(mesh: &Mesh<'_>, copies: &BTreeMap<String, String>, looks: &mut usize) -> Result<()> {
    loop {
        for (cluster, peer) in [("a", "b"), ("b", "a")] {
            let secrets = Objects::new(connect(&copies[cluster]).await?, SECRET.resource(), "istio-system");
            if let Ok(secret) = secrets.get(&format!("istio-remote-secret-{peer}")).await {
                ensure!(
                    decode(&secret["data"][peer])? == copies[peer],
                    "the leaver read a successor's token"
                );
            }
            let current =
                async || mesh.held_by(cluster).await?.remove(peer).context("a member lost its peer");
            let used = current().await?;
            if let Err(error) = read_endpoints(&used, peer).await {
                // It may have been replaced between the two requests.
                ensure!(current().await? != used, "{cluster} cannot read {peer}: {error}");
            }
            *looks += 1;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn the_leaver_never_sees_a_successor_and_members_never_lose_each_other() -> Result<()> {
    Options::spokes(&["a", "b"])
        .and_hub_only(&["c"])
        .direct()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let copies = mesh.held_by("c").await?;
            let with_copy = Objects::new(connect(&copies["a"]).await?, SECRET.resource(), "istio-system");
            with_copy.get("istio-remote-secret-b").await.context("the danger is not real")?;

            let revoke = async {
                // While one reachable cluster lags, no successor may go out, even after restarts.
                sandbox.agents.change("b", |agent| agent.work_agent = false).await;
                sandbox.leave("c").await?;
                until("the barrier", async || {
                    check!(mesh.condition("SecretsReady").await?.message.contains("until b has taken"))
                })
                .await?;
                sandbox.roll_out().await?;
                settle(sandbox).await?;
                assert!(decode(&mesh.staged("a", "remote-secret").await?["data"]["a"])? == copies["a"]);
                assert_eq!(sandbox.replica(Controller::Msa)?.metric("revocations_pending").await?, 2.0);

                sandbox.agents.change("b", |agent| agent.work_agent = true).await;
                mesh.converged(&["a", "b"]).await?;
                for source in ["a", "b"] {
                    unauthorized(&copies[source], source).await?;
                    let bindings = sandbox.spoke(source)?.all(CLUSTER_ROLE_BINDING);
                    until("the retiring binding gone", async || {
                        let names = bindings.names(&mesh.selector()).await?;
                        check!(names.len() == 1, "{names:?}")
                    })
                    .await?;
                }
                anyhow::Ok(())
            };
            let mut looks = 0;
            tokio::select! {
                result = revoke => result?,
                result = watch_over(&mesh, &copies, &mut looks) => result?,
            }
            assert!(looks > 10);
            mesh.explains("Revoked", "Revoked", "round 1").await?;
            Ok(())
        })
        .await
}

#[tokio::test]
async fn an_offline_source_keeps_its_place_and_gets_no_new_token_until_it_is_safe() -> Result<()> {
    Options::hub_only(&["a", "b", "away", "leaver"])
        .run_in_both_modes(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b", "away", "leaver"]).await?;
            let old = mesh.held_by("away").await?;
            sandbox.set_online("away", false).await?;
            sandbox.leave("leaver").await?;
            pending_with(&mesh, "away (offline), a (waiting for an offline reader").await?;
            mesh.explains_of("away", "TokenIssued", "ClusterUnreachable", "revocation").await?;
            mesh.delivered("b", "a", |secret| secret != old["a"]).await?;

            for round in 2..5 {
                mesh.api().annotate("prod", labels::ROTATE_IDENTITIES, round.to_string()).await?;
                until("the round", async || check!(rounds(&mesh).await? == round)).await?;
                pending_with(&mesh, "1 of 3").await?;
            }
            until("no pile of identities", async || check!(mesh.accounts("away").await?.len() == 2)).await?;
            assert_eq!(mesh.accounts("away").await?[0], FIRST);
            // Only in Direct could the leaver read a successor there, with the token that it kept.
            let is_held_back = sandbox.mode == Mode::Direct;
            mesh.delivered("away", "a", |secret| (secret == old["a"]) == is_held_back).await?;

            sandbox.set_online("away", true).await?;
            mesh.converged(&["a", "b", "away"]).await?;
            assert_ne!(mesh.accounts("away").await?, [FIRST]);
            Ok(())
        })
        .await
}

#[tokio::test]
async fn where_rbac_is_the_users_it_waits_for_their_mark() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            sandbox.hub.all(CLUSTER).label("a", labels::RBAC, "disabled").await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let (old, accounts) = (mesh.held_by("c").await?, sandbox.hub.within(MSA, "a"));
            // A mark on the old identity proves nothing.
            accounts.label(FIRST, labels::GRANTED, "true").await?;
            sandbox.leave("c").await?;
            let message = mesh.says("Ready", "WaitingForGrant").await?;
            let successor = mesh.accounts("a").await?.remove(1);
            assert_has(
                &message,
                &format!("kubectl -n a label managedserviceaccount {successor} {}=true", labels::GRANTED),
            );
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            assert!(mesh.held_by("b").await?["a"] == old["a"] && mesh.held_by("a").await?["b"] == old["b"]);

            accounts.label(&successor, labels::GRANTED, "true").await?;
            mesh.converged(&["a", "b"]).await?;
            assert_eq!(mesh.accounts("a").await?, [successor]);
            Ok(())
        })
        .await
}

/// When each source that is in a round moved to its successor, earliest first.
async fn move_times(mesh: &Mesh<'_>) -> Result<Vec<Timestamp>> {
    let object = mesh.api().get("prod").await?;
    let mut times = Vec::new();
    for cluster in items(&object["status"]["clusterStatus"]) {
        assert!(cluster["identity"]["deadline"].is_null(), "a deadline runs already: {cluster}");
        if let Some(moved) = cluster["staged"]["handover"]["moved"].as_str() {
            times.push(moved.parse()?);
        }
    }
    times.sort();
    Ok(times)
}

/// Stands for the hour that passes. It fails if a controller writes the status meanwhile.
async fn backdate_deadlines(mesh: &Mesh<'_>) -> Result<()> {
    let mut object = mesh.api().get("prod").await?;
    for cluster in object["status"]["clusterStatus"].as_array_mut().context("no clusters")? {
        if let Some(deadline) = cluster.pointer_mut("/identity/deadline/at") {
            *deadline = "2020-01-01T00:00:00Z".into();
        }
    }
    mesh.api().replace_status(&object).await.map(drop)
}

#[tokio::test]
async fn sources_move_a_work_at_a_time_and_a_stuck_reader_has_until_the_deadline() -> Result<()> {
    let batch = usize::from(SLOTS_PER_WORK);
    let names: Vec<_> = (0..batch + 2).map(|number| format!("c{number:02}")).collect();
    let sources: Vec<_> = names.iter().map(String::as_str).collect();
    let launch = |deadline: &str| {
        Launch::with(&["--leader-elect=false", &format!("--revocation-deadline={deadline}")])
    };
    Options { launch: launch("1h"), ..Options::hub_only(&[&sources[..], &["stuck"]].concat()) }
        .direct()
        .run(async |sandbox| {
            let readable = json!({"matchExpressions": [{"key": "unread", "operator": "DoesNotExist"}]});
            sandbox.hub.all(CLUSTER).label("stuck", "unread", "").await?;
            let mesh =
                sandbox.mesh(json!({"topology": {"links": [{"readers": {}, "sources": readable}]}})).await?;
            mesh.steady(sources.len() + 1).await?;
            let old = mesh.held_by("stuck").await?;
            sandbox.agents.change("stuck", |agent| agent.work_agent = false).await;

            // Until the readers' works hold a successor, no deadline runs and no identity goes.
            sandbox.kill(Controller::Manifestwork);
            mesh.api().annotate("prod", labels::ROTATE_IDENTITIES, "suspected leak").await?;
            until("the first batch", async || check!(!move_times(&mesh).await?.is_empty())).await?;
            let secret = sandbox.start(Controller::Secret).await?;
            until("a whole pass", async || secret.metric("passes_total").await).await?;
            // The next work's sources move only when the first work's have had their minute.
            for times in move_times(&mesh).await?.windows(batch + 1) {
                assert!(times[batch].duration_since(times[0]).as_secs() >= 60, "{times:?}");
            }

            sandbox.start(Controller::Manifestwork).await?.ready().await?;
            pending_with(&mesh, "waiting for its readers until").await?;
            settle(sandbox).await?;
            for source in &sources {
                assert_eq!(mesh.accounts(source).await?[0], FIRST);
            }

            sandbox.kill(Controller::Msa);
            until("the deadlines passed", async || backdate_deadlines(&mesh).await).await?;
            *sandbox.launch_as.lock() = launch("1s");
            sandbox.start(Controller::Msa).await?;
            mesh.says("Revoked", "Revoked").await?;
            mesh.says_of("stuck", "PeersDelivered", "Pending").await?;
            mesh.reads("stuck", &sources).await?;
            assert!(mesh.held_by("stuck").await?.iter().all(|(source, secret)| old[source] != *secret));
            Ok(())
        })
        .await
}

#[tokio::test]
async fn later_departures_wait_for_the_next_round_and_survive_a_kill() -> Result<()> {
    let launch = |interval: &str| {
        Launch::with(&["--leader-elect=false", &format!("--revocation-interval={interval}")])
    };
    Options { launch: launch("1h"), ..Options::hub_only(&["a", "b", "c", "flapper"]) }
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b", "c", "flapper"]).await?;
            sandbox.leave("flapper").await?;
            mesh.converged(ABC).await?;
            let after_first = mesh.accounts("a").await?;
            for _ in 0..3 {
                sandbox.move_to_set("flapper", "fleet").await?;
                mesh.reads("flapper", ABC).await?;
                sandbox.leave("flapper").await?;
                pending_with(&mesh, "3 of 3 clusters still have an exposed identity: a (in the next round)")
                    .await?;
                // Or the works of this membership would pass for those of the next.
                mesh.reads("flapper", &[]).await?;
            }
            assert_eq!((rounds(&mesh).await?, &mesh.accounts("a").await?), (1, &after_first));

            *sandbox.launch_as.lock() = launch("0s");
            sandbox.roll_out().await?;
            mesh.converged(ABC).await?;
            assert_eq!(rounds(&mesh).await?, 2);

            // Nothing is sent over a link that msa-controller could not have revoked.
            sandbox.kill(Controller::Msa);
            sandbox.move_to_set("flapper", "fleet").await?;
            mesh.says_of("flapper", "PeersDelivered", "Pending").await?;
            mesh.reads("flapper", &[]).await
        })
        .await
}

#[tokio::test]
async fn only_what_was_exposed_is_replaced() -> Result<()> {
    Options::hub_only(&["core", "a", "b", "c"])
        .direct()
        .run(async |sandbox| {
            sandbox.hub.all(CLUSTER).label("core", "tier", "core").await?;
            let discovery =
                |settings: Value| json!({"security": {"discovery": settings}, "topology": star()});
            let mesh = sandbox.mesh(discovery(json!({"readSecrets": false, "revokeOnLeave": false}))).await?;
            mesh.steady(4).await?;
            sandbox.leave("c").await?;
            mesh.steady(3).await?;
            assert_eq!(rounds(&mesh).await?, 0);

            // Without Secrets, an edge has only ever had the core's token.
            mesh.edit(discovery(json!({"revokeOnLeave": true}))).await?;
            mesh.steady(3).await?;
            sandbox.hub.all(CLUSTER).delete("b").await?;
            mesh.steady(2).await?;
            mesh.links(&["core", "a"]).await?;
            assert_ne!(mesh.accounts("core").await?, [FIRST]);
            assert_eq!(mesh.accounts("a").await?, [FIRST]);

            // With them, a lost link exposes every source. The one that nobody reads now just loses its identity.
            sandbox.move_to_set("c", "fleet").await?;
            mesh.edit(discovery(json!({"readSecrets": true}))).await?;
            mesh.steady(3).await?;
            let before = mesh.accounts("core").await?;
            mesh.edit(json!({"topology": {"links": [star()["links"][1]]}})).await?;
            mesh.steady(3).await?;
            mesh.reads("a", &["core"]).await?;
            assert_ne!(mesh.accounts("core").await?, before);
            assert_eq!(mesh.accounts("a").await?, [""; 0]);
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_source_that_mints_no_successor_stays_readable_and_pending() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let old = mesh.held_by("b").await?;
            sandbox.agents.change("a", |agent| agent.token_agent = false).await;
            sandbox.leave("c").await?;
            pending_with(&mesh, "1 of 2 clusters still have an exposed identity: a").await?;
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            assert!(mesh.held_by("b").await?["a"] == old["a"]);
            assert_eq!(mesh.accounts("a").await?[0], FIRST);

            sandbox.agents.change("a", |agent| agent.token_agent = true).await;
            mesh.converged(&["a", "b"]).await
        })
        .await
}

#[tokio::test]
async fn a_broken_member_holds_nobody_up_and_no_name_or_verdict_comes_too_soon() -> Result<()> {
    Options::hub_only(&["a", "b", "c", "broken"])
        .run_in_both_modes(async |sandbox| {
            sandbox.hub.within(ADDON, "broken").delete(mesh_api::ocm::msa::ADDON_NAME).await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.links(&["a", "b", "c", "broken"]).await?;
            let accounts = sandbox.hub.within(MSA, "a");
            accounts.patch(FIRST, json!({"metadata": {"finalizers": ["example.com/hold"]}})).await?;

            sandbox.leave("c").await?;
            pending_with(&mesh, "1 of 3 clusters still have an exposed identity: a").await?;
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            assert_eq!(mesh.condition("Revoked").await?.reason, "RevocationPending");
            accounts.patch(FIRST, json!({"metadata": {"finalizers": null}})).await?;
            mesh.says("Revoked", "Revoked").await?;

            sandbox.move_to_set("c", "fleet").await?;
            mesh.links(&["a", "b", "c", "broken"]).await?;
            assert_ne!(mesh.accounts("c").await?, [FIRST]);
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_role_that_the_hub_admin_widened_counts_as_reading_secrets() -> Result<()> {
    let rule = json!({"apiGroups": [""], "resources": ["*"], "verbs": ["list"]});
    Options { values: json!({"readerRole": {"extraRules": [rule]}}), ..Options::hub_only(ABC) }
        .run(async |sandbox| {
            sandbox.hub.all(CLUSTER).label("a", "tier", "core").await?;
            let mesh = sandbox
                .mesh(json!({"security": {"discovery": {"readSecrets": false}}, "topology": star()}))
                .await?;
            mesh.steady(3).await?;
            sandbox.leave("c").await?;
            mesh.converged(&["a", "b"]).await?;
            assert_ne!(mesh.accounts("b").await?, [FIRST]);
            Ok(())
        })
        .await
}
