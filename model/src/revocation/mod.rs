//! Replaces the identities whose tokens a cluster holds and may no longer have.

pub mod gate;
pub mod handover;
pub mod ledger;
pub mod progress;
#[cfg(test)]
mod simulation;
