//! Who is in a mesh. All four controllers decide it with this one function, from the same objects.

mod sources;

use super::{
    conflicts::{KnownMesh, winners},
    fleet::Fleet,
    ignored_settings,
    member::Member,
    own_objects::OwnObjects,
    selection::Selection,
    set,
    settings::Resolver,
    withdrawal::{
        self, Delays,
        in_force::{Asked, Freeze, InForce},
    },
};
use crate::base::{Cluster, Entry, Mesh, Meta, StoredMesh};
use jiff::Timestamp;
use mesh_api::{ClusterName, Enabled, Finding, MeshKey, Mode, Reason, labels};
use std::cell::OnceCell;

#[derive(Clone)]
pub struct Membership {
    /// The mesh with the spec that is in force, where that is not its own.
    mesh_in_force: Option<Mesh>,
    /// The mesh's metadata, with the annotations that are in force.
    pub meta: Meta,
    pub in_force: InForce,
    /// No edit counts: the mesh is suspended, or cannot use its set.
    pub is_frozen: bool,
    /// The members are sorted by name. A cluster stays a member until it is withdrawn.
    pub members: Vec<Member>,
    /// Clusters that the mesh selects and cannot have.
    pub excluded: Vec<(ClusterName, Finding)>,
    /// What is wrong with the mesh as a whole.
    pub problem: Option<Finding>,
    /// What may be wrong with the mesh.
    pub warning: Option<Finding>,
}

impl Membership {
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.get(self.members.binary_search_by(|member| (*member.name).cmp(name)).ok()?)
    }

    /// Whether the cluster is known not to be a member. Any other cluster may be about to be restored.
    pub fn has_left(&self, name: &str) -> bool {
        self.in_force.roster.left.contains_key(name)
            || self.excluded.iter().any(|(other, _)| **other == *name)
    }
}

/// The membership of every mesh on the hub, at one moment. Each is worked out when it is first asked for.
pub struct Memberships<'a> {
    pub fleet: &'a Fleet,
    pub enabled: &'a Enabled,
    pub own_objects: &'a dyn OwnObjects,
    pub delays: Delays,
    pub now: Timestamp,
    known_meshes: Vec<KnownMesh<'a>>,
    /// One membership for each of `known_meshes`.
    decided: Vec<OnceCell<Result<Membership, Finding>>>,
}

impl<'a> Memberships<'a> {
    pub fn new(
        fleet: &'a Fleet,
        enabled: &'a Enabled,
        own_objects: &'a dyn OwnObjects,
        delays: Delays,
        now: Timestamp,
    ) -> Self {
        let known_meshes = KnownMesh::all(fleet, enabled, own_objects);
        let decided = known_meshes.iter().map(|_| OnceCell::new()).collect();
        Self { fleet, enabled, own_objects, delays, now, known_meshes, decided }
    }

    /// `None` for a mesh that is gone. An error means that nothing may be changed.
    pub fn of(&self, key: &MeshKey) -> Option<Result<&Membership, &Finding>> {
        let mut all = self.known_meshes.iter().zip(&self.decided);
        let (known, decided) = all.find(|(known, _)| known.key == *key)?;
        let (mesh, meta) = (known.mesh?, &self.fleet.mesh(key)?.meta);
        Some(decided.get_or_init(|| self.decide(known, mesh, meta)).as_ref())
    }

    /// The mesh with the spec that is in force.
    pub fn mesh(&self, key: &MeshKey) -> Option<&Mesh> {
        let stored = self.fleet.mesh(key)?.view.as_deref()?.decoded()?;
        Some(self.of(key)?.ok()?.mesh_in_force.as_ref().unwrap_or(stored))
    }

    /// The meshes that have this cluster, each with the member that it is there. `None` means that the mesh has or had
    /// the cluster, and that nothing may be changed for it now.
    pub fn meshes_on(&self, cluster: &Entry<Cluster>) -> Vec<(&MeshKey, Option<(&Mesh, &Member)>)> {
        let mut meshes = Vec::new();
        for winner in winners(&self.known_meshes, cluster) {
            match self.of(&winner.key) {
                Some(Ok(membership)) => {
                    let member = membership.member(&cluster.meta.key.name);
                    meshes
                        .extend(member.map(|member| (&winner.key, self.mesh(&winner.key).zip(Some(member)))));
                }
                _ => meshes.push((&winner.key, None)),
            }
        }
        meshes
    }

