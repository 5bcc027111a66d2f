//! A mesh's *roster*: what its clusters have been given, and what is waiting to be taken away.
//!
//! It is a ConfigMap in the controllers' namespace, since it has to outlive the mesh and its status, and no
//! mesh's author may change it.

use crate::{
    grouped::ByCluster,
    labels::Labels,
    link::Slot,
    names::{ClusterName, MeshKey},
    records::{Links, PlatformRecord},
    spec::{DeletionPolicy, MeshSpec, Operator, Share},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
};

/// The value of its `content` label.
pub const ROSTER: &str = "roster";
pub const DATA_KEY: &str = "roster.json";

pub fn name(mesh: &MeshKey) -> String {
    mesh.name_for(ROSTER)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Roster {
    pub mesh_uid: String,
    /// Every withdrawal since this time went through this roster.
    pub began: Timestamp,
    /// The spec in force.
    pub spec: MeshSpec,
    /// The mesh's annotations that are in force.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    pub clusters: BTreeMap<ClusterName, Enrolled>,
    /// What is in force for the clusters that do not have `spec.share`.
    #[serde(default, skip_serializing_if = "ByCluster::is_empty")]
    pub shares: ByCluster<Option<Share>>,
    /// What is in force for the clusters that do not have `spec.operator`.
    #[serde(default, skip_serializing_if = "ByCluster::is_empty")]
    pub operators: ByCluster<Option<Operator>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<Wait>,
    /// What confirms all that is waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The withdrawals that count towards a bulk one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<Taken>,
    /// The clusters that were withdrawn, and when. Their objects are no sign of a restore.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub left: BTreeMap<ClusterName, Timestamp>,
    /// When a link was last withdrawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_lost: Option<Timestamp>,
    /// Until then, more of the hub may be about to come back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restoring_until: Option<Timestamp>,
    /// Present once the mesh is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Enrolled {
    /// Of the ManagedCluster that the mesh selected. `None` means that no ManagedCluster is known to be this one,
    /// so it is absent until the mesh selects one of its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(flatten)]
    pub terms: Terms,
    /// The ManagedCluster's network label, as it is in force. Without one, its network has the cluster's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// Istio's name for it, as that is in force. Without one, the ManagedCluster's counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// A copy of the status's.
    #[serde(flatten)]
    pub platform: PlatformRecord,
    /// A copy of the status's, for a restore without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<Slot>,
}

/// The part of the mesh that a cluster's labels give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    #[serde(flatten)]
    pub links: Links,
    #[serde(skip_serializing_if = "Not::not")]
    pub drained: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub own_rbac: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub own_trust: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub own_operator: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub own_control_plane: bool,
}

/// Why something would be taken away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    // A cluster leaves.
    ClusterDeleted,
    ClusterNotFound,
    NotAccepted,
    LeftSet,
    Deselected,
    SetUnusable,
    MeshReplaced,
    // A cluster stays, and its labels take something away.
    Drained,
    Relabelled,
    NetworkChanged,
    IdChanged,
    // The spec takes something away.
    TopologyChanged,
    IssuerRemoved,
    IstioRemoved,
    // The spec, or the labels that its overrides select by, change some clusters' settings.
    ShareNarrowed,
    ShareWidened,
    OperatorRemoved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterName>,
    pub cause: Cause,
    /// A digest of what is asked for, so that no confirmation covers a later edit.
    pub digest: String,
    pub since: Timestamp,
    /// It needs confirmation.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub held: bool,
    /// For a new topology, all links under it that each cluster's labels have asked for during the wait.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<ClusterName, Links>,
    /// For a change of several clusters' settings, those for which it has been asked throughout the wait.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ClusterName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Taken {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterName>,
    pub cause: Cause,
    pub at: Timestamp,
    pub loss: Amount,
    /// The clusters that all of it belonged to: at most the two ends of a link.
    pub owners: BTreeSet<ClusterName>,
}

