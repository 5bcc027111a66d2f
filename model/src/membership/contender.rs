//! Which clusters a mesh asks for, and who wins when two meshes ask for the same place.

use super::set;
use crate::{
    fleet::Fleet,
    mesh::{Mesh, StoredMesh},
    object::Entry,
    ocm::cluster::Cluster,
};
use jiff::Timestamp;
use mesh_api::{
    conditions::{Finding, Reason},
    controllers::Enabled,
    names::MeshKey,
    ocm::cluster::SetSelector,
};
use std::cmp::Reverse;

pub struct Contender<'a> {
    pub key: MeshKey,
    pub mesh: &'a StoredMesh,
    created: Timestamp,
    enabled: &'a Enabled,
    /// The mesh's set, or why it cannot be used.
    pub set: Result<&'a SetSelector, Finding>,
}

impl<'a> Contender<'a> {
    /// One for each mesh on the hub.
    pub fn all(fleet: &'a Fleet, enabled: &'a Enabled) -> Vec<Self> {
        let meshes = fleet.meshes.iter().filter(|entry| !entry.meta.deleting);
        meshes.filter_map(|entry| Self::new(fleet, entry, enabled)).collect()
    }

    fn new(fleet: &'a Fleet, entry: &'a Entry<StoredMesh>, enabled: &'a Enabled) -> Option<Self> {
        let mesh = entry.view.as_deref()?;
        let set = match mesh {
            StoredMesh::Decoded(mesh) => set::usable_by(fleet, mesh),
            StoredMesh::Undecodable(mesh) => Err(mesh.cause.clone()),
        };
        let key = MeshKey::new(entry.meta.key.namespace(), &entry.meta.key.name);
        Some(Self { key, mesh, created: entry.meta.created, enabled, set })
    }

    /// Where an object cannot be decoded, whoever was in stays in and nobody joins.
    pub fn selects(&self, cluster: &Entry<Cluster>) -> bool {
        match (&self.set, self.mesh) {
            (Ok(set), StoredMesh::Decoded(mesh)) => self.spec_selects(mesh, set, cluster),
            (Err(refusal), _) if refusal.reason == Reason::Undecodable => self.votes_for(cluster) > 0,
            _ => false,
        }
    }

    fn spec_selects(&self, mesh: &Mesh, set: &SetSelector, cluster: &Entry<Cluster>) -> bool {
        let labels = &cluster.meta.labels;
        let is_selected = set::contains(&mesh.spec.cluster_set, set, labels)
            && mesh.spec.cluster_selector.as_ref().is_none_or(|selector| selector.matches(labels));
        if !is_selected || cluster.meta.deleting {
            return false;
        }
        match &cluster.view {
            Some(cluster) => cluster.accepted,
            None => self.votes_for(cluster) > 0,
        }
    }

    /// How many controllers have this mesh running on the cluster. Counting them lets the live ones
    /// outvote the stale record of one that is down.
    pub fn votes_for(&self, cluster: &Entry<Cluster>) -> usize {
        let name = cluster.meta.key.name.as_str();
        match self.mesh {
            StoredMesh::Decoded(mesh) => mesh.votes_for(name, self.enabled),
            // No controller can take its objects off the cluster, so none may put a rival's there.
            StoredMesh::Undecodable(mesh) if mesh.members.contains(name) => usize::MAX,
            StoredMesh::Undecodable(_) => 0,
        }
    }

    /// Why this mesh cannot be on a cluster that `winner` has.
    pub fn conflict_with(&self, winner: &Self) -> Option<Finding> {
        if self.key.reader_name() == winner.key.reader_name() {
            return Some(Reason::NameConflict.because(format!(
                "mesh {} already has an identity named {} there; give this mesh another name",
                winner.key,
                self.key.reader_name()
            )));
        }
        let namespace = match (self.namespace(), winner.namespace()) {
            (Some(ours), Some(theirs)) if ours != theirs => return None,
            // A namespace that cannot be read may be any.
            (ours, theirs) => ours.or(theirs)?,
        };
        Some(Reason::NamespaceConflict.because(format!(
            "mesh {} already uses namespace {namespace} there; use another controlPlane.namespace, or take the \
             cluster out of one mesh",
            winner.key
        )))
    }

    fn namespace(&self) -> Option<&str> {
        match self.mesh {
            StoredMesh::Decoded(mesh) => Some(&mesh.spec.control_plane.namespace),
            StoredMesh::Undecodable(mesh) => mesh.control_plane_namespace.as_deref(),
        }
    }
}

/// The meshes that get the cluster. One that is running there comes first, then the older one.
pub fn winners<'c, 'a>(contenders: &'c [Contender<'a>], cluster: &Entry<Cluster>) -> Vec<&'c Contender<'a>> {
    let mut ranked: Vec<_> = contenders.iter().filter(|contender| contender.selects(cluster)).collect();
    ranked.sort_by_cached_key(|contender| {
        (Reverse(contender.votes_for(cluster)), contender.created, &contender.key)
    });
    let mut winners: Vec<&Contender> = Vec::new();
    for contender in ranked {
        if winners.iter().all(|winner| contender.conflict_with(winner).is_none()) {
            winners.push(contender);
        }
    }
    winners
}
