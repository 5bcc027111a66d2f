//! Add-ons, and the configuration of their agents' pods.

use super::ForeignCondition;
use crate::labels::Labels;
use k8s_openapi::api::core::v1::{ResourceRequirements, Toleration};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of our ClusterManagementAddOn, and of each member's ManagedClusterAddOn.
pub const NAME: &str = "multicluster-mesh";
pub const GROUP: &str = "addon.open-cluster-management.io";
pub const CONFIG_RESOURCE: &str = "addondeploymentconfigs";
/// On a ManagedCluster, with [`ImageRegistries`] as JSON.
pub const IMAGE_REGISTRIES: &str = "open-cluster-management.io/image-registries";

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "addon.open-cluster-management.io", version = "v1alpha1", kind = "ManagedClusterAddOn")]
#[kube(namespaced, status = "AddonStatus")]
#[serde(default)]
pub struct AddonSpec {
    pub configs: Vec<ConfigReference>,
}

/// The cluster can write all of this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AddonStatus {
    pub namespace: String,
    pub conditions: Vec<ForeignCondition>,
    pub health_check: HealthCheck,
    pub supported_configs: Vec<ConfigKind>,
    /// What OCM's add-on manager has chosen.
    pub config_references: Vec<ConfigReference>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HealthCheck {
    pub mode: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConfigKind {
    pub group: String,
    pub resource: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConfigReference {
    pub group: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "addon.open-cluster-management.io", version = "v1alpha1", kind = "ClusterManagementAddOn")]
#[serde(default, rename_all = "camelCase")]
pub struct HubAddonSpec {
    pub supported_configs: Vec<SupportedConfig>,
    pub install_strategy: InstallStrategy,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SupportedConfig {
    pub resource: String,
    /// Only its namespace and name are set.
    pub default_config: Option<ConfigReference>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InstallStrategy {
    #[serde(rename = "type")]
    pub type_: String,
    pub placements: Vec<AddonSpec>,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "addon.open-cluster-management.io", version = "v1alpha1", kind = "AddOnDeploymentConfig")]
#[kube(namespaced)]
#[serde(default)]
pub struct DeploymentConfig {
    pub registries: Vec<Mirror>,
    #[serde(flatten)]
    pub pod: PodConfig,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodConfig {
    pub node_placement: Option<NodePlacement>,
    pub proxy_config: ProxyConfig,
    pub resource_requirements: Vec<ContainerResources>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePlacement {
    pub node_selector: Option<Labels>,
    pub tolerations: Option<Vec<Toleration>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyConfig {
    pub https_proxy: String,
    pub no_proxy: String,
    /// PEM in base64.
    pub ca_bundle: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContainerResources {
    /// As in `deployments:NAME:CONTAINER`, where `*` stands for any text.
    #[serde(rename = "containerID")]
    pub container_id: String,
    pub resources: ResourceRequirements,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ImageRegistries {
    pub registries: Option<Vec<Mirror>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mirror {
    /// The start of the images that it has. Empty stands for all before an image's last slash.
    pub source: String,
    pub mirror: String,
}
