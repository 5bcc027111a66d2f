//! `Reconciling` and `Stalled`, by which Flux and other users of kstatus tell whether to wait, or to give up.

use crate::members::withdrawal::in_force::InForce;
use mesh_api::{ConditionType, Finding, Reason};

/// These conditions are true whenever they are present, and at most one of them is present.
pub const TYPES: [ConditionType; 2] = [ConditionType::Reconciling, ConditionType::Stalled];

/// `None` once the spec is in force on every cluster. A root rotation takes days and needs nobody, so no
/// pipeline waits for it.
pub fn condition(
    ready: &Finding,
    progressing: Option<&Finding>,
    withdrawal: Option<Finding>,
) -> Option<(ConditionType, Finding)> {
    let rollout = progressing.filter(|finding| finding.reason != Reason::Suspended).cloned();
    let unready = Some(ready.clone()).filter(|ready| !ready.is_ok());
    let unfinished: Vec<_> = [unready, rollout, withdrawal].into_iter().flatten().collect();
    let needs_a_person =
        |finding: &&Finding| finding.is_fault() || finding.reason == Reason::NeedsConfirmation;
    match unfinished.iter().find(needs_a_person) {
        Some(cause) => Some((ConditionType::Stalled, cause.clone())),
        None => Some((ConditionType::Reconciling, unfinished.first()?.clone())),
    }
}

/// What is still to be taken away.
pub fn withdrawal(in_force: &InForce) -> Option<Finding> {
    if in_force.changes.is_empty() {
        return None;
    }
    Some(match in_force.roster.waiting.iter().any(|wait| wait.held) {
        true => Reason::NeedsConfirmation.because("a change is held; see Withdrawing"),
        false => Reason::Delayed.because("a withdrawal is waiting; see Withdrawing"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_needs_a_person_stalls() {
        use ConditionType::{Reconciling, Stalled};
        use Reason::*;
        for (ready, progressing, withdrawal, expected) in [
            (Ready, None, None, None),
            (RootExpiring, None, None, None),
            (Suspended, Some(Suspended), None, None),
            (Pending, None, None, Some((Reconciling, Pending))),
            (Ready, Some(RollingOut), None, Some((Reconciling, RollingOut))),
            (Ready, None, Some(Delayed), Some((Reconciling, Delayed))),
            (LinkFailing, Some(RollingOut), None, Some((Stalled, LinkFailing))),
            (IstioNotReady, Some(RolloutStopped), None, Some((Stalled, RolloutStopped))),
            (Pending, None, Some(NeedsConfirmation), Some((Stalled, NeedsConfirmation))),
        ] {
            let found = condition(
                &ready.into(),
                progressing.map(Finding::from).as_ref(),
                withdrawal.map(Finding::from),
            );
            assert_eq!(
                found.map(|(type_, finding)| (type_, finding.reason)),
                expected,
                "{ready} {progressing:?} {withdrawal:?}"
            );
        }
    }
}
