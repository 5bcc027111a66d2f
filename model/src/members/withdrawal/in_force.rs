//! The roster that all controllers act on, and the changes that it waits to make.

use super::{
    Delays,
    change::{self, Change, applied},
    loss::Loss,
    settings,
};
use crate::base::{Cluster, Entry, Mesh, Meta};
use crate::members::{fleet::Fleet, links, terms};
use jiff::Timestamp;
use mesh_api::records::Links;
use mesh_api::roster::{Cause, Enrolled, Roster, Terms};
use mesh_api::spec::{DeletionPolicy, Override};
use mesh_api::{ClusterName, labels};
use std::collections::{BTreeMap, BTreeSet};

/// The links of a cluster whose labels are unknown. Whatever it may have read is revoked when it goes.
const ALL_LINKS: Links = Links { reader_of: u32::MAX, source_of: u32::MAX };

/// Why a mesh's own spec does not count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freeze {
    Suspended,
    SetUnusable,
    /// The mesh has the name of an earlier mesh, and another place on the clusters.
    Replaced,
}

/// What the hub asks for.
pub struct Asked<'a> {
    pub mesh: &'a Mesh,
    pub meta: &'a Meta,
    pub freeze: Option<Freeze>,
    /// The clusters that the mesh selects and may have.
    pub selected: Vec<&'a Entry<Cluster>>,
    /// The clusters that another mesh has.
    pub excluded: Vec<&'a ClusterName>,
    /// The clusters that the mesh's objects or its status name.
    pub own_objects: BTreeSet<ClusterName>,
    /// Whether the mesh's set has this cluster. `None` without a set.
    pub is_in_set: &'a dyn Fn(&Entry<Cluster>) -> Option<bool>,
}

#[derive(Clone)]
pub struct InForce {
    pub roster: Roster,
    /// Changes of the spec come last.
    pub changes: Vec<Change>,
    pub hub_is_passive: bool,
}

impl InForce {
    pub fn of(
        recorded: Option<&Roster>,
        asked: &Asked,
        fleet: &Fleet,
        delays: &Delays,
        now: Timestamp,
    ) -> Self {
        let before = starting_point(recorded, asked);
        let mut next =
            Self { roster: before.clone(), changes: Vec::new(), hub_is_passive: fleet.is_passive() };
        let has_another_set =
            asked.freeze.is_none() && next.roster.spec.cluster_set != asked.mesh.spec.cluster_set;
        if has_another_set {
            // A new mesh has no right to the clusters of its namesake's set. Each is absent until the mesh selects it.
            next.roster.clusters.values_mut().for_each(|enrolled| enrolled.uid = None);
        }
        if next.add_what_is_asked(asked, now) {
            next.roster.restoring_until = Some(delays.grace_ends(now));
        }
        settings::carry_over(&before, &mut next.roster, fleet, asked.freeze.is_some());
        // What the roster now has beyond that is a change. Its causes are in the order in which they are named.
        next.find_departures(asked, fleet, has_another_set);
        next.find_narrower_terms(asked, now);
        next.find_new_networks_and_ids(asked, now);
        if asked.freeze.is_none() {
            next.find_edits(asked, fleet, now);
        }
        next
    }

    /// Returns whether anything looks like a restore of the hub.
    fn add_what_is_asked(&mut self, asked: &Asked, now: Timestamp) -> bool {
        self.take_spec(asked);
        let is_new_mesh = self.take_uid(asked.mesh);
        let has_new_uids = self.enrol(asked);
        asked.excluded.iter().for_each(|cluster| change::remove(&mut self.roster, cluster, now));
        let has_unrecorded = self.enrol_unrecorded(asked);
        is_new_mesh || has_new_uids || has_unrecorded
    }

