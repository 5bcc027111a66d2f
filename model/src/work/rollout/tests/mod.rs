//! Rollouts of Istio, on the simulated hub. Cluster `c` is the canary, so that the order of names explains nothing.

mod other_components;
mod overrides;

use crate::fixture::{Fault, Fixture, VERSION, assert_finding};
use mesh_api::{ConditionType, Controller, Mode, Reason};
use serde_json::json;

const CLUSTERS: [&str; 3] = ["a", "b", "c"];
const OLD: &str = VERSION;
const NEW: &str = "v1.31.0";
const NEWER: &str = "v1.31.1";
const MIN_READY: i64 = 60;
const DEADLINE: i64 = 600;

/// One cluster at a time, which is what the default comes to in a small mesh.
fn paced(mut fixture: Fixture) -> Fixture {
    fixture.label("c", "canary", "true");
    fixture.patch_mesh(json!({"spec": {"rollout": {"canary": {"matchLabels": {"canary": "true"}}}}}));
    fixture.converge();
    fixture
}

fn running_istio() -> Fixture {
    let mut fixture = Fixture::wanting_istio(Mode::Direct, &CLUSTERS);
    CLUSTERS.iter().for_each(|cluster| fixture.prepare_for_istio(cluster));
    paced(fixture)
}

fn ask_for(fixture: &mut Fixture, version: &str) {
    fixture.patch_istio(json!({"version": version}));
    fixture.converge();
}

fn wait(fixture: &mut Fixture, seconds: i64) {
    fixture.advance(seconds);
    fixture.converge();
}

fn fail(fixture: &mut Fixture, cluster: &str, version: &str, fault: Fault) {
    fixture.platform(cluster).faults.insert(version.into(), fault);
}

fn versions(fixture: &Fixture) -> [&str; 3] {
    CLUSTERS.map(|cluster| fixture.istio_version(cluster).unwrap())
}

#[track_caller]
fn assert_progress(fixture: &Fixture, reason: Reason, text: &str) {
    assert_finding(&fixture.says(ConditionType::Progressing), reason, text);
}

#[track_caller]
fn assert_done(fixture: &Fixture) {
    assert_eq!(fixture.status().condition(ConditionType::Progressing), None);
}

/// The canary is healthy with the new version, and `a` has failed with it.
fn stopped_at_a() -> Fixture {
    let mut fixture = running_istio();
    fail(&mut fixture, "a", NEW, Fault::CannotInstall);
    ask_for(&mut fixture, NEW);
    wait(&mut fixture, MIN_READY);
    assert_eq!(versions(&fixture), [NEW, OLD, NEW]);
    assert_progress(&fixture, Reason::RolloutStopped, "stopped at a");
    fixture
}

#[test]
fn a_good_version_goes_to_the_canary_and_then_to_one_cluster_after_another() {
    let mut fixture = running_istio();
    ask_for(&mut fixture, NEW);
    wait(&mut fixture, MIN_READY / 2);
    assert_progress(&fixture, Reason::RollingOut, "the canaries go first: c");
    for expected in [[OLD, OLD, NEW], [NEW, OLD, NEW], [NEW; 3]] {
        assert_eq!(versions(&fixture), expected);
        wait(&mut fixture, MIN_READY);
    }
    assert_done(&fixture);
}

#[test]
fn a_bad_version_stops_at_the_canary_and_going_back_mends_it() {
    for (fault, seconds, cause) in [
        (Fault::UnknownVersion, 0, "does not have this version"),
        (Fault::CannotInstall, 0, "the chart failed"),
        (Fault::IstiodCrashes, DEADLINE, "no pod of istiod is ready"),
    ] {
        let mut fixture = running_istio();
        fail(&mut fixture, "c", NEW, fault);
        ask_for(&mut fixture, NEW);
        wait(&mut fixture, seconds);
        assert_progress(&fixture, Reason::RolloutStopped, cause);
        wait(&mut fixture, DEADLINE);
        assert_progress(&fixture, Reason::RolloutStopped, "stopped at c");
        assert_eq!(versions(&fixture)[..2], [OLD; 2]);

        ask_for(&mut fixture, OLD);
        wait(&mut fixture, MIN_READY);
        assert_eq!(versions(&fixture), [OLD; 3]);
        assert_done(&fixture);
    }
}

