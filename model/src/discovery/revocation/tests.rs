//! Revocation's decisions, one at a time. `simulation.rs` tests them together.

use super::phase::{Phase, Records};
use crate::fixture::Fixture;
use jiff::Timestamp;
use mesh_api::controllers::Controller::{Manifestwork, Msa, Rbac, Secret};
use mesh_api::records::IdentityRecord;
use mesh_api::{ConditionType, Controller, Mode, ObjectKey, Reason, Serial, labels};
use serde_json::{Value, from_value, json};

const DAY: i64 = 24 * 3600;
const ABC: &[&str] = &["a", "b", "c"];

fn star() -> Value {
    let core = json!({"matchLabels": {"tier": "core"}});
    json!({"links": [{"readers": core, "sources": {}}, {"readers": {}, "sources": core}]})
}

fn identity<'a>(fixture: &'a Fixture, cluster: &str) -> &'a IdentityRecord {
    fixture.status_of(cluster).identity.as_ref().unwrap()
}

fn phase(fixture: &Fixture, cluster: &str) -> Phase {
    let status = fixture.status_of(cluster);
    let (identity, staged) = (identity(fixture, cluster), status.staged.as_ref());
    Phase::of_oldest(
        &Records { is_source: true, has_relayed_rights: false, identity, staged, delivery: status.delivery },
        fixture.now(),
    )
}

fn rounds(fixture: &Fixture) -> i64 {
    fixture.status().revocation.as_ref().unwrap().rounds
}

/// The members that no longer have their first identity.
fn replaced(fixture: &Fixture) -> Vec<&str> {
    let clusters = fixture.status().cluster_status.iter().map(|status| &*status.cluster_name);
    clusters.filter(|cluster| !identity(fixture, cluster).serial.is_first()).collect()
}

fn run_until_quiet(fixture: &mut Fixture, controller: Controller) {
    while fixture.run(controller) {}
}

#[test]
fn the_phase_follows_from_the_records() {
    let (secured, unsecured) = (json!({"to": 9, "secured": true}), json!({"to": 9}));
    let (sent, applied) = (json!({"serial": 9, "applied": false}), json!({"serial": 9, "applied": true}));
    let deadline =
        |before: i64, second: i64| json!({"before": before, "at": Timestamp::from_second(second).unwrap()});
    let none = || Value::Null;
    // The identities are 0, 5 and 9, and the time is 100.
    for (serial, staged, handover, delivery, deadline, expected) in [
        (9, 0, none(), none(), none(), Phase::Current),
        (0, 0, none(), none(), none(), Phase::Securing),
        (0, 0, unsecured.clone(), none(), none(), Phase::Securing),
        (0, 0, json!({"to": 5, "secured": true}), none(), none(), Phase::Securing),
        (0, 0, secured.clone(), none(), none(), Phase::Queued),
        (5, 0, none(), none(), none(), Phase::Securing),
        (5, 0, unsecured, none(), none(), Phase::Unused),
        (5, 5, secured.clone(), json!({"serial": 5, "applied": true}), none(), Phase::Queued),
        (0, 9, secured.clone(), none(), none(), Phase::Delivering),
        (0, 9, secured.clone(), sent.clone(), deadline(9, 101), Phase::Applying),
        (0, 9, secured.clone(), sent.clone(), deadline(9, 100), Phase::Replaced),
        (5, 9, secured.clone(), sent, deadline(5, 100), Phase::Applying),
        (5, 9, secured, applied, none(), Phase::Replaced),
    ] {
        let identity = json!({"uid": "", "readerOf": 1, "sourceOf": 1, "serial": 9, "retiring": [0, 5], "deadline": deadline});
        let case = format!("{serial} with {staged} staged, {handover}, {delivery}, {deadline}");
        let staged = from_value(json!({"slot": 0, "serial": staged, "handover": handover})).unwrap();
        let identity = from_value(identity).unwrap();
        let records = Records {
            is_source: true,
            has_relayed_rights: false,
            identity: &identity,
            staged: Some(&staged),
            delivery: from_value(delivery).unwrap(),
        };
        let serial: Serial = from_value(serial.into()).unwrap();
        assert_eq!(Phase::of(serial, &records, Timestamp::from_second(100).unwrap()), expected, "{case}");
    }
}

