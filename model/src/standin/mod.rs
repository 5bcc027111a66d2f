//! How OCM's work agent behaves, as pure functions. The simulations and the sandbox both run on this.
//!
//! The agent adopts whatever it applies, orphans an object only as it applies it, and deletes what it has adopted.
//! Applying and looking are separate steps, with a status write each.

pub mod apply;
pub mod feedback;
pub mod report;
