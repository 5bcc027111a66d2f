//! One cluster of a mesh.

use super::{settings::Settings, terms};
use crate::base::{Cluster, Entry, Meta};
use mesh_api::roster::{Enrolled, Terms};
use mesh_api::{ClusterName, Finding, MeshSpec, ObjectKey, Reason, labels};
use std::sync::Arc;

#[derive(Clone)]
pub struct Member {
    pub name: ClusterName,
    /// An absent member has a placeholder with nothing but its name.
    pub cluster: Arc<Entry<Cluster>>,
    /// The terms in force, which are more than the cluster's labels give while a withdrawal waits.
    pub terms: Terms,
    /// The value of the cluster's network label that is in force.
    pub network_label: Option<String>,
    id_in_force: Option<String>,
    pub settings: Settings,
    /// Whether the member needs an identity. Under a topology, only those that somebody reads do.
    pub is_source: bool,
    /// The hub lacks the member's ManagedCluster, or the mesh never selected that one. Its objects stay as they are.
    pub is_absent: bool,
    /// Why the member is no source, although the mesh asks for that.
    pub refusal: Option<Finding>,
}

impl Member {
    pub fn new(name: &ClusterName, enrolled: &Enrolled, cluster: Option<&Arc<Entry<Cluster>>>) -> Self {
        let cluster = cluster
            .filter(|cluster| Some(&cluster.meta.uid) == enrolled.uid.as_ref() && !cluster.meta.deleting);
        Self {
            name: name.clone(),
            cluster: cluster
                .cloned()
                .unwrap_or_else(|| Arc::new(Entry::placeholder(ObjectKey::global(name)))),
            terms: enrolled.terms,
            network_label: enrolled.network.clone(),
            id_in_force: enrolled.id.clone(),
            settings: Settings::default(),
            is_source: true,
            is_absent: cluster.is_none(),
            refusal: None,
        }
    }

    /// Whether this member may have the source's token.
    pub fn reads(&self, source: &Self) -> bool {
        self.terms.links.reads(source.terms.links) && self.name != source.name
    }

    /// Whether this member's istiod is to see the source now.
    pub fn discovers(&self, source: &Self) -> bool {
        self.reads(source) && !source.terms.drained
    }

    pub fn network(&self) -> &str {
        self.network_label.as_deref().unwrap_or(&self.name)
    }

    /// The member's network, if the mesh installs a gateway on it for readers on other networks.
    pub fn gateway_network(&self, spec: &MeshSpec) -> Option<&str> {
        self.terms.gets_istio(spec).then(|| self.network())
    }

    /// Istio's name for the cluster.
    pub fn cluster_id(&self) -> &str {
        self.id_in_force.as_deref().unwrap_or_else(|| terms::cluster_id(self.meta()))
    }

    pub fn meta(&self) -> &Meta {
        &self.cluster.meta
    }

    pub fn is_offline(&self) -> bool {
        self.is_absent || self.cluster.view.as_ref().is_some_and(|cluster| cluster.offline)
    }

    pub fn is_hub(&self) -> bool {
        self.meta().label(labels::LOCAL_CLUSTER) == Some("true")
    }

    /// What to say of the identity, grant and remote secret that a member lacks because it is no source.
    pub fn not_read(&self) -> Finding {
        self.refusal.clone().unwrap_or(Reason::NotRead.into())
    }

    /// What an offline cluster's agents last reported is stale, and waiting for them is futile.
    pub fn unless_offline(&self, finding: Finding) -> Finding {
        if self.is_offline() && !finding.is_fault() {
            return Reason::ClusterUnreachable.because(
                "the hub has lost contact with it; peers keep what they have; check its klusterlet",
            );
        }
        finding
    }
}
