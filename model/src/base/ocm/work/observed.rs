//! What the work agent reports of each object in a work.

use jiff::Timestamp;
use mesh_api::Labels;
use mesh_api::ocm::{
    ForeignCondition,
    work::{FieldValue, ManifestConfig, ManifestStatus, ResourceId},
};
use mesh_api::staged::MAX_CA_PART;
use mesh_api::status::ConditionStatus;
use std::collections::HashSet;

/// The largest value that we ask for is a part of a CA, in base64.
const MAX_FEEDBACK: usize = MAX_CA_PART.div_ceil(3) * 4;
const MAX_UNSET: usize = 8;

/// What the work agent sees of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    pub id: ResourceId,
    pub presence: Presence,
    /// Feedback values and the messages of condition rules, by name.
    pub values: Labels,
    /// The first few JSONPaths at which the object has no field, of those that the work asks about.
    pub unset: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    Present { since: Timestamp },
    Missing { since: Timestamp },
    KindNotInstalled,
    Unknown,
}

impl Presence {
    pub(super) fn of(report: &ManifestStatus) -> Self {
        let Some(available) = ForeignCondition::find(&report.conditions, "Available") else {
            return Self::Unknown;
        };
        let since = available.last_transition_time.parse().unwrap_or_default();
        match available.status {
            ConditionStatus::True => Self::Present { since },
            ConditionStatus::False => Self::Missing { since },
            ConditionStatus::Unknown if available.reason == "IncompleteResourceMeta" => {
                Self::KindNotInstalled
            }
            ConditionStatus::Unknown => Self::Unknown,
        }
    }
}

impl Observed {
    pub(super) fn of(config: &ManifestConfig, ordinal: usize, reports: &[ManifestStatus]) -> Self {
        let id = &config.resource_identifier;
        // The work agent cannot name the resource of a kind that it does not know, so such a report goes by position.
        let unnamed = || reports.get(ordinal).filter(|report| report.resource_meta.id.resource.is_empty());
        let report = reports.iter().find(|report| report.resource_meta.id == *id).or_else(unnamed);
        let mut observed = Self {
            id: id.clone(),
            presence: report.map_or(Presence::Unknown, Presence::of),
            values: Labels::new(),
            unset: Vec::new(),
        };
        // Old feedback outlives its object.
        if let Some(report) = report
            && observed.is_present()
        {
            observed.unset = unset_fields(config, report);
            for value in report.status_feedback.values.iter().filter(|value| !is_path(&value.name)) {
                let FieldValue { string, integer, .. } = &value.field_value;
                let text = integer.map_or_else(|| bounded(string), |integer| integer.to_string());
                observed.values.insert(value.name.clone(), text);
            }
            for rule in
                report.conditions.iter().filter(|condition| condition.reason == "ConditionRuleEvaluated")
            {
                observed.values.insert(rule.type_.clone(), bounded(&rule.message));
            }
        }
        observed
    }

    pub fn is_present(&self) -> bool {
        matches!(self.presence, Presence::Present { .. })
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// A status leaves out a count of zero.
    pub fn count(&self, name: &str) -> u64 {
        self.value(name).and_then(|text| text.parse().ok()).unwrap_or(0)
    }
}

/// See [`ManifestConfig::ask_whether_set`].
fn is_path(feedback_name: &str) -> bool {
    feedback_name.starts_with('.')
}

fn unset_fields(config: &ManifestConfig, report: &ManifestStatus) -> Vec<String> {
    let answered: HashSet<&str> = report.status_feedback.values.iter().map(|value| &*value.name).collect();
    // The work agent cannot feed back a fraction, a map or a list. It names such a field in an error instead.
    let errors =
        ForeignCondition::find(&report.conditions, "StatusFeedbackSynced").map_or("", |sync| &sync.message);
    let is_set =
        |name: &str| answered.contains(name) || errors.contains(&format!(" for {name} is not found"));
    let names = config.feedback_rules.iter().flat_map(|rule| &rule.json_paths).map(|path| &path.name);
    names
        .filter(|name| is_path(name) && !is_set(name))
        .take(MAX_UNSET)
        .map(|name| format!("{name:.200}"))
        .collect()
}

/// Cuts just past the largest value that we ask for, so that a larger one is refused without being kept.
fn bounded(feedback: &str) -> String {
    feedback[..feedback.ceil_char_boundary(MAX_FEEDBACK + 1)].into()
}