    fn take_spec(&mut self, asked: &Asked) {
        let roster = &mut self.roster;
        match asked.freeze {
            None => {}
            // Someone who suspends a mesh in order to leave the product must not lose it instead.
            Some(Freeze::Suspended) if asked.mesh.spec.deletion_policy == DeletionPolicy::Orphan => {
                roster.spec.deletion_policy = DeletionPolicy::Orphan;
                return;
            }
            Some(_) => return,
        }
        let before = std::mem::replace(&mut roster.spec, asked.mesh.spec.clone());
        if !roster.clusters.is_empty() {
            let spec = &mut roster.spec;
            spec.topology = before.topology;
            if spec.control_plane.istio.is_none() && before.control_plane.istio.is_some() {
                spec.control_plane.istio = before.control_plane.istio;
                let of_istio = before.overrides.into_iter().filter(|entry| entry.istio.is_some());
                spec.overrides.extend(of_istio.map(|entry| Override {
                    cluster_selector: entry.cluster_selector,
                    istio: entry.istio,
                    ..Override::default()
                }));
            }
            if spec.issuer().is_none() && before.security.trust.cert_manager.is_some() {
                spec.security.trust = before.security.trust;
            }
        }
        roster.annotations.clone_from(&asked.meta.annotations);
        roster.annotations.remove(labels::CONFIRM_WITHDRAWAL);
    }

    /// Returns whether the mesh is a new object. What waited goes on waiting, or its author could postpone it.
    fn take_uid(&mut self, mesh: &Mesh) -> bool {
        self.roster.ending = None;
        if self.roster.mesh_uid == mesh.uid {
            return false;
        }
        self.roster.mesh_uid.clone_from(&mesh.uid);
        !self.roster.clusters.is_empty()
    }

    /// Returns whether a cluster has come back as a new object.
    fn enrol(&mut self, asked: &Asked) -> bool {
        let mut has_new_uids = false;
        for cluster in &asked.selected {
            let name = ClusterName::from(cluster.meta.key.name.as_str());
            let uid = Some(cluster.meta.uid.clone());
            let mut terms = terms::of(self.roster.spec.topology.as_ref(), &cluster.meta);
            let status = asked.mesh.status.cluster(&name);
            let mut slot = status.and_then(|status| Some(status.staged.as_ref()?.slot));
            let platform = status.and_then(|status| status.platform).unwrap_or_default();
            // Only our own Istio has to keep its ID, so a mesh without one stores none.
            let mut id =
                terms.gets_istio(&self.roster.spec).then(|| terms::cluster_id(&cluster.meta).to_owned());
            let mut network = terms::network(&cluster.meta);
            if let Some(before) = self.roster.clusters.get(&name) {
                has_new_uids |= before.uid != uid;
                slot = slot.or(before.slot);
                if before.uid.is_some() {
                    terms = terms::larger(terms, before.terms);
                    network.clone_from(&before.network);
                    id = before.id.clone().or(id);
                }
            }
            self.roster.left.remove(&name);
            self.roster.clusters.insert(name, Enrolled { uid, terms, network, id, platform, slot });
        }
        has_new_uids
    }

    /// Enrols clusters that have objects of ours and that the roster never knew. Returns whether there were any.
    fn enrol_unrecorded(&mut self, asked: &Asked) -> bool {
        let Roster { clusters, left, .. } = &mut self.roster;
        let known = clusters.len();
        let named = asked.own_objects.iter();
        for name in named.filter(|name| !left.contains_key(*name) && !asked.excluded.contains(name)) {
            let terms = Terms { links: ALL_LINKS, ..Terms::default() };
            clusters.entry(name.clone()).or_insert(Enrolled { terms, ..Enrolled::default() });
        }
        clusters.len() > known
    }

    fn find_departures(&mut self, asked: &Asked, fleet: &Fleet, has_another_set: bool) {
        let selected: BTreeSet<&str> = asked.selected.iter().map(|cluster| &*cluster.meta.key.name).collect();
        for (name, enrolled) in self.roster.clusters.iter().filter(|(name, _)| !selected.contains(&***name)) {
            let cluster =
                fleet.cluster(name).filter(|cluster| Some(&cluster.meta.uid) == enrolled.uid.as_ref());
            let saw_it_go = enrolled.uid.as_ref().is_some_and(|uid| fleet.deletions.of(uid).is_some());
            let cause = match (cluster, asked.freeze) {
                (_, Some(Freeze::Replaced)) => Cause::MeshReplaced,
                (None, None) if has_another_set || self.waits(name, Cause::MeshReplaced) => {
                    Cause::MeshReplaced
                }
                (None, _) if saw_it_go || self.waits(name, Cause::ClusterDeleted) => Cause::ClusterDeleted,
                (None, _) => Cause::ClusterNotFound,
                (Some(cluster), _) if cluster.meta.deleting => Cause::ClusterDeleted,
                (Some(cluster), _) if cluster.view.as_ref().is_some_and(|view| !view.accepted) => {
                    Cause::NotAccepted
                }
                (Some(cluster), _) if (asked.is_in_set)(cluster) == Some(false) => Cause::LeftSet,
                (Some(_), Some(Freeze::SetUnusable)) => Cause::SetUnusable,
                (Some(_), Some(Freeze::Suspended) | None) => Cause::Deselected,
            };
            self.changes.push(Change::Departure(name.clone(), cause));
        }
    }

