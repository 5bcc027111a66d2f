//! What the holder of the Lease does: it probes the links and gateways, writes the Secrets, and reports.

mod gateway;
mod local;
mod passes;
mod probe;
mod probers;
mod reporter;
pub mod source_reader;
mod writer;

pub use passes::Leader;
