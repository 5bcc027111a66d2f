//! Our add-on in OCM: its entry on the hub, one for each cluster, and the configurations that those name.

use crate::base::{Entries, Entry, View};
use mesh_api::ObjectKey;
use mesh_api::ocm::addon::{
    AddOnDeploymentConfig, AddonStatus, CONFIG_RESOURCE, ClusterManagementAddOn, ConfigReference,
    DeploymentConfig, ManagedClusterAddOn,
};
use std::sync::Arc;

/// Each is empty on a hub that lacks the kind.
#[derive(Default)]
pub struct Addons {
    pub on_hub: Option<Arc<Entry<HubAddon>>>,
    pub of_clusters: Entries<ClusterAddon>,
    pub configs: Entries<DeploymentConfig>,
}

#[derive(PartialEq)]
pub struct HubAddon {
    pub default_config: Option<ObjectKey>,
    pub placement_configs: Vec<ObjectKey>,
    /// OCM then makes the clusters' add-ons, and deletes any other.
    pub is_placed: bool,
}

#[derive(PartialEq)]
pub struct ClusterAddon {
    /// The AddOnDeploymentConfig that its spec names.
    pub config: Option<ObjectKey>,
    /// The one that its status names, which the cluster can write too.
    pub reported_config: Option<ObjectKey>,
    pub status: AddonStatus,
}

/// Of several, the last counts, as in OCM.
fn deployment_config(references: &[ConfigReference]) -> Option<ObjectKey> {
    references.iter().rfind(|reference| reference.resource == CONFIG_RESOURCE).map(key_of)
}

fn key_of(reference: &ConfigReference) -> ObjectKey {
    ObjectKey::namespaced(&reference.namespace, &reference.name)
}

impl View for HubAddon {
    type Object = ClusterManagementAddOn;

    fn of(addon: ClusterManagementAddOn) -> Self {
        let supported = addon.spec.supported_configs.iter().find(|config| config.resource == CONFIG_RESOURCE);
        let placements = addon.spec.install_strategy.placements.iter();
        Self {
            default_config: supported.and_then(|config| config.default_config.as_ref()).map(key_of),
            placement_configs: placements
                .filter_map(|placement| deployment_config(&placement.configs))
                .collect(),
            is_placed: addon.spec.install_strategy.type_ == "Placements",
        }
    }
}

impl View for ClusterAddon {
    type Object = ManagedClusterAddOn;

    fn of(addon: ManagedClusterAddOn) -> Self {
        let mut status = addon.status.unwrap_or_default();
        let reported_config = deployment_config(&std::mem::take(&mut status.config_references));
        Self { config: deployment_config(&addon.spec.configs), reported_config, status }
    }
}

impl View for DeploymentConfig {
    type Object = AddOnDeploymentConfig;

    fn of(config: AddOnDeploymentConfig) -> Self {
        config.spec
    }
}
