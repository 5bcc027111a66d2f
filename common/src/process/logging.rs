//! Logs, as text or JSON on standard error.

use super::flags::{LogFormat, Telemetry};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Only our own crates log. Libraries print request and response bodies, which contain credentials.
pub fn init(binary: &str, flags: &Telemetry) {
    let ours = [env!("CARGO_CRATE_NAME").to_owned(), binary.replace('-', "_")];
    let targets = Targets::new().with_targets(ours.map(|name| (name, flags.log_level)));
    let registry = tracing_subscriber::registry().with(targets);
    let layer = fmt::layer().with_target(false).with_writer(std::io::stderr);
    match flags.log_format {
        LogFormat::Text => registry.with(layer).init(),
        LogFormat::Json => registry.with(layer.json().flatten_event(true).with_span_list(false)).init(),
    }
}
