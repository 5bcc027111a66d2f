use super::flags::{Flags, LogFormat};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Only our own crates log. Libraries print request and response bodies, which hold credentials.
pub fn init(flags: &Flags) {
    let ours =
        ["mesh_common", "msa_controller", "rbac_controller", "secret_controller", "manifestwork_controller"];
    let registry = tracing_subscriber::registry()
        .with(Targets::new().with_targets(ours.map(|it| (it, flags.log_level))));
    let layer = fmt::layer().with_target(false).with_writer(std::io::stderr);
    match flags.log_format {
        LogFormat::Text => registry.with(layer).init(),
        LogFormat::Json => registry.with(layer.json().flatten_event(true).with_span_list(false)).init(),
    }
}
