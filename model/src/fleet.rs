//! The four kinds that decide membership, which every controller watches.

use crate::{
    mesh::StoredMesh,
    object::{Entries, Entry},
    ocm::cluster::Cluster,
};
use mesh_api::{
    names::{MeshKey, ObjectKey},
    ocm::cluster::{Binding, SetSelector},
};
use std::sync::Arc;

#[derive(Default)]
pub struct Fleet {
    pub meshes: Entries<StoredMesh>,
    pub clusters: Entries<Cluster>,
    pub sets: Entries<SetSelector>,
    pub bindings: Entries<Binding>,
}

impl Fleet {
    /// A mesh that is being deleted counts as gone.
    pub fn mesh(&self, key: &MeshKey) -> Option<&Arc<Entry<StoredMesh>>> {
        self.meshes.get(&ObjectKey::namespaced(&key.namespace, &key.name)).filter(|mesh| !mesh.meta.deleting)
    }

    pub fn cluster(&self, name: &str) -> Option<&Arc<Entry<Cluster>>> {
        self.clusters.get(&ObjectKey::global(name))
    }

    pub fn set(&self, name: &str) -> Option<&Arc<Entry<SetSelector>>> {
        self.sets.get(&ObjectKey::global(name)).filter(|set| !set.meta.deleting)
    }

    pub fn binding(&self, namespace: &str, set: &str) -> Option<&Arc<Entry<Binding>>> {
        self.bindings.get(&ObjectKey::namespaced(namespace, set)).filter(|binding| !binding.meta.deleting)
    }
}
