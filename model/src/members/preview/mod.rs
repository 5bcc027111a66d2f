//! What an edit would do. The controllers' own decision is run on the hub as it is, and on the hub with the edit.

pub mod assume;
mod consequences;
mod fields;
#[cfg(test)]
mod tests;

pub use fields::{FieldChange, changed_fields};

use super::{
    Membership, Memberships,
    fleet::Fleet,
    own_objects::{OwnObject, OwnObjects},
    withdrawal::{Delays, Roster, change::applied, decision::Decision, loss::Loss, wording::explain},
};
use crate::base::{Entries, Entry, Mesh};
use jiff::Timestamp;
use mesh_api::roster::Amount;
use mesh_api::{ClusterName, Controller, Enabled, Finding, MeshKey, labels};
use std::{collections::BTreeSet, sync::Arc, time::Duration};

/// A preview says whether something waits and not for how long, so the hub's own flags make no difference.
const ENDLESS: Delays = Delays { delay: Duration::MAX, restore_grace: Duration::MAX };

#[derive(Debug, Default, PartialEq)]
pub struct Effect {
    pub joining: Vec<ClusterName>,
    pub added: Amount,
    /// The withdrawals include those that wait already, since one confirmation covers them all.
    pub withdrawals: Vec<Withdrawal>,
    pub withdrawn: Amount,
    /// How many withdrawals that are waiting would be undone.
    pub called_off: usize,
    /// Clusters that the mesh would select and could not have.
    pub excluded: Vec<(ClusterName, Finding)>,
    /// What the mesh would report of itself.
    pub findings: Vec<Finding>,
    /// What else would follow, each in a sentence.
    pub consequences: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Withdrawal {
    pub cluster: Option<ClusterName>,
    pub cause: String,
    /// The withdrawal would wait for a confirmation, and not just for the delay.
    pub is_held: bool,
    /// Tells it from another withdrawal with the same cause.
    digest: String,
}

impl Effect {
    /// The effect on one mesh, which `after` has.
    pub fn of(key: &MeshKey, before: &Fleet, after: &Fleet, now: Timestamp) -> Self {
        let enabled = enabled_for(assume::decoded(before, key));
        let [before, after] = [before, after].map(|fleet| decide(key, fleet, &enabled, now));
        match after {
            Some(Ok(after)) => Self::between(before.and_then(Result::ok).as_ref(), &after, now),
            Some(Err(refusal)) => Self { findings: vec![refusal], ..Self::default() },
            None => Self::default(),
        }
    }

    pub fn is_held(&self) -> bool {
        self.withdrawals.iter().any(|withdrawal| withdrawal.is_held)
    }

    fn between(before: Option<&Membership>, after: &Membership, now: Timestamp) -> Self {
        let in_force = &after.in_force;
        let decision =
            Decision::next(in_force, after.meta.annotation(labels::CONFIRM_WITHDRAWAL), &ENDLESS, now);
        let end = applied(&in_force.roster, &in_force.changes);
        let start = match before {
            Some(before) => before.in_force.roster.clone(),
            None => Roster { clusters: Default::default(), ..end.clone() },
        };
        let withdrawals = in_force.changes.iter().map(|change| Withdrawal {
            cluster: change.cluster().cloned(),
            cause: explain(change, &in_force.roster),
            digest: change.new_wait(now).digest,
            is_held: (decision.roster.waiting.iter()).any(|wait| {
                wait.held && wait.cause == change.cause() && wait.cluster.as_ref() == change.cluster()
            }),
        });
        let waiting = before.iter().flat_map(|before| &before.in_force.changes);
        Self {
            joining: end
                .clusters
                .keys()
                .filter(|name| !start.clusters.contains_key(*name))
                .cloned()
                .collect(),
            // What an edit adds is what undoing it would take away.
            added: Loss::between(&end, &start).amount,
            withdrawals: withdrawals.collect(),
            withdrawn: Loss::between(&in_force.roster, &end).amount,
            called_off: waiting.filter(|change| !in_force.changes.contains(change)).count(),
            excluded: after.excluded.clone(),
            consequences: consequences::of(before, after),
            findings: after.problem.iter().chain(&after.warning).cloned().collect(),
        }
    }
}

/// The mesh's membership, for someone who cannot see the controllers' objects.
pub fn membership(key: &MeshKey, fleet: &Fleet, now: Timestamp) -> Option<Membership> {
    decide(key, fleet, &enabled_for(assume::decoded(fleet, key)), now)?.ok()
}

fn decide(
    key: &MeshKey,
    fleet: &Fleet,
    enabled: &Enabled,
    now: Timestamp,
) -> Option<Result<Membership, Finding>> {
    let memberships = Memberships::new(fleet, enabled, &NoObjects, ENDLESS, now);
    Some(memberships.of(key)?.cloned().map_err(Finding::clone))
}

/// The controllers that have reported on the mesh, or all of them before any has.
fn enabled_for(mesh: Option<&Mesh>) -> Enabled {
    let has_reported =
        |controller: &Controller| mesh.is_some_and(|mesh| mesh.status.has_report_of(*controller));
    let reporting: Vec<_> = Controller::ALL.into_iter().filter(has_reported).collect();
    Enabled(if reporting.is_empty() { Controller::ALL.into() } else { reporting })
}

/// The controllers' objects hold credentials, so a preview does without them. They only count in a restore.
struct NoObjects;

impl OwnObjects for NoObjects {
    fn meshes(&self) -> BTreeSet<MeshKey> {
        BTreeSet::new()
    }

    fn of(&self, _: &MeshKey) -> Vec<OwnObject> {
        Vec::new()
    }
}

/// The objects of `edit`, and those of `fleet` that they do not replace.
pub fn overlay(fleet: &Fleet, edit: &Fleet) -> Fleet {
    fn merged<V>(old: &[Arc<Entry<V>>], new: &[Arc<Entry<V>>]) -> Entries<V> {
        new.iter().chain(old).cloned().collect()
    }
    Fleet {
        meshes: merged(&fleet.meshes, &edit.meshes),
        clusters: merged(&fleet.clusters, &edit.clusters),
        sets: merged(&fleet.sets, &edit.sets),
        bindings: merged(&fleet.bindings, &edit.bindings),
        rosters: merged(&fleet.rosters, &edit.rosters),
        deletions: fleet.deletions.clone(),
    }
}