#[test]
fn each_phase_is_ended_by_the_controller_that_the_table_names() {
    let mut fixture = Fixture::converged(ABC);
    assert_eq!(phase(&fixture, "a"), Phase::Current);
    fixture.leave("c");
    fixture.record_roster();
    let turn = |fixture: &mut Fixture, controllers: &[Controller]| {
        for controller in controllers {
            run_until_quiet(fixture, *controller);
        }
        phase(fixture, "a")
    };
    assert_eq!(turn(&mut fixture, &[Msa, Rbac, Secret, Manifestwork]), Phase::Securing);
    fixture.run_agents("a");
    assert_eq!(turn(&mut fixture, &[Rbac, Secret]), Phase::Queued, "b has not passed the barrier");
    fixture.run_agents("b");
    assert_eq!(turn(&mut fixture, &[Rbac, Secret]), Phase::Delivering);
    assert_eq!(turn(&mut fixture, &[Manifestwork, Msa]), Phase::Applying);
    fixture.run_agents("b");
    assert_eq!(turn(&mut fixture, &[Manifestwork]), Phase::Replaced);
    assert_eq!(turn(&mut fixture, &[Msa]), Phase::Current);
    assert_eq!(fixture.hub.keys("ManagedServiceAccount", "a").len(), 1);
}

#[test]
fn what_a_departure_exposes() {
    for (discovery, topology, expected) in [
        (json!({}), Value::Null, &["a", "b"][..]),
        (json!({}), star(), &["a", "b"]),
        (json!({"readSecrets": false}), star(), &["a"]),
        (json!({"revokeOnLeave": false}), Value::Null, &[]),
    ] {
        let mut fixture = Fixture::new(ABC);
        fixture.label("a", "tier", "core");
        fixture.patch_mesh(json!({"spec": {"security": {"discovery": discovery}, "topology": topology}}));
        fixture.converge();
        fixture.leave("c");
        fixture.converge();
        assert_eq!(replaced(&fixture), expected, "{discovery} {topology}");
        assert!(fixture.hub.keys("ManagedServiceAccount", "c").is_empty());
    }
}

#[test]
fn a_cluster_that_is_registered_again_counts_as_a_leaver() {
    let mut fixture = Fixture::converged(ABC);
    fixture.hub.remove("ManagedCluster", &ObjectKey::global("c"));
    fixture.add_cluster("c");
    fixture.converge();
    assert_eq!(replaced(&fixture), ABC);
}

#[test]
fn only_a_changed_annotation_asks_for_a_round() {
    let request = |value| json!({"metadata": {"annotations": {labels::ROTATE_IDENTITIES: value}}});
    let mut fixture = Fixture::new(ABC);
    for (value, expected) in [("1", 0), ("1", 0), ("2", 1), ("3", 2)] {
        fixture.patch_mesh(request(value));
        fixture.converge();
        assert_eq!(rounds(&fixture), expected, "{value}");
    }
}

#[test]
fn a_second_departure_waits_for_the_interval_and_survives_a_lost_status() {
    for loses_status in [false, true] {
        let mut fixture = Fixture::converged(&["a", "b", "c", "d"]);
        fixture.leave("d");
        fixture.converge();
        let first_successor = identity(&fixture, "a").serial;
        fixture.leave("c");
        fixture.converge();
        assert_eq!((rounds(&fixture), phase(&fixture, "a")), (1, Phase::Exposed));
        let started = fixture.status().revocation.as_ref().unwrap().started.unwrap();
        let requeue = fixture.plan(Msa).report.unwrap().requeue(fixture.now()).unwrap();
        assert_eq!(requeue.duration_since(started).as_secs(), 60);

        match loses_status {
            true => fixture.patch_mesh(json!({"status": null})),
            false => fixture.advance(60),
        }
        fixture.converge();
        assert!(first_successor < identity(&fixture, "a").serial, "{loses_status}");
        assert_eq!(fixture.hub.accounts.len(), 2);
    }
}

