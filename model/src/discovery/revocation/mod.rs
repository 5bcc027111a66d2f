//! Replaces the identities whose tokens a cluster has, and is no longer allowed to have.
//!
//! A *source* is a cluster that other members, its *readers*, read. They use the token of one of its
//! *identities*: a ManagedServiceAccount, numbered by a *serial* that comes from the clock. secret-controller
//! *stages* that token in a Secret on the hub, and manifestwork-controller copies it into each reader's work.
//!
//! A cluster that leaves keeps the tokens that it was sent, and only deleting an identity revokes them. So
//! such an identity is *exposed*. A token that can read Secrets also opens the tokens stored on its source,
//! and then every source is exposed. A *round* gives each exposed identity a *successor*, and the old one is
//! *retiring* until it is deleted.
//!
//! Say that `c` leaves `a` and `b`. It can still read the Secrets on `a`, among them `a`'s token for `b`. So
//! both first take Secret access from their old identities. Only then is each sent the other's new token, and
//! only when it has that is the old identity deleted. `simulation.rs` checks that in any order of events:
//!
//! 1. A leaver never reads a successor's token.
//! 2. A reader that the hub can reach keeps a live token until the deadline.
//! 3. Every round ends once the clusters answer and, where RBAC is the user's, the user does.
//!
//! No controller stores a phase. Each writes its own record of a cluster in the mesh's status, and
//! [`Phase::of`](phase::Phase::of) derives an identity's phase from those records. A successor is recorded before
//! it is made or staged, and a source's identity leaves the records before it is deleted. So a crash or a stale
//! cache only delays a round. Each row says what *ends* its phase:
//!
//! | Phase | Who ends it | By writing | The guard | If that controller is off |
//! |---|---|---|---|---|
//! | `Current` | msa, in [`exposure`] | `identity.exposed`, in the write that forgets the leaver. A round that is due starts in that write too | A reader has lost its link, or a user asks | There is no revocation |
//! | `Exposed` | msa, in [`ledger`] | A new `identity.serial`; the old one joins `identity.retiring`. Then the successor's account | The interval has passed, and the last round is over or ten minutes old. A user's request waits for neither | |
//! | `Securing` | rbac, in [`grants`](crate::discovery::grants) | A work that grants the successor and takes Secrets from the old identity. Then `grant.serial` | The cluster has applied that work | The user does it, and labels the successor `granted` |
//! | | secret, in [`handover`] | `staged.handover.secured` | `grant.serial` is the successor's | There is no revocation |
//! | `Queued` | secret, in [`handover`] | `staged.serial`. Then the successor's token in the staged Secret | The source is reachable. *The barrier:* no reachable member is `Securing`. The other sources of its work are ready, or the round is ten seconds old. While there are direct secrets, the work before is done or a minute old | |
//! | `Delivering` | manifestwork, in [`gate`] | That token in each reader's work. Then `delivery.serial`, or after five minutes in any case | *The gate:* that reader is not `Securing`, has nothing left of an earlier membership, and msa has recorded its link | The phase is skipped |
//! | `Applying` | msa, then manifestwork | `identity.deadline`, then `delivery.applied` | Every reachable reader has applied its work, and its link agent reports the successor in use | Only the deadline ends the phase |
//! | `Replaced`, `Unused` | msa, in [`ledger`] | The serial leaves `identity.retiring`. Then its account is deleted | For `Replaced`, the source is reachable | |
//!
//! In `Relayed` a token opens no other token, so no member is ever `Securing`, there is no barrier, and only
//! what the leaver read is exposed. That is not so where the rights are not ours to know: with a changed
//! role, with the user's RBAC, or during a [change of mode](crate::discovery::mode_change).
//!
//! After a departure, a reader that is offline keeps its identity until `identity.offlineUntil`, a day later. A user's
//! request does not wait for it. It delays no other step, neither at the barrier nor as a reader. Nor does one that is still
//! `Securing` at `identity.secureBy`, one deadline after the round began. The gate makes up for that: it
//! sends such a member no successor until that is secured too. Its own identity stays until it is back. A
//! member that nobody reads any more needs no successor, and its accounts are deleted at once.
//!
//! The records can be lost with the status. Then the accounts that exist show which identities there are,
//! and a leaver's own account, which stays until the successors exist, shows that a round is owed.

pub mod exposure;
pub mod gate;
pub mod handover;
pub mod ledger;
pub mod phase;
pub mod progress;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
