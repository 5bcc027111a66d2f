//! Installing Istio, on the simulated hub with its stand-in for Sail.

mod arrival;
mod gateway;
mod ownership;
mod renaming;
mod values;

use super::gateway_manifests::NAME as GATEWAY;
use crate::fixture::{Ca, Fault, Fixture, VERSION, assert_finding};
use mesh_api::istio::ISTIO_CRD;
use mesh_api::{ConditionType, Controller, Mode, Reason, labels};
use serde_json::{Value, json};

const MODES: [Mode; 2] = [Mode::Direct, Mode::Relayed];
const CLUSTERS: [&str; 2] = ["a", "b"];

/// The smallest mesh that installs everything. Nothing has run yet.
fn bare(mode: Mode) -> Fixture {
    let mut fixture = Fixture::wanting_istio(mode, &CLUSTERS);
    fixture.patch_mesh(json!({"spec": {"operator": {}}}));
    fixture.use_issuer(&Ca::root(2040));
    fixture
}

/// Sail and the CAs are the user's, and the network is flat. Nothing has run yet.
fn prepared() -> Fixture {
    let mut fixture = Fixture::wanting_istio(Mode::Direct, &CLUSTERS);
    CLUSTERS.iter().for_each(|cluster| fixture.prepare_for_istio(cluster));
    fixture
}

/// The same with a gateway on each cluster, at rest.
fn with_gateways(mode: Mode) -> Fixture {
    let mut fixture = prepared();
    fixture.set_mode(mode);
    fixture.label("a", labels::ISTIO_NETWORK, "own");
    fixture.converge();
    assert_says(&fixture, Reason::Running, VERSION);
    fixture
}

fn gateway_pod(fixture: &Fixture) -> &Value {
    &fixture.installed("a", "Deployment", GATEWAY).unwrap()["spec"]["template"]["spec"]
}

fn wait(fixture: &mut Fixture, seconds: i64) {
    fixture.converge();
    fixture.advance(seconds);
    fixture.converge();
}

#[track_caller]
fn assert_stopped(fixture: &Fixture, text: &str) {
    assert_finding(&fixture.says(ConditionType::Progressing), Reason::RolloutStopped, text);
}

fn istio(fixture: &Fixture) -> Option<&Value> {
    fixture.installed("a", "Istio", "default")
}

fn has_work(fixture: &Fixture, purpose: &str) -> bool {
    fixture.hub.works.contains_key(&fixture.work_key("a", purpose))
}

/// Of cluster `a`, as all these helpers are.
#[track_caller]
fn assert_says(fixture: &Fixture, reason: Reason, text: &str) {
    assert_finding(&fixture.says_of("a", ConditionType::ControlPlaneReady), reason, text);
}

#[test]
fn a_bare_cluster_gets_each_part_after_the_one_before_and_then_nothing_is_written() {
    for mode in MODES {
        let mut fixture = bare(mode);
        fixture.converge_checking(|fixture| {
            let has_sail = fixture.installed("a", "CustomResourceDefinition", ISTIO_CRD).is_some();
            let has_ca = fixture.cacerts_text("a", "tls.key").is_some();
            let has_istiod = fixture.spokes["a"].istio.is_some();
            let has_pods = fixture.installed("a", "Deployment", GATEWAY).is_some();
            assert!(istio(fixture).is_none() || (has_sail && has_ca), "{mode:?}");
            assert!(!has_work(fixture, "gateway") || has_istiod, "{mode:?}");
            assert!(!has_work(fixture, "gateway-service") || has_pods, "{mode:?}");
        });
        assert_says(&fixture, Reason::Running, VERSION);
        assert!(fixture.installed("a", "Service", GATEWAY).is_some());
        assert!(fixture.says(ConditionType::Ready).is_ok(), "{:?}", fixture.says(ConditionType::Ready));
        assert_eq!(fixture.failing_call(), None);

        fixture.advance(3600);
        for controller in Controller::ALL {
            assert_eq!(fixture.plan(controller).actions.len(), 0, "{controller:?} in {mode:?}");
        }
    }
}

#[test]
fn the_gateway_waits_for_sail_to_take_up_the_istio() {
    let mut fixture = bare(Mode::Direct);
    fixture.platform("a").sail_is_down = true;
    fixture.converge();
    assert_says(&fixture, Reason::Pending, "check that the operator runs");
    assert!(istio(&fixture).is_some() && !has_work(&fixture, "gateway"));
}

#[test]
fn a_cluster_without_sail_says_so_gets_discovery_and_trust_and_catches_up() {
    for mode in MODES {
        let mut fixture = bare(mode);
        fixture.patch_mesh(json!({"spec": {"operator": null}}));
        fixture.converge_checking(|fixture| {
            let work = fixture.hub.get("ManifestWork", &fixture.work_key("a", "istio")).unwrap_or_default();
            let mut manifests = work["spec"]["workload"]["manifests"].as_array().into_iter().flatten();
            assert!(!manifests.any(|manifest| manifest["apiVersion"] == "sailoperator.io/v1"));
        });
        assert_says(&fixture, Reason::SailMissing, ISTIO_CRD);
        for type_ in [ConditionType::PeersDelivered, ConditionType::TrustDelivered] {
            assert_eq!(fixture.says_of("a", type_).reason, Reason::Delivered, "{mode:?}");
        }

        fixture.install_sail("a");
        fixture.converge();
        assert_says(&fixture, Reason::Running, VERSION);
    }
}

#[test]
fn without_an_issuer_no_istiod_starts_until_the_cluster_has_its_own_ca() {
    for mode in MODES {
        let mut fixture = Fixture::wanting_istio(mode, &CLUSTERS);
        fixture.install_sail("a");
        fixture.converge();
        assert_says(&fixture, Reason::CACertsMissing, "istio-system/cacerts");
        assert_eq!(istio(&fixture), None);

        let ca = Ca::root(2040);
        fixture.put_own_cacerts("a", &ca, &ca.pem());
        fixture.converge();
        assert_says(&fixture, Reason::Running, VERSION);
    }
}

#[test]
fn an_istio_that_does_not_run_is_named_with_its_fix_and_another_version_mends_it() {
    for (fault, reason, fix) in [
        (Fault::UnknownVersion, Reason::UnknownIstioVersion, "change spec.controlPlane.istio.version"),
        (Fault::CannotInstall, Reason::IstioFailed, "the chart failed\"; correct spec.controlPlane.istio"),
        (Fault::IstiodCrashes, Reason::IstioNotReady, "describe pods -l app=istiod"),
    ] {
        let mut fixture = prepared();
        fixture.label("a", labels::ISTIO_NETWORK, "own");
        fixture.platform("a").faults.insert(VERSION.into(), fault);
        fixture.converge();
        assert_says(&fixture, reason, fix);
        assert!(!has_work(&fixture, "gateway"));

        fixture.patch_istio(json!({"version": "v1.30.4"}));
        fixture.converge();
        // A cluster that has no Istio yet gets the new version once it has proved itself on the other.
        fixture.advance(60);
        fixture.converge();
        assert_says(&fixture, Reason::Running, "v1.30.4");
    }
}

#[test]
fn an_edit_of_our_istio_on_the_cluster_is_undone() {
    let mut fixture = prepared();
    fixture.converge();
    let mut edited = istio(&fixture).unwrap().clone();
    edited["spec"]["version"] = "v1.29.0".into();
    fixture.spoke("a").objects.put(edited);
    fixture.converge();
    assert_eq!(fixture.istio_version("a"), Some(VERSION));
}
