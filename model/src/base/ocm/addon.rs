//! Our add-on in OCM: its entry on the hub, one for each cluster, and the configurations that those name.

use crate::base::{Certificates, Entries, Entry, View};
use base64::prelude::{BASE64_STANDARD, Engine};
use mesh_api::ObjectKey;
use mesh_api::ocm::addon::{
    AddOnDeploymentConfig, AddonStatus, CONFIG_RESOURCE, ClusterManagementAddOn, ConfigReference,
    DeploymentConfig, ManagedClusterAddOn,
};
use std::sync::Arc;

/// In bytes of base64. The CA goes into an environment variable, and Linux limits those to 128 KiB.
const MAX_PROXY_CA: usize = 128 * 1024;

/// Each is empty on a hub that lacks the kind.
#[derive(Default)]
pub struct Addons {
    pub on_hub: Option<Arc<Entry<HubAddon>>>,
    pub of_clusters: Entries<ClusterAddon>,
    pub configs: Entries<AddonConfig>,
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

#[derive(PartialEq)]
pub struct AddonConfig {
    pub spec: DeploymentConfig,
    /// In PEM. `None` if there is none, or none that can be used.
    pub proxy_ca: Option<String>,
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

impl View for AddonConfig {
    type Object = AddOnDeploymentConfig;

    fn of(config: AddOnDeploymentConfig) -> Self {
        Self { proxy_ca: proxy_ca(&config.spec.pod.proxy_config.ca_bundle), spec: config.spec }
    }
}

fn proxy_ca(encoded: &str) -> Option<String> {
    if encoded.len() > MAX_PROXY_CA {
        return None;
    }
    let certificates = Certificates::from_pem(&BASE64_STANDARD.decode(encoded).ok()?)?;
    (!certificates.is_empty()).then(|| certificates.to_pem())
}
