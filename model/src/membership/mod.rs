//! Who is in a mesh. All four controllers decide it with this one function, from the same objects.

mod contender;
mod links;
mod member;
mod set;
mod settings;

pub use member::{Member, opts_out};

use crate::{fleet::Fleet, mesh::Mesh, object::Entry, ocm::cluster::Cluster};
use contender::{Contender, winners};
use mesh_api::{
    conditions::{Finding, Reason},
    controllers::Enabled,
    names::{ClusterName, MeshKey, is_dns_label},
    spec::Mode,
};
use std::{cell::OnceCell, cmp::Reverse};

/// Past this many, the mesh's status would not fit in etcd.
pub const MAX_MEMBERS: usize = 500;

#[derive(Default)]
pub struct Membership {
    /// Sorted by name.
    pub members: Vec<Member>,
    /// Clusters that the mesh selects and cannot have.
    pub excluded: Vec<(ClusterName, Finding)>,
    /// What is wrong with the mesh as a whole.
    pub problem: Option<Finding>,
    /// What may be wrong with it.
    pub warning: Option<Finding>,
}

impl Membership {
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.get(self.members.binary_search_by(|member| (*member.name).cmp(name)).ok()?)
    }
}

/// The membership of every mesh on the hub. Each is worked out when it is first asked for.
pub struct Memberships<'a> {
    pub fleet: &'a Fleet,
    pub enabled: &'a Enabled,
    contenders: Vec<Contender<'a>>,
    /// One for each contender.
    decided: Vec<OnceCell<Result<Membership, Finding>>>,
}

impl<'a> Memberships<'a> {
    pub fn new(fleet: &'a Fleet, enabled: &'a Enabled) -> Self {
        let contenders = Contender::all(fleet, enabled);
        Self { fleet, enabled, decided: contenders.iter().map(|_| OnceCell::new()).collect(), contenders }
    }

    /// `None` for a mesh that is gone. An error means that the answer is unknown, so nothing may be changed.
    pub fn of(&self, mesh: &MeshKey) -> Option<Result<&Membership, &Finding>> {
        let mut all = self.contenders.iter().zip(&self.decided);
        let (contender, decided) = all.find(|(contender, _)| contender.key == *mesh)?;
        Some(decided.get_or_init(|| self.decide(contender)).as_ref())
    }

    /// The meshes that have this cluster as a member, or had it when that was last known.
    pub fn meshes_on(&self, cluster: &Entry<Cluster>) -> Vec<&'a Mesh> {
        let has_it = |winner: &&Contender| match self.of(&winner.key) {
            Some(Ok(membership)) => membership.member(&cluster.meta.key.name).is_some(),
            _ => true,
        };
        winners(&self.contenders, cluster)
            .into_iter()
            .filter(has_it)
            .filter_map(|winner| winner.mesh.decoded())
            .collect()
    }

    fn decide(&self, contender: &Contender) -> Result<Membership, Finding> {
        match (&contender.set, contender.mesh.decoded()) {
            (Ok(_), Some(mesh)) => Ok(self.select(contender, mesh)),
            (Err(unknown), _) if unknown.reason == Reason::Undecodable => Err(unknown.clone()),
            (set, _) => Ok(Membership { problem: set.clone().err(), ..Membership::default() }),
        }
    }

    fn select(&self, contender: &Contender, mesh: &Mesh) -> Membership {
        let mut selected: Vec<_> = (self.fleet.clusters.iter())
            .filter(|cluster| contender.selects(cluster))
            .map(|cluster| (cluster, self.exclusion(contender, cluster)))
            .collect();
        let mut membership =
            Membership { problem: check_size(mesh, selected.len()).err(), ..Membership::default() };
        if selected.len() > MAX_MEMBERS {
            selected.sort_by_key(|(cluster, exclusion)| {
                (exclusion.is_some(), Reverse(contender.votes_for(cluster)), cluster.meta.created)
            });
            selected.truncate(MAX_MEMBERS);
            selected.sort_by_key(|(cluster, _)| &cluster.meta.key);
        }

        let topology = mesh.spec.topology.as_ref();
        for (cluster, exclusion) in selected {
            let name = ClusterName::from(cluster.meta.key.name.as_str());
            match exclusion {
                Some(finding) => membership.excluded.push((name, finding)),
                None => {
                    let links = links::of(topology, &cluster.meta.labels);
                    membership.members.push(Member {
                        name,
                        cluster: cluster.clone(),
                        refusal: None,
                        links,
                        is_source: true,
                    });
                }
            }
        }
        let empty_link = topology.and_then(|topology| links::connect(topology, &mut membership.members));
        if mesh.mode(self.enabled) == Mode::Direct && mesh.spec.security.discovery.read_secrets {
            membership
                .members
                .iter_mut()
                .filter(|member| member.is_source && member.is_hub())
                .for_each(refuse_hub);
        }
        membership.warning = empty_link.or_else(|| self.ignored_setting(mesh, &membership.members));
        membership
    }

    fn exclusion(&self, contender: &Contender, cluster: &Entry<Cluster>) -> Option<Finding> {
        if !is_dns_label(&cluster.meta.key.name) {
            return Some(Reason::InvalidClusterName.because(
                "its name is not a DNS label, so it has no hub namespace; register it under another name",
            ));
        }
        let winners = winners(&self.contenders, cluster);
        if winners.iter().any(|winner| winner.key == contender.key) {
            return None;
        }
        winners.iter().find_map(|winner| contender.conflict_with(winner))
    }

    fn ignored_setting(&self, mesh: &Mesh, members: &[Member]) -> Option<Finding> {
        settings::ignored_on_mesh(&self.fleet.mesh(&mesh.key)?.meta)
            .or_else(|| settings::ignored_on_set(&self.fleet.set(&mesh.spec.cluster_set)?.meta))
            .or_else(|| members.iter().find_map(|member| settings::ignored_on_cluster(member.meta())))
    }
}

fn refuse_hub(member: &mut Member) {
    member.is_source = false;
    member.links.source_of = 0;
    member.refusal = Some(Reason::HubIsSource.because(
        "it is the hub, so its peers could read every token and CA key there, and they are not sent its secret; use \
         mode Relayed, or take it out of the mesh or of the topology's sources",
    ));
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

#[cfg(test)]
mod tests;
