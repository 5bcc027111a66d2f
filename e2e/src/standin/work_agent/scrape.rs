//! The agent's periodic look at what it applied.

use super::{
    apply::{Spoke, config_for},
    report,
};
use crate::{kinds, objects::items};
use mesh_api::{
    ocm::work::{FeedbackValue, FieldValue, ManifestConfig, ManifestStatus, WorkSpec, WorkStatus},
    status::ConditionStatus,
};
use serde_json::Value;

pub async fn all(spoke: &Spoke, spec: &WorkSpec, status: &mut WorkStatus, knows_condition_rules: bool) {
    for manifest in &mut status.resource_status.manifests {
        let meta = manifest.resource_meta.clone();
        if meta.id.resource.is_empty() {
            report::presence(manifest, Err("IncompleteResourceMeta"));
            continue;
        }
        let api_version = format!("{}/{}", meta.id.group, meta.version);
        let resource = kinds::resource(&api_version, &meta.kind);
        let found = spoke.objects(&resource, &meta.id.namespace).find(&meta.id.name).await;
        report::presence(manifest, found.as_ref().map(Option::is_some).map_err(|_| "FetchingResourceFailed"));
        // Otherwise the old feedback stays.
        if let Ok(Some(live)) = found {
            let config = config_for(spec, &meta.id).cloned().unwrap_or_default();
            feed_back(manifest, &config, &live);
            if knows_condition_rules {
                evaluate_condition_rules(manifest, &config, &live);
            }
        }
    }
}

pub fn feed_back(manifest: &mut ManifestStatus, config: &ManifestConfig, live: &Value) {
    let paths = config.feedback_rules.iter().flat_map(|rule| &rule.json_paths);
    manifest.status_feedback.values = paths
        .filter_map(|path| {
            let field_value = match select(live, &path.path) {
                Value::String(string) => {
                    FieldValue { type_: "String".into(), string: string.clone(), integer: None }
                }
                Value::Number(number) => {
                    FieldValue { type_: "Integer".into(), string: String::new(), integer: number.as_i64() }
                }
                _ => return None,
            };
            Some(FeedbackValue { name: path.name.clone(), field_value })
        })
        .collect();
}

/// The one kind of CEL that we use: the label keys with a prefix. The real agent evaluates it.
fn evaluate_condition_rules(manifest: &mut ManifestStatus, config: &ManifestConfig, live: &Value) {
    for rule in &config.condition_rules {
        let prefix =
            rule.message_expression.split("startsWith('").nth(1).and_then(|rest| rest.split('\'').next());
        let keys = live["metadata"]["labels"].as_object().into_iter().flat_map(|labels| labels.keys());
        let keys: Vec<_> =
            keys.filter(|key| prefix.is_some_and(|prefix| key.starts_with(prefix))).cloned().collect();
        let (conditions, reason) = (&mut manifest.conditions, "ConditionRuleEvaluated");
        report::set(conditions, &rule.condition, ConditionStatus::True, reason, None).message =
            keys.join(" ");
    }
}

/// The JSONPaths that we use: keys, and at most one `[*]` or filter of the form `[?(@.type=="X")]`. Of several
/// values, the agent reports the first.
fn select<'a>(object: &'a Value, path: &str) -> &'a Value {
    if let Some((list_path, rest)) = path.split_once("[*]") {
        let mut values = items(follow_keys(object, list_path)).iter().map(|item| follow_keys(item, rest));
        return values.find(|value| !value.is_null()).unwrap_or(&Value::Null);
    }
    let Some((list_path, filter)) = path.split_once("[?(@.type==\"") else {
        return follow_keys(object, path);
    };
    let Some((type_, rest)) = filter.split_once("\")]") else { return &Value::Null };
    match items(follow_keys(object, list_path)).iter().find(|item| item["type"] == type_) {
        Some(item) => follow_keys(item, rest),
        None => &Value::Null,
    }
}

/// Each key comes after a dot, with `\.` for a dot inside a key.
fn follow_keys<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.replace("\\.", "\0").split('.').skip(1).fold(object, |value, key| &value[key.replace('\0', ".")])
}
