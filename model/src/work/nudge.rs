//! Has the work agent apply a work again when something that it delivered is missing.
//!
//! The work agent notices a missing object, but restores it only in its next cycle, about five minutes later. A changed
//! label makes it apply at once. The garbage collector causes such a loss by itself: it can delete an orphaned object
//! in the moment in which the agent, creating it, gives it an owner that does not exist.

use crate::base::{Entry, Presence, Progress, Work, refusal::RefusalKind};
use jiff::{SignedDuration, Timestamp};
use mesh_api::Digest;

/// When the label changes again, counted from the loss. The object can be lost again before the work agent has seen it
/// back. After the last of these, the agent's own cycle is as quick.
const RETRIES: [SignedDuration; 4] = [
    SignedDuration::from_secs(15),
    SignedDuration::from_secs(30),
    SignedDuration::from_secs(60),
    SignedDuration::from_secs(120),
];

pub struct Nudge {
    /// The new value of the label.
    pub label: String,
    /// When that value changes if the object stays missing.
    pub next: Option<Timestamp>,
}

/// `namespace` is the work that makes the control-plane namespace on the same cluster.
pub fn due(work: &Entry<Work>, namespace: Option<&Entry<Work>>, now: Timestamp) -> Option<Nudge> {
    match &work.view.as_ref()?.progress {
        Progress::Incomplete(missing) => {
            let times = RETRIES.iter().filter_map(|wait| missing.since.checked_add(*wait).ok());
            let (past, future): (Vec<_>, Vec<_>) = times.partition(|time| *time <= now);
            let label = Digest::of(&(&missing.object, missing.since, past.len())).short();
            Some(Nudge { label, next: future.first().copied() })
        }
        // The longer the namespace was missing, the longer the work agent waits to try again.
        Progress::Failed(refusal)
            if matches!(refusal.cause, RefusalKind::NamespaceMissing | RefusalKind::NamespaceTerminating) =>
        {
            let Presence::Present { since } = namespace?.view.as_ref()?.observed.first()?.presence else {
                return None;
            };
            Some(Nudge { label: Digest::of(&since).short(), next: None })
        }
        _ => None,
    }
}
