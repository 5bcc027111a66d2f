use crate::fixture::{Ca, Fixture};
use mesh_api::member::MemberStatus;
use mesh_api::staged::CA_CHAIN;
use mesh_api::status::ConditionStatus;
use mesh_api::{ConditionType, Controller, Mode, Reason, labels};
use serde_json::json;
use std::collections::BTreeMap;

fn members(fixture: &Fixture) -> BTreeMap<String, MemberStatus> {
    let members = fixture.plan(Controller::Manifestwork).report.unwrap().members;
    members.into_iter().map(|(name, status)| (name.to_string(), status)).collect()
}

fn converged(mode: Mode) -> Fixture {
    let mut fixture = Fixture::in_mode(mode, &["a", "b", "c"]);
    fixture.converge();
    fixture
}

#[test]
fn a_member_shows_what_it_uses_and_why_it_is_not_ready() {
    for (mode, links) in [(Mode::Relayed, "1/1"), (Mode::Direct, "?/1")] {
        let mut fixture = converged(mode);
        fixture.label("a", labels::ISTIO_NETWORK, "flat");
        fixture.label("b", labels::DRAIN, "true");
        fixture.set_online("c", false);
        fixture.converge();
        let members = members(&fixture);
        let a = &members["a"];
        let shown = [&a.links, &a.cluster_id, &a.network, &a.url].map(|field| field.as_deref().unwrap());
        assert_eq!(shown, [links, "a", "flat", "https://a.test"]);
        let verdicts: Vec<_> =
            members.values().map(|member| (member.ready, &*member.reason, member.drained)).collect();
        let (yes, no) = (ConditionStatus::True, ConditionStatus::False);
        assert_eq!(
            verdicts,
            [(yes, "Ready", false), (yes, "Drained", true), (no, "ClusterUnreachable", false)]
        );
    }
}

#[test]
fn a_routine_rotation_changes_no_member_and_leaves_the_mesh_ready() {
    for mode in [Mode::Relayed, Mode::Direct] {
        let mut fixture = converged(mode);
        let (before, version) = (members(&fixture), fixture.hub.version);
        fixture.advance(3600);
        fixture.rotate("a");
        fixture.converge_checking(|fixture| {
            assert_eq!(members(fixture), before);
            assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
        });
        assert!(fixture.hub.version > version + 4, "the token reached no reader");
    }
}

#[test]
fn the_renewal_of_a_ca_changes_no_member_and_leaves_the_mesh_ready() {
    for mode in [Mode::Relayed, Mode::Direct] {
        let root = Ca::root(2040);
        let mut fixture = Fixture::trusting(&root, mode, &["a", "b"]);
        let before = members(&fixture);
        assert_eq!(before["a"].root.as_deref(), Some(&root.sha256()[..16]));
        fixture.advance(3600);
        let renewed = fixture.issue("a", &root);
        fixture.converge_checking(|fixture| {
            assert_eq!(members(fixture), before);
            assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
        });
        assert_eq!(fixture.cacerts_text("a", CA_CHAIN).unwrap().trim(), renewed.trim());
    }
}

#[test]
fn a_rotation_that_a_reader_does_not_apply_shows_after_five_minutes() {
    for mode in [Mode::Relayed, Mode::Direct] {
        let mut fixture = converged(mode);
        fixture.spoke("b").is_paused = true;
        fixture.advance(3600);
        fixture.rotate("a");
        fixture.converge();
        assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
        let wakes = fixture.plan(Controller::Manifestwork).report.unwrap().requeue(fixture.now()).unwrap();
        let wait = wakes.duration_since(fixture.now()).as_secs();
        assert!(wait <= 300);
        fixture.advance(wait);
        fixture.converge();
        assert_eq!(fixture.says_of("b", ConditionType::PeersDelivered).reason, Reason::Pending);
        assert_eq!(fixture.says(ConditionType::Reconciling).reason, Reason::Pending);
    }
}

#[test]
fn a_rotation_does_not_hide_a_newcomers_link() {
    let mut fixture = converged(Mode::Direct);
    fixture.spoke("b").is_paused = true;
    fixture.rotate("a");
    fixture.add_cluster("d");
    fixture.converge();
    assert_eq!(fixture.says_of("b", ConditionType::PeersDelivered).reason, Reason::Pending);
}

#[test]
fn a_rotation_does_not_hide_an_edit() {
    let mut fixture = Fixture::new(&["a", "b", "c"]);
    fixture.label("a", "tier", "core");
    let links = json!([{"readers": {}, "sources": {"matchLabels": {"tier": "core"}}}]);
    fixture.patch_mesh(json!({"spec": {"topology": {"links": links}}}));
    fixture.converge();
    fixture.spoke("b").is_paused = true;
    fixture.rotate("a");
    fixture.converge();
    assert_eq!(fixture.says_of("b", ConditionType::PeersDelivered).reason, Reason::Delivered);
    fixture.patch_mesh(json!({"spec": {"topology": null}}));
    fixture.run(Controller::Manifestwork);
    assert_eq!(fixture.says_of("b", ConditionType::PeersDelivered).reason, Reason::Pending);
}

#[test]
fn a_ca_under_another_root_is_delivered_only_when_the_cluster_has_it() {
    for mode in [Mode::Relayed, Mode::Direct] {
        let (old, new) = (Ca::root(2040), Ca::root(2041));
        let mut fixture = Fixture::trusting(&old, mode, &["a", "b"]);
        fixture.patch_trust(json!({"rootRotation": {"strategy": "Immediate"}}));
        fixture.converge();
        fixture.spoke("a").is_paused = true;
        fixture.patch_mesh(json!({"metadata": {"annotations": {labels::ACCEPT_ROOT: new.sha256()}}}));
        fixture.issue("a", &new);
        fixture.issue("b", &new);
        fixture.converge();
        assert_eq!(fixture.says_of("a", ConditionType::TrustDelivered).reason, Reason::Pending);
        assert_eq!(fixture.says_of("b", ConditionType::TrustDelivered).reason, Reason::Delivered);
    }
}

#[test]
fn a_member_has_a_message_though_the_meshs_status_has_no_room_for_it() {
    let mut fixture = crate::fixture::Fixture::converged(&["a", "b"]);
    let mut status = serde_json::json!(fixture.status());
    for (cluster, message) in [(0, "enable the add-on on a"), (1, "")] {
        let conditions = status["clusterStatus"][cluster]["conditions"].as_array_mut().unwrap();
        let token = conditions.iter_mut().find(|condition| condition["type"] == "TokenIssued").unwrap();
        (token["status"], token["reason"], token["message"]) =
            ("False".into(), "AddonMissing".into(), message.into());
    }
    fixture.patch_mesh(serde_json::json!({"status": status}));
    let members = fixture.plan(mesh_api::Controller::Manifestwork).report.unwrap().members;
    assert_eq!(members["b"].message, "as on a: enable the add-on on a");
}
