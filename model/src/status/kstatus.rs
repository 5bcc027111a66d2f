//! `Reconciling` and `Stalled`, by which Flux and other users of kstatus tell whether to wait, or to give up.

use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    roster::Wait,
};

/// They are true while they are there, and at most one of them is.
pub const TYPES: [ConditionType; 2] = [ConditionType::Reconciling, ConditionType::Stalled];

/// `None` once the spec is in force on every cluster. A root rotation takes days and needs nobody, so no
/// pipeline waits for it.
pub fn condition(
    ready: &Finding,
    progressing: Option<&Finding>,
    waiting: &[Wait],
) -> Option<(ConditionType, Finding)> {
    let rollout = progressing.filter(|finding| finding.reason != Reason::Suspended).cloned();
    let is_held = waiting.iter().any(|wait| wait.held);
    let withdrawal = match (waiting, is_held) {
        ([], _) => None,
        (_, true) => Some(Reason::NeedsConfirmation.because("a bulk withdrawal is held; see Withdrawing")),
        (_, false) => Some(Reason::Delayed.because("a withdrawal waits out its delay; see Withdrawing")),
    };
    let unready = Some(ready.clone()).filter(|ready| !ready.is_ok());
    let unfinished: Vec<_> = [unready, rollout, withdrawal].into_iter().flatten().collect();
    let needs_a_person =
        |finding: &&Finding| finding.is_fault() || finding.reason == Reason::NeedsConfirmation;
    match unfinished.iter().find(needs_a_person) {
        Some(cause) => Some((ConditionType::Stalled, cause.clone())),
        None => Some((ConditionType::Reconciling, unfinished.first()?.clone())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use mesh_api::roster::Cause;

    #[test]
    fn only_what_needs_a_person_stalls() {
        use {
            ConditionType::{Reconciling, Stalled},
            Reason::*,
        };
        for (ready, progressing, held, expected) in [
            (Ready, None, None, None),
            (RootExpiring, None, None, None),
            (Suspended, Some(Suspended), None, None),
            (Pending, None, None, Some((Reconciling, Pending))),
            (Ready, Some(RollingOut), None, Some((Reconciling, RollingOut))),
            (Ready, None, Some(false), Some((Reconciling, Delayed))),
            (LinkFailing, Some(RollingOut), None, Some((Stalled, LinkFailing))),
            (IstioNotReady, Some(RolloutStopped), None, Some((Stalled, RolloutStopped))),
            (Pending, None, Some(true), Some((Stalled, NeedsConfirmation))),
        ] {
            let wait = |held| Wait {
                cluster: None,
                cause: Cause::IssuerRemoved,
                digest: String::new(),
                since: Default::default(),
                held,
            };
            let found = condition(
                &ready.into(),
                progressing.map(Finding::from).as_ref(),
                &Vec::from_iter(held.map(wait)),
            );
            assert_eq!(
                found.map(|(type_, finding)| (type_, finding.reason)),
                expected,
                "{ready} {progressing:?} {held:?}"
            );
        }
    }
}
