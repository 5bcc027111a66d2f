//! What the controllers report. Each field has one writer.

use crate::{
    conditions::{ConditionType, Finding, Reason},
    controllers::Controller,
    names::ClusterName,
    records::*,
    roster::Amount,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far each cluster has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MeshStatus {
    /// The generation that Ready, Reconciling and Stalled are about, or -1 before the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = -1))]
    pub observed_generation: Option<i64>,
    /// Ready, and one summary from each controller. Reconciling, Stalled, Withdrawing, RootRotating and Progressing
    /// are there while they apply, and Revoked once a revocation has begun.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Ready and total clusters, as in 2/3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_clusters: Option<String>,
    /// The conditions and records of each cluster. `kubectl get meshmembers` is easier to read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["clusterName"]))]
    pub cluster_status: Vec<ClusterStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<RootRecord>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_soak: Option<SoakRecord>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutRecords>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revocation: Option<RevocationRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovery: Option<DiscoveryRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawal: Option<Withdrawal>,
}

/// What is waiting to be taken from the clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Withdrawal {
    /// Put this in the mesh's confirm-withdrawal annotation to go ahead at once.
    pub id: String,
    /// How much would go.
    pub amount: Amount,
    /// The first three causes, in words.
    #[serde(default)]
    pub causes: Vec<String>,
    /// The first 50 of the clusters that would leave, or whose labels take something away.
    #[serde(default)]
    pub clusters: Vec<ClusterName>,
    /// When the first part goes by itself. Absent while all of it needs confirmation.
    #[serde(default)]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub due: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    pub cluster_name: ClusterName,
    /// One for each thing that the cluster is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<IdentityRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<GrantRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staged: Option<StagedRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<DeliveryRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<PlatformRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Condition {
    /// What the condition is about.
    #[serde(rename = "type")]
    pub type_: String,
    /// True or False.
    pub status: ConditionStatus,
    /// The cause, in one word.
    pub reason: String,
    /// The cause in full and, where a person is needed, the fix.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
    /// Set on the mesh's conditions. A cluster's conditions are as new as their controller's summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    Unknown,
}

pub fn find_condition(conditions: &[Condition], type_: ConditionType) -> Option<&Condition> {
    conditions.iter().find(|condition| condition.type_ == type_.as_ref())
}

impl From<&Condition> for Finding {
    /// A newer controller may know reasons that this one does not.
    fn from(condition: &Condition) -> Self {
        match condition.reason.parse::<Reason>() {
            Ok(reason) => reason.because(&condition.message),
            Err(_) if condition.status == ConditionStatus::True => Reason::Ready.into(),
            Err(_) => Reason::Pending.because(format!("{}: {}", condition.reason, condition.message)),
        }
    }
}

/// Makes the conditions of these types in `target` equal to those in `source`.
fn copy_conditions(types: &[ConditionType], source: &[Condition], target: &mut Vec<Condition>) {
    target.retain(|condition| types.iter().all(|type_| condition.type_ != type_.as_ref()));
    target.extend(types.iter().filter_map(|type_| find_condition(source, *type_)).cloned());
}

impl MeshStatus {
    pub fn condition(&self, type_: ConditionType) -> Option<&Condition> {
        find_condition(&self.conditions, type_)
    }

    /// The summary of each controller that has reported.
    pub fn summaries(&self) -> impl Iterator<Item = &Condition> {
        Controller::ALL.into_iter().filter_map(|controller| self.condition(controller.summary()))
    }

    /// The others take the summary of a controller that is switched off out of the status.
    pub fn has_report_of(&self, controller: Controller) -> bool {
        self.condition(controller.summary()).is_some()
    }

    /// Whether any identity of the mesh has ever been exposed.
    pub fn had_exposure(&self) -> bool {
        self.revocation.as_ref().is_some_and(|revocation| revocation.first_name_spent)
    }

    /// For a status whose clusters are sorted by name.
    pub fn cluster(&self, name: &str) -> Option<&ClusterStatus> {
        let clusters = &self.cluster_status;
        clusters.get(clusters.binary_search_by(|status| (*status.cluster_name).cmp(name)).ok()?)
    }

    /// The part that `controller` writes.
    pub fn owned_by(&self, controller: Controller) -> Self {
        let mut part = Self::default();
        part.replace_part(controller, self);
        part
    }

