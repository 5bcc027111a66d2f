//! What is left alone, and what stays when the mesh lets go of a cluster.

use super::*;
use crate::fixture::MISSING;
use mesh_api::spec::Operator;
use mesh_api::{MeshKey, ObjectKey};

fn subscription<'a>(fixture: &'a Fixture, package: &str) -> Option<&'a Value> {
    fixture.installed("a", "Subscription", package)
}

#[test]
fn a_users_istio_or_cni_is_left_as_it_was() {
    for kind in ["Istio", "IstioCNI"] {
        let mut fixture = prepared();
        fixture.patch_istio(json!({"cni": "Enabled"}));
        fixture
            .spoke("a")
            .objects
            .put(json!({"kind": kind, "metadata": {"name": "default"}, "spec": {"version": "v1.29.0"}}));
        fixture.run_operators("a");
        let theirs = fixture.installed("a", kind, "default").cloned();
        let is_untouched =
            |fixture: &Fixture| assert_eq!(fixture.installed("a", kind, "default"), theirs.as_ref());
        fixture.converge_checking(is_untouched);
        assert_says(&fixture, Reason::ForeignIstio, &format!("its own {kind} named default"));

        fixture.leave("a");
        fixture.converge_checking(is_untouched);
        assert!(!has_work(&fixture, "istio"));
    }
}

#[test]
fn no_istio_is_put_beside_an_istiod_from_helm() {
    let mut fixture = prepared();
    fixture.install_istio("a");
    fixture.converge();
    assert_says(&fixture, Reason::ForeignIstio, "Deployment istio-system/istiod");
    assert_eq!(istio(&fixture), None);

    fixture.label("a", labels::CONTROL_PLANE, labels::DISABLED);
    fixture.converge();
    assert_says(&fixture, Reason::Disabled, "");
}

#[test]
fn a_second_mesh_is_refused_where_the_first_has_its_istio() {
    let mut fixture = prepared();
    fixture.converge();
    let first = istio(&fixture).cloned();
    fixture.add_mesh("team", "second");
    fixture.key = MeshKey::new("team", "second");
    fixture.patch_mesh(
        json!({"spec": {"controlPlane": {"namespace": "other", "istio": {"version": "v1.31.0"}}}}),
    );
    fixture.converge();
    assert_says(&fixture, Reason::ForeignIstio, "another mesh's Istio");
    // The opt-out label would take the first mesh's gateway away too.
    assert_says(
        &fixture,
        Reason::ForeignIstio,
        "left alone; leave it out of this mesh with spec.clusterSelector",
    );
    assert_eq!(istio(&fixture), first.as_ref());
}

#[derive(Clone, Copy, Debug)]
enum Parting {
    Leaves,
    MeshIsDeleted,
    /// OCM then deletes every work of the cluster at once.
    ClusterIsDeleted,
}

#[test]
fn istio_its_ca_and_its_operator_stay_and_are_taken_up_again() {
    use Parting::*;
    // While Sail is down, no istiod shows that the CA is needed.
    for (mode, parting, sail_is_down) in [
        (Mode::Direct, Leaves, true),
        (Mode::Relayed, Leaves, true),
        (Mode::Direct, MeshIsDeleted, false),
        (Mode::Relayed, ClusterIsDeleted, false),
    ] {
        let case = format!("{parting:?} in {mode:?}, with Sail down: {sail_is_down}");
        let mut fixture = bare(mode);
        fixture.platform("a").sail_is_down = sail_is_down;
        fixture.converge();
        let package = Operator::default().name;
        let all_stay = |fixture: &Fixture| {
            assert_eq!(fixture.istio_version("a"), Some(VERSION), "{case}");
            assert!(fixture.cacerts_text("a", "tls.key").is_some(), "{case}");
            assert!(subscription(fixture, &package).is_some(), "{case}");
        };
        let spec = fixture.hub.get("MultiClusterMesh", &fixture.mesh_key()).unwrap()["spec"].clone();

        match parting {
            Leaves => fixture.leave("a"),
            MeshIsDeleted => fixture.hub.delete("MultiClusterMesh", &fixture.mesh_key()),
            ClusterIsDeleted => {
                fixture.hub.delete("ManagedCluster", &ObjectKey::global("a"));
                for work in fixture.hub.keys("ManifestWork", "a") {
                    fixture.hub.delete("ManifestWork", &work);
                }
            }
        }
        fixture.converge_checking(all_stay);
        assert_eq!(fixture.hub.keys("ManifestWork", "a"), [], "{case}");
        assert_eq!(fixture.installed("a", "Service", GATEWAY), None, "{case}");

        match parting {
            Leaves => fixture.rejoin("a"),
            MeshIsDeleted => {
                fixture.add_mesh("team", "prod");
                fixture.patch_mesh(json!({"spec": spec}));
            }
            ClusterIsDeleted => {
                let spoke = fixture.spokes.remove("a").unwrap();
                fixture.add_cluster("a");
                *fixture.spoke("a") = spoke;
            }
        }
        fixture.platform("a").sail_is_down = false;
        fixture.converge_checking(all_stay);
        assert_says(&fixture, Reason::Running, VERSION);
        assert_eq!(
            fixture.says_of("a", ConditionType::OperatorInstalled).reason,
            Reason::Installed,
            "{case}"
        );
        assert_eq!(fixture.says_of("a", ConditionType::TrustDelivered).reason, Reason::Delivered, "{case}");
    }
}

#[test]
fn another_package_does_not_uninstall_the_operator_under_our_istio() {
    let mut fixture = bare(Mode::Direct);
    fixture.converge();
    fixture.patch_mesh(json!({"spec": {"operator": {"name": "other"}}}));
    let package = Operator::default().name;
    fixture.converge_checking(|fixture| {
        assert!(subscription(fixture, &package).is_some() && subscription(fixture, "other").is_none());
        assert!(fixture.installed("a", "ClusterServiceVersion", &format!("{package}.v1")).is_some());
    });
    assert_finding(
        &fixture.says_of("a", ConditionType::OperatorInstalled),
        Reason::ForeignOperator,
        &package,
    );
    assert_says(&fixture, Reason::Running, VERSION);

    fixture.patch_mesh(json!({"spec": {"operator": {"name": package}}}));
    fixture.converge();
    assert_eq!(fixture.says_of("a", ConditionType::OperatorInstalled).reason, Reason::Installed);
}

#[test]
fn another_package_replaces_an_operator_that_never_installed() {
    let mut fixture = bare(Mode::Direct);
    fixture.patch_mesh(json!({"spec": {"operator": {"name": MISSING}}}));
    fixture.converge();
    assert_eq!(fixture.says_of("a", ConditionType::OperatorInstalled).reason, Reason::OperatorFailed);

    fixture.patch_mesh(json!({"spec": {"operator": {"name": "sail"}}}));
    fixture.converge();
    assert!(subscription(&fixture, MISSING).is_none() && subscription(&fixture, "sail").is_some());
    assert_says(&fixture, Reason::Running, VERSION);
}
