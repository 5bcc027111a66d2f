//! From the objects that a mesh wants and those that it has, the writes that are due.

use super::{
    desired::{Desired, Managed, Owner},
    entries::Entries,
    entry::Entry,
};
use crate::base::refusal::Refusal;
use kube::Resource;
use mesh_api::{ClusterName, Digest, Finding, ObjectKey, Reason, labels};
use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};

/// A pass has time for a few hundred writes, and a mesh of 500 can have 21,000 due. Past this many, a plan keeps
/// only each cluster's next few. A later pass finds the others again.
const MANY_WRITES: usize = 1500;
const NEXT_FEW: usize = 2;

/// A mesh's objects of a kind that the controller writes.
pub struct Live<V> {
    pub objects: Entries<V>,
    /// What stopped the last write of each object that is still waiting for one.
    pub obstacles: HashMap<ObjectKey, Obstacle>,
    pub mutations: HashMap<ObjectKey, Mutation>,
}

/// The fingerprints of a write that admission changed. Writing it again would give the same result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mutation {
    pub sent: Digest,
    pub stored: Option<Digest>,
}

impl<V> From<Entries<V>> for Live<V> {
    fn from(objects: Entries<V>) -> Self {
        Self { objects, obstacles: HashMap::new(), mutations: HashMap::new() }
    }
}

/// Why an object is not as we want it.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The object's write is due, and has not failed.
    Pending,
    Terminating,
    Foreign,
    Refused(Refusal),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => f.write_str("waiting to be written"),
            Self::Terminating => {
                f.write_str("the previous one is still being deleted; it comes back when that has gone")
            }
            Self::Foreign => f.write_str("it exists and is not this mesh's; delete or rename it"),
            Self::Refused(refusal) => refusal.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unwritten {
    kind: String,
    pub key: ObjectKey,
    pub obstacle: Obstacle,
}

impl From<&Unwritten> for Finding {
    fn from(Unwritten { kind, key, obstacle }: &Unwritten) -> Self {
        match obstacle {
            Obstacle::Pending => Reason::Pending.because(obstacle.to_string()),
            Obstacle::Terminating => Reason::Terminating.because(format!("{kind} {key}: {obstacle}")),
            Obstacle::Foreign => Reason::ForeignObject.because(format!("{kind} {key}: {obstacle}")),
            Obstacle::Refused(refusal) => {
                refusal.reason().because(format!("cannot write {kind} {key}: {refusal}"))
            }
        }
    }
}

/// The live object, if it is as we want it.
pub type Written<V> = Result<Arc<Entry<V>>, Unwritten>;

pub struct Writes<V: Managed> {
    pub owner: Owner,
    /// Deletions go first, since the objects may hold credentials that their cluster may no longer have.
    pub delete: Vec<Arc<Entry<V>>>,
    /// The objects of one cluster are written in this order.
    pub apply: Vec<Desired<V>>,
    /// How many objects are already as desired.
    pub unchanged: usize,
}

impl<V: Managed> Writes<V> {
    pub fn none(owner: Owner) -> Self {
        Self { owner, delete: Vec::new(), apply: Vec::new(), unchanged: 0 }
    }
}

/// Collects what a mesh wants of one kind. [`Self::prune`] consumes it, so nothing can be wanted too late.
pub struct Changes<'a, V: Managed> {
    live: &'a Live<V>,
    wanted: HashSet<ObjectKey>,
    spared: HashSet<ClusterName>,
    writes: Writes<V>,
    /// How many writes that have not failed are due for each cluster.
    untried: HashMap<Option<ClusterName>, usize>,
}

impl<'a, V: Managed> Changes<'a, V> {
    pub fn new(owner: Owner, live: &'a Live<V>) -> Self {
        Self {
            live,
            wanted: HashSet::new(),
            spared: HashSet::new(),
            writes: Writes::none(owner),
            untried: HashMap::new(),
        }
    }

    /// Nothing is written or deleted for these clusters.
    pub fn sparing(self, spared: HashSet<ClusterName>) -> Self {
        Self { spared, ..self }
    }

    pub fn owner(&self) -> &Owner {
        &self.writes.owner
    }

    pub fn live(&self) -> &'a Live<V> {
        self.live
    }

    /// Asks for the object to be written, unless it already is as desired.
    pub fn apply(&mut self, desired: Desired<V>) -> Written<V> {
        let key = desired.key.clone();
        match self.live.objects.get(&key) {
            _ if desired.cluster.as_ref().is_some_and(|cluster| self.spared.contains(cluster)) => {
                self.keep(&key)
            }
            Some(live) if live.meta.deleting => self.keep(&key),
            Some(live) if self.is_as_desired(live, &desired) => {
                self.writes.unchanged += 1;
                self.keep(&key)
            }
            _ => {
                let obstacle = self.live.obstacles.get(&key).cloned().unwrap_or(Obstacle::Pending);
                if self.live.obstacles.contains_key(&key) || self.has_room_for(&desired) {
                    self.writes.apply.push(desired);
                }
                self.wanted.insert(key.clone());
                Err(unwritten::<V>(key, obstacle))
            }
        }
    }

    fn has_room_for(&mut self, desired: &Desired<V>) -> bool {
        let untried = self.untried.entry(desired.cluster.clone()).or_default();
        *untried += 1;
        self.writes.apply.len() < MANY_WRITES || *untried <= NEXT_FEW
    }

    fn is_as_desired(&self, live: &Entry<V>, desired: &Desired<V>) -> bool {
        let (sent, stored) = (desired.fingerprint(&self.writes.owner), live.applied.fingerprint);
        stored == Some(sent) || self.live.mutations.get(&desired.key) == Some(&Mutation { sent, stored })
    }

    /// Leaves the object as it is, if there is one.
    pub fn keep(&mut self, key: &ObjectKey) -> Written<V> {
        self.wanted.insert(key.clone());
        match self.live.objects.get(key) {
            Some(live) if live.meta.deleting => Err(unwritten::<V>(key.clone(), Obstacle::Terminating)),
            Some(live) => Ok(live.clone()),
            None => Err(unwritten::<V>(key.clone(), Obstacle::Pending)),
        }
    }

    /// The objects that this controller made for the mesh, and that nothing has asked for so far.
    pub fn unwanted(&self) -> Vec<Arc<Entry<V>>> {
        let is_spared = |live: &Entry<V>| {
            live.meta.label(labels::CLUSTER_NAME).is_some_and(|cluster| self.spared.contains(cluster))
        };
        (self.live.objects.iter())
            .filter(|live| !self.wanted.contains(&live.meta.key) && !live.meta.deleting)
            .filter(|live| live.is_made_for(&self.writes.owner.mesh) && !is_spared(live))
            .cloned()
            .collect()
    }

    pub fn prune(self) -> Writes<V> {
        Writes { delete: self.unwanted(), ..self.writes }
    }
}

fn unwritten<V: Managed>(key: ObjectKey, obstacle: Obstacle) -> Unwritten {
    Unwritten { kind: V::Object::kind(&()).into(), key, obstacle }
}
