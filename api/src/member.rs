//! `MeshMember`: what is known of one cluster of a mesh. It is for people, and only the cluster's add-on follows from it.

#![allow(clippy::duplicated_attributes, reason = "each column has its own type and priority")]

use crate::{
    link::Failure,
    names::{ClusterName, MeshKey},
    records::Links,
    spec::Applying,
    status::ConditionStatus,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Not;

/// Which cluster of which mesh this is about.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mesh.open-cluster-management.io",
    version = "v1alpha1",
    kind = "MeshMember",
    namespaced,
    status = "MemberStatus",
    doc = "One cluster of a MultiClusterMesh. The controllers write it, and an edit changes nothing.",
    printcolumn(name = "Mesh", type_ = "string", json_path = ".spec.mesh"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.ready"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Links", type_ = "string", json_path = ".status.links"),
    printcolumn(name = "Istio", type_ = "string", json_path = ".status.istioVersion"),
    printcolumn(name = "Cluster ID", type_ = "string", json_path = ".status.clusterID", priority = 1),
    printcolumn(name = "Network", type_ = "string", json_path = ".status.network", priority = 1),
    printcolumn(name = "URL", type_ = "string", json_path = ".status.url", priority = 1),
    printcolumn(name = "Root", type_ = "string", json_path = ".status.root", priority = 1)
)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct MemberSpec {
    /// The name of the MultiClusterMesh, which is in the same namespace.
    pub mesh: String,
    /// The name of the ManagedCluster.
    pub cluster: ClusterName,
}

/// Whether the cluster has everything, and what it uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct MemberStatus {
    /// True once the cluster has everything, or while it is drained.
    pub ready: ConditionStatus,
    /// The first cause of its not being ready, or else a warning, or else Ready.
    pub reason: String,
    /// The cause and its fix.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Up to three further causes and warnings, each of which needs its own fix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_causes: Vec<OtherCause>,
    /// Of the clusters that it reads, how many its link agent reaches, as in 2/3. A question mark means that
    /// no agent reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub links: Option<String>,
    /// The first 50 of its links that fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_links: Vec<FailingLink>,
    /// Absent for a cluster that the mesh selects and cannot have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<Links>,
    /// No peer discovers it, because of its drain label.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub drained: bool,
    /// The indexes of the entries of spec.overrides that apply to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<i32>")]
    pub overrides: Applying,
    /// The version of its istiod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub istio_version: Option<String>,
    /// What its peers' istiods call it.
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// The network that its Istio reports, or else the one that the mesh gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// The trust domain that its Istio reports, and then its aliases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trust_domains: Vec<String>,
    /// The URL that its peers try first: its publisher's own, or else its API server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The start of the SHA-256 of each root that its istiod publishes, or else that it was delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OtherCause {
    /// As in a condition.
    pub reason: String,
    /// The cause and its fix.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailingLink {
    /// The cluster that it cannot read.
    pub source: ClusterName,
    /// One of dns, refused, timeout, x509, unauthorized, forbidden, publisher, tunnel, throttled, servererror,
    /// stalled, gateway, duplicate, primary, unwritable, proxy, egress, hostnetwork, unwatched and other.
    #[schemars(with = "String")]
    pub cause: Failure,
}

impl MemberStatus {
    pub const MAX_FAILING_LINKS: usize = 50;
    pub const MAX_OTHER_CAUSES: usize = 3;

    /// Each reason with its message, the first cause first.
    pub fn causes(&self) -> impl Iterator<Item = (&str, &str)> {
        let others = self.other_causes.iter().map(|cause| (&*cause.reason, &*cause.message));
        [(&*self.reason, &*self.message)].into_iter().chain(others)
    }
}

/// A cluster's name has no dot, so no two pairs give the same name.
pub fn name(mesh: &MeshKey, cluster: &str) -> String {
    format!("{}.{cluster}", mesh.name)
}