#[test]
fn a_lost_status_lets_nobody_past_a_cluster_that_has_failed_or_not_reported() {
    let mut unreported = running_istio();
    unreported.spoke("c").is_paused = true;
    ask_for(&mut unreported, NEW);
    for (mut fixture, expected) in [(stopped_at_a(), [NEW, OLD, NEW]), (unreported, [OLD; 3])] {
        fixture.patch_mesh(json!({"status": null}));
        fixture.converge();
        wait(&mut fixture, DEADLINE);
        assert_eq!(versions(&fixture), expected);
        assert_progress(&fixture, Reason::RolloutStopped, "stopped at");
    }
}

#[test]
fn going_back_mends_the_broken_cluster_before_the_canary() {
    let mut fixture = stopped_at_a();
    ask_for(&mut fixture, OLD);
    assert_eq!(versions(&fixture), [OLD, OLD, NEW]);
    wait(&mut fixture, MIN_READY);
    assert_eq!(versions(&fixture), [OLD; 3]);
}

#[test]
fn a_cluster_that_is_unhealthy_with_the_last_good_version_does_not_block_going_back() {
    let mut fixture = stopped_at_a();
    fail(&mut fixture, "b", OLD, Fault::CannotInstall);
    ask_for(&mut fixture, OLD);
    wait(&mut fixture, MIN_READY);
    assert_eq!(versions(&fixture), [OLD; 3]);
}

#[test]
fn a_cluster_that_going_back_does_not_mend_gives_up_its_turn_at_the_deadline() {
    let mut fixture = stopped_at_a();
    fail(&mut fixture, "a", OLD, Fault::CannotInstall);
    ask_for(&mut fixture, OLD);
    wait(&mut fixture, MIN_READY);
    assert_eq!(versions(&fixture), [OLD, OLD, NEW]);
    wait(&mut fixture, DEADLINE);
    assert_eq!(versions(&fixture), [OLD; 3]);
}

#[test]
fn another_edit_goes_to_the_canary_and_then_to_the_broken_cluster() {
    let mut fixture = running_istio();
    fail(&mut fixture, "b", NEW, Fault::CannotInstall);
    ask_for(&mut fixture, NEW);
    wait(&mut fixture, MIN_READY);
    wait(&mut fixture, MIN_READY);
    ask_for(&mut fixture, NEWER);
    for expected in [[NEW, NEW, NEWER], [NEW, NEWER, NEWER], [NEWER; 3]] {
        assert_eq!(versions(&fixture), expected);
        wait(&mut fixture, MIN_READY);
    }
}

#[test]
fn an_edit_while_a_cluster_is_still_applying_starts_again_at_the_canary() {
    let mut fixture = running_istio();
    ask_for(&mut fixture, NEW);
    fixture.spoke("a").is_paused = true;
    wait(&mut fixture, MIN_READY);
    assert_progress(&fixture, Reason::RollingOut, "updating a");
    ask_for(&mut fixture, NEWER);
    fixture.spoke("a").is_paused = false;
    fixture.converge();
    assert_eq!(versions(&fixture), [OLD, OLD, NEWER]);
    wait(&mut fixture, MIN_READY);
    assert_eq!(versions(&fixture), [NEWER, OLD, NEWER]);
}

#[test]
fn an_offline_cluster_is_passed_over_and_catches_up_although_another_is_unhealthy() {
    let mut fixture = running_istio();
    fixture.set_online("a", false);
    ask_for(&mut fixture, NEW);
    wait(&mut fixture, MIN_READY);
    wait(&mut fixture, MIN_READY);
    assert_eq!(versions(&fixture), [OLD, NEW, NEW]);
    assert_done(&fixture);

    fail(&mut fixture, "b", NEW, Fault::CannotInstall);
    fixture.converge();
    fixture.set_online("a", true);
    fixture.converge();
    assert_eq!(versions(&fixture), [NEW; 3]);
}

