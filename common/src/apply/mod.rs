//! The one way in which objects are written: forced server-side apply, of what a plan found to be due.

mod applier;
mod attempts;
mod writer;

pub use applier::{Applier, Batch};
pub use writer::{Outcome, WriteError, Writer};
