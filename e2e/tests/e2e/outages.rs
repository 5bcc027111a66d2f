//! Controllers, clusters and the hub itself go away and come back.

use crate::prelude::*;
use mesh_e2e::{crds, proxy::Proxy};
use std::collections::HashMap;

const ABCD: &[&str] = &["a", "b", "c", "d"];

#[tokio::test]
async fn losing_every_staged_secret_withdraws_nothing() -> Result<()> {
    Options::hub_only(ABCD)
        .run_in_both_modes(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABCD).await?;
            sandbox.kill(Controller::Secret);
            let staged = sandbox.hub.within(SECRET, OUR_NAMESPACE);
            for name in staged.names(&mesh.selector()).await? {
                staged.delete(&name).await?;
            }
            mesh.says("Ready", "RemoteSecretMissing").await?;
            sandbox.start(Controller::Manifestwork).await?;

            sandbox.leave("d").await?;
            until("the leaver dropped", async || check!(withdrawn(sandbox).contains(&"a<d".into()))).await?;
            // A link agent keeps the tokens itself. In Direct they are carried over from the work.
            if sandbox.mode == Mode::Direct {
                assert!(mesh.held_by("a").await?.keys().eq(["b", "c"]));
            }
            sandbox.start(Controller::Secret).await?;
            mesh.converged(ABC).await?;
            assert!(withdrawn(sandbox).iter().all(|link| link.contains('d')), "{:?}", withdrawn(sandbox));
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_cluster_leaves_and_rejoins_while_offline() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox.set_online("c", false).await?;
            sandbox.leave("c").await?;
            mesh.converged(&["a", "b"]).await?;
            until("the leaver's links terminating", async || {
                check!(mesh.works("c", link::LINKS).await?[0]["metadata"]["deletionTimestamp"].is_string())
            })
            .await?;

            sandbox.move_to_set("c", "fleet").await?;
            mesh.says_of("c", "PeersDelivered", "Terminating").await?;
            sandbox.set_online("c", true).await?;
            mesh.converged(ABC).await?;

            sandbox.set_online("c", false).await?;
            mesh.delete().await?;
            mesh.api().gone("prod").await?;
            mesh.leaves_nothing_but_for(&["c"]).await?;
            sandbox.set_online("c", true).await?;
            mesh.leaves_nothing_but_for(&[]).await
        })
        .await
}

#[tokio::test]
async fn changes_while_all_controllers_are_down_are_caught_up() -> Result<()> {
    Options::hub_only(ABC)
        .without_grace()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            let doomed =
                sandbox.mesh_named("team", "doomed", json!({"controlPlane": {"namespace": "other"}})).await?;
            mesh.converged(ABC).await?;
            doomed.converged(ABC).await?;
            sandbox.kill_all();
            doomed.delete().await?;
            sandbox.leave("c").await?;
            sandbox.add_cluster("d", "fleet").await?;
            sandbox.roll_out().await?;
            mesh.converged(&["a", "b", "d"]).await?;
            mesh.leaves_nothing_but_for(&["a", "b", "d"]).await?;
            doomed.leaves_nothing_but_for(&[]).await
        })
        .await
}

#[tokio::test]
async fn a_silent_proxy_and_a_restarted_hub_are_survived() -> Result<()> {
    Options::hub_only(ABCD)
        .run(async |sandbox| {
            let proxy = Proxy::to(sandbox.hub.port).await?;
            let launch =
                Launch::with(&["--leader-elect=false", "--watch-timeout=2s", "--request-timeout=8s"]);
            *sandbox.launch_as.lock() = Launch { via: Some(proxy.port), ..launch };
            sandbox.roll_out().await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABCD).await?;

            proxy.set_silent(true);
            let replica = sandbox.replica(Controller::Manifestwork)?;
            until("the silence noticed", async || check!(replica.probe("/readyz").await.is_err())).await?;
            replica.probe("/healthz").await?;
            sandbox.hub.all(CLUSTER).delete("d").await?;
            // A new API server has no history, so only a new list shows the deletion.
            sandbox.hub.restart().await?;
            sandbox.rotate("a").await?;
            proxy.set_silent(false);

            mesh.converged(ABC).await?;
            mesh.leaves_nothing_but_for(ABC).await?;
            assert_has(&replica.log(), "cannot watch");
            assert!(withdrawn(sandbox).iter().all(|link| link.contains('d')), "{:?}", withdrawn(sandbox));
            Ok(())
        })
        .await
}

