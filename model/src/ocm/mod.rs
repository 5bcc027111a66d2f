//! What we read of OCM's objects.

pub mod account;
pub mod cluster;
pub mod work;