/// How much of a mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Amount {
    /// Clusters that leave the mesh.
    pub clusters: i64,
    /// One for each reader of each source.
    pub links: i64,
    /// CAs that are no longer renewed.
    pub cas: i64,
    /// Installations of the operator.
    pub operators: i64,
    /// East-west gateways.
    pub gateways: i64,
    /// Clusters that stay, and share fewer namespaces.
    #[serde(skip_serializing_if = "is_zero")]
    pub shares: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    pub policy: DeletionPolicy,
    /// A controller saw the mesh being deleted.
    pub witnessed: bool,
    pub since: Timestamp,
    /// The hub has none of its clusters.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub held: bool,
    /// When the wait was over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
}

impl Roster {
    /// For a mesh that has given nothing yet.
    pub fn new(mesh_uid: String, began: Timestamp, spec: MeshSpec) -> Self {
        Self {
            mesh_uid,
            began,
            spec,
            annotations: Labels::new(),
            clusters: BTreeMap::new(),
            shares: ByCluster::default(),
            operators: ByCluster::default(),
            waiting: Vec::new(),
            id: None,
            recent: Vec::new(),
            left: BTreeMap::new(),
            link_lost: None,
            restoring_until: None,
            ending: None,
        }
    }

    pub fn ended(&self) -> Option<Timestamp> {
        self.ending?.ended
    }

    /// `None` shares everything.
    pub fn share_of(&self, cluster: &ClusterName) -> Option<&Share> {
        self.shares.0.get(cluster).unwrap_or(&self.spec.share).as_ref()
    }

    pub fn operator_of(&self, cluster: &ClusterName) -> Option<&Operator> {
        self.operators.0.get(cluster).unwrap_or(&self.spec.operator).as_ref()
    }

    pub fn shares_nothing(&self, cluster: &ClusterName) -> bool {
        self.share_of(cluster).is_some_and(|share| share.namespaces.is_empty())
    }

    /// A cluster that shares nothing is no source, whatever the topology says.
    pub fn terms_of(&self, cluster: &ClusterName) -> Option<Terms> {
        let mut terms = self.clusters.get(cluster)?.terms;
        if self.shares_nothing(cluster) {
            terms.links.source_of = 0;
        }
        Some(terms)
    }

    pub fn has_operator(&self, cluster: &ClusterName) -> bool {
        let takes_it = |it: &Enrolled| !it.terms.own_operator && !it.platform.lacks_operator;
        self.operator_of(cluster).is_some() && self.clusters.get(cluster).is_some_and(takes_it)
    }

    /// The readers on other networks, for whom the source gets an east-west gateway.
    pub fn gateway_users<'a>(&'a self, source: &'a ClusterName) -> impl Iterator<Item = &'a ClusterName> {
        let enrolled = self
            .clusters
            .get(source)
            .filter(|enrolled| enrolled.terms.gets_istio(&self.spec) && !self.shares_nothing(source));
        enrolled.into_iter().flat_map(move |enrolled| {
            // The network of a cluster that is only known by its objects would be a guess.
            let readers = self.clusters.iter().filter(move |(name, reader)| {
                reader.uid.is_some()
                    && reader.terms.links.reads(enrolled.terms.links)
                    && reader.network_of(name) != enrolled.network_of(source)
            });
            readers.map(|(name, _)| name)
        })
    }
}

impl Terms {
    pub fn gets_istio(self, spec: &MeshSpec) -> bool {
        spec.control_plane.istio.is_some() && !self.own_control_plane
    }
}

impl Enrolled {
    /// True until the cluster is seen to have none.
    pub fn has_istio(&self, spec: &MeshSpec) -> bool {
        self.terms.gets_istio(spec) && !self.platform.lacks_istio
    }

    pub fn network_of<'a>(&'a self, name: &'a ClusterName) -> &'a str {
        self.network.as_deref().unwrap_or(name)
    }
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}
