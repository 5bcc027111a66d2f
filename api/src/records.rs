//! What the controllers record in a mesh's status, for themselves and for each other.
//!
//! No managed cluster can write there, so it is where trusted state lives. Each record has one
//! writer and is atomic, which keeps `managedFields` small.

use crate::{
    grouped::{ByCluster, Group},
    names::ClusterName,
    serial::Serial,
    spec::Mode,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Not};

/// The topology's links that a cluster is part of: bit N stands for link N. A mesh without a topology has
/// one link, from everyone to everyone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Links {
    /// The links in which the cluster is a reader, one bit for each.
    #[schemars(with = "i64")]
    pub reader_of: u32,
    /// The links in which the cluster is a source, one bit for each.
    #[schemars(with = "i64")]
    pub source_of: u32,
}

impl Links {
    pub fn union(self, other: Self) -> Self {
        Self { reader_of: self.reader_of | other.reader_of, source_of: self.source_of | other.source_of }
    }

    /// Whether some link has this cluster as a reader and the other as a source. Callers rule out that both
    /// are one cluster.
    pub fn reads(self, source: Self) -> bool {
        let shared_links = self.reader_of & source.source_of;
        shared_links != 0
    }
}

/// msa-controller's ledger of one cluster: what it has been allowed to read, and its identities.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct IdentityRecord {
    /// The start of the ManagedCluster's UID.
    pub uid: String,
    #[serde(flatten)]
    pub links: Links,
    /// The serial of the cluster's newest identity.
    #[serde(default, skip_serializing_if = "Serial::is_first")]
    pub serial: Serial,
    /// The newest identity is exposed, and is replaced in the next round.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub exposed: bool,
    /// Exposed identities that have a successor and still exist, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retiring: Vec<Serial>,
    /// A serial. Any cluster's identity with this or a higher one was made after the oldest retiring one was exposed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Serial>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Deadline>,
    /// Until when the retiring identities stay for readers that are offline. Absent after a request to revoke.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub offline_until: Option<Timestamp>,
    /// When the other clusters stop waiting for this one to take Secret access from its retiring identities.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub secure_by: Option<Timestamp>,
    /// When the cluster stops waiting for the last of its readers to move to the link agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub direct_until: Option<Timestamp>,
}

/// When the identities before a serial go, whether or not all readers have applied it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deadline {
    pub before: Serial,
    /// When they go.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
}

/// msa-controller's record of the mesh's rounds of revocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct RevocationRecord {
    /// How many rounds have been started.
    pub rounds: i64,
    /// When the last round started.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub started: Option<Timestamp>,
    /// A digest of the rotate-identities annotation that was last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Whether the present identities may ever have been able to read Secrets.
    pub secrets_readable: bool,
    /// An identity has been exposed, so no cluster that joins gets the first name.
    pub first_name_spent: bool,
    /// No present identity dates from a time when the mesh was Direct.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub relayed: bool,
}

/// rbac-controller's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct GrantRecord {
    /// The namespace of the ServiceAccount that is granted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The cluster has applied that this successor is granted, and that no older identity reads Secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<Serial>,
    /// A hub admin chose or widened the role, so it may cover Secrets whatever the mesh says.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub custom: bool,
    /// The cluster has yet to remove the grant of an earlier membership, or of an earlier mesh of this name.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub terminating: bool,
    /// Which role the identity has. Absent for Direct.
    #[serde(default, skip_serializing_if = "Access::is_direct")]
    pub access: Access,
    /// The role allows only the publisher. Otherwise a Relayed role also lists the API server, as it did in format 2.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub published: bool,

    /// When the cluster had applied the change from the Direct role to the Relayed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub narrowed: Option<Timestamp>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
pub enum Access {
    #[default]
    Direct,
    Narrowing,
    Relayed,
    Widening,
}

impl Access {
    pub fn is_direct(&self) -> bool {
        *self == Self::Direct
    }
}

/// secret-controller's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct StagedRecord {
    /// Decides which ManifestWork carries this cluster's remote secret.
    #[schemars(with = "i32")]
    pub slot: u16,
    /// The newest identity whose token may have been staged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<Serial>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handover: Option<HandoverRecord>,
    /// The cluster asked for a URL or an ID that another member had first.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub duplicate: bool,
}

