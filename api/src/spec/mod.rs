//! What a mesh's author writes. Doc comments here become `kubectl explain`.

mod control_plane;
mod gateway;
mod overrides;
mod publisher;
mod rollout;
mod trust;
mod values;

pub use control_plane::{Cni, ControlPlane, Istio};
pub use gateway::{Gateway, Resources, ServiceType};
pub use overrides::{Applying, IstioOverride, MAX_OVERRIDES_SIZE, Override, Patch, merged};
pub use publisher::{Publisher, PublisherServiceType, Share};
pub use rollout::Rollout;
pub use trust::{CertManager, IssuerRef, KeyAlgorithm, PrivateKey, RootRotation, RootStrategy, Trust};
pub use values::{MAX_VALUES, Values};

use crate::{
    duration::GoDuration,
    selector::{Selector, count_terms, limit_terms},
    status::MeshStatus,
};
use kube::{CustomResource, core::Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
/// A pattern and not a CEL rule, which old API servers would also apply to the status of a stored mesh.
const DNS_SUBDOMAIN: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$";
const IS_DURATION: &str = "self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')";

fn not_reserved() -> Rule {
    Rule::new(
        "self != 'default' && !self.startsWith('kube-') && !self.startsWith('openshift-') \
         && !self.startsWith('open-cluster-management')",
    )
    .message("this namespace is reserved: choose one that is not default, kube-*, openshift-* or open-cluster-management*")
}

fn duration_rules(field: &str, min: &str, max: &str) -> [Rule; 2] {
    let units =
        format!("{field} must be a duration in h, m or s. There is no unit for days: for 30d, write 720h");
    let is_in_range = format!("duration(self) >= duration('{min}') && duration(self) <= duration('{max}')");
    [
        Rule::new(IS_DURATION).message(units.as_str()),
        Rule::new(format!("!{IS_DURATION} || ({is_in_range})"))
            .message(format!("{field} must be from {min} to {max}").as_str()),
    ]
}

/// The clusters that form the mesh, and what they are given.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mesh.open-cluster-management.io",
    version = "v1alpha1",
    kind = "MultiClusterMesh",
    plural = "multiclustermeshes",
    shortname = "mcm",
    namespaced,
    status = "MeshStatus",
    doc = "One Istio mesh across the clusters of a ManagedClusterSet.",
    validation = Rule::new("size(self.metadata.name) <= 63")
        .message("the name must have at most 63 characters, since it is used as a label value"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Set", type_ = "string", json_path = ".spec.clusterSet"),
    printcolumn(name = "Clusters", type_ = "string", json_path = ".status.readyClusters"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    Rule::new("!has(self.operator) || self.operator.__namespace__ != self.controlPlane.__namespace__")
        .message("operator.namespace must differ from controlPlane.namespace"),
    Rule::new("!has(self.share) || self.security.discovery.mode != 'Direct'")
        .message("mode Direct cannot enforce share, since peers read the API server; use Relayed, or remove share"),
    Rule::new("!has(self.overrides) || self.security.discovery.mode != 'Direct' || self.overrides.all(o, !has(o.share))")
        .message("mode Direct cannot enforce share, since peers read the API server; use Relayed, or remove share"),
    Rule::new("!has(self.overrides) || has(self.controlPlane.istio) || self.overrides.all(o, !has(o.istio))")
        .message("an override of istio needs controlPlane.istio; add that, or remove the override's"),
    Rule::new("!has(self.overrides) || self.overrides.all(o, !has(o.operator) || !has(o.operator.__namespace__) || \
               o.operator.__namespace__ != self.controlPlane.__namespace__)")
        .message("an override's operator.namespace must differ from controlPlane.namespace")
]))]
pub struct MeshSpec {
    /// The ManagedClusterSet whose clusters form the mesh. It must be bound to this namespace.
    #[schemars(length(max = 253), regex(pattern = DNS_SUBDOMAIN))]
    #[schemars(extend("x-kubernetes-validations" = [
        Rule::new("self != ''").message("clusterSet must name a ManagedClusterSet"),
        Rule::new("self == oldSelf").message("clusterSet is immutable: create another mesh")
    ]))]
    pub cluster_set: String,
    /// Narrows the set to the clusters with these labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [limit_terms(&count_terms("self"))]))]
    pub cluster_selector: Option<Selector>,
    #[serde(default)]
    pub control_plane: ControlPlane,
    #[serde(default)]
    pub security: Security,
    /// Installs the mesh operator on each cluster, through OLM. Without this, nothing is installed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<Operator>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publisher: Option<Publisher>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,

    /// Other settings for some of the clusters, of at most 64 KiB in all. Those that select a cluster are merged over
    /// the spec in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-validations" = [
        limit_terms(&format!("self.map(o, {}).sum()", count_terms("o.clusterSelector")))
    ]))]
    pub overrides: Vec<Override>,

    /// Who reads whom. Without this, everyone reads everyone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topology: Option<Topology>,
    #[serde(default)]
    pub rollout: Rollout,

    /// Whether taking away a fifth of the clusters, or half of the links, CAs, operators or gateways, waits for
    /// the confirm-withdrawal annotation.
    #[serde(default = "yes")]
    pub confirm_bulk_withdrawal: bool,
    /// What deleting the mesh does. Delete removes all that was delivered. Orphan leaves it on the clusters.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// Freezes the mesh: tokens and CAs are renewed, but no edit counts and no cluster joins.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Delete,
    Orphan,
}

