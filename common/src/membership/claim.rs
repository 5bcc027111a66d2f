//! Which clusters a mesh may ask for, and who wins when two meshes ask for the same place.

use crate::{
    controllers::Enabled,
    fleet::{Fleet, Mesh},
    labels,
    ocm::cluster::{Cluster, SelectorType, SetSelector},
    status::{Finding, Reason},
    watch::Entry,
};
use std::{cmp::Reverse, sync::Arc};

pub struct Claim<'a> {
    mesh: &'a Arc<Mesh>,
    enabled: &'a Enabled,
    set: Option<&'a SetSelector>,
    pub refusal: Option<Finding>,
}

impl<'a> Claim<'a> {
    pub fn of(fleet: &'a Fleet, mesh: &'a Arc<Mesh>, enabled: &'a Enabled) -> Self {
        let set = open_set(fleet, mesh);
        Self { mesh, enabled, set: set.as_ref().ok().copied(), refusal: set.err() }
    }

    pub fn all(fleet: &'a Fleet, enabled: &'a Enabled) -> Vec<Self> {
        let meshes =
            fleet.meshes.iter().filter(|entry| !entry.meta.deleting).filter_map(|it| it.view.as_ref());
        meshes.map(|mesh| Self::of(fleet, mesh, enabled)).collect()
    }

    /// Where an object cannot be decoded, whoever was in stays in and nobody joins.
    pub fn selects(&self, cluster: &Entry<Cluster>) -> bool {
        let Some(set) = self.set else {
            let unknown = self.refusal.as_ref().is_some_and(|it| it.reason == Reason::Undecodable);
            return unknown && self.tenure(cluster) > 0;
        };
        let (spec, labels) = (&self.mesh.spec, &cluster.meta.labels);
        let in_set = match set.selector_type {
            SelectorType::ExclusiveClusterSetLabel => {
                labels.get(labels::CLUSTER_SET) == Some(&spec.cluster_set)
            }
            SelectorType::LabelSelector => set.label_selector.as_ref().is_some_and(|it| it.matches(labels)),
        };
        in_set
            && spec.cluster_selector.as_ref().is_none_or(|selector| selector.matches(labels))
            && !cluster.meta.deleting
            && cluster.view.as_ref().map_or_else(|| self.tenure(cluster) > 0, |cluster| cluster.accepted)
    }

    /// How many controllers have this mesh running on the cluster. Counting them lets the live ones
    /// outvote the stale entry of one that is down.
    pub fn tenure(&self, cluster: &Entry<Cluster>) -> usize {
        self.enabled
            .iter()
            .filter(|controller| self.mesh.runs_on(&cluster.meta.key.name, *controller))
            .count()
    }
}

/// The meshes that get the cluster. One that is running there comes first, then the older one.
pub fn winners<'a>(claims: &[Claim<'a>], cluster: &Entry<Cluster>) -> Vec<&'a Arc<Mesh>> {
    let mut contenders: Vec<&Claim> = claims.iter().filter(|claim| claim.selects(cluster)).collect();
    contenders
        .sort_by_cached_key(|claim| (Reverse(claim.tenure(cluster)), claim.mesh.created, &claim.mesh.key));
    let mut winners: Vec<&Arc<Mesh>> = Vec::new();
    for claim in contenders {
        if winners.iter().all(|winner| conflict(claim.mesh, winner).is_none()) {
            winners.push(claim.mesh);
        }
    }
    winners
}

pub fn conflict(mesh: &Mesh, winner: &Mesh) -> Option<Finding> {
    let namespace = &mesh.spec.control_plane.namespace;
    if mesh.key.reader_name() == winner.key.reader_name() {
        Some(Reason::NameConflict.because(format!(
            "mesh {} already has an identity named {} there; give this mesh another name",
            winner.key,
            mesh.key.reader_name()
        )))
    } else if *namespace == winner.spec.control_plane.namespace {
        Some(Reason::NamespaceConflict.because(format!(
            "mesh {} already uses namespace {namespace} there; use another controlPlane.namespace, or take the \
             cluster out of one mesh",
            winner.key
        )))
    } else {
        None
    }
}

/// The mesh's set, if its namespace may use it and clusters cannot let themselves in.
fn open_set<'a>(fleet: &'a Fleet, mesh: &Mesh) -> Result<&'a SetSelector, Finding> {
    let (namespace, name) = (&mesh.key.namespace, &mesh.spec.cluster_set);
    let undecodable = |kind| {
        Reason::Undecodable
            .because(format!("{kind} {name} cannot be decoded; nothing changes until it is fixed"))
    };
    let binding = fleet.binding(namespace, name).filter(|binding| !binding.meta.deleting);
    let binding = binding.map(|it| it.view.as_ref().ok_or_else(|| undecodable("ManagedClusterSetBinding")));
    if binding.transpose()?.is_none_or(|binding| binding.cluster_set != *name) {
        return Err(Reason::ClusterSetNotBound.because(format!(
            "ManagedClusterSet {name} is not bound to this namespace; have a hub admin run `clusteradm clusterset \
             bind {name} --namespace {namespace}`"
        )));
    }
    let set = fleet.set(name).filter(|set| !set.meta.deleting).ok_or_else(|| {
        Reason::ClusterSetNotFound.because(format!(
            "ManagedClusterSet {name} does not exist; run `clusteradm create clusterset {name}`"
        ))
    })?;
    let selector = set.view.as_deref().ok_or_else(|| undecodable("ManagedClusterSet"))?;
    let by_labels = selector.selector_type == SelectorType::LabelSelector
        && selector.label_selector.as_ref().is_some_and(|selector| !selector.selects_all());
    if by_labels && set.meta.annotation(labels::TRUST_LABELS) != Some("true") {
        return Err(Reason::ClusterSetNotExclusive.because(format!(
            "any cluster can label itself into ManagedClusterSet {name}; use an exclusive set, or have a hub admin \
             run `kubectl annotate managedclusterset {name} {}=true`",
            labels::TRUST_LABELS
        )));
    }
    Ok(selector)
}
