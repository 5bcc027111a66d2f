//! The kinds that decide membership, which every controller watches.

use super::stored_roster::StoredRoster;
use crate::base::{Cluster, Entries, Entry, StoredMesh};
use jiff::{SignedDuration, Timestamp};
use mesh_api::ocm::cluster::{Binding, SetSelector};
use mesh_api::roster::{self, Roster};
use mesh_api::spec::DeletionPolicy;
use mesh_api::{Finding, MeshKey, ObjectKey, Reason, labels};
use std::{collections::HashMap, sync::Arc};

/// By then the roster's writer has long since recorded a deletion.
const REMEMBER_DELETIONS: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default)]
pub struct Fleet {
    pub meshes: Entries<StoredMesh>,
    pub clusters: Entries<Cluster>,
    pub sets: Entries<SetSelector>,
    pub bindings: Entries<Binding>,
    /// The rosters are all in the controllers' namespace.
    pub rosters: Entries<StoredRoster>,
    pub deletions: Arc<Deletions>,
}

impl Fleet {
    /// A mesh that someone's finalizer keeps is alive.
    pub fn mesh(&self, key: &MeshKey) -> Option<&Arc<Entry<StoredMesh>>> {
        self.meshes.get(&ObjectKey::namespaced(&key.namespace, &key.name))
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

    /// Whether the hub has no cluster but itself, like a standby that holds a backup.
    pub fn is_passive(&self) -> bool {
        self.clusters.iter().all(|cluster| cluster.meta.label(labels::LOCAL_CLUSTER) == Some("true"))
    }

    pub fn roster_entry(&self, mesh: &MeshKey) -> Option<&Arc<Entry<StoredRoster>>> {
        let namespace = self.rosters.first()?.meta.key.namespace();
        self.rosters.get(&ObjectKey::namespaced(namespace, roster::name(mesh)))
    }

    pub fn roster(&self, mesh: &MeshKey) -> Result<Option<&Roster>, Finding> {
        let Some(entry) = self.roster_entry(mesh) else { return Ok(None) };
        match entry.view.as_deref() {
            Some(StoredRoster(Some(roster))) => Ok(Some(roster)),
            _ => Err(Reason::Undecodable.because(format!(
                "ConfigMap {} cannot be decoded; nothing changes until it is fixed or deleted",
                entry.meta.key
            ))),
        }
    }
}

/// The meshes and clusters that this process has seen go, by UID. Anything else that is missing may be about
/// to be restored.
#[derive(Clone, Default)]
pub struct Deletions(HashMap<String, (DeletionPolicy, Timestamp)>);

impl Deletions {
    pub fn of(&self, uid: &str) -> Option<DeletionPolicy> {
        self.0.get(uid).map(|(policy, _)| *policy)
    }

    pub fn note_cluster(&mut self, cluster: &Entry<Cluster>, now: Timestamp) {
        self.note(&cluster.meta.uid, DeletionPolicy::Delete, now);
    }

    /// Call this for each state of a mesh that is terminating, and for its last. The garbage collector takes the
    /// finalizer of `--cascade=orphan` off again, so that is remembered.
    pub fn note_mesh(&mut self, mesh: &Entry<StoredMesh>, now: Timestamp) {
        let policy = mesh.view.as_deref().and_then(StoredMesh::decoded).map(|mesh| mesh.spec.deletion_policy);
        let orphans = mesh.meta.is_orphaning
            || [policy, self.of(&mesh.meta.uid)].contains(&Some(DeletionPolicy::Orphan));
        self.note(&mesh.meta.uid, if orphans { DeletionPolicy::Orphan } else { DeletionPolicy::Delete }, now);
    }

    fn note(&mut self, uid: &str, policy: DeletionPolicy, now: Timestamp) {
        self.0.retain(|_, (_, seen)| now.duration_since(*seen) < REMEMBER_DELETIONS);
        self.0.insert(uid.into(), (policy, now));
    }
}
