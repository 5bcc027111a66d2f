//! The watches that decide membership, which every controller has.

use super::setup::Runtime;
use crate::watch::{Cache, Filter, Watch};
use mesh_api::{
    controllers::Enabled,
    names::MeshKey,
    ocm::cluster::{Binding, SetSelector},
};
use mesh_model::{fleet::Fleet, mesh::StoredMesh, object::Entry, ocm::cluster::Cluster};
use std::sync::Arc;

pub struct FleetCaches {
    pub meshes: Arc<Cache<StoredMesh>>,
    clusters: Arc<Cache<Cluster>>,
    sets: Arc<Cache<SetSelector>>,
    bindings: Arc<Cache<Binding>>,
}

impl FleetCaches {
    /// Meshes compete for clusters, so a change of membership anywhere wakes them all. A pass that
    /// finds nothing to do costs no request.
    pub fn watch(runtime: &mut Runtime, enabled: Enabled) -> Self {
        let queue = runtime.queue();
        let meshes = Watch::<StoredMesh>::new(Filter::default(), move |old, new| {
            if let Some(entry) = new.or(old) {
                queue.wake(MeshKey::new(entry.meta.key.namespace(), &entry.meta.key.name));
            }
            if !old.zip(new).is_some_and(|(old, new)| is_same_to_rivals(old, new, &enabled)) {
                queue.wake_all();
            }
        });
        Self {
            meshes: runtime.start(meshes),
            clusters: runtime.watch_for_all(Filter::default()),
            sets: runtime.watch_for_all(Filter::default()),
            bindings: runtime.watch_for_all(Filter::default()),
        }
    }

    pub fn snapshot(&self) -> Fleet {
        Fleet {
            meshes: self.meshes.all(),
            clusters: self.clusters.all(),
            sets: self.sets.all(),
            bindings: self.bindings.all(),
        }
    }
}

fn is_same_to_rivals(old: &Entry<StoredMesh>, new: &Entry<StoredMesh>, enabled: &Enabled) -> bool {
    match (old.view.as_deref(), new.view.as_deref()) {
        (Some(StoredMesh::Decoded(before)), Some(StoredMesh::Decoded(after))) => {
            old.meta == new.meta && before.has_same_votes(after, enabled)
        }
        _ => false,
    }
}
