//! Which clusters a mesh asks for or still has, and who wins when two meshes want the same place.

use super::{fleet::Fleet, own_objects::OwnObjects, set, withdrawal::in_force::Freeze};
use crate::base::{Cluster, Entry, Mesh, StoredMesh};
use jiff::Timestamp;
use mesh_api::ocm::cluster::SetSelector;
use mesh_api::roster::{Cause, Roster};
use mesh_api::spec::DeletionPolicy;
use mesh_api::{ClusterName, Enabled, Finding, MeshKey, MeshSpec, Reason};
use std::{cell::OnceCell, cmp::Reverse, collections::BTreeSet};

pub struct KnownMesh<'a> {
    pub key: MeshKey,
    /// `None` for a mesh that is gone, while its objects wait.
    pub mesh: Option<&'a StoredMesh>,
    pub roster: Option<&'a Roster>,
    /// The mesh's set, or why it cannot be used.
    pub set: Result<&'a SetSelector, Finding>,
    pub freeze: Option<Freeze>,
    created: Timestamp,
    enabled: &'a Enabled,
    own_objects: &'a dyn OwnObjects,
    clusters_with_objects: OnceCell<BTreeSet<ClusterName>>,
}

/// Signs that a mesh already runs on a cluster. Earlier fields outrank later ones, so a roster decides first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    in_roster: Option<RosterEvidence>,
    has_objects: bool,
    controllers_reporting_it: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RosterEvidence {
    was_selected: bool,
    began: Reverse<Timestamp>,
}

impl<'a> KnownMesh<'a> {
    /// Every mesh that is on the hub, or has left something there.
    pub fn all(fleet: &'a Fleet, enabled: &'a Enabled, own_objects: &'a dyn OwnObjects) -> Vec<Self> {
        let mut keys = own_objects.meshes();
        keys.extend(fleet.rosters.iter().filter_map(|roster| roster.meta.mesh()));
        keys.extend(fleet.meshes.iter().map(|mesh| MeshKey::from(&mesh.meta.key)));
        let all = keys.into_iter().map(|key| Self::new(key, fleet, enabled, own_objects));
        all.filter(|known| known.mesh.is_some() || !known.has_ended()).collect()
    }

    fn new(key: MeshKey, fleet: &'a Fleet, enabled: &'a Enabled, own_objects: &'a dyn OwnObjects) -> Self {
        let entry = fleet.mesh(&key);
        let mesh = entry.and_then(|entry| entry.view.as_deref());
        let roster = fleet.roster(&key);
        let set = match (mesh, &roster) {
            (Some(StoredMesh::Undecodable(mesh)), _) => Err(mesh.cause.clone()),
            (_, Err(undecodable)) => Err(undecodable.clone()),
            (Some(StoredMesh::Decoded(mesh)), _) => set::usable_by(fleet, mesh),
            (None, _) => Err(Reason::Pending.into()),
        };
        let roster = roster.ok().flatten();
        let freeze = mesh
            .and_then(StoredMesh::decoded)
            .zip(roster)
            .and_then(|(mesh, roster)| freeze(mesh, roster, &set));
        let created = entry.map_or(Timestamp::MAX, |entry| entry.meta.created);
        Self {
            key,
            mesh,
            roster,
            set,
            freeze,
            created,
            enabled,
            own_objects,
            clusters_with_objects: OnceCell::new(),
        }
    }

    fn has_ended(&self) -> bool {
        self.roster.is_some_and(|roster| roster.ended().is_some())
    }

    /// Whether the mesh has been suspended ever since it was created.
    pub fn is_unstarted(&self) -> bool {
        let is_suspended = self.mesh.and_then(StoredMesh::decoded).is_some_and(|mesh| mesh.spec.suspend);
        is_suspended && (self.roster.is_none() || self.has_ended())
    }

    /// Whether a topology that takes links away is waiting. A newcomer would get those links.
    pub fn awaits_topology(&self) -> bool {
        let (Some(roster), Some(spec)) = (self.roster, self.spec()) else { return false };
        roster.spec.topology != spec.topology
            && roster.waiting.iter().any(|wait| wait.cause == Cause::TopologyChanged)
    }