#[tokio::test]
async fn nothing_is_pruned_while_a_watch_is_forbidden() -> Result<()> {
    Options { expects_forbidden: true, ..Options::hub_only(ABC) }
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            // Events and MeshMembers are written after the status.
            settle(sandbox).await?;
            let roles = sandbox.hub.all(CLUSTER_ROLE);
            for controller in Controller::ALL {
                let rules = roles.get(&controller.manager()).await?["rules"].to_string();
                let blind: Value = rules.replace(r#""managedclusters","#, "").parse()?;
                roles.patch(&controller.manager(), json!({"rules": blind})).await?;
            }
            let mark = sandbox.audit.mark()?;
            for controller in Controller::ALL {
                let replica = sandbox.start(controller).await?;
                until("a second refusal", async || {
                    let requests = sandbox.audit.since(mark)?;
                    check!(
                        requests
                            .iter()
                            .filter(|request| request.is_by(controller) && request.code() == 403)
                            .count()
                            > 1
                    )
                })
                .await?;
                assert!(replica.probe("/readyz").await.is_err());
                assert_eq!(replica.metric("caches_filled ").await?, 0.0);
                assert_eq!(replica.log().matches("cannot watch").count(), 1);
            }
            assert!(sandbox.audit.writes_since(mark)?.is_empty());

            sandbox.rotate("a").await?;
            for controller in Controller::ALL {
                let mut rules = roles.get(&controller.manager()).await?["rules"].take();
                rules[2]["resources"].as_array_mut().unwrap().push("managedclusters".into());
                roles.patch(&controller.manager(), json!({"rules": rules})).await?;
            }
            mesh.converged(ABC).await
        })
        .await
}

const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";

/// Makes the hub answer our controllers' new requests with 429, after a moment.
pub async fn throttle_controllers(sandbox: &Sandbox) -> Result<()> {
    let limited = json!({
        "nominalConcurrencyShares": 0,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Reject"},
    });
    let level = json!({"type": "Limited", "limited": limited});
    let ours = json!({"kind": "ServiceAccount", "serviceAccount": {"namespace": OUR_NAMESPACE, "name": "*"}});
    let everything = json!({
        "verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true,
    });
    let schema = json!({
        "matchingPrecedence": 2,
        "priorityLevelConfiguration": {"name": "starved"},
        "rules": [{"subjects": [ours], "resourceRules": [everything]}],
    });
    for (kind, spec) in [("PriorityLevelConfiguration", level), ("FlowSchema", schema)] {
        let objects = sandbox.hub.all(Kind { api_version: FLOW_CONTROL, name: kind });
        objects.apply(&json!({"metadata": {"name": "starved"}, "spec": spec})).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_hub_that_answers_429_is_given_time() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            throttle_controllers(sandbox).await?;
            for controller in Controller::ALL {
                sandbox.start(controller).await?;
            }
            let mesh = sandbox.mesh(json!({})).await?;
            let pauses = until("throttled requests tried again", async || {
                let requests = sandbox.audit.since(0)?;
                let mut last = HashMap::new();
                let pauses: Vec<_> = (requests.iter().filter(|request| request.code() == 429))
                    .filter_map(|request| {
                        Some(request.received.duration_since(
                            last.insert((request.credential(), &request.uri), request.received)?,
                        ))
                    })
                    // A watch is logged twice.
                    .filter(|pause| !pause.is_zero())
                    .collect();
                ensure!(pauses.len() > 4);
                Ok(pauses)
            })
            .await?;
            // A slow machine only makes them longer.
            assert!(pauses.iter().all(|pause| pause.as_millis() >= 100), "{pauses:?}");
            sandbox.hub.all(Kind { api_version: FLOW_CONTROL, name: "FlowSchema" }).delete("starved").await?;
            mesh.converged(ABC).await
        })
        .await
}