#[test]
fn a_cluster_that_fails_and_then_goes_offline_still_stops_the_rollout() {
    let mut fixture = stopped_at_a();
    fixture.set_online("a", false);
    wait(&mut fixture, DEADLINE);
    assert_eq!(versions(&fixture), [NEW, OLD, NEW]);
}

#[test]
fn a_suspended_mesh_gives_no_turn_until_it_is_resumed() {
    let mut fixture = running_istio();
    ask_for(&mut fixture, NEW);
    fixture.patch_mesh(json!({"spec": {"suspend": true}}));
    wait(&mut fixture, DEADLINE);
    assert_eq!(versions(&fixture), [OLD, OLD, NEW]);
    assert_progress(&fixture, Reason::Suspended, "1 of 3");

    fixture.patch_mesh(json!({"spec": {"suspend": false}}));
    fixture.converge();
    assert_eq!(versions(&fixture), [NEW, OLD, NEW]);
}

#[test]
fn a_cluster_that_joins_during_a_stopped_rollout_gets_the_last_good_version() {
    let mut fixture = stopped_at_a();
    fixture.add_cluster("d");
    fixture.prepare_for_istio("d");
    fixture.converge();
    assert_eq!(fixture.istio_version("d"), Some(OLD));
    assert_finding(&fixture.says_of("d", ConditionType::ControlPlaneReady), Reason::Running, OLD);
}

#[test]
fn a_turn_is_recorded_before_the_work_changes() {
    let mut fixture = running_istio();
    let key = fixture.work_key("c", "istio");
    let before = fixture.hub.get("ManifestWork", &key);
    fixture.patch_istio(json!({"version": NEW}));
    fixture.record_roster();
    fixture.run(Controller::Manifestwork);
    assert_progress(&fixture, Reason::RollingOut, "first: c");
    assert_eq!(fixture.hub.get("ManifestWork", &key), before);
    fixture.run(Controller::Manifestwork);
    assert_ne!(fixture.hub.get("ManifestWork", &key), before);
}

#[test]
fn a_cluster_that_only_polls_is_given_two_minutes() {
    for (is_old_hub, is_old_agent) in [(true, true), (false, true)] {
        let mut fixture = Fixture::wanting_istio(Mode::Direct, &CLUSTERS);
        fixture.hub.is_before_ocm_1_2 = is_old_hub;
        fixture.spoke("c").work_agent.only_polls = is_old_agent;
        CLUSTERS.iter().for_each(|cluster| fixture.prepare_for_istio(cluster));
        let mut fixture = paced(fixture);
        ask_for(&mut fixture, NEW);
        wait(&mut fixture, 100);
        assert_eq!(versions(&fixture), [OLD, OLD, NEW]);
        wait(&mut fixture, 20);
        assert_eq!(versions(&fixture), [NEW, OLD, NEW]);
    }
}

#[test]
fn only_unhealthy_time_counts_towards_the_deadline() {
    let mut fixture = running_istio();
    fixture.patch_mesh(json!({"spec": {"rollout": {"minReady": "1h", "progressDeadline": "5m"}}}));
    ask_for(&mut fixture, NEW);
    for reason in [Reason::RollingOut, Reason::RollingOut, Reason::RolloutStopped] {
        wait(&mut fixture, 50 * 60);
        fail(&mut fixture, "c", NEW, Fault::IstiodCrashes);
        fixture.converge();
        wait(&mut fixture, 120);
        assert_progress(&fixture, reason, "c");
        fixture.platform("c").faults.clear();
        fixture.converge();
    }
    assert_eq!(versions(&fixture), [OLD, OLD, NEW]);
}

#[test]
fn a_canary_selector_that_matches_no_member_is_named() {
    let mut fixture = running_istio();
    assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
    fixture.label("c", "canary", "ture");
    fixture.converge();
    assert_finding(&fixture.says(ConditionType::Ready), Reason::NoCanary, "selects no member");
}
