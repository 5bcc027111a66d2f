//! A mesh's state, with its clusters grouped by cause.

use crate::controllers::{Installation, Liveness};
use crate::members::{Members, MeshWithMembers};
use jiff::Timestamp;
use mesh_api::conditions::Severity;
use mesh_api::link::Failure;
use mesh_api::status::{Condition, ConditionStatus, Withdrawal};
use mesh_api::{ClusterName, ConditionType, Controller, Reason};
use mesh_model::base::Mesh;
use mesh_model::discovery::revocation::progress::is_pending;
use serde::Serialize;
use std::{cmp::Reverse, collections::BTreeMap};

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub namespace: String,
    pub name: String,
    /// `Ready` is true for the present spec, no cluster needs a fix, and no controller is known to be down.
    pub ready: bool,
    pub generation: i64,
    /// Whether the status is about that generation.
    pub current: bool,
    pub clusters: usize,
    pub ready_clusters: usize,
    pub drained: Vec<ClusterName>,
    /// The worst and the largest come first.
    pub causes: Vec<Problem>,
    pub in_progress: Vec<Process>,
    pub withdrawal: Option<Withdrawal>,
    pub controller_namespace: String,
    pub controllers: Vec<ControllerState>,
    pub not_seen: Vec<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub level: Level,
    pub reason: String,
    /// How links fail, since each way has another fix.
    pub failure: Option<Failure>,
    /// The list is empty for a cause that is the mesh's own.
    pub clusters: Vec<ClusterName>,
    /// The cluster that the message is about.
    pub example: Option<ClusterName>,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Fault,
    Waiting,
    Warning,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub condition: String,
    pub reason: String,
    pub message: String,
    /// The clusters that the status records as unfinished. The message may name others.
    pub waits_for: Vec<ClusterName>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ControllerState {
    pub name: &'static str,
    pub liveness: Liveness,
    /// Whether the controller has reported on the present spec.
    pub current: bool,
}

impl Status {
    pub fn of(seen: &MeshWithMembers, installation: &Installation, now: Timestamp) -> Self {
        let MeshWithMembers { mesh, members, not_seen } = seen;
        let is_current = |condition: &Condition| condition.observed_generation == Some(mesh.generation);
        let enabled = Controller::ALL.into_iter().filter(|one| !installation.is_switched_off(*one, [mesh]));
        let summary = |controller: Controller| mesh.status.condition(controller.summary());
        let controllers: Vec<_> = (enabled.clone())
            .map(|controller| ControllerState {
                name: controller.name(),
                liveness: installation.liveness(controller, now),
                current: summary(controller).is_some_and(is_current),
            })
            .collect();

        // Only manifestwork-controller writes `Ready`, so without it the others' summaries count.
        let verdicts: Vec<_> = match installation.is_switched_off(Controller::Manifestwork, [mesh]) {
            true => enabled.map(summary).collect(),
            false => vec![mesh.status.condition(ConditionType::Ready)],
        };
        let current = verdicts.iter().all(|verdict| verdict.is_some_and(is_current));
        let verdicts: Vec<_> = verdicts.into_iter().flatten().collect();
        let is_true = verdicts.iter().all(|verdict| verdict.status == ConditionStatus::True);
        let has = |liveness| controllers.iter().any(|controller| controller.liveness == liveness);

        let mut not_seen = not_seen.clone();
        if has(Liveness::Unknown) {
            not_seen.push(format!("Whether the controllers run: {}.", installation.why_unknown()));
        }
        let causes = causes(members, &verdicts);
        let needs_a_fix = causes.iter().any(|cause| cause.level == Level::Fault);
        let drained = members.iter().filter(|(_, member)| member.drained);
        Self {
            namespace: mesh.key.namespace.clone(),
            name: mesh.key.name.clone(),
            ready: current && is_true && !needs_a_fix && !has(Liveness::Down),
            generation: mesh.generation,
            current,
            clusters: members.len(),
            ready_clusters: count_ready(seen),
            drained: drained.map(|(name, _)| name.clone()).collect(),
            causes,
            in_progress: processes(mesh),
            withdrawal: mesh.status.withdrawal.clone(),
            controller_namespace: installation.namespace.clone(),
            controllers,
            not_seen,
        }
    }
}

