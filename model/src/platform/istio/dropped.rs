//! Finds the values that a cluster's Sail does not keep.
//!
//! Sail's CRDs prune an unknown key in silence, and what they know depends on their version. So the work asks
//! whether each of the user's values is still there once it is stored.

use crate::base::Observed;
use mesh_api::ocm::work::{JsonPath, ManifestConfig};
use mesh_api::spec::Values;
use mesh_api::{Finding, Reason};
use serde_json::Value;

const ROOT: &str = ".spec.values";
const PATHS_NAMED: usize = 3;
/// The work agent answers for values that it cannot feed back in one condition's message, whose size the hub limits.
const MAX_UNREPORTABLE: usize = 100;

pub fn ask(config: &mut ManifestConfig, values: &Values) {
    let mut leaves = Vec::new();
    values.0.iter().for_each(|(key, value)| collect_field(ROOT, key, value, &mut leaves));
    let is_reportable = |value: &Value| value.is_string() || value.is_boolean() || value.is_i64();
    let (reportable, others): (Vec<_>, Vec<_>) =
        leaves.into_iter().partition(|(_, value)| is_reportable(value));
    for (path, _) in reportable.iter().chain(others.iter().take(MAX_UNREPORTABLE)) {
        config.ask_whether_set(path);
    }
}

fn collect_field<'a>(parent: &str, key: &str, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    // No JSONPath leads to such a key.
    if !matches!(key, "" | "*") && !key.contains('\\') {
        collect(format!("{parent}.{}", JsonPath::escape(key)), value, leaves);
    }
}

fn collect<'a>(path: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    match value {
        // A null asks for nothing.
        Value::Null => {}
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().for_each(|(key, value)| collect_field(&path, key, value, leaves));
        }
        // A list of plain values is kept whole or not at all, so its first item speaks for it.
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in
                items.iter().enumerate().filter(|(index, item)| *index == 0 || item.is_object())
            {
                collect(format!("{path}[{index}]"), item, leaves);
            }
        }
        _ => leaves.push((path, value)),
    }
}

pub fn check(object: &Observed) -> Result<(), Finding> {
    let paths: Vec<_> = (object.unset.iter())
        .filter_map(|path| Some(path.strip_prefix(ROOT)?.strip_prefix('.')?.replace('\\', "")))
        .collect();
    let Some(first) = paths.first() else { return Ok(()) };
    let top_key = first.split(['.', '[']).next().unwrap_or_default();
    let advice = match Values::misplaced_keys().remove(top_key) {
        Some(advice) => format!("for {top_key}, {advice}"),
        None => "correct the spelling or the place, or upgrade the operator there".into(),
    };
    let more = if paths.len() > PATHS_NAMED { " and more" } else { "" };
    Err(Reason::ValuesDropped.because(format!(
        "its Sail does not know these of spec.controlPlane.istio.values, so they have no effect: {:.160}{more}; {advice}",
        paths[..paths.len().min(PATHS_NAMED)].join(", ")
    )))
}
