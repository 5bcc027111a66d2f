use crate::base::{Body, ocm::work::WorkBody};
use crate::fixture::{Fixture, assert_finding};
use mesh_api::ocm::work::{Manifest, WorkSpec};
use mesh_api::{ConditionType, Controller, Mode, Reason, labels};
use serde_json::json;

#[test]
fn a_work_has_twelve_slots_and_none_for_the_reader() {
    let fixture = Fixture::converged(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m"]);
    for (reader, work, count) in [
        ("a", "peers-0", Some(11)),
        ("a", "peers-1", Some(1)),
        ("m", "peers-0", Some(12)),
        ("m", "peers-1", None),
    ] {
        assert_eq!(fixture.applied_in(reader, work).count(), count.unwrap_or(0), "{reader} {work}");
    }
}

#[test]
fn a_peer_without_a_staged_secret_stays_while_its_work_changes() {
    let mut fixture = Fixture::converged(&["a", "b", "c"]);
    let before = fixture.spoke("a").tokens();
    fixture.hub.remove("Secret", &fixture.staged_key("b", "remote-secret"));
    fixture.leave("c");
    fixture.run(Controller::Manifestwork);
    fixture.run_agents("a");
    assert_eq!(fixture.spoke("a").tokens(), before[..1]);
    fixture.run_agents("b");
    fixture.run(Controller::Manifestwork);
    assert_eq!(fixture.says_of("b", ConditionType::PeersDelivered).reason, Reason::RemoteSecretMissing);
}

#[test]
fn a_placeholder_is_filled_only_with_the_very_same_manifest() {
    let body = |manifest| WorkBody { spec: WorkSpec::owning(vec![manifest]) };
    let secret = Manifest::from(json!({"data": 1}));
    for (live, expected) in [(json!({"data": 1}), Some(json!({"data": 1}))), (json!({"data": 2}), None)] {
        let completed = body(Manifest::placeholder(secret.digest())).completed_from(body(live.into()));
        assert_eq!(completed.map(|body| json!(body.spec.workload.manifests[0])), expected);
    }
}

#[test]
fn a_missing_object_is_named_and_its_work_nudged_five_times() {
    let mut fixture = Fixture::converged(&["a"]);
    let key = fixture.work_key("a", "namespace");
    let label = |fixture: &Fixture| fixture.hub.works[&key].meta.label(labels::NUDGE).map(String::from);
    fixture.report_on(&key, "False");
    let mut nudged_at = Vec::new();
    for second in 0..300 {
        let before = label(&fixture);
        fixture.run(Controller::Manifestwork);
        if label(&fixture) != before {
            nudged_at.push(second);
        }
        fixture.advance(1);
    }
    assert_eq!(nudged_at, [0, 15, 30, 60, 120]);
    assert_finding(&fixture.says(ConditionType::Ready), Reason::ObjectMissing, "Namespace istio-system is");
    let last = label(&fixture);
    fixture.report_on(&key, "True");
    fixture.converge();
    assert_eq!(label(&fixture), last);
}

#[test]
fn ready_needs_a_current_word_from_each_controller() {
    type Edit = fn(&mut Fixture);
    let cases: [(Edit, Reason, &str, &str); 4] = [
        (|_| {}, Reason::Ready, "2 of 2 clusters ready", "2/2"),
        (|fixture| fixture.set_online("b", false), Reason::ClusterUnreachable, "not ready. b (", "1/2"),
        (
            |fixture| fixture.label("a", labels::TRUST, "no"),
            Reason::SettingIgnored,
            "ManagedCluster a",
            "2/2",
        ),
        (
            |fixture| fixture.patch_mesh(json!({"spec": {"controlPlane": {}}})),
            Reason::Pending,
            "for msa-controller",
            "0/2",
        ),
    ];
    for (edit, reason, text, count) in cases {
        let mut fixture = Fixture::converged(&["a", "b"]);
        edit(&mut fixture);
        fixture.run(Controller::Manifestwork);
        assert_finding(&fixture.says(ConditionType::Ready), reason, text);
        assert_eq!(fixture.status().ready_clusters.as_deref(), Some(count));
    }
}

#[test]
fn ready_waits_until_the_revocation_of_a_withdrawn_link_has_begun() {
    let mut fixture = Fixture::converged(&["a", "b"]);
    fixture.label("a", "tier", "core");
    let link = json!({"readers": {}, "sources": {"matchLabels": {"tier": "core"}}});
    fixture.patch_mesh(json!({"spec": {"topology": {"links": [link]}}}));
    for controller in [Controller::Msa, Controller::Rbac, Controller::Secret] {
        fixture.run(controller);
    }
    for _ in 0..3 {
        fixture.run(Controller::Manifestwork);
        fixture.run_agents("a");
    }
    assert_finding(&fixture.says(ConditionType::Ready), Reason::Pending, "for msa-controller");
    fixture.converge();
    assert_eq!(fixture.says(ConditionType::Revoked).reason, Reason::Revoked);
}

#[test]
fn a_work_that_lacked_its_namespace_is_nudged_once_that_is_there() {
    let no_namespace = r#"namespaces "istio-system" not found"#;
    for (message, available, is_nudged) in
        [(no_namespace, "True", true), (no_namespace, "False", false), ("exceeded quota", "True", false)]
    {
        let mut fixture = Fixture::converged(&["a", "b"]);
        let key = fixture.work_key("a", "peers-0");
        let generation = fixture.hub.works[&key].meta.generation;
        let applied = json!({
            "type": "Applied", "status": "False", "observedGeneration": generation, "message": message,
        });
        let conditions = [applied];
        let status =
            json!({"conditions": conditions, "resourceStatus": {"manifests": [{"conditions": conditions}]}});
        fixture.hub.patch("ManifestWork", &key, json!({"status": status}));
        fixture.report_on(&fixture.work_key("a", "namespace"), available);
        fixture.run(Controller::Manifestwork);
        assert_eq!(
            fixture.hub.works[&key].meta.label(labels::NUDGE).is_some(),
            is_nudged,
            "{message} {available}"
        );
    }
}

/// The fixture's version counts every write to the hub, the agents' too.
#[test]
fn a_departure_with_its_revocation_takes_hardly_more_writes_than_the_creation() {
    for (mode, limit_in_percent) in [(Mode::Relayed, 120), (Mode::Direct, 150)] {
        let mut fixture =
            Fixture::in_mode(mode, &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n"]);
        let empty = fixture.hub.version;
        fixture.converge();
        let created = fixture.hub.version;
        fixture.leave("a");
        fixture.converge();
        assert_eq!(fixture.says(ConditionType::Revoked).reason, Reason::Revoked);
        let percent = (fixture.hub.version - created) * 100 / (created - empty);
        assert!(percent <= limit_in_percent, "{mode:?}: {percent}%");
    }
}
