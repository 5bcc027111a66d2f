//! The watches that decide membership, which every controller has.

use super::{news::News, setup::Runtime};
use crate::apply::Applier;
use crate::queue::Queue;
use crate::watch::{Cache, Filter, Watch};
use jiff::Timestamp;
use mesh_api::ocm::cluster::{Binding, SetSelector};
use mesh_api::roster::ROSTER;
use mesh_api::{Enabled, MeshKey, labels};
use mesh_model::base::{Cluster, Entry, StoredMesh};
use mesh_model::members::{
    Fleet,
    affected::{ClusterNews, meshes_concerned},
    fleet::Deletions,
    stored_roster::StoredRoster,
};
use parking_lot::Mutex;
use std::sync::Arc;

#[derive(Clone)]
pub struct FleetCaches {
    pub meshes: Arc<Cache<StoredMesh>>,
    pub clusters: Arc<Cache<Cluster>>,
    sets: Arc<Cache<SetSelector>>,
    bindings: Arc<Cache<Binding>>,
    /// Only the roster's writer writes through this applier.
    pub rosters: Arc<Applier<StoredRoster>>,
    deletions: Arc<Mutex<Arc<Deletions>>>,
}

impl FleetCaches {
    /// Meshes compete for clusters, so a change in what one has of a cluster wakes its rivals there. What is
    /// rare and may concern any mesh wakes them all. A pass that finds nothing to do costs no request.
    pub fn watch(runtime: &mut Runtime, enabled: Enabled) -> Self {
        let deletions: Arc<Mutex<Arc<Deletions>>> = Arc::default();
        let (queue, news, seen) = (runtime.queue(), runtime.news.clone(), deletions.clone());
        let meshes = Watch::<StoredMesh>::new(Filter::default(), move |old, new| {
            let terminating = new.filter(|mesh| mesh.meta.deleting);
            for mesh in gone(old, new).into_iter().chain(terminating) {
                Arc::make_mut(&mut seen.lock()).note_mesh(mesh, Timestamp::now());
            }
            if let Some(entry) = new.or(old) {
                queue.wake(MeshKey::from(&entry.meta.key));
            }
            match old.zip(new).and_then(|(old, new)| changed_votes(old, new, &enabled)) {
                Some(clusters) => news.add(clusters),
                None => queue.wake_all(),
            }
        });
        let (queue, news, seen) = (runtime.queue(), runtime.news.clone(), deletions.clone());
        let clusters = Watch::<Cluster>::new(Filter::default(), move |old, new| {
            if let Some(cluster) = gone(old, new) {
                Arc::make_mut(&mut seen.lock()).note_cluster(cluster, Timestamp::now());
            }
            match old.zip(new).and_then(|(old, new)| edited_cluster(old, new)) {
                Some(cluster) => news.add([cluster]),
                None => queue.wake_all(),
            }
        });
        let (queue, news, wake_its_mesh) = (runtime.queue(), runtime.news.clone(), runtime.wake_labelled());
        let ours = format!("{}={},{}={ROSTER}", labels::MANAGED_BY, labels::PRODUCT, labels::CONTENT);
        let ours = Filter::labels(ours).within(runtime.namespace());
        let rosters = Watch::applied_by(runtime.controller, ours, move |old, new| {
            wake_its_mesh(old, new);
            for entry in old.into_iter().chain(new) {
                match entry.view.as_deref() {
                    Some(StoredRoster(Some(roster))) => {
                        news.add(roster.clusters.keys().map(|name| ClusterNews::about(name)))
                    }
                    _ => queue.wake_all(),
                }
            }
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

    /// Wakes the meshes that each piece of news concerns, for ever.
    pub async fn wake_meshes(self, news: Arc<News>, queue: Arc<Queue<MeshKey>>) {
        loop {
            let news = news.take().await;
            meshes_concerned(&self.snapshot(), &news).into_iter().for_each(|mesh| queue.wake(mesh));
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

/// Returns `None` if more than the status has changed, or the mesh cannot be read.
fn changed_votes(
    old: &Entry<StoredMesh>,
    new: &Entry<StoredMesh>,
    enabled: &Enabled,
) -> Option<Vec<ClusterNews>> {
    let (before, after) = (old.view.as_deref()?.decoded()?, new.view.as_deref()?.decoded()?);
    let listed = before.status.cluster_status.iter().chain(&after.status.cluster_status);
    let changed = (listed.map(|status| &status.cluster_name))
        .filter(|name| before.votes_for(name, enabled) != after.votes_for(name, enabled));
    (old.meta == new.meta).then(|| changed.map(|name| ClusterNews::about(name)).collect())
}

/// Returns `None` for a change that may decide whether the hub has any cluster but itself.
fn edited_cluster(old: &Entry<Cluster>, new: &Entry<Cluster>) -> Option<ClusterNews> {
    let (old, new) = (&old.meta, &new.meta);
    let is_the_same =
        old.uid == new.uid && old.label(labels::LOCAL_CLUSTER) == new.label(labels::LOCAL_CLUSTER);
    is_the_same
        .then(|| ClusterNews { name: old.key.name.as_str().into(), earlier_labels: Some(old.labels.clone()) })
}