    /// The spec that says where the mesh is.
    fn spec(&self) -> Option<&'a MeshSpec> {
        match self.mesh.and_then(StoredMesh::decoded) {
            Some(mesh) if self.freeze.is_none() => Some(&mesh.spec),
            _ => self.roster.map(|roster| &roster.spec),
        }
    }

    fn wants(&self, cluster: &Entry<Cluster>) -> bool {
        match (self.mesh, &self.set) {
            _ if self.has_enrolled(cluster) => true,
            (None, _) => self.roster.is_none() && self.has_objects_on(cluster),
            // Where an object cannot be decoded, whoever was in stays in and nobody joins.
            (_, Err(refusal)) => refusal.reason == Reason::Undecodable && self.votes_for(cluster) > 0,
            (_, Ok(_)) => !self.is_unstarted() && self.selects(cluster),
        }
    }

    pub fn selects(&self, cluster: &Entry<Cluster>) -> bool {
        let (Ok(set), Some(spec)) = (&self.set, self.spec()) else { return false };
        let may_join = match self.freeze {
            None => true,
            Some(Freeze::Suspended) => self.has_enrolled(cluster),
            Some(Freeze::SetUnusable | Freeze::Replaced) => false,
        };
        if !may_join || !set::selects(spec, set, &cluster.meta.labels) || cluster.meta.deleting {
            return false;
        }
        match &cluster.view {
            Some(cluster) => cluster.accepted,
            None => self.has_enrolled(cluster) || self.votes_for(cluster) > 0,
        }
    }

    /// While the mesh has the cluster enrolled, no controller may take its objects off, or put a rival's there.
    pub fn has_enrolled(&self, cluster: &Entry<Cluster>) -> bool {
        let name = cluster.meta.key.name.as_str();
        let is_enrolled =
            !self.has_ended() && self.roster.is_some_and(|roster| roster.clusters.contains_key(name));
        is_enrolled || matches!(self.mesh, Some(StoredMesh::Undecodable(mesh)) if mesh.members.contains(name))
    }

    pub fn enrolled_count(&self) -> usize {
        if self.has_ended() { 0 } else { self.roster.map_or(0, |roster| roster.clusters.len()) }
    }

    /// The clusters on which this controller has objects for the mesh.
    pub fn clusters_with_objects(&self) -> &BTreeSet<ClusterName> {
        self.clusters_with_objects.get_or_init(|| self.own_objects.clusters(&self.key))
    }

    fn has_objects_on(&self, cluster: &Entry<Cluster>) -> bool {
        self.clusters_with_objects().contains(cluster.meta.key.name.as_str())
    }

    /// How many controllers have this mesh on the cluster. The live ones outvote the stale record of one that is down.
    fn votes_for(&self, cluster: &Entry<Cluster>) -> usize {
        let mesh = self.mesh.and_then(StoredMesh::decoded);
        mesh.map_or(0, |mesh| mesh.votes_for(&cluster.meta.key.name, self.enabled))
    }

    pub fn evidence(&self, cluster: &Entry<Cluster>) -> Evidence {
        let enrolled = self.roster.and_then(|roster| roster.clusters.get(cluster.meta.key.name.as_str()));
        let in_roster = RosterEvidence {
            was_selected: enrolled.is_none_or(|enrolled| enrolled.uid.is_some()),
            began: Reverse(self.roster.map_or(Timestamp::MIN, |roster| roster.began)),
        };
        Evidence {
            in_roster: self.has_enrolled(cluster).then_some(in_roster),
            has_objects: self.has_objects_on(cluster),
            controllers_reporting_it: self.votes_for(cluster),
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
        if winner.mesh.is_none() {
            return Some(Reason::NamespaceConflict.because(format!(
                "mesh {} is gone, and its objects there are kept in case it comes back; they go after \
                 --withdrawal-delay, or after --restore-grace if nobody saw it deleted",
                winner.key
            )));
        }
        Some(Reason::NamespaceConflict.because(format!(
            "mesh {} already uses namespace {namespace} there; use another controlPlane.namespace, or take the \
             cluster out of one mesh",
            winner.key
        )))
    }

    fn namespace(&self) -> Option<&str> {
        match (self.spec(), self.mesh) {
            (Some(spec), _) => Some(&spec.control_plane.namespace),
            (None, Some(StoredMesh::Undecodable(mesh))) => mesh.control_plane_namespace.as_deref(),
            (None, _) => None,
        }
    }
}

fn freeze(mesh: &Mesh, roster: &Roster, set: &Result<&SetSelector, Finding>) -> Option<Freeze> {
    let (new, old) = (&mesh.spec, &roster.spec);
    let has_moved = new.control_plane.namespace != old.control_plane.namespace;
    let has_another_set = new.cluster_set != old.cluster_set;
    match set {
        _ if new.suspend && roster.ended().is_some() => None,
        _ if roster.clusters.is_empty() => new.suspend.then_some(Freeze::Suspended),
        _ if has_moved
            || (has_another_set && (new.suspend || old.deletion_policy == DeletionPolicy::Orphan)) =>
        {
            Some(Freeze::Replaced)
        }
        Err(_) => Some(Freeze::SetUnusable),
        Ok(_) => new.suspend.then_some(Freeze::Suspended),
    }
}

/// The meshes that get the cluster. One that is running there comes first, then the older one.
pub fn winners<'c, 'a>(
    known_meshes: &'c [KnownMesh<'a>],
    cluster: &Entry<Cluster>,
) -> Vec<&'c KnownMesh<'a>> {
    let mut ranked: Vec<_> = known_meshes.iter().filter(|known| known.wants(cluster)).collect();
    ranked.sort_by_cached_key(|known| (Reverse(known.evidence(cluster)), known.created, &known.key));
    let mut winners: Vec<&KnownMesh> = Vec::new();
    for known in ranked {
        if winners.iter().all(|winner| known.conflict_with(winner).is_none()) {
            winners.push(known);
        }
    }
    winners
}