#[tokio::test]
async fn an_undecodable_object_stops_nothing_and_is_not_taken_as_deleted() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            crds::add(&sandbox.hub, &crds::schemaless(CLUSTER)).await?;
            // A decoder's error would quote this.
            let token = sandbox.token("b").await?;
            until("a lax schema", async || {
                sandbox.hub.all(CLUSTER).patch("b", json!({"spec": {"hubAcceptsClient": token}})).await
            })
            .await?;
            mesh.says_of("b", "RemoteSecretReady", "Undecodable").await?;

            sandbox.roll_out().await?;
            settle(sandbox).await?;
            sandbox.rotate("a").await?;
            mesh.links(ABC).await?;
            assert_has(&sandbox.replica(Controller::Msa)?.log(), "cannot decode this object");

            let delivery = sandbox.replica(Controller::Manifestwork)?;
            sandbox.hub.all(CLUSTER).patch("b", json!({"spec": {"hubAcceptsClient": true}})).await?;
            until("the metric up", async || check!(delivery.metric("ready{").await? == 1.0)).await?;
            crds::add(&sandbox.hub, &crds::schemaless(SET)).await?;
            until("a lax schema", async || sandbox.hub.all(SET).patch("fleet", json!({"spec": 7})).await)
                .await?;
            mesh.says("Ready", "Undecodable").await?;
            until("the metric down", async || check!(delivery.metric("ready{").await? == 0.0)).await?;
            assert_eq!(withdrawn(sandbox), [""; 0]);
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_missing_ocm_crd_is_said_once_and_waited_for() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            sandbox.hub.all(CRD).delete(&MSA.crd_name()).await?;
            until("the CRD gone", async || sandbox.hub.all(CRD).gone(&MSA.crd_name()).await).await?;
            let mark = sandbox.audit.mark()?;
            let replica = sandbox.start(Controller::Msa).await?;
            until("three attempts", async || {
                let requests = sandbox.audit.since(mark)?;
                check!(
                    requests
                        .iter()
                        .filter(|request| request.is_by(Controller::Msa) && request.code() == 404)
                        .count()
                        > 2
                )
            })
            .await?;
            assert!(replica.probe("/readyz").await.is_err());
            let log = replica.log();
            let [complaint] = log
                .lines()
                .filter(|line| line.contains("ERROR") || line.contains("WARN"))
                .collect::<Vec<_>>()[..]
            else {
                panic!("{log}")
            };
            assert_has(complaint, "CRD is not installed");
            assert_has(complaint, "managedserviceaccounts");

            crds::install(&sandbox.hub, &[MSA]).await?;
            sandbox.mesh(json!({})).await?.converged(ABC).await
        })
        .await
}

#[tokio::test]
async fn a_work_nested_too_deeply_to_parse_is_repaired_like_any_other() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let nested = format!("{}1{}", r#"{"x":"#.repeat(200), "}".repeat(200));
            let patch =
                format!(r#"[{{"op":"add","path":"/spec/workload/manifests/0/deep","value":{nested}}}]"#);
            let work = mesh.first_token_work().await?;
            for is_seen_in_a_list in [false, true] {
                if is_seen_in_a_list {
                    sandbox.kill(Controller::Manifestwork);
                }
                sandbox
                    .hub
                    .kubectl(&["-n", "c", "patch", "manifestwork", &work, "--type=json", "-p", &patch])
                    .await?;
                if is_seen_in_a_list {
                    sandbox.start(Controller::Manifestwork).await?;
                }
                mesh.converged(ABC).await?;
                assert_has(&sandbox.replica(Controller::Manifestwork)?.log(), "cannot decode this object");
            }
            Ok(())
        })
        .await
}
