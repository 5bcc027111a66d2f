//! Caches of the hub's objects, trimmed to what we read.
//!
//! kube's reflector is not used: it cannot take our own writes, trigger for an object's old state,
//! find what vanished during a gap, or survive an object that it cannot decode.

mod cache;
mod entry;
mod follow;

pub use cache::{Cache, Fill};
pub use entry::{Entry, Meta, View};
pub use follow::{Filter, Watch};