    fn waits(&self, name: &ClusterName, cause: Cause) -> bool {
        self.roster.waiting.iter().any(|wait| wait.cluster.as_ref() == Some(name) && wait.cause == cause)
    }

    fn find_narrower_terms(&mut self, asked: &Asked, now: Timestamp) {
        for cluster in &asked.selected {
            let name = ClusterName::from(cluster.meta.key.name.as_str());
            let wanted = terms::of(self.roster.spec.topology.as_ref(), &cluster.meta);
            let Some(has) = self.roster.clusters.get(&name).map(|enrolled| enrolled.terms) else { continue };
            if has != wanted {
                let is_a_drain = wanted == Terms { drained: true, ..has };
                let cause = if is_a_drain { Cause::Drained } else { Cause::Relabelled };
                self.propose(Change::Terms(name, cause, wanted), now);
            }
        }
    }

    fn find_new_networks_and_ids(&mut self, asked: &Asked, now: Timestamp) {
        for cluster in &asked.selected {
            let name = ClusterName::from(cluster.meta.key.name.as_str());
            let Some(enrolled) = self.roster.clusters.get(&name) else { continue };
            let (network, id) = (terms::network(&cluster.meta), terms::cluster_id(&cluster.meta));
            let has_new_id = enrolled.id.as_ref().is_some_and(|in_force| in_force != id);
            if enrolled.network != network {
                self.propose(Change::Network(name.clone(), network), now);
            }
            if has_new_id {
                self.propose(Change::Id(name, id.into()), now);
            }
        }
    }

    fn find_edits(&mut self, asked: &Asked, fleet: &Fleet, now: Timestamp) {
        let wanted = &asked.mesh.spec;
        if wanted.issuer().is_none() && self.roster.spec.issuer().is_some() {
            self.propose(Change::IssuerRemoved, now);
        }
        if wanted.control_plane.istio.is_none() && self.roster.spec.control_plane.istio.is_some() {
            self.propose(Change::IstioRemoved, now);
        }
        for change in settings::changes(&self.roster, fleet) {
            match change {
                Change::Share(..) => self.changes.push(change),
                _ => self.propose(change, now),
            }
        }
        if wanted.topology != self.roster.spec.topology {
            let links_of = |(name, enrolled): (&ClusterName, &Enrolled)| {
                let cluster = if enrolled.uid.is_some() { fleet.cluster(name) } else { None };
                let links = cluster.map(|cluster| links::of(wanted.topology.as_ref(), &cluster.meta.labels));
                (name.clone(), links.unwrap_or(ALL_LINKS))
            };
            let links: BTreeMap<_, _> = self.roster.clusters.iter().map(links_of).collect();
            let change = Change::Topology(wanted.topology.clone(), links);
            // Terms that wait name links of the old topology, so the new one waits with them.
            match self.changes.iter().any(|change| matches!(change, Change::Terms(..))) {
                true => self.changes.push(change),
                false => self.propose(change, now),
            }
        }
    }

    /// A change that takes nothing away is made at once.
    fn propose(&mut self, change: Change, now: Timestamp) {
        let loss = Loss::between(&self.roster, &applied(&self.roster, [&change]));
        match loss.is_nothing() && !change.restarts_workloads(&self.roster) {
            true => change.apply(&mut self.roster, now),
            false => self.changes.push(change),
        }
    }
}

fn starting_point(recorded: Option<&Roster>, asked: &Asked) -> Roster {
    let mesh = asked.mesh;
    recorded.cloned().unwrap_or_else(|| Roster::new(mesh.uid.clone(), mesh.created, mesh.spec.clone()))
}
