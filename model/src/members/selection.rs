//! The clusters that a mesh selects now, and which of them it may have.

use super::{
    conflicts::{KnownMesh, winners},
    fleet::Fleet,
    withdrawal::in_force::Freeze,
};
use crate::base::{Cluster, Entry, Mesh};
use mesh_api::names::is_dns_label;
use mesh_api::{ClusterName, Finding, Reason};
use std::cmp::Reverse;

/// Past this many, the mesh's status would not fit in etcd.
pub const MAX_MEMBERS: usize = 500;

pub struct Selection<'a> {
    pub allowed: Vec<&'a Entry<Cluster>>,
    pub excluded: Vec<(ClusterName, Finding)>,
    /// What is wrong with the mesh as a whole.
    pub problem: Option<Finding>,
}

impl<'a> Selection<'a> {
    pub fn of(known: &KnownMesh, mesh: &Mesh, all: &[KnownMesh], fleet: &'a Fleet) -> Self {
        let mut selected: Vec<_> = (fleet.clusters.iter())
            .filter(|cluster| known.selects(cluster))
            .map(|cluster| (&**cluster, exclusion(known, all, cluster)))
            .collect();
        let problem = match (&known.set, known.freeze) {
            (_, Some(Freeze::Replaced)) => Some(Reason::MeshReplaced.because(
                "an earlier mesh of this name had another set or namespace; this one starts when that is withdrawn",
            )),
            (Err(unusable), _) => Some(unusable.clone()),
            (Ok(_), _) => check_size(mesh, selected.len()).err(),
        };

        // Clusters that wait to be withdrawn take room too.
        let staying = selected.iter().filter(|(cluster, _)| known.has_enrolled(cluster)).count();
        let leaving = known.enrolled_count().saturating_sub(staying);
        let room = MAX_MEMBERS.saturating_sub(leaving).max(staying);
        if selected.len() > room {
            selected.sort_by_key(|(cluster, exclusion)| {
                (exclusion.is_some(), Reverse(known.evidence(cluster)), cluster.meta.created)
            });
            selected.truncate(room);
            selected.sort_by_key(|(cluster, _)| &cluster.meta.key);
        }

        let mut selection = Self { allowed: Vec::new(), excluded: Vec::new(), problem };
        for (cluster, exclusion) in selected {
            match exclusion {
                Some(finding) => selection.excluded.push((cluster.meta.key.name.as_str().into(), finding)),
                None => selection.allowed.push(cluster),
            }
        }
        selection
    }
}

fn exclusion(known: &KnownMesh, all: &[KnownMesh], cluster: &Entry<Cluster>) -> Option<Finding> {
    if !is_dns_label(&cluster.meta.key.name) {
        return Some(Reason::InvalidClusterName.because(
            "its name is not a DNS label, so it has no hub namespace; register it under another name",
        ));
    }
    if known.awaits_topology() && !known.has_enrolled(cluster) {
        return Some(Reason::Pending.because("it joins once the change of spec.topology is made or undone"));
    }
    let winners = winners(all, cluster);
    if winners.iter().any(|winner| winner.key == known.key) {
        return None;
    }
    winners.iter().find_map(|winner| known.conflict_with(winner))
}

fn check_size(mesh: &Mesh, selected: usize) -> Result<(), Finding> {
    match selected {
        0 => Err(Reason::NoClusters.because(format!(
            "ManagedClusterSet {} has no accepted cluster that this mesh selects; add one, or check \
             spec.clusterSelector",
            mesh.spec.cluster_set
        ))),
        1..=MAX_MEMBERS => Ok(()),
        _ => Err(Reason::TooManyClusters.because(format!(
            "{selected} clusters are selected and a mesh may have {MAX_MEMBERS}; the newcomers are left out; narrow \
             spec.clusterSelector or split the set"
        ))),
    }
}