impl MeshSpec {
    pub fn issuer(&self) -> Option<&IssuerRef> {
        self.security.trust.cert_manager.as_ref().map(|cert_manager| &cert_manager.issuer_ref)
    }
}

/// The credentials of the mesh.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Security {
    pub discovery: Discovery,
    pub trust: Trust,
}

/// The identity with which peers read a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Discovery {
    /// Relayed puts a link agent between each istiod and its peers, so that no peer can read a Secret and no
    /// rotation reaches istiod. Direct gives the tokens to istiod itself, for fleets that can run no agent.
    pub mode: Mode,
    /// How long a token lasts, as a Go duration from 10m to 8760h. It is rotated at 80% of that.
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-validations" = duration_rules("tokenValidity", "10m", "8760h")))]
    pub token_validity: GoDuration,
    /// In Direct mode, whether peers may read Secrets. Stock istiod cannot finish syncing a peer without that.
    pub read_secrets: bool,
    /// Whether to replace the identities whose tokens a cluster held, when it may no longer have them.
    pub revoke_on_leave: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    Relayed,
    Direct,
}

impl Default for Discovery {
    fn default() -> Self {
        Self {
            mode: Mode::Relayed,
            token_validity: GoDuration::hours(360),
            read_secrets: true,
            revoke_on_leave: true,
        }
    }
}

/// The OLM Subscription of the mesh operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Operator {
    /// The package, such as servicemeshoperator3 or sailoperator.
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    pub name: String,
    /// Where it is installed. The namespace is created if missing, and never deleted.
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    #[schemars(extend("x-kubernetes-validations" = [
        not_reserved(),
        Rule::new("self == oldSelf").message("operator.namespace is immutable: remove operator, then add it again")
    ]))]
    pub namespace: String,
    /// The channel to follow. A change is rolled out as spec.rollout says.
    #[schemars(length(min = 1, max = 253))]
    pub channel: String,
    /// The CatalogSource.
    #[schemars(length(min = 1, max = 253))]
    pub source: String,
    /// The namespace of the CatalogSource.
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    pub source_namespace: String,
    /// The version to install first. Without this, the head of the channel.
    #[serde(rename = "startingCSV", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub starting_csv: Option<String>,
    /// Automatic, or Manual to approve each InstallPlan on its cluster yourself.
    pub install_plan_approval: Approval,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    Automatic,
    Manual,
}

impl Default for Operator {
    fn default() -> Self {
        Self {
            name: "servicemeshoperator3".into(),
            namespace: "multicluster-mesh-operator".into(),
            channel: "stable".into(),
            source: "redhat-operators".into(),
            source_namespace: "openshift-marketplace".into(),
            starting_csv: None,
            install_plan_approval: Approval::Automatic,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Topology {
    /// Links are one-way, and add up.
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-validations" = [
        Rule::new("size(self) > 0").message("links must not be empty: to let everyone read everyone, remove topology"),
        limit_terms(&format!("self.map(l, {} + {}).sum()", count_terms("l.readers"), count_terms("l.sources")))
    ]))]
    pub links: Vec<LinkRule>,
}

/// Each member that readers selects gets the remote secret of each that sources selects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinkRule {
    pub readers: Selector,
    pub sources: Selector,
}
