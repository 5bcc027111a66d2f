//! One cluster of a mesh.

use crate::{
    object::{Entry, Meta},
    ocm::cluster::Cluster,
};
use mesh_api::{
    conditions::{Finding, Reason},
    labels,
    names::ClusterName,
    records::Links,
};
use std::sync::Arc;

pub struct Member {
    pub name: ClusterName,
    pub cluster: Arc<Entry<Cluster>>,
    pub links: Links,
    /// Whether it needs an identity. Under a topology, only those that somebody reads do.
    pub is_source: bool,
    /// Why it is no source, although the mesh asks for that.
    pub refusal: Option<Finding>,
}

impl Member {
    pub fn reads(&self, source: &Self) -> bool {
        self.links.reads(source.links) && self.name != source.name
    }

    pub fn meta(&self) -> &Meta {
        &self.cluster.meta
    }

    pub fn is_offline(&self) -> bool {
        self.cluster.view.as_ref().is_some_and(|cluster| cluster.offline)
    }

    /// Whether it is the hub itself.
    pub fn is_hub(&self) -> bool {
        self.meta().label(labels::LOCAL_CLUSTER) == Some("true")
    }

    /// What to say of the identity, the grant and the remote secret that it does not have, being no source.
    pub fn not_read(&self) -> Finding {
        self.refusal.clone().unwrap_or(Reason::NotRead.into())
    }

    /// Whether the cluster's label leaves this part to someone else.
    pub fn opts_out(&self, label: &str) -> bool {
        opts_out(self.meta(), label)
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

pub fn opts_out(cluster: &Meta, label: &str) -> bool {
    cluster.label(label) == Some(labels::DISABLED)
}
