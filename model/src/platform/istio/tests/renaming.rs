//! A cluster's ID and network are in each of its pods, so a change of either waits for a person.

use super::*;
use mesh_api::ObjectKey;

fn staged_id(fixture: &Fixture) -> &str {
    let key: ObjectKey = fixture.staged_key("a", "remote-secret");
    fixture.hub.staged[&key].meta.annotation(labels::CLUSTER_ID).unwrap()
}

fn rename(fixture: &mut Fixture) {
    let metadata =
        json!({"labels": {labels::ISTIO_NETWORK: "far"}, "annotations": {labels::CLUSTER_ID: "new"}});
    fixture.patch_cluster("a", json!({"metadata": metadata}));
    wait(fixture, 3600);
}

#[track_caller]
fn assert_named(fixture: &Fixture, id: &str, network: &str) {
    let global = &istio(fixture).unwrap()["spec"]["values"]["global"];
    assert_eq!([&global["multiCluster"]["clusterName"], &global["network"]], [id, network]);
    assert_eq!(staged_id(fixture), id);
}

#[test]
fn under_our_istio_it_waits_for_confirmation_and_says_what_must_restart() {
    let mut fixture = with_gateways(Mode::Direct);
    let template = |fixture: &Fixture| fixture.installed("a", "Deployment", GATEWAY).unwrap()["spec"].clone();
    fixture.patch_cluster("a", json!({"metadata": {"annotations": {labels::CLUSTER_ID: "new"}}}));
    let before = template(&fixture);
    wait(&mut fixture, 3600);
    assert_named(&fixture, "a", "own");
    fixture.confirm(&fixture.pending().unwrap().withdrawal.id);
    fixture.converge();
    assert_named(&fixture, "new", "own");
    assert_ne!(template(&fixture), before);

    rename(&mut fixture);
    assert_named(&fixture, "new", "own");
    let pending = fixture.pending().unwrap();
    assert_finding(
        &pending.finding,
        Reason::NeedsConfirmation,
        "another network, and once that applies, calls",
    );
    fixture.confirm(&pending.withdrawal.id);
    fixture.converge();
    assert_named(&fixture, "new", "far");
    assert_finding(fixture.events.last().unwrap(), Reason::Withdrawn, "until you restart them");
}

#[test]
fn before_our_istio_is_there_it_applies_at_once() {
    let mut fixture = Fixture::wanting_istio(Mode::Direct, &CLUSTERS);
    fixture.converge();
    rename(&mut fixture);
    assert!(fixture.pending().is_none());
    assert_eq!(staged_id(&fixture), "new");
}

#[test]
fn an_id_that_could_never_be_installed_is_corrected_at_once() {
    let mut fixture = prepared();
    fixture.patch_cluster("a", json!({"metadata": {"annotations": {labels::CLUSTER_ID: "Not.valid"}}}));
    fixture.converge();
    assert_says(&fixture, Reason::InvalidAnnotation, "DNS label");
    fixture.patch_cluster("a", json!({"metadata": {"annotations": {labels::CLUSTER_ID: "valid"}}}));
    fixture.converge();
    assert_named(&fixture, "valid", "flat");
}
