//! Caches of an API server's objects, trimmed to what we read.
//!
//! kube's reflector is not used: it cannot take our own writes, trigger for an object's old state,
//! find what vanished during a gap, or survive an object that it cannot decode.

mod cache;
mod follow;
mod ration;
mod typed;

pub use cache::{AnyCache, Cache, CacheState, filled};
pub use follow::{Filter, Follower, Sink};
pub use typed::Watch;
