//! The status that the work agent gives a work.

use super::{
    apply::{Header, config_for},
    feedback::{self, Feedback},
};
use jiff::Timestamp;
use mesh_api::ocm::{
    ForeignCondition,
    work::{ManifestConfig, ManifestStatus, ResourceId, ResourceMeta, WorkSpec, WorkStatus},
};
use mesh_api::status::ConditionStatus::{self, False, True, Unknown};
use serde_json::Value;

/// What became of one manifest.
#[derive(Clone)]
pub struct Outcome {
    pub header: Header,
    /// The cluster has its kind.
    pub is_known: bool,
    pub error: Option<String>,
}

/// What the agent finds when it looks for one object.
pub enum Found {
    Object(Value),
    Nothing,
    Error,
}

/// Writes on one generation of a work.
pub struct Reporter {
    pub generation: i64,
    pub now: Timestamp,
    /// From OCM 1.2 on, each manifest's `Applied` names the generation too.
    pub can_watch: bool,
    pub knows_condition_rules: bool,
}

impl Outcome {
    pub fn of_unknown_kind(header: Header) -> Self {
        let error = Some(format!("the server doesn't have a resource type {:?}", header.kind));
        Self { header, is_known: false, error }
    }

    /// The agent cannot name the resource of a kind that the cluster lacks.
    fn id(&self) -> ResourceId {
        let id = self.header.id();
        if self.is_known { id } else { ResourceId { resource: String::new(), ..id } }
    }
}

impl Reporter {
    /// A manifest that was there before keeps its old `Available` and feedback.
    pub fn applied(&self, status: &mut WorkStatus, outcomes: &[Outcome]) {
        let before = std::mem::take(&mut status.resource_status.manifests);
        for (ordinal, outcome) in (0..).zip(outcomes) {
            let id = outcome.id();
            let mut manifest =
                before.iter().find(|old| old.resource_meta.id == id).cloned().unwrap_or_default();
            let version = outcome.header.resource().version;
            manifest.resource_meta = ResourceMeta { ordinal, version, kind: outcome.header.kind.clone(), id };
            let applied = match &outcome.error {
                None => self.set(&mut manifest.conditions, "Applied", True, "AppliedManifestComplete"),
                Some(_) => self.set(&mut manifest.conditions, "Applied", False, "AppliedManifestFailed"),
            };
            applied.message = outcome.error.clone().unwrap_or_default();
            applied.observed_generation = self.can_watch.then_some(self.generation);
            status.resource_status.manifests.push(manifest);
        }
        let (state, reason) = match outcomes.iter().all(|outcome| outcome.error.is_none()) {
            true => (True, "AppliedManifestWorkComplete"),
            false => (False, "AppliedManifestWorkFailed"),
        };
        self.set(&mut status.conditions, "Applied", state, reason).observed_generation =
            Some(self.generation);
    }

    /// `found` has one entry for each manifest in the status.
    pub fn looked(&self, status: &mut WorkStatus, spec: &WorkSpec, found: &[Found]) {
        let mut states = Vec::new();
        for (manifest, found) in status.resource_status.manifests.iter_mut().zip(found) {
            let (state, reason) = match found {
                _ if manifest.resource_meta.id.resource.is_empty() => (Unknown, "IncompleteResourceMeta"),
                Found::Object(_) => (True, "ResourceAvailable"),
                Found::Nothing => (False, "ResourceNotAvailable"),
                Found::Error => (Unknown, "FetchingResourceFailed"),
            };
            self.set(&mut manifest.conditions, "Available", state, reason);
            states.push(state);
            // Old feedback outlives its object.
            if let (Found::Object(live), Some(config)) = (found, config_for(spec, &manifest.resource_meta.id))
            {
                self.feed_back(manifest, config, live);
            }
        }
        let (state, reason) = if states.contains(&False) {
            (False, "ResourcesNotAvailable")
        } else if states.contains(&Unknown) {
            (Unknown, "ResourcesStatusUnknown")
        } else {
            (True, "ResourcesAvailable")
        };
        self.set(&mut status.conditions, "Available", state, reason).observed_generation =
            Some(self.generation);
    }

    fn feed_back(&self, manifest: &mut ManifestStatus, config: &ManifestConfig, live: &Value) {
        let Feedback { values, errors } = feedback::of(config, live);
        manifest.status_feedback.values = values;
        let (state, reason) = match errors.is_empty() {
            true => (True, "StatusFeedbackSynced"),
            false => (False, "StatusFeedbackSyncFailed"),
        };
        self.set(&mut manifest.conditions, "StatusFeedbackSynced", state, reason).message = errors.join(", ");
        if self.knows_condition_rules {
            for rule in &config.condition_rules {
                self.set(&mut manifest.conditions, &rule.condition, True, "ConditionRuleEvaluated").message =
                    feedback::message_of(rule, live);
            }
        }
    }

    fn set<'a>(
        &self,
        conditions: &'a mut Vec<ForeignCondition>,
        type_: &str,
        status: ConditionStatus,
        reason: &str,
    ) -> &'a mut ForeignCondition {
        let condition = match conditions.iter().position(|condition| condition.type_ == type_) {
            Some(index) => &mut conditions[index],
            None => conditions.push_mut(ForeignCondition { type_: type_.into(), ..Default::default() }),
        };
        if condition.status != status || condition.last_transition_time.is_empty() {
            condition.last_transition_time = format!("{:.0}", self.now);
        }
        (condition.status, condition.reason) = (status, reason.into());
        condition
    }
}
