use super::*;
use crate::fixture::{Ca, Fixture, assert_finding};
use mesh_api::{
    controllers::Controller,
    labels,
    staged::{CA_CHAIN, CA_KEY, CA_ROOT},
};
use serde_json::json;

fn asking() -> Fixture {
    let mut fixture = Fixture::new(&["a"]);
    fixture.ask_for_trust();
    fixture.converge();
    fixture
}

fn issued_by(root: &Ca) -> Fixture {
    let mut fixture = asking();
    fixture.issue("a", root);
    fixture.converge();
    fixture
}

fn staged(fixture: &Fixture, key: &str) -> Option<String> {
    fixture.staged_text("a", "cacerts", key)
}

#[test]
fn a_new_ca_is_staged_only_if_the_first_root_signs_it() {
    let root = Ca::root(2040);
    for (signer, reason, text) in [
        (&root, Reason::Issued, ""),
        (&root.renewed(2050), Reason::Issued, ""),
        (&Ca::root(2040), Reason::RootChanged, labels::ACCEPT_ROOT),
        (&root.renewed(2029), Reason::CertificateExpired, "2029-02-01"),
    ] {
        let mut fixture = issued_by(&root);
        let old = staged(&fixture, CA_CHAIN).unwrap();
        let new = fixture.issue("a", signer);
        fixture.converge();
        assert_finding(&fixture.says_of("a", ConditionType::CertificateIssued), reason, text);
        assert_eq!(staged(&fixture, CA_CHAIN), Some(if reason == Reason::Issued { new } else { old }));
        assert_eq!(staged(&fixture, CA_ROOT), Some(root.pem()));
    }
}

#[test]
fn the_root_is_recorded_before_use_and_outlives_the_status() {
    let root = Ca::root(2040);
    let mut fixture = asking();
    fixture.issue("a", &root);
    fixture.run(Controller::Secret);
    assert_eq!(staged(&fixture, CA_ROOT), None);
    fixture.patch_mesh(json!({"status": null}));
    fixture.issue("a", &Ca::root(2040));
    fixture.converge();
    assert_eq!(fixture.status().root.as_ref().unwrap().sha256, root.sha256());
}

#[test]
fn accepting_a_root_has_older_cas_issued_again_once() {
    let old = Ca::root(2040);
    let new = Ca::root(2040);
    for (signer, reason) in [(&new, Reason::Ready), (&old, Reason::RootNotOffered)] {
        let mut fixture = issued_by(&old);
        fixture.patch_mesh(json!({"metadata": {"annotations": {labels::ACCEPT_ROOT: new.sha256()}}}));
        fixture.converge();
        assert!(fixture.hub.issued.is_empty());
        fixture.issue("a", signer);
        fixture.converge();
        assert_eq!(fixture.hub.issued.len(), 1);
        assert_eq!(staged(&fixture, CA_ROOT), Some(signer.pem()));
        assert_eq!(fixture.says(ConditionType::SecretsReady).reason, reason);
    }
}

#[test]
fn a_root_near_its_end_is_a_warning() {
    let fixture = issued_by(&Ca::root(2030));
    assert_finding(&fixture.says(ConditionType::SecretsReady), Reason::RootExpiring, "2030-02-01");
}

#[test]
fn an_issuer_has_two_minutes_unless_it_has_failed() {
    for (type_, status, waited, reason) in [
        ("Ready", "True", 120, Reason::Issued),
        ("Ready", "False", 119, Reason::Pending),
        ("Ready", "False", 120, Reason::NotIssued),
        ("Issuing", "True", 119, Reason::Issued),
        ("Issuing", "True", 120, Reason::NotIssued),
        ("Issuing", "False", 0, Reason::NotIssued),
    ] {
        let mut fixture = issued_by(&Ca::root(2040));
        let condition = json!({"type": type_, "status": status, "lastTransitionTime": fixture.now()});
        let key = fixture.certificate_key("a");
        fixture.hub.patch("Certificate", &key, json!({"status": {"conditions": [condition]}}));
        fixture.advance(waited);
        fixture.run(Controller::Secret);
        assert_eq!(fixture.says_of("a", ConditionType::CertificateIssued).reason, reason, "{condition}");
        assert!(staged(&fixture, CA_KEY).is_some());
    }
}

#[test]
fn a_ca_that_may_not_be_issued_is_cleaned_up() {
    type Edit = fn(&mut Fixture);
    let cases: [(Edit, Reason, &[&str]); 3] = [
        (|fixture| fixture.label("a", labels::TRUST, "disabled"), Reason::Disabled, &["a"]),
        (|fixture| fixture.add_cluster("team"), Reason::UnsafeNamespace, &["a"]),
        // In a restore, cert-manager may be yet to come.
        (|fixture| fixture.settings.has_cert_manager = false, Reason::CertManagerMissing, &["a", "team"]),
    ];
    for (edit, reason, secrets) in cases {
        let mut fixture = issued_by(&Ca::root(2040));
        // A cluster can copy the labels to a Secret in its own namespace.
        let mut copy = json!(*fixture.hub.get("Secret", &fixture.certificate_key("a")).unwrap());
        copy["metadata"]["namespace"] = "a".into();
        fixture.hub.put("Secret", copy);
        edit(&mut fixture);
        fixture.converge();
        assert_eq!(fixture.says_of("a", ConditionType::CertificateIssued).reason, reason);
        assert!(fixture.hub.certificates.is_empty());
        assert_eq!(fixture.hub.issued.keys().map(ObjectKey::namespace).collect::<Vec<_>>(), secrets);
    }
}
