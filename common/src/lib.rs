//! How a binary talks to an API server. What it decides is in `mesh_model`.
//!
//! [`watch`] fills caches, [`apply`] carries out a plan's writes, `status` writes what the plan reported,
//! and [`runtime`] runs those steps once per mesh whenever something changes. [`process`] has what any
//! long-running binary needs.

pub mod apply;
pub mod client;
pub mod https;
mod json;
pub mod metrics;
pub mod process;
pub mod queue;
pub mod runtime;
mod status;
pub mod watch;
