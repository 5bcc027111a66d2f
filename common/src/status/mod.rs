//! Writes one controller's part of a mesh's status, and an event when its verdict changes.

mod events;
mod writer;

pub use writer::StatusWriter;
