use super::*;
use crate::fixture::Fixture;
use crate::members::{Membership, pass::Subject};
use mesh_api::status::{ConditionStatus, MeshStatus};
use mesh_api::{ConditionType, Controller, Finding, Reason};

fn rendered(fixture: &Fixture, findings: &[(String, Finding)]) -> MeshStatus {
    fixture.with_memberships(|memberships| {
        let Subject::Known(pass) = Subject::of(memberships, &fixture.key) else { panic!() };
        let mut report = Report::default();
        for (cluster, finding) in findings {
            report.set(&cluster.as_str().into(), ConditionType::AccessGranted, finding.clone());
        }
        render(Controller::Rbac, &pass, &report)
    })
}

#[test]
fn a_condition_has_a_short_message_and_keeps_its_time_until_it_flips() {
    let fixture = Fixture::converged(&["a"]);
    let before = fixture.status_of("a").condition(ConditionType::AccessGranted).unwrap().last_transition_time;
    assert_ne!(before, fixture.now());
    for (finding, message, time) in [
        (Reason::NotRead.because("a\nb"), "a b".into(), before),
        (Reason::Pending.because("é".repeat(300)), "é".repeat(198) + "...", fixture.now()),
    ] {
        let status = rendered(&fixture, &[("a".into(), finding)]);
        let condition = &status.cluster_status[0].conditions[0];
        assert_eq!((&condition.message, condition.last_transition_time), (&message, time));
    }
}

#[test]
fn faults_keep_their_messages_when_there_are_too_many() {
    let long = |reason: Reason| reason.because("x".repeat(400));
    let mut findings: Vec<_> = (10..60).map(|number| (format!("c{number}"), long(Reason::Pending))).collect();
    findings.push(("z".into(), long(Reason::WriteFailed)));
    let status = rendered(&Fixture::new(&["a"]), &findings);
    for (cluster, length) in [("c10", 400), ("c48", 400), ("c49", 0), ("z", 400)] {
        assert_eq!(status.cluster(cluster).unwrap().conditions[0].message.len(), length, "{cluster}");
    }
}

#[test]
fn the_largest_meshes_have_less_room_for_messages() {
    for (clusters, with_a_message) in [(400, 40), (401, 10)] {
        let failure = Reason::WriteFailed.because("x".repeat(400));
        let findings: Vec<_> = (0..clusters).map(|number| (format!("c{number}"), failure.clone())).collect();
        let status = rendered(&Fixture::new(&["a"]), &findings);
        let kept = status.cluster_status.iter().filter(|cluster| !cluster.conditions[0].message.is_empty());
        assert_eq!(kept.count(), with_a_message);
    }
}

#[test]
fn a_summary_names_faults_first_and_each_reason_once() {
    use Reason::*;
    let reasons = [("a", Pending), ("b", TokenExpired), ("c", TokenExpired), ("d", OlmMissing)];
    let excluded = reasons.map(|(name, reason)| (name.into(), reason.into())).into();
    let fixture = Fixture::new(&[]);
    let mut membership = fixture.with_memberships(|all| all.of(&fixture.key).unwrap().unwrap().clone());
    membership.problem = None;
    membership.excluded = excluded;
    let summary = |membership: &Membership| {
        summarize(membership, std::iter::empty(), None, Some(&RootExpiring.into())).finding
    };
    let text = "4 of 4 clusters not ready. b (TokenExpired). d (OlmMissing). c (TokenExpired)";
    assert_eq!(summary(&membership), TokenExpired.because(text));
    membership.problem = Some(TooManyClusters.into());
    assert_eq!(summary(&membership).reason, TooManyClusters);
    membership.problem = None;
    membership.excluded.clear();
    membership.warning = Some(EmptyLink.into());
    assert_eq!(summary(&membership).reason, RootExpiring);
}

#[test]
fn unknown_members_turn_all_but_revoked_false() {
    for (controller, types) in [
        (Controller::Msa, vec!["IdentitiesReady"]),
        (Controller::Manifestwork, vec!["DeliveryReady", "Ready", "Stalled"]),
    ] {
        let conditions =
            conditions_while_unknown(controller, &Reason::Undecodable.into(), 7, &[], Default::default());
        assert_eq!(conditions.iter().map(|condition| &condition.type_).collect::<Vec<_>>(), types);
        for condition in conditions {
            assert_eq!(condition.status == ConditionStatus::True, condition.type_ == "Stalled");
            assert_eq!(condition.observed_generation, Some(7));
        }
    }
}
