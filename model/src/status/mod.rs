//! How a pass says what it found, and how that becomes conditions, events and metrics.

pub mod addon;
mod gauge;
pub mod kstatus;
pub mod member_list;
mod render;
pub mod renewal;
mod report;
mod summary;

pub use gauge::{Gauge, Sample};
pub use render::{
    conditions_while_unknown, mesh_condition, printable, render, samples_while_unknown, verdicts,
};
pub use report::Report;
pub use summary::{Readiness, summarize, verdict_on};

#[cfg(test)]
mod tests;
