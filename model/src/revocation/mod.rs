//! Replaces the identities whose tokens a cluster has, and may no longer have.
//!
//! A *source* is a cluster that other members, its *readers*, read. They use the token of one of its
//! *identities*: a ManagedServiceAccount, numbered by a serial. A cluster that leaves keeps the tokens that it
//! was sent, and only deleting an identity revokes them. So such an identity is *exposed*. A *round* gives
//! every exposed identity a *successor*, and the old one is *retiring* until it is deleted.
//!
//! Three things must hold throughout. `simulation.rs` checks them.
//!
//! 1. A leaver never reads a successor's token. It could, since a token may read the Secrets on its source,
//!    and those hold the source's own tokens for its peers.
//! 2. A reader that the hub can reach keeps a live token until the deadline.
//! 3. Every round ends once the clusters answer.
//!
//! No controller stores a phase. Each writes its own record of a cluster in the mesh's status, and
//! [`Phase::of`](phase::Phase::of) derives an identity's phase from those records. A step is recorded before it
//! is acted on, so a crash or a stale cache only delays a round.
//!
//! | Phase | Who acts | What it writes | The guard | If that controller is off |
//! |---|---|---|---|---|
//! | `Current` | msa, in [`exposure`] | `identity.exposed`, in the write that forgets the leaver | A reader has lost its link, or a user asks | There is no revocation |
//! | `Exposed` | msa, in [`ledger`] | A new `identity.serial`; the old one joins `identity.retiring`. Then the successor's account | The last round is over, or has run for ten minutes | |
//! | `Securing` | rbac, in [`grants`](crate::grants) | A work that grants the successor and takes Secrets from the old identity. Then `grant.serial` | The cluster has applied that work | The user does it, and labels the successor `granted` |
//! | | secret, in [`handover`] | `staged.handover.secured` | `grant.serial` is the successor's | There is no revocation |
//! | `Queued` | secret, in [`handover`] | `staged.serial`. Then the successor's token in the staged Secret | *The barrier:* no reachable member is still `Securing`. Also, the batch before is done | |
//! | `Delivering` | manifestwork, in [`gate`] | That token in each reader's work. Then `delivery.serial` | That reader is not `Securing`, and msa has recorded the link | The phase is skipped |
//! | `Applying` | msa, then manifestwork | `identity.deadline`, then `delivery.applied` | Every reachable reader has applied its work | Only the deadline ends the phase |
//! | `Replaced`, `Unused` | msa, in [`ledger`] | The serial leaves `identity.retiring`. Then its account is deleted | For `Replaced`, the source is reachable | |
//!
//! An offline member is not waited for, neither at the barrier nor as a reader. The gate makes up for that:
//! it sends no successor to such a member until that is secured too.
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
