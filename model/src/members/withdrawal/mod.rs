//! Adding is prompt, and taking away is careful.
//!
//! Each mesh has a [`Roster`] of what its clusters have been given. All four controllers act on the roster *in force*:
//! the recorded one, plus whatever the hub asks for on top. What the hub no longer asks for is a
//! [`Change`](change::Change), and it happens only when one controller, the *roster's writer*, records it. So nothing
//! is taken away by a stale cache, a restart, or while the roster's writer is down.
//!
//! A change ends with its cause, or is *taken* on confirmation. Until then it is one of these:
//! - *Delayed*. It is taken after the delay, or after the grace for a cluster that nobody saw go.
//! - *Held*, while it is bulk, counting the last hour's. Once it is no longer bulk, its delay starts again.
//!
//! | The mesh is | In force | Who joins |
//! |---|---|---|
//! | Live, or terminating | Its spec, plus the roster's topology, issuer, Istio and [`settings`] if larger | Whom it selects |
//! | Suspended | The roster's spec | Nobody |
//! | Without a usable set, or replaced for another namespace | The roster, with every cluster as a change | Nobody |
//! | Gone | Nothing is written until [`deletion`](super::deletion) says so | |
//!
//! A cluster of the roster that the hub lacks is *absent*. Its objects are left as they are, and its peers keep
//! what they have of it. So is one that only our own objects name, as in the middle of a restore.
//!
//! `simulation.rs` checks that in any order of events nothing goes before its delay, no bulk goes unconfirmed,
//! and whatever is confirmed or alone goes in the end.

mod bulk;
pub mod change;
pub(crate) mod decision;
pub mod in_force;
pub(crate) mod loss;
mod report;
mod settings;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
pub(crate) mod wording;

pub use mesh_api::roster::Roster;
pub use report::PendingWithdrawal;
pub use wording::count;

use jiff::Timestamp;
use std::time::Duration;

/// The flags that say how long things wait.
#[derive(Clone, Copy, Default)]
pub struct Delays {
    pub delay: Duration,
    pub restore_grace: Duration,
}

impl Delays {
    pub fn delay_ends(&self, since: Timestamp) -> Timestamp {
        since.checked_add(self.delay).unwrap_or(Timestamp::MAX)
    }

    pub fn grace_ends(&self, since: Timestamp) -> Timestamp {
        since.checked_add(self.restore_grace).unwrap_or(Timestamp::MAX)
    }
}

/// All that a roster gives, in words.
pub fn describe(roster: &Roster) -> String {
    count(loss::Loss::of_everything(roster).amount)
}