#[test]
fn direct_sources_move_one_work_at_a_time_and_a_stuck_reader_has_until_the_deadline() {
    let sources = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n"];
    let mut fixture = Fixture::new(&[&sources[..], &["stuck"]].concat());
    fixture.label("stuck", "unread", "");
    let readable = json!({"matchExpressions": [{"key": "unread", "operator": "DoesNotExist"}]});
    fixture.patch_mesh(json!({"spec": {"topology": {"links": [{"readers": {}, "sources": readable}]}}}));
    fixture.converge();
    fixture.spoke("stuck").is_paused = true;
    fixture.patch_mesh(json!({"metadata": {"annotations": {labels::ROTATE_IDENTITIES: "now"}}}));

    let mut count_after = |seconds, wanted| {
        fixture.advance(seconds);
        fixture.converge();
        sources.iter().filter(|source| phase(&fixture, source) == wanted).count()
    };
    assert_eq!(count_after(0, Phase::Applying), 12);
    assert_eq!(count_after(60, Phase::Applying), 14);
    assert_eq!(count_after(3000, Phase::Applying), 14);
    assert_eq!(count_after(600, Phase::Current), 14);
}

#[test]
fn an_offline_member_keeps_its_identity_and_gets_no_successor() {
    let mut fixture = Fixture::converged(&["a", "b", "away", "leaver"]);
    let before = fixture.spoke("away").tokens();
    fixture.set_online("away", false);
    fixture.leave("leaver");
    fixture.converge();
    fixture.advance(DAY);
    fixture.converge();
    assert_eq!([phase(&fixture, "a"), phase(&fixture, "away")], [Phase::Current, Phase::Securing]);
    let revoked = fixture.says(ConditionType::Revoked);
    assert!(revoked.message.ends_with("1 of 3 clusters still have an exposed identity: away (offline)"));

    // Its agent gets to the peers' work before the grant's.
    let peers = ObjectKey::namespaced("away", fixture.key.name_for("peers-0"));
    fixture.spoke("away").is_paused = false;
    fixture.spokes.get_mut("away").unwrap().sync_work(&peers, &mut fixture.hub);
    assert!(fixture.spoke("away").tokens().iter().all(|token| before.contains(token)));

    fixture.set_online("away", true);
    fixture.converge();
    assert_eq!(fixture.says(ConditionType::Revoked).reason, Reason::Revoked);
}

#[test]
fn where_rbac_is_the_users_the_barrier_waits_for_their_label() {
    let mut fixture = Fixture::new(ABC);
    fixture.label("a", labels::RBAC, "disabled");
    fixture.converge();
    fixture.leave("c");
    fixture.converge();
    assert_eq!(fixture.says_of("a", ConditionType::RemoteSecretReady).reason, Reason::WaitingForGrant);
    assert_eq!([phase(&fixture, "a"), phase(&fixture, "b")], [Phase::Securing, Phase::Queued]);

    let successor = fixture.hub.keys("ManagedServiceAccount", "a").remove(1);
    let mut account = Value::clone(&fixture.hub.get("ManagedServiceAccount", &successor).unwrap());
    account["metadata"]["labels"][labels::GRANTED] = "true".into();
    fixture.hub.put("ManagedServiceAccount", account);
    run_until_quiet(&mut fixture, Secret);
    assert_eq!([phase(&fixture, "a"), phase(&fixture, "b")], [Phase::Delivering; 2]);
}

