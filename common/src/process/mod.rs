//! The parts of any long-running binary: flags, logs, its API server, probes, a Lease and signals.

mod connect;
mod flags;
mod leader;
mod logging;
mod pages;
mod signals;

pub use connect::connect;
pub use flags::{Address, Telemetry, parse_address, seconds};
pub use leader::Election;
pub use logging::init as init_logging;
pub use pages::{Pages, listen};
pub use signals::StopSignals;
