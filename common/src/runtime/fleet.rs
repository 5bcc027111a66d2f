//! The watches that decide membership, which every controller has.

use super::setup::Runtime;
use crate::{
    apply::Applier,
    watch::{Cache, Filter, Watch},
};
use jiff::Timestamp;
use mesh_api::{
    controllers::Enabled,
    labels,
    names::MeshKey,
    ocm::cluster::{Binding, SetSelector},
    roster::ROSTER,
};
use mesh_model::{
    fleet::{Deletions, Fleet},
    mesh::StoredMesh,
    object::Entry,
    ocm::cluster::Cluster,
    withdrawal::StoredRoster,
};
use parking_lot::Mutex;
use std::sync::Arc;

pub struct FleetCaches {
    pub meshes: Arc<Cache<StoredMesh>>,
    clusters: Arc<Cache<Cluster>>,
    sets: Arc<Cache<SetSelector>>,
    bindings: Arc<Cache<Binding>>,
    /// Only the keeper writes through it.
    pub rosters: Arc<Applier<StoredRoster>>,
    deletions: Arc<Mutex<Arc<Deletions>>>,
}

impl FleetCaches {
    /// Meshes compete for clusters, so a change of membership anywhere wakes them all. A pass that
    /// finds nothing to do costs no request.
    pub fn watch(runtime: &mut Runtime, enabled: Enabled) -> Self {
        let deletions: Arc<Mutex<Arc<Deletions>>> = Arc::default();
        let (queue, seen) = (runtime.queue(), deletions.clone());
        let meshes = Watch::<StoredMesh>::new(Filter::default(), move |old, new| {
            let terminating = new.filter(|mesh| mesh.meta.deleting);
            for mesh in gone(old, new).into_iter().chain(terminating) {
                Arc::make_mut(&mut seen.lock()).note_mesh(mesh, Timestamp::now());
            }
            if let Some(entry) = new.or(old) {
                queue.wake(MeshKey::new(entry.meta.key.namespace(), &entry.meta.key.name));
            }
            if !old.zip(new).is_some_and(|(old, new)| is_same_to_rivals(old, new, &enabled)) {
                queue.wake_all();
            }
        });
        let (queue, seen) = (runtime.queue(), deletions.clone());
        let clusters = Watch::<Cluster>::new(Filter::default(), move |old, new| {
            if let Some(cluster) = gone(old, new) {
                Arc::make_mut(&mut seen.lock()).note_cluster(cluster, Timestamp::now());
            }
            queue.wake_all();
        });
        let (queue, wake_its_mesh) = (runtime.queue(), runtime.wake_labelled());
        let ours = format!("{}={},{}={ROSTER}", labels::MANAGED_BY, labels::PRODUCT, labels::CONTENT);
        let ours = Filter::labels(ours).within(runtime.namespace());
        let rosters = Watch::applied_by(runtime.controller, ours, move |old, new| {
            wake_its_mesh(old, new);
            queue.wake_all();
        });
        Self {
            meshes: runtime.start(meshes),
            clusters: runtime.start(clusters),
            sets: runtime.watch_for_all(Filter::default()),
            bindings: runtime.watch_for_all(Filter::default()),
            rosters: runtime.start_applier(rosters),
            deletions,
        }
    }

    pub fn snapshot(&self) -> Fleet {
        Fleet {
            meshes: self.meshes.all(),
            clusters: self.clusters.all(),
            sets: self.sets.all(),
            bindings: self.bindings.all(),
            rosters: self.rosters.cache().all(),
            deletions: self.deletions.lock().clone(),
        }
    }
}

/// The object that this change has removed or replaced.
fn gone<'a, V>(old: Option<&'a Entry<V>>, new: Option<&Entry<V>>) -> Option<&'a Entry<V>> {
    old.filter(|old| new.is_none_or(|new| new.meta.uid != old.meta.uid))
}

fn is_same_to_rivals(old: &Entry<StoredMesh>, new: &Entry<StoredMesh>, enabled: &Enabled) -> bool {
    match (old.view.as_deref(), new.view.as_deref()) {
        (Some(StoredMesh::Decoded(before)), Some(StoredMesh::Decoded(after))) => {
            old.meta == new.meta && before.has_same_votes(after, enabled)
        }
        _ => false,
    }
}
