//! Stand-ins for the objects that a mesh's author may not read.

use super::enabled_for;
use crate::base::{Cluster, Entries, Entry, Mesh, Meta, StoredMesh, View};
use crate::members::{fleet::Fleet, stored_roster::StoredRoster, terms, withdrawal::Roster};
use mesh_api::member::MemberStatus;
use mesh_api::ocm::cluster::{Binding, SetSelector};
use mesh_api::roster::{self, Enrolled};
use mesh_api::{ClusterName, Controller, Labels, MeshKey, MeshSpec, ObjectKey, labels};
use serde_json::json;
use std::{collections::BTreeMap, sync::Arc};

pub fn decoded<'a>(fleet: &'a Fleet, key: &MeshKey) -> Option<&'a Mesh> {
    fleet.mesh(key)?.view.as_deref()?.decoded()
}

/// Every mesh that can be decoded.
pub fn meshes(fleet: &Fleet) -> impl Iterator<Item = &Mesh> {
    fleet.meshes.iter().filter_map(|entry| entry.view.as_deref()?.decoded())
}

/// Each mesh's roster, if its spec is in force on the clusters that its status lists. The last hour's withdrawals are
/// missing from it, so the real one may demand confirmation for an edit that this one only delays.
pub fn rosters(fleet: &Fleet) -> Entries<StoredRoster> {
    meshes(fleet).filter_map(|mesh| roster_of(mesh, fleet)).collect()
}

fn roster_of(mesh: &Mesh, fleet: &Fleet) -> Option<Arc<Entry<StoredRoster>>> {
    let enabled = enabled_for(Some(mesh));
    let listed = mesh.status.cluster_status.iter().map(|status| &status.cluster_name);
    let members = listed.filter(|name| mesh.votes_for(name, &enabled) > 0);
    let enrolled = members.filter_map(|name| {
        let cluster = &fleet.cluster(name)?.meta;
        let terms = terms::of(mesh.spec.topology.as_ref(), cluster);
        let uid = Some(cluster.uid.clone());
        Some((name.clone(), Enrolled { uid, terms, network: terms::network(cluster), ..Enrolled::default() }))
    });
    let mut roster = Roster {
        annotations: fleet.mesh(&mesh.key)?.meta.annotations.clone(),
        clusters: enrolled.collect(),
        ..Roster::new(mesh.uid.clone(), mesh.created, mesh.spec.clone())
    };
    // A mesh that never had a cluster has no roster.
    if roster.clusters.is_empty() {
        return None;
    }
    for name in roster.clusters.keys() {
        let (spec, overrides) = (&mesh.spec, mesh.spec.overrides_for(&fleet.cluster(name)?.meta.labels));
        roster.shares.set(name, spec.share_under(&overrides).cloned(), &spec.share);
        roster.operators.set(name, spec.operator_under(&overrides), &spec.operator);
    }
    let key = ObjectKey::namespaced("", roster::name(&mesh.key));
    let labels = labels::ownership(Controller::Manifestwork, &mesh.key, None);
    Some(entry(Meta { key, labels, ..Meta::default() }, StoredRoster(Some(roster))))
}

/// A binding for the set of each mesh.
pub fn bindings(fleet: &Fleet) -> Entries<Binding> {
    let binding = |mesh: &Mesh| {
        let key = ObjectKey::namespaced(&mesh.key.namespace, &mesh.spec.cluster_set);
        entry(Meta { key, ..Meta::default() }, Binding { cluster_set: mesh.spec.cluster_set.clone() })
    };
    meshes(fleet).map(binding).collect()
}

/// The hub before and after an edit, made of nothing but the mesh and its members. `None` for an edit whose
/// effect depends on the clusters' labels, which the members do not show.
pub fn fleets(
    before: &Entry<StoredMesh>,
    after: &Entry<StoredMesh>,
    members: &BTreeMap<ClusterName, MemberStatus>,
) -> Option<(Fleet, Fleet)> {
    let (old, new) = (before.view.as_deref()?.decoded()?, after.view.as_deref()?.decoded()?);
    let selection = |spec: &MeshSpec| {
        let of_overrides: Vec<_> = spec.overrides.iter().map(|entry| &entry.cluster_selector).collect();
        json!([spec.cluster_set, spec.cluster_selector, spec.topology, of_overrides])
    };
    // Clusters that were kept out of a suspended mesh join when it is resumed.
    let is_resumed = old.spec.suspend && !new.spec.suspend;
    if selection(&old.spec) != selection(&new.spec) || is_resumed || members.is_empty() {
        return None;
    }
    let mut before = fleet_of(&before.meta, old, members)?;
    let mut after = fleet_of(&after.meta, new, members)?;
    before.rosters = rosters(&before);
    after.rosters = before.rosters.iter().cloned().collect();
    Some((before, after))
}

/// The mesh's selectors are replaced by ones that give each stand-in the links and overrides that its member has.
fn fleet_of(meta: &Meta, mesh: &Mesh, members: &BTreeMap<ClusterName, MemberStatus>) -> Option<Fleet> {
    let mut mesh = mesh.clone();
    mesh.spec.cluster_selector = None;
    let links = mesh.spec.topology.iter_mut().flat_map(|topology| &mut topology.links);
    let selector =
        |role, index| serde_json::from_value(json!({"matchLabels": {format!("{role}-{index}"): ""}})).ok();
    for (index, link) in links.enumerate() {
        (link.readers, link.sources) = (selector("reader", index)?, selector("source", index)?);
    }
    for (index, entry) in mesh.spec.overrides.iter_mut().enumerate() {
        entry.cluster_selector = selector("override", index)?;
    }
    let set = &mesh.spec.cluster_set;
    let clusters = members.iter().filter_map(|(name, member)| cluster_of(name, member, set)).collect();
    let set = entry(Meta { key: ObjectKey::global(set), ..Meta::default() }, SetSelector::default());
    let mut fleet = Fleet {
        clusters,
        sets: [set].into_iter().collect(),
        meshes: [entry(meta.clone(), StoredMesh::Decoded(Box::new(mesh)))].into_iter().collect(),
        ..Fleet::default()
    };
    fleet.bindings = bindings(&fleet);
    Some(fleet)
}

fn cluster_of(name: &ClusterName, member: &MemberStatus, set: &str) -> Option<Arc<Entry<Cluster>>> {
    let links = member.topology?;
    let mut labels: Labels = labels::from_pairs([
        (labels::CLUSTER_SET, set),
        (labels::DRAIN, &member.drained.to_string()),
        (labels::ISTIO_NETWORK, member.network.as_deref().unwrap_or(name)),
    ]);
    for (role, bits) in [("reader", links.reader_of), ("source", links.source_of)] {
        let indexes = (0..u32::BITS).filter(|index| bits & (1 << index) != 0);
        labels.extend(indexes.map(|index| (format!("{role}-{index}"), String::new())));
    }
    labels.extend(member.overrides.iter().map(|index| (format!("override-{index}"), String::new())));
    let meta = Meta { key: ObjectKey::global(name), labels, ..Meta::default() };
    Some(entry(meta, Cluster { accepted: true, offline: false, client_configs: Vec::new(), mirrors: None }))
}

fn entry<V: View>(meta: Meta, view: V) -> Arc<Entry<V>> {
    Arc::new(Entry { meta, view: Some(Arc::new(view)), ..Entry::placeholder(ObjectKey::default()) })
}
