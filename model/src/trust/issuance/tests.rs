use super::*;
use crate::fixture::{Ca, Fixture, assert_finding};
use mesh_api::staged::{CA_CHAIN, CA_KEY, CA_ROOT};
use mesh_api::{Controller, Mode, labels};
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
        let added = if reason == Reason::Ready { new.pem() } else { String::new() };
        assert_eq!(staged(&fixture, CA_ROOT), Some(old.pem() + &added));
        assert_eq!(fixture.says(ConditionType::SecretsReady).reason, reason);
    }
}

#[test]
fn a_root_near_its_end_is_a_warning() {
    let mut fixture = issued_by(&Ca::root(2030));
    assert_finding(&fixture.says(ConditionType::SecretsReady), Reason::RootExpiring, "2030-02-01");
    // A warning that every controller repeats does not hide it.
    let unused = json!({"clusterSelector": {"matchLabels": {"tier": "none"}}});
    for spec in [json!({"overrides": [unused]}), json!({"suspend": true})] {
        fixture.patch_mesh(json!({"spec": spec}));
        fixture.converge();
        assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::RootExpiring);
    }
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

#[test]
fn a_ca_is_asked_for_in_the_trust_domain_and_must_be_allowed_the_workloads_names() {
    let root = Ca::permitting_uris_of("cluster.local");
    for (domain, is_as_asked, reason, text) in [
        (None, true, Reason::Issued, ""),
        (Some("corp.example"), true, Reason::InvalidCertificate, "spec.controlPlane.trustDomain"),
        // An issuer may drop the URI, and then only the workloads' names show the fault.
        (Some("corp.example"), false, Reason::InvalidCertificate, "workloads' names, spiffe://corp.example/"),
    ] {
        let mut fixture = asking();
        fixture.patch_mesh(json!({"spec": {"controlPlane": {"trustDomain": domain}}}));
        fixture.converge();
        let uri = format!("spiffe://{}/cluster/a/ca/istio-ca", domain.unwrap_or("cluster.local"));
        assert_eq!(fixture.certificate_spec("a")["uris"], json!([uri]));
        match is_as_asked {
            true => drop(fixture.issue("a", &root)),
            false => fixture.answer("a", &root.child("a", 2035), &root.pem()),
        }
        fixture.converge();
        assert_finding(&fixture.says_of("a", ConditionType::CertificateIssued), reason, text);
        assert_eq!(fixture.cacerts("a").is_some(), reason == Reason::Issued);
    }
}

#[test]
fn a_root_is_named_by_its_own_fingerprint_wherever_it_stands_in_a_bundle() {
    let (old, new) = (Ca::root(2040), Ca::root(2040));
    for bundle in [old.pem() + &new.pem(), new.pem() + &old.pem()] {
        let mut fixture = issued_by(&old);
        let ca = new.child("a", 2035);
        fixture.answer("a", &ca, &bundle);
        fixture.converge();
        let advice = format!("{}={}", labels::ACCEPT_ROOT, new.sha256());
        assert_finding(&fixture.says_of("a", ConditionType::CertificateIssued), Reason::RootChanged, &advice);

        fixture.patch_mesh(json!({"metadata": {"annotations": {labels::ACCEPT_ROOT: new.sha256()}}}));
        fixture.converge();
        assert_eq!(fixture.cacerts_text("a", CA_ROOT), Some(old.pem() + &new.pem()));
        fixture.advance(25 * 3600);
        fixture.converge();
        assert_eq!(fixture.cacerts_text("a", CA_CHAIN), Some(ca.pem()));
    }
}

#[test]
fn a_mesh_that_starts_with_two_roots_keeps_the_one_that_is_named() {
    let (old, new) = (Ca::root(2040), Ca::root(2040));
    let bundle = old.pem() + &new.pem();
    let mut fixture = asking();
    fixture.answer("a", &old.child("a", 2035), &bundle);
    fixture.converge();
    assert_eq!(fixture.cacerts_text("a", CA_ROOT), Some(bundle.clone()));

    fixture.patch_trust(json!({"root": new.sha256()}));
    fixture.converge();
    assert!(fixture.hub.issued.is_empty(), "its CA is to be issued again");
    fixture.answer("a", &new.child("a", 2035), &bundle);
    fixture.converge();
    assert_eq!(fixture.cacerts_text("a", CA_ROOT), Some(bundle));
    fixture.advance(25 * 3600);
    fixture.converge();
    assert_eq!(fixture.cacerts_text("a", CA_ROOT), Some(new.pem()));
}

#[test]
fn an_intermediate_as_the_root_is_used_with_a_warning() {
    let intermediate = Ca::root(2040).child("vault", 2039);
    let fixture = issued_by(&intermediate);
    assert_eq!(fixture.cacerts_text("a", CA_ROOT), Some(intermediate.pem()));
    assert_finding(&fixture.says(ConditionType::Ready), Reason::RootIsIntermediate, "change of root");
}

#[test]
fn a_self_signed_issuer_is_named_and_pins_nothing() {
    let mut fixture = asking();
    let own = Ca::root(2040);
    fixture.answer("a", &own, &own.pem());
    fixture.converge();
    assert_finding(&fixture.says(ConditionType::Ready), Reason::SelfSignedIssuer, "name a CA issuer");
    assert!(fixture.status().root.is_none() && fixture.cacerts("a").is_none());

    let root = Ca::root(2040);
    fixture.issue("a", &root);
    fixture.converge();
    assert_eq!(fixture.cacerts_text("a", CA_ROOT), Some(root.pem()));
}

#[test]
fn the_life_and_the_key_of_a_ca_are_asked_for_as_the_spec_says() {
    let mut fixture = asking();
    for (trust, duration, renew_before, key) in [
        (json!({}), "1440h0m0s", "360h0m0s", json!({"rotationPolicy": "Always"})),
        (
            json!({"caValidity": "90m", "privateKey": {"algorithm": "ECDSA", "size": 384}}),
            "1h30m0s",
            "22m30s",
            json!({"rotationPolicy": "Always", "algorithm": "ECDSA", "size": 384}),
        ),
    ] {
        fixture.patch_trust(trust);
        fixture.converge();
        let spec = fixture.certificate_spec("a");
        assert_eq!([&spec["duration"], &spec["renewBefore"]], [duration, renew_before]);
        assert_eq!(spec["privateKey"], key);
    }
}

#[test]
fn nobody_is_told_to_delete_a_cacerts_that_has_another_root() {
    let (root, other) = (Ca::root(2040), Ca::root(2040));
    for mode in [Mode::Direct, Mode::Relayed] {
        let mut fixture = Fixture::in_mode(mode, &["same", "other"]);
        fixture.put_own_cacerts("same", &root.child("own", 2035), &root.pem());
        fixture.put_own_cacerts("other", &other.child("own", 2035), &other.pem());
        fixture.use_issuer(&root);
        fixture.converge();
        let [same, another] =
            ["same", "other"].map(|name| fixture.says_of(name, ConditionType::TrustDelivered));
        assert_finding(&same, Reason::ForeignCACerts, "or delete that Secret");
        assert_finding(&another, Reason::ForeignCACerts, &format!("another root, {:.16}", other.sha256()));
        assert!(!another.message.contains("delete") && another.message.ends_with("=disabled"), "{another:?}");
    }
}
