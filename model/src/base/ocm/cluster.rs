//! Clusters, their sets, and the bindings that open a set to a namespace.

use crate::base::object::View;
use mesh_api::ocm::addon::{IMAGE_REGISTRIES, ImageRegistries, Mirror};
use mesh_api::ocm::{
    ForeignCondition,
    cluster::{
        Binding, ClientConfig, ManagedCluster, ManagedClusterSet, ManagedClusterSetBinding, SetSelector,
    },
};

const MAX_REGISTRIES: usize = 16 * 1024;

#[derive(PartialEq)]
pub struct Cluster {
    pub accepted: bool,
    pub offline: bool,
    pub client_configs: Vec<ClientConfig>,
    /// From the annotation [`IMAGE_REGISTRIES`]. `None` if that cannot be read.
    pub mirrors: Option<Vec<Mirror>>,
}

impl View for Cluster {
    type Object = ManagedCluster;

    fn of(cluster: ManagedCluster) -> Self {
        let annotation = cluster.metadata.annotations.as_ref().and_then(|all| all.get(IMAGE_REGISTRIES));
        let mirrors = match annotation.map_or("", |json| json.trim()) {
            "" => Some(Vec::new()),
            json if json.len() > MAX_REGISTRIES => None,
            json => {
                serde_json::from_str(json).ok().map(|all: ImageRegistries| all.registries.unwrap_or_default())
            }
        };
        let conditions = cluster.status.unwrap_or_default().conditions;
        let available = ForeignCondition::find(&conditions, "ManagedClusterConditionAvailable");
        Self {
            accepted: cluster.spec.hub_accepts_client,
            offline: available.is_some_and(|condition| !condition.is_true()),
            client_configs: cluster.spec.managed_cluster_client_configs,
            mirrors,
        }
    }
}

impl View for SetSelector {
    type Object = ManagedClusterSet;

    fn of(set: ManagedClusterSet) -> Self {
        set.spec.cluster_selector
    }
}

impl View for Binding {
    type Object = ManagedClusterSetBinding;

    fn of(binding: ManagedClusterSetBinding) -> Self {
        binding.spec
    }
}
