//! An override, and a label that selects one, are paced like an edit of the spec.

use super::*;
use serde_json::Value;

fn override_edge(fixture: &mut Fixture, istio: Value) {
    let entry = json!({"clusterSelector": {"matchLabels": {"kind": "edge"}}, "istio": istio});
    fixture.patch_mesh(json!({"spec": {"overrides": [entry]}}));
    fixture.converge();
}

fn hub(name: &str) -> Value {
    json!({"values": {"global": {"hub": name}}})
}

fn hub_of<'a>(fixture: &'a Fixture, cluster: &str) -> &'a str {
    let istio = fixture.installed(cluster, "Istio", "default").unwrap();
    istio["spec"]["values"]["global"]["hub"].as_str().unwrap_or_default()
}

fn hubs(fixture: &Fixture) -> [&str; 3] {
    CLUSTERS.map(|cluster| hub_of(fixture, cluster))
}

fn with_two_edges() -> Fixture {
    let mut fixture = running_istio();
    ["a", "b"].iter().for_each(|cluster| fixture.label(cluster, "kind", "edge"));
    fixture
}

#[test]
fn an_override_reaches_its_clusters_in_turn_and_writes_to_no_other() {
    let mut fixture = with_two_edges();
    let work_of_c = |fixture: &Fixture| fixture.hub.get("ManifestWork", &fixture.work_key("c", "istio"));
    let before = work_of_c(&fixture);
    override_edge(&mut fixture, hub("one"));
    for expected in [["one", "", ""], ["one", "one", ""]] {
        assert_eq!(hubs(&fixture), expected);
        wait(&mut fixture, MIN_READY);
    }
    assert_done(&fixture);
    assert_eq!(work_of_c(&fixture), before);

    ["a", "b"].iter().for_each(|cluster| fixture.label(cluster, "kind", "core"));
    fixture.converge();
    assert_eq!(hubs(&fixture), ["", "one", ""]);
    wait(&mut fixture, MIN_READY);
    assert_eq!(hubs(&fixture), [""; 3]);
}

#[test]
fn settings_that_others_have_proved_are_on_trial_for_a_relabelled_cluster() {
    let mut fixture = running_istio();
    fixture.label("c", "kind", "edge");
    override_edge(&mut fixture, hub("one"));
    wait(&mut fixture, MIN_READY);
    assert_done(&fixture);
    fail(&mut fixture, "a", OLD, Fault::CannotInstall);
    ["a", "b"].iter().for_each(|cluster| fixture.label(cluster, "kind", "edge"));
    fixture.converge();
    wait(&mut fixture, DEADLINE);
    wait(&mut fixture, DEADLINE);
    assert_progress(&fixture, Reason::RolloutStopped, "stopped at a");
    assert_eq!(hub_of(&fixture, "b"), "");
}

#[test]
fn a_cluster_that_joins_during_a_rollout_gets_the_last_good_overrides() {
    let mut fixture = with_two_edges();
    override_edge(&mut fixture, hub("one"));
    (0..2).for_each(|_| wait(&mut fixture, MIN_READY));
    override_edge(&mut fixture, hub("two"));
    fixture.add_cluster("d");
    fixture.label("d", "kind", "edge");
    fixture.prepare_for_istio("d");
    fixture.converge();
    assert_eq!((hubs(&fixture), hub_of(&fixture, "d")), (["two", "one", ""], "one"));
}

#[test]
fn a_bad_result_is_named_for_its_clusters_alone_and_the_others_go_on() {
    for (istio, text) in [
        (json!({"gateway": {"serviceType": "NodePort", "sourceRanges": ["10.0.0.0/8"]}}), "sourceRanges"),
        (json!({"values": {"profile": "ambient"}}), "sidecar mode"),
        (json!({"values": {"global": {"meshNetworks": {"a": {}}}}}), "the same on all clusters"),
    ] {
        let mut fixture = with_two_edges();
        override_edge(&mut fixture, istio);
        ask_for(&mut fixture, NEW);
        assert_eq!(versions(&fixture), [OLD, OLD, NEW]);
        assert_finding(&fixture.says_of("a", ConditionType::ControlPlaneReady), Reason::InvalidValues, text);
        assert!(fixture.says_of("c", ConditionType::ControlPlaneReady).is_ok());
    }
}

#[test]
fn an_override_is_not_proved_while_its_clusters_are_offline() {
    let mut fixture = with_two_edges();
    ["a", "b"].iter().for_each(|cluster| fixture.set_online(cluster, false));
    override_edge(&mut fixture, hub("one"));
    wait(&mut fixture, DEADLINE);
    fail(&mut fixture, "a", OLD, Fault::CannotInstall);
    ["a", "b"].iter().for_each(|cluster| fixture.set_online(cluster, true));
    (0..3).for_each(|_| wait(&mut fixture, DEADLINE));
    assert_progress(&fixture, Reason::RolloutStopped, "stopped at a");
    assert_eq!(hub_of(&fixture, "b"), "");
}

#[test]
fn a_canary_with_an_override_stops_an_edit_of_the_spec_also_after_its_turn() {
    let mut fixture = running_istio();
    fixture.label("c", "kind", "edge");
    override_edge(&mut fixture, hub("one"));
    wait(&mut fixture, MIN_READY);
    ask_for(&mut fixture, NEW);
    wait(&mut fixture, MIN_READY);
    fail(&mut fixture, "c", NEW, Fault::CannotInstall);
    fixture.converge();
    wait(&mut fixture, DEADLINE);
    assert_eq!(versions(&fixture), [NEW, OLD, NEW]);
}
