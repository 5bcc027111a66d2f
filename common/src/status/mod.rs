//! How a pass says what it found, and how that becomes conditions and events.

mod reason;
mod render;
mod report;
mod summary;
mod writer;

pub use reason::{ConditionType, Finding, Reason};
pub use render::render;
pub use report::{Readiness, Report};
pub use summary::summarize;
pub(crate) use writer::StatusWriter;