#[test]
fn a_recreated_mesh_replaces_a_name_that_an_offline_cluster_still_honours() {
    for has_addon in [true, false] {
        let mut fixture = Fixture::converged(ABC);
        fixture.set_online("c", false);
        if !has_addon {
            fixture.hub.remove("ManagedClusterAddOn", &fixture.hub.keys("ManagedClusterAddOn", "c")[0]);
        }
        fixture.hub.remove("MultiClusterMesh", &ObjectKey::namespaced("team", "prod"));
        fixture.converge();
        fixture.add_mesh("team", "prod");
        fixture.converge();
        assert_eq!(replaced(&fixture), ABC, "{has_addon}");
    }
}

#[test]
fn a_mesh_recreated_without_its_roster_revokes_a_reader_that_left_no_account() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, &["a", "b", "unread"]);
    fixture.label("unread", "unread", "");
    let readable = json!({"matchExpressions": [{"key": "unread", "operator": "DoesNotExist"}]});
    fixture.patch_mesh(json!({"spec": {"topology": {"links": [{"readers": {}, "sources": readable}]}}}));
    fixture.converge();
    let copies = fixture.spoke("unread").tokens_in_use();
    assert_eq!((copies.len(), fixture.hub.accounts.len()), (2, 2));

    fixture.advance(10);
    let key = fixture.mesh_key();
    let mut mesh = Value::clone(&fixture.hub.get("MultiClusterMesh", &key).unwrap());
    (mesh["status"], mesh["spec"]["topology"]) = Default::default();
    fixture.hub.remove("MultiClusterMesh", &key);
    fixture.hub.rosters.keys().cloned().collect::<Vec<_>>().iter().for_each(|roster| {
        fixture.hub.remove("ConfigMap", roster);
    });
    fixture.leave("unread");
    fixture.hub.put("MultiClusterMesh", mesh);
    for _ in 0..3 {
        fixture.converge();
        fixture.advance(3600);
    }
    assert!(copies.iter().all(|(source, token)| !fixture.spoke(source).accepts(token)));
}

#[test]
fn no_token_goes_over_a_link_that_msa_controller_has_not_recorded() {
    let mut fixture = Fixture::converged(&["a", "b"]);
    fixture.add_cluster("new");
    run_until_quiet(&mut fixture, Manifestwork);
    fixture.run_agents("new");
    assert_eq!(fixture.spoke("new").tokens(), []);
    fixture.converge();
    assert_eq!(fixture.spoke("new").tokens().len(), 2);
}

#[test]
fn a_relayed_round_has_no_barrier_and_replaces_only_what_the_leaver_read() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, &["core", "a", "b", "leaver"]);
    fixture.label("core", "tier", "core");
    fixture.patch_mesh(json!({"spec": {"topology": star()}}));
    fixture.converge();
    let old = fixture.spoke("a").tokens_in_use();
    fixture.spoke("b").is_paused = true;
    fixture.leave("leaver");
    fixture.converge();
    assert_eq!(replaced(&fixture), ["core"]);
    assert_ne!(fixture.spoke("a").tokens_in_use(), old, "b holds nobody up");
    assert!(fixture.spoke("core").accepts(&old["core"]), "b still needs it");

    // Applying the work is not enough. The link agent has to say that it uses the successor.
    fixture.spoke("b").is_paused = false;
    fixture.spoke("b").link_agent.cannot_start = true;
    fixture.converge();
    assert_eq!(phase(&fixture, "core"), Phase::Applying);
    fixture.spoke("b").link_agent.cannot_start = false;
    fixture.converge();
    assert!(!fixture.spoke("core").accepts(&old["core"]));
}

