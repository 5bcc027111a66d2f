//! Clusters, their sets, and the bindings that open a set to a namespace.

use crate::base::object::View;
use mesh_api::ocm::{
    ForeignCondition,
    cluster::{
        Binding, ClientConfig, ManagedCluster, ManagedClusterSet, ManagedClusterSetBinding, SetSelector,
    },
};

#[derive(PartialEq)]
pub struct Cluster {
    pub accepted: bool,
    pub offline: bool,
    pub client_configs: Vec<ClientConfig>,
}

impl View for Cluster {
    type Object = ManagedCluster;

    fn of(cluster: ManagedCluster) -> Self {
        let conditions = cluster.status.unwrap_or_default().conditions;
        let available = ForeignCondition::find(&conditions, "ManagedClusterConditionAvailable");
        Self {
            accepted: cluster.spec.hub_accepts_client,
            offline: available.is_some_and(|condition| !condition.is_true()),
            client_configs: cluster.spec.managed_cluster_client_configs,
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
