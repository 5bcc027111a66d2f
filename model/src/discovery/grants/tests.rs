use super::*;
use crate::fixture::{ADDON_NAMESPACE, Fixture, assert_finding};
use mesh_api::ocm::msa::ADDON_NAME;
use mesh_api::{Controller, labels};
use serde_json::json;

fn addon() -> ObjectKey {
    ObjectKey::namespaced("a", ADDON_NAME)
}

fn move_addon(fixture: &mut Fixture, namespace: &str) {
    fixture.hub.patch("ManagedClusterAddOn", &addon(), json!({"status": {"namespace": namespace}}));
}

#[test]
fn each_state_of_a_grant_has_its_finding_and_record() {
    type Edit = fn(&mut Fixture);
    let kept = Some(ADDON_NAMESPACE);
    let cases: [(Edit, Reason, &str, Option<&str>); 7] = [
        (|_| {}, Reason::Granted, "", kept),
        (|fixture| fixture.label("a", labels::RBAC, "disabled"), Reason::Disabled, "", None),
        (
            |fixture| fixture.hub.remove("ManagedClusterAddOn", &addon()),
            Reason::AddonMissing,
            "--clusters a",
            kept,
        ),
        (|fixture| move_addon(fixture, "No Name"), Reason::Pending, "report its namespace", kept),
        (|fixture| move_addon(fixture, "moved"), Reason::Pending, "to be written", Some("moved")),
        (|fixture| fixture.set_online("a", false), Reason::ClusterUnreachable, "klusterlet", kept),
        (
            |fixture| {
                let link = json!({"readers": {}, "sources": {"matchLabels": {"no": "cluster"}}});
                fixture.patch_mesh(json!({"spec": {"topology": {"links": [link]}}}));
            },
            Reason::NotRead,
            "",
            None,
        ),
    ];
    for (edit, reason, text, namespace) in cases {
        let mut fixture = Fixture::converged(&["a", "b"]);
        edit(&mut fixture);
        fixture.record_roster();
        fixture.run(Controller::Rbac);
        assert_finding(&fixture.says_of("a", ConditionType::AccessGranted), reason, text);
        assert_eq!(
            fixture.status_of("a").grant.as_ref().unwrap().namespace.as_deref(),
            namespace,
            "{reason}"
        );
        let is_deleted = fixture.hub.works[&fixture.work_key("a", "rbac")].meta.deleting;
        assert_eq!(is_deleted, namespace.is_none(), "{reason}");
    }
}

#[test]
fn a_terminating_grant_is_recorded_even_without_the_addon() {
    for (has_addon, reason) in [(true, Reason::Terminating), (false, Reason::AddonMissing)] {
        let mut fixture = Fixture::converged(&["a", "b"]);
        fixture.hub.delete("ManifestWork", &fixture.work_key("a", "rbac"));
        if !has_addon {
            fixture.hub.remove("ManagedClusterAddOn", &addon());
        }
        fixture.run(Controller::Rbac);
        assert_eq!(fixture.says_of("a", ConditionType::AccessGranted).reason, reason);
        assert!(fixture.status_of("a").grant.as_ref().unwrap().terminating);
        assert!(!fixture.status_of("b").grant.as_ref().unwrap().terminating);
    }
}

#[test]
fn an_existing_role_must_be_seen_on_the_cluster() {
    for (available, reason) in
        [("True", Reason::Granted), ("False", Reason::ClusterRoleMissing), ("Unknown", Reason::Pending)]
    {
        let mut fixture = Fixture::new(&["a"]);
        fixture.settings.role.existing_cluster_role = Some("reader".into());
        fixture.converge();
        fixture.report_on(&fixture.work_key("a", "rbac"), available);
        fixture.run(Controller::Rbac);
        assert_eq!(fixture.says_of("a", ConditionType::AccessGranted).reason, reason);
        assert!(fixture.status_of("a").grant.as_ref().unwrap().custom);
    }
}
