//! The conditions that the agent puts on a work.

use crate::standin::{now, work_summary::Header};
use kube::api::ApiResource;
use mesh_api::{
    ocm::{
        ForeignCondition,
        work::{ManifestStatus, ResourceId, ResourceMeta, WorkStatus},
    },
    status::{
        ConditionStatus,
        ConditionStatus::{False, True, Unknown},
    },
};

/// What became of one manifest.
#[derive(Clone)]
pub struct Outcome {
    pub header: Header,
    /// `None` for a kind that the cluster does not have.
    pub resource: Option<ApiResource>,
    pub error: Option<String>,
}

impl Outcome {
    pub fn id(&self) -> ResourceId {
        let Header { api_version, namespace, name, .. } = &self.header;
        ResourceId {
            group: api_version.split_once('/').map_or("", |(group, _)| group).into(),
            resource: self.resource.as_ref().map(|resource| resource.plural.clone()).unwrap_or_default(),
            namespace: namespace.clone(),
            name: name.clone(),
        }
    }
}

/// A manifest that was there before keeps its old `Available` and feedback.
pub fn applied(status: &mut WorkStatus, outcomes: &[Outcome], generation: i64) {
    let before = std::mem::take(&mut status.resource_status.manifests);
    for (ordinal, outcome) in (0..).zip(outcomes) {
        let mut manifest =
            before.iter().find(|old| old.resource_meta.id == outcome.id()).cloned().unwrap_or_default();
        manifest.resource_meta = ResourceMeta {
            ordinal,
            version: outcome.header.api_version.rsplit('/').next().unwrap_or_default().into(),
            kind: outcome.header.kind.clone(),
            id: outcome.id(),
        };
        let (state, reason, message) = match &outcome.error {
            None => (True, "AppliedManifestComplete", "The stand-in applied it".into()),
            Some(error) => (False, "AppliedManifestFailed", error.clone()),
        };
        set(&mut manifest.conditions, "Applied", state, reason, Some(generation)).message = message;
        status.resource_status.manifests.push(manifest);
    }
    let (state, reason) = match outcomes.iter().all(|outcome| outcome.error.is_none()) {
        true => (True, "AppliedManifestWorkComplete"),
        false => (False, "AppliedManifestWorkFailed"),
    };
    set(&mut status.conditions, "Applied", state, reason, Some(generation));
}

/// The error is the reason why the agent cannot tell.
pub fn presence(manifest: &mut ManifestStatus, exists: Result<bool, &str>) {
    let (state, reason) = match exists {
        Ok(true) => (True, "ResourceAvailable"),
        Ok(false) => (False, "ResourceNotAvailable"),
        Err(reason) => (Unknown, reason),
    };
    set(&mut manifest.conditions, "Available", state, reason, None);
}

pub fn available(status: &mut WorkStatus, generation: i64) {
    let states: Vec<_> = (status.resource_status.manifests.iter())
        .map(|entry| {
            ForeignCondition::find(&entry.conditions, "Available")
                .map_or(Unknown, |available| available.status)
        })
        .collect();
    let (state, reason) = if states.contains(&False) {
        (False, "ResourcesNotAvailable")
    } else if states.contains(&Unknown) {
        (Unknown, "ResourcesStatusUnknown")
    } else {
        (True, "ResourcesAvailable")
    };
    set(&mut status.conditions, "Available", state, reason, Some(generation));
}

pub fn set<'a>(
    conditions: &'a mut Vec<ForeignCondition>,
    type_: &str,
    status: ConditionStatus,
    reason: &str,
    observed_generation: Option<i64>,
) -> &'a mut ForeignCondition {
    let index = conditions.iter().position(|condition| condition.type_ == type_).unwrap_or_else(|| {
        conditions.push(ForeignCondition {
            type_: type_.into(),
            last_transition_time: now(),
            ..Default::default()
        });
        conditions.len() - 1
    });
    let condition = &mut conditions[index];
    if condition.status != status {
        condition.last_transition_time = now();
    }
    (condition.status, condition.observed_generation) = (status, observed_generation);
    (condition.reason, condition.message) = (reason.into(), "Reported by a stand-in".into());
    condition
}
