//! One thing that the hub asks to have taken away.

use jiff::Timestamp;
use mesh_api::records::Links;
use mesh_api::roster::{Cause, Roster, Terms, Wait};
use mesh_api::spec::{Share, Topology};
use mesh_api::{ClusterName, Digest};
use std::collections::BTreeMap;

/// The roster remembers this many clusters that have left.
const MAX_LEFT: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Departure(ClusterName, Cause),
    Terms(ClusterName, Cause, Terms),
    /// The cluster, and the new value of its network label.
    Network(ClusterName, Option<String>),
    /// The cluster, and Istio's new name for it.
    Id(ClusterName, String),
    /// The new topology, and each cluster's links under it.
    Topology(Option<Topology>, BTreeMap<ClusterName, Links>),
    /// The clusters, and what each of them is to share.
    Share(Vec<ClusterName>, Cause, Option<Share>),
    IssuerRemoved,
    OperatorRemoved(Vec<ClusterName>),
    IstioRemoved,
}

impl Change {
    pub fn cluster(&self) -> Option<&ClusterName> {
        match self {
            Self::Departure(cluster, _)
            | Self::Terms(cluster, ..)
            | Self::Network(cluster, _)
            | Self::Id(cluster, _) => Some(cluster),
            Self::Topology(..)
            | Self::Share(..)
            | Self::IssuerRemoved
            | Self::OperatorRemoved(_)
            | Self::IstioRemoved => None,
        }
    }

    pub fn cause(&self) -> Cause {
        match self {
            Self::Departure(_, cause) | Self::Terms(_, cause, _) | Self::Share(_, cause, _) => *cause,
            Self::Network(..) => Cause::NetworkChanged,
            Self::Id(..) => Cause::IdChanged,
            Self::IstioRemoved => Cause::IstioRemoved,
            Self::Topology(..) => Cause::TopologyChanged,
            Self::IssuerRemoved => Cause::IssuerRemoved,
            Self::OperatorRemoved(_) => Cause::OperatorRemoved,
        }
    }

    /// A running pod keeps the ID and the network that it was injected with. istiod then refuses it, or its network
    /// has no gateway.
    pub fn restarts_workloads(&self, roster: &Roster) -> bool {
        let Some((name, enrolled)) = self.cluster().and_then(|name| roster.clusters.get_key_value(name))
        else {
            return false;
        };
        let renames = match self {
            Self::Id(..) => true,
            Self::Network(_, label) => label.as_deref().unwrap_or(name) != enrolled.network_of(name),
            _ => false,
        };
        renames && enrolled.has_istio(&roster.spec)
    }

    pub fn new_wait(&self, now: Timestamp) -> Wait {
        let digest = match self {
            Self::Terms(.., terms) => Digest::of(terms).short(),
            Self::Network(_, network) => Digest::of(network).short(),
            Self::Id(_, id) => Digest::of(id).short(),
            Self::Topology(topology, _) => Digest::of(topology).short(),
            Self::Share(.., share) => Digest::of(share).short(),
            Self::Departure(..) | Self::IssuerRemoved | Self::OperatorRemoved(_) | Self::IstioRemoved => {
                String::new()
            }
        };
        let links = if let Self::Topology(_, links) = self { links.clone() } else { BTreeMap::new() };
        let clusters = match self {
            Self::Share(clusters, ..) | Self::OperatorRemoved(clusters) => clusters.clone(),
            _ => Vec::new(),
        };
        Wait {
            cluster: self.cluster().cloned(),
            cause: self.cause(),
            digest,
            since: now,
            held: false,
            links,
            clusters,
        }
    }

    /// The change as it has been asked for throughout its wait. A label that was changed meanwhile takes nothing
    /// along with an edit, and then has a wait of its own.
    pub fn as_waited_for(&self, wait: &Wait) -> Self {
        match self {
            Self::Topology(topology, _) => Self::Topology(topology.clone(), wait.links.clone()),
            Self::Share(_, cause, share) => Self::Share(wait.clusters.clone(), *cause, share.clone()),
            Self::OperatorRemoved(_) => Self::OperatorRemoved(wait.clusters.clone()),
            other => other.clone(),
        }
    }

    /// A cluster's terms name links of the old topology, so a new topology must come after them.
    pub fn apply(&self, roster: &mut Roster, now: Timestamp) {
        match self {
            Self::Departure(cluster, _) => remove(roster, cluster, now),
            Self::Terms(cluster, _, terms) => {
                roster.clusters.entry(cluster.clone()).and_modify(|enrolled| enrolled.terms = *terms);
            }
            Self::Network(cluster, network) => {
                roster
                    .clusters
                    .entry(cluster.clone())
                    .and_modify(|enrolled| enrolled.network.clone_from(network));
            }
            Self::Id(cluster, id) => {
                roster.clusters.entry(cluster.clone()).and_modify(|enrolled| enrolled.id = Some(id.clone()));
            }
            Self::Topology(topology, links) => {
                roster.spec.topology.clone_from(topology);
                for (cluster, enrolled) in &mut roster.clusters {
                    enrolled.terms.links = links.get(cluster).copied().unwrap_or_default();
                }
            }
            Self::Share(clusters, _, share) => {
                clusters.iter().for_each(|name| roster.shares.set(name, share.clone(), &roster.spec.share));
            }
            Self::IssuerRemoved => roster.spec.security.trust.cert_manager = None,
            Self::OperatorRemoved(clusters) => {
                clusters.iter().for_each(|name| roster.operators.set(name, None, &roster.spec.operator));
            }
            Self::IstioRemoved => roster.spec.control_plane.istio = None,
        }
    }
}

/// The roster as it would be after these changes.
pub fn applied<'a>(roster: &Roster, changes: impl IntoIterator<Item = &'a Change>) -> Roster {
    let mut after = Roster { waiting: Vec::new(), ..roster.clone() };
    changes.into_iter().for_each(|change| change.apply(&mut after, Timestamp::UNIX_EPOCH));
    after
}

pub fn remove(roster: &mut Roster, cluster: &ClusterName, now: Timestamp) {
    if roster.clusters.remove(cluster).is_none() {
        return;
    }
    if roster.left.len() >= MAX_LEFT
        && let Some((oldest, _)) = roster.left.iter().min_by_key(|(_, time)| **time)
    {
        roster.left.remove(&oldest.clone());
    }
    roster.left.insert(cluster.clone(), now);
}