/// Present while the cluster has identities that are retiring.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HandoverRecord {
    /// The successor that this is about. No identity between the staged one and it will be staged.
    pub to: Serial,
    /// No older identity can read the Secrets on this cluster, so new tokens may be stored there.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub secured: bool,
    /// When the cluster's turn to move to the successor came, or the wait for its deleted identity began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub moved: Option<Timestamp>,
}

/// manifestwork-controller's record: the work of each reachable reader holds this identity's token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct DeliveryRecord {
    pub serial: Serial,
    /// Each reachable reader has also applied that work, and its link agent, if it has one, uses that identity.
    pub applied: bool,
    /// A reader that is offline has not.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub offline: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigRecord {
    /// A digest of the AddOnDeploymentConfig's namespace and name.
    pub config: String,
    /// A digest of the UID of the add-on that named it.
    pub addon: String,
}

/// manifestwork-controller's record of the mode in which it delivers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct DiscoveryRecord {
    /// Relayed or Direct.
    pub mode: Mode,
    /// In Relayed, the readers that still have direct secrets, in order. No reader is ever added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub direct_readers: Vec<ClusterName>,
    /// The sources whose role still lists their API server, though every reader has proved their publisher.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proved_publishers: Vec<ClusterName>,

    /// In Direct, some reader still has its link agent, and so needs its sources' publishers.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub has_agents: bool,

    /// By cluster, the AddOnDeploymentConfig that its ManagedClusterAddOn has named.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub agent_configs: BTreeMap<ClusterName, ConfigRecord>,

    /// By cluster, a digest of a CA that is now sealed, and whose key was in a work in the clear. It is issued again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub exposed_cas: BTreeMap<ClusterName, String>,
}

/// The mesh's root, and how far a rotation to it has come. secret-controller's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct RootRecord {
    /// In PEM. During a rotation, every root that a cluster may still have.
    pub certificate: String,
    /// The fingerprint of the root that the mesh has, or is moving to.
    pub sha256: String,
    /// A digest of the text that last named a root, in the spec or the accept-root annotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// When a person last changed that text, or chose the strategy Immediate. A restored hub has no later time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub requested: Option<Timestamp>,
    /// Whether the strategy was Immediate when this was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub immediate: Option<bool>,
    /// When the root, the phase or that text last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub since: Timestamp,
    /// Adding, Signing or Dropping. Absent outside a rotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<RootPhase>,
    /// During a rotation, the fingerprints of the roots that every workload trusts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trusted: Vec<String>,
    /// Since when the staged CA of every member is as the phase wants it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub staged: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RootPhase {
    Adding,
    Signing,
    Dropping,
}

/// What the other controllers must know of a cluster's operator and Istio. manifestwork-controller's record, and
/// absent while there is nothing to say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct PlatformRecord {
    /// It is seen to have no operator of ours, so there is none to withdraw.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub lacks_operator: bool,
    /// It is seen to have no Istio of ours, so its ID and network can change at once.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub lacks_istio: bool,
    /// Its version of Istio gives sidecars only the last of several roots, so the root must not change.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub loses_roots: bool,
}

/// How far the clusters have come with the phase of a root rotation. manifestwork-controller's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct SoakRecord {
    /// A digest of the phase that this is about.
    pub phase: String,
    /// When every member had applied it. A member that is then seen to be behind starts the soak again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub started: Option<Timestamp>,
    /// A digest of the members' names, while all of them are known to have applied it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_by: Option<String>,
}

/// How far each kind of change has been rolled out. manifestwork-controller's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct RolloutRecords {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub istio: Option<RolloutRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<RolloutRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<RolloutRecord>,
}

/// The rollout of one thing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    /// The settings that were last healthy across the mesh, in JSON. A cluster that joins during a rollout gets them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good: Option<String>,
    /// The overrides that went with them, in JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good_overrides: Option<String>,
    /// A digest of the settings that a cluster had then, where those differed from lastGood.
    #[serde(default, skip_serializing_if = "ByCluster::is_empty")]
    #[schemars(with = "Vec<Group<String>>")]
    pub last_good_revisions: ByCluster<String>,
    /// The clusters whose turn has come, until they have been healthy for minReady.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub updating: Vec<Update>,
}

/// One cluster's turn in a rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    pub cluster: ClusterName,
    /// A digest of the settings that it is getting.
    pub revision: String,
    /// When its turn came, moved on by the time for which it was healthy in between.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub since: Timestamp,
    /// Since when it has been healthy with those settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub healthy_since: Option<Timestamp>,
}