    fn decide(&self, known: &KnownMesh, mesh: &StoredMesh, meta: &Meta) -> Result<Membership, Finding> {
        let mesh = match (mesh, &known.set) {
            (StoredMesh::Undecodable(mesh), _) => return Err(mesh.cause.clone()),
            (_, Err(unknown)) if unknown.reason == Reason::Undecodable => return Err(unknown.clone()),
            (StoredMesh::Decoded(mesh), _) => &**mesh,
        };
        let selection = Selection::of(known, mesh, &self.known_meshes, self.fleet);
        let in_force = self.in_force(known, mesh, meta, &selection);
        if known.is_unstarted() {
            return Err(selection.problem.unwrap_or_else(|| preview(&in_force, &selection.excluded)));
        }

        let roster = &in_force.roster;
        let mesh_in_force =
            (roster.spec != mesh.spec).then(|| Mesh { spec: roster.spec.clone(), ..mesh.clone() });
        let mesh = mesh_in_force.as_ref().unwrap_or(mesh);
        let mut in_force_meta = Meta { annotations: roster.annotations.clone(), ..meta.clone() };
        let confirmation = meta.annotations.get_key_value(labels::CONFIRM_WITHDRAWAL);
        in_force_meta.annotations.extend(confirmation.map(|(key, id)| (key.clone(), id.clone())));

        let enrolled = roster.clusters.iter();
        let mut members: Vec<_> =
            enrolled.map(|(name, enrolled)| Member::new(name, enrolled, self.fleet.cluster(name))).collect();
        let empty_link =
            mesh.spec.topology.as_ref().and_then(|topology| sources::mark(topology, &mut members));
        let mut resolver = Resolver::new(roster);
        for member in &mut members {
            // A cluster that is being deleted is absent, and keeps its settings while it waits.
            let labels = &self.fleet.cluster(&member.name).unwrap_or(&member.cluster).meta.labels;
            member.settings = resolver.settings(&member.name, labels);
            if roster.shares_nothing(&member.name) {
                (member.terms.links.source_of, member.is_source) = (0, false);
            }
        }
        if mesh.mode(self.enabled) == Mode::Direct && mesh.spec.security.discovery.read_secrets {
            members.iter_mut().filter(|member| member.is_source && member.is_hub()).for_each(refuse_hub);
        }
        let suspended = (known.freeze == Some(Freeze::Suspended)).then(|| {
            Reason::Suspended.because("tokens and CAs are renewed, but no edit counts and no cluster joins")
        });
        let warning = (suspended.or(empty_link).or_else(|| resolver.unused_override()))
            .or_else(|| self.ignored_setting(mesh, &members));
        let Selection { excluded, problem, .. } = selection;
        let problem =
            problem.or_else(|| Some(Reason::InvalidValues.because(mesh.spec.check_overrides().err()?)));
        Ok(Membership {
            mesh_in_force,
            meta: in_force_meta,
            in_force,
            is_frozen: known.freeze.is_some(),
            members,
            excluded,
            problem,
            warning,
        })
    }

    fn in_force(&self, known: &KnownMesh, mesh: &Mesh, meta: &Meta, selection: &Selection) -> InForce {
        let listed = mesh.status.cluster_status.iter().map(|status| &status.cluster_name);
        let mut named_clusters = known.clusters_with_objects().clone();
        named_clusters.extend(listed.filter(|name| mesh.votes_for(name, self.enabled) > 0).cloned());
        let cluster_set = &known.roster.map_or(&mesh.spec, |roster| &roster.spec).cluster_set;
        let set = self.fleet.set(cluster_set).and_then(|set| set.view.as_deref());
        let asked = Asked {
            mesh,
            meta,
            freeze: known.freeze,
            selected: selection.allowed.clone(),
            excluded: selection.excluded.iter().map(|(name, _)| name).collect(),
            own_objects: named_clusters,
            is_in_set: &|cluster| Some(set::contains(cluster_set, set?, &cluster.meta.labels)),
        };
        InForce::of(known.roster, &asked, self.fleet, &self.delays, self.now)
    }

    fn ignored_setting(&self, mesh: &Mesh, members: &[Member]) -> Option<Finding> {
        ignored_settings::ignored_on_mesh(&self.fleet.mesh(&mesh.key)?.meta)
            .or_else(|| ignored_settings::ignored_on_set(&self.fleet.set(&mesh.spec.cluster_set)?.meta))
            .or_else(|| members.iter().find_map(|member| ignored_settings::ignored_on_cluster(member.meta())))
    }
}

/// What a mesh that was created suspended would do.
fn preview(in_force: &InForce, excluded: &[(ClusterName, Finding)]) -> Finding {
    let names: Vec<&str> = in_force.roster.clusters.keys().map(|name| &**name).collect();
    let refusal = excluded.first().map(|(name, finding)| {
        format!("; {} cannot join, such as {name}: {}", excluded.len(), finding.message)
    });
    Reason::NotStarted.because(format!(
        "it was created suspended, so nothing is written; without spec.suspend it would deliver to {}{}. The \
         clusters: {}",
        withdrawal::describe(&in_force.roster),
        refusal.unwrap_or_default(),
        names.join(", ")
    ))
}

fn refuse_hub(member: &mut Member) {
    member.is_source = false;
    member.terms.links.source_of = 0;
    member.refusal = Some(Reason::HubIsSource.because(
        "it is the hub, so its peers could read every token and CA key there, and they are not sent its secret; use \
         mode Relayed, or take it out of the mesh or of the topology's sources",
    ));
}

#[cfg(test)]
mod tests;
