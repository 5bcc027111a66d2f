//! Clusters, their sets, and the bindings that open a set to a namespace.

use super::ForeignCondition;
use crate::selector::Selector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cluster.open-cluster-management.io", version = "v1", kind = "ManagedCluster")]
#[kube(status = "ManagedClusterStatus")]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedClusterSpec {
    pub hub_accepts_client: bool,
    pub managed_cluster_client_configs: Vec<ClientConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    pub url: String,
    /// Left in base64, so that a bad bundle spoils this entry and not the whole cluster.
    pub ca_bundle: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ManagedClusterStatus {
    pub conditions: Vec<ForeignCondition>,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cluster.open-cluster-management.io", version = "v1beta2", kind = "ManagedClusterSet")]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedClusterSetSpec {
    pub cluster_selector: SetSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SetSelector {
    pub selector_type: SelectorType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<Selector>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum SelectorType {
    #[default]
    ExclusiveClusterSetLabel,
    LabelSelector,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cluster.open-cluster-management.io", version = "v1beta2", kind = "ManagedClusterSetBinding")]
#[kube(namespaced)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    pub cluster_set: String,
}
