//! What the holder of the Lease does: it probes the links, writes the Secrets, and reports.

mod passes;
mod probe;
mod probers;
mod reporter;
mod source_reader;
mod writer;

pub use passes::Leader;