    /// Makes the part that `controller` writes equal to that part of `source`. Both are sorted by cluster.
    pub fn replace_part(&mut self, controller: Controller, source: &Self) {
        copy_conditions(controller.mesh_conditions(), &source.conditions, &mut self.conditions);
        match controller {
            Controller::Msa => self.revocation.clone_from(&source.revocation),
            Controller::Rbac => {}
            Controller::Secret => self.root.clone_from(&source.root),
            Controller::Manifestwork => {
                // The CRD's default is nobody's.
                self.observed_generation = source.observed_generation.filter(|generation| *generation >= 0);
                self.ready_clusters.clone_from(&source.ready_clusters);
                self.discovery.clone_from(&source.discovery);
                self.root_soak.clone_from(&source.root_soak);
                self.rollout.clone_from(&source.rollout);
            }
        }
        let new_clusters: Vec<_> = (source.cluster_status.iter())
            .filter(|cluster| self.cluster(&cluster.cluster_name).is_none())
            .map(|cluster| ClusterStatus::named(&cluster.cluster_name))
            .collect();
        self.cluster_status.extend(new_clusters);
        self.cluster_status.sort_by(|a, b| a.cluster_name.cmp(&b.cluster_name));

        let absent = ClusterStatus::default();
        for cluster in &mut self.cluster_status {
            cluster.replace_part(controller, source.cluster(&cluster.cluster_name).unwrap_or(&absent));
        }
        self.cluster_status.retain(|cluster| !cluster.is_empty());
    }

    /// Takes the mesh's records that `other` has and this lacks.
    pub fn add_records(&mut self, other: Self) {
        self.root = self.root.take().or(other.root);
        self.root_soak = self.root_soak.take().or(other.root_soak);
        self.revocation = self.revocation.take().or(other.revocation);
        self.discovery = self.discovery.take().or(other.discovery);
        if let Some(RolloutRecords { istio, operator, agent }) = other.rollout {
            let ours = self.rollout.take().unwrap_or_default();
            let (istio, operator, agent) =
                (ours.istio.or(istio), ours.operator.or(operator), ours.agent.or(agent));
            self.rollout = Some(RolloutRecords { istio, operator, agent });
        }
    }

    /// Only what another pass depends on, without what is merely said to people.
    pub fn records(&self) -> Self {
        Self {
            conditions: Vec::new(),
            observed_generation: None,
            ready_clusters: None,
            withdrawal: None,
            root: self.root.clone(),
            root_soak: self.root_soak.clone(),
            rollout: self.rollout.clone(),
            revocation: self.revocation.clone(),
            discovery: self.discovery.clone(),
            cluster_status: (self.cluster_status.iter())
                .map(|cluster| ClusterStatus { conditions: Vec::new(), ..cluster.clone() })
                .collect(),
        }
    }
}

impl ClusterStatus {
    pub fn condition(&self, type_: ConditionType) -> Option<&Condition> {
        find_condition(&self.conditions, type_)
    }

    /// Takes the records that `other` has and this lacks.
    pub fn add_records(&mut self, other: Self) {
        self.identity = self.identity.take().or(other.identity);
        self.grant = self.grant.take().or(other.grant);
        self.staged = self.staged.take().or(other.staged);
        self.delivery = self.delivery.or(other.delivery);
        if let Some(theirs) = other.platform {
            let ours = self.platform.get_or_insert_default();
            ours.lacks_operator |= theirs.lacks_operator;
            ours.lacks_istio |= theirs.lacks_istio;
            ours.loses_roots |= theirs.loses_roots;
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::named(&self.cluster_name)
    }

    fn named(cluster: &ClusterName) -> Self {
        Self { cluster_name: cluster.clone(), ..Self::default() }
    }

    fn replace_part(&mut self, controller: Controller, source: &Self) {
        copy_conditions(controller.cluster_conditions(), &source.conditions, &mut self.conditions);
        match controller {
            Controller::Msa => self.identity.clone_from(&source.identity),
            Controller::Rbac => self.grant.clone_from(&source.grant),
            Controller::Secret => self.staged.clone_from(&source.staged),
            Controller::Manifestwork => (self.delivery, self.platform) = (source.delivery, source.platform),
        }
    }
}

#[cfg(test)]
mod tests;
