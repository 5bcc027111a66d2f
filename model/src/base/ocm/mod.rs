//! What we read of OCM's objects.

pub mod account;
pub mod addon;
pub mod cluster;
pub mod links_summary;
pub mod work;
