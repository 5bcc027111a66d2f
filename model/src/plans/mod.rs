//! One plan for each controller: from a [`Pass`](crate::members::Pass) and a snapshot of the controller's objects,
//! the writes that are due and a [`Report`](crate::status::Report).

pub mod manifestwork;
pub mod msa;
pub mod rbac;
mod ready;
pub mod secret;