#[test]
fn no_member_keeps_the_others_exposed_past_the_deadline() {
    for mode in [Mode::Direct, Mode::Relayed] {
        for has_own_rbac in [true, false] {
            let mut fixture = Fixture::in_mode(mode, &["a", "b", "stuck", "leaver"]);
            fixture.converge();
            let (old, held_by_stuck) =
                (fixture.spoke("leaver").tokens_in_use(), fixture.spoke("stuck").tokens());
            match has_own_rbac {
                true => fixture.label("stuck", labels::RBAC, "disabled"),
                false => fixture.spoke("stuck").is_paused = true,
            }
            fixture.leave("leaver");
            for seconds in [0, 10, 3000, 620] {
                assert!(fixture.spoke("a").accepts(&old["a"]), "{mode:?} {has_own_rbac} too soon");
                fixture.advance(seconds);
                fixture.converge();
            }
            assert!(
                !fixture.spoke("a").accepts(&old["a"]) && !fixture.spoke("b").accepts(&old["b"]),
                "{mode:?} {has_own_rbac}"
            );
            assert!(fixture.says(ConditionType::Revoked).message.contains("1 of 3"));
            assert!(fixture.spoke("stuck").tokens().iter().all(|token| held_by_stuck.contains(token)));
        }
    }
}

#[test]
fn a_join_during_a_relayed_round_starts_no_other() {
    let mut fixture = Fixture::in_mode(mesh_api::spec::Mode::Relayed, ABC);
    fixture.converge();
    fixture.leave("c");
    run_until_quiet(&mut fixture, Manifestwork);
    run_until_quiet(&mut fixture, Msa);
    fixture.add_cluster("d");
    run_until_quiet(&mut fixture, Msa);
    for _ in 0..2 {
        fixture.converge();
        fixture.advance(3600);
    }
    assert_eq!(fixture.status().revocation.as_ref().unwrap().rounds, 1);
}

#[test]
fn an_offline_reader_keeps_its_links_through_a_departure_for_a_day_unless_a_person_revokes() {
    type Ending = fn(&mut Fixture);
    let endings: [(&str, Ending); 3] = [
        ("it is back", |fixture| fixture.set_online("away", true)),
        ("a day has passed", |fixture| fixture.advance(3600)),
        ("revoke", |fixture| {
            fixture.patch_mesh(json!({"metadata": {"annotations": {labels::ROTATE_IDENTITIES: "now"}}}))
        }),
    ];
    for (name, end) in endings {
        let mut fixture = Fixture::in_mode(Mode::Relayed, &["a", "b", "away", "leaver"]);
        fixture.converge();
        let held = fixture.spoke("away").tokens_in_use();
        fixture.set_online("away", false);
        fixture.leave("leaver");
        for seconds in [0, 10, 3600, DAY - 7200] {
            fixture.advance(seconds);
            fixture.converge();
            assert!(fixture.spoke("a").accepts(&held["a"]), "{name}");
        }
        assert!(
            fixture.says(ConditionType::Revoked).message.contains("a (waiting for an offline reader until")
        );
        end(&mut fixture);
        for seconds in [0, 10] {
            fixture.advance(seconds);
            fixture.converge_checking(|fixture| {
                let uses = &fixture.spokes["away"].tokens_in_use()["a"];
                assert!(name != "it is back" || fixture.spokes["a"].accepts(uses));
            });
        }
        assert!(!fixture.spoke("a").accepts(&held["a"]), "{name}");
    }
}

#[test]
fn a_cluster_that_keeps_leaving_piles_up_no_identities_for_an_offline_reader() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, &["a", "b", "away", "leaver"]);
    fixture.converge();
    fixture.set_online("away", false);
    for _ in 0..6 {
        for set in ["default", "fleet"] {
            fixture.label("leaver", labels::CLUSTER_SET, set);
            fixture.converge();
            fixture.advance(70);
            fixture.converge();
        }
    }
    assert_eq!((rounds(&fixture), identity(&fixture, "a").retiring.len()), (6, 3));
}

#[test]
fn a_reader_whose_work_cannot_be_written_does_not_keep_the_deadline_from_starting() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, &["a", "b", "refused", "leaver"]);
    fixture.converge();
    let held = fixture.spoke("leaver").tokens_in_use();
    fixture.unwritable = Some("refused".into());
    fixture.leave("leaver");
    for seconds in [0, 10, 300, 3600] {
        assert!(fixture.spoke("a").accepts(&held["a"]));
        fixture.advance(seconds);
        fixture.converge();
    }
    assert!(!fixture.spoke("a").accepts(&held["a"]));
}