/// The mesh's own count agrees with its `Ready`, while the MeshMembers follow a moment later.
fn count_ready(seen: &MeshWithMembers) -> usize {
    let own =
        seen.mesh.status.ready_clusters.as_deref().and_then(|text| text.split_once('/')?.0.parse().ok());
    own.unwrap_or_else(|| {
        seen.members.values().filter(|member| member.ready == ConditionStatus::True).count()
    })
}

/// Returns `None` where all is well. A newer controller may know reasons that this plugin does not.
fn level(reason: &str, status: ConditionStatus) -> Option<Level> {
    match reason.parse().map(Reason::severity) {
        Ok(Severity::Ok) => None,
        Ok(Severity::Warning) => Some(Level::Warning),
        Ok(Severity::Waiting) => Some(Level::Waiting),
        Err(_) if status == ConditionStatus::True => Some(Level::Warning),
        Ok(Severity::Fault) | Err(_) => Some(Level::Fault),
    }
}

fn causes(members: &Members, verdicts: &[&Condition]) -> Vec<Problem> {
    let mut groups: BTreeMap<_, Vec<(&ClusterName, &str)>> = BTreeMap::new();
    for (name, member) in members {
        for (reason, message) in member.causes() {
            let Some(level) = level(reason, member.ready) else { continue };
            let mut failures = member.failing_links.iter().map(|link| link.cause);
            let failure = failures
                .find(|cause| *cause != Failure::Gateway && reason.parse() == Ok(Reason::LinkFailing));
            groups.entry((level, reason, failure)).or_default().push((name, message));
        }
    }
    let mut causes = Vec::new();
    for ((level, reason, failure), group) in groups {
        let example = group.iter().find(|(_, message)| !message.is_empty());
        causes.push(Problem {
            level,
            reason: reason.into(),
            failure,
            clusters: group.iter().map(|(name, _)| (*name).clone()).collect(),
            example: example.map(|(name, _)| (*name).clone()),
            message: example.map(|(_, message)| (*message).into()).unwrap_or_default(),
        });
    }
    // A verdict with a cluster's reason only repeats what the clusters say.
    for verdict in verdicts {
        let is_new = causes.iter().all(|cause| cause.reason != verdict.reason);
        if is_new && let Some(level) = level(&verdict.reason, verdict.status) {
            let (reason, message) = (verdict.reason.clone(), verdict.message.clone());
            causes.push(Problem {
                level,
                reason,
                failure: None,
                clusters: Vec::new(),
                example: None,
                message,
            });
        }
    }
    causes.sort_by_key(|cause| (cause.level, !cause.clusters.is_empty(), Reverse(cause.clusters.len())));
    causes
}

fn processes(mesh: &Mesh) -> Vec<Process> {
    use ConditionType::{Progressing, Revoked, RootRotating, Withdrawing};
    let process = |type_| {
        let condition = mesh.status.condition(type_)?;
        // `Revoked` stays, and is true, once the revocation is over.
        let is_over = type_ == Revoked && condition.status == ConditionStatus::True;
        (!is_over).then(|| Process {
            condition: condition.type_.clone(),
            reason: condition.reason.clone(),
            message: condition.message.clone(),
            waits_for: waits_for(mesh, type_),
        })
    };
    [Withdrawing, Progressing, RootRotating, Revoked].into_iter().filter_map(process).collect()
}

fn waits_for(mesh: &Mesh, type_: ConditionType) -> Vec<ClusterName> {
    let mut clusters: Vec<_> = match type_ {
        ConditionType::Progressing => (mesh.status.rollout.iter())
            .flat_map(|rollouts| [&rollouts.istio, &rollouts.operator, &rollouts.agent])
            .flatten()
            .flat_map(|rollout| &rollout.updating)
            .map(|update| update.cluster.clone())
            .collect(),
        ConditionType::Revoked => (mesh.status.cluster_status.iter())
            .filter(|status| status.identity.as_ref().is_some_and(is_pending))
            .map(|status| status.cluster_name.clone())
            .collect(),
        _ => Vec::new(),
    };
    clusters.sort();
    clusters.dedup();
    clusters
}
