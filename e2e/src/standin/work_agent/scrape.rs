//! The agent's periodic look at what it applied.

use super::{
    apply::{Spoke, config_for},
    report,
};
use crate::kinds;
use mesh_api::{
    ocm::work::{ManifestConfig, ManifestStatus, WorkSpec, WorkStatus},
    status::ConditionStatus,
};
use mesh_model::standin::feedback::{self, Feedback};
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
    let Feedback { values, errors } = feedback::of(config, live);
    manifest.status_feedback.values = values;
    let (status, reason) = match errors.is_empty() {
        true => (ConditionStatus::True, "StatusFeedbackSynced"),
        false => (ConditionStatus::False, "StatusFeedbackSyncFailed"),
    };
    report::set(&mut manifest.conditions, "StatusFeedbackSynced", status, reason, None).message =
        errors.join(", ");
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
