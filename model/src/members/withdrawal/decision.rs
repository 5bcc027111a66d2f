//! Decides which changes are taken now, and which go on waiting.

use super::{
    Delays,
    bulk::{Holds, is_the_admins},
    change::Change,
    in_force::InForce,
    loss::Loss,
    wording,
};
use jiff::{SignedDuration, Timestamp};
use mesh_api::roster::{Cause, Roster, Taken, Wait};
use mesh_api::{Digest, Finding};

/// For this long, a withdrawal counts towards a bulk one.
const RECENT: SignedDuration = SignedDuration::from_hours(1);

/// The next roster, with the changes that it takes and those that go on waiting.
pub struct Decision<'a> {
    pub roster: Roster,
    /// An event for each change that is taken.
    pub taken: Vec<Finding>,
    /// One change for each of the roster's waits.
    pub waiting: Vec<&'a Change>,
}

impl<'a> Decision<'a> {
    pub fn next(in_force: &'a InForce, confirmation: Option<&str>, delays: &Delays, now: Timestamp) -> Self {
        let mut decision = Self { roster: in_force.roster.clone(), taken: Vec::new(), waiting: Vec::new() };
        decision.forget_old_withdrawals(now);
        let recorded = std::mem::take(&mut decision.roster.waiting);
        let holds = Holds::of(&decision.roster, &in_force.changes);
        let mut has_grown = false;
        let mut waits = Vec::new();
        for change in &in_force.changes {
            let awaits_activation = in_force.hub_is_passive && change.cause() == Cause::ClusterNotFound;
            let held = awaits_activation
                || holds.covers(change.cause())
                || change.restarts_workloads(&decision.roster);
            let mut wait = Wait { held, ..change.new_wait(now) };
            let earlier = recorded.iter().find(|earlier| is_for_the_same(earlier, &wait));
            match earlier {
                // This change no longer needs confirmation, so its delay starts again. Otherwise a user who puts
                // clusters back one by one would lose the last one at once.
                Some(earlier) if earlier.held && !wait.held => {}
                Some(earlier) => {
                    wait.since = earlier.since;
                    if !wait.held {
                        wait.clusters.retain(|cluster| earlier.clusters.contains(cluster));
                    }
                    for (cluster, links) in &mut wait.links {
                        *links = links.union(earlier.links.get(cluster).copied().unwrap_or_default());
                    }
                }
                None => has_grown = true,
            }
            // No confirmation covers a cluster that has joined a held change since.
            has_grown |= wait.held
                && earlier
                    .is_some_and(|earlier| !wait.clusters.iter().all(|it| earlier.clusters.contains(it)));
            waits.push(wait);
        }
        if has_grown {
            decision.roster.id =
                Some(Digest::of(&(&decision.roster.mesh_uid, &decision.roster.id, now)).short());
        }

        let is_confirmed = confirmation.is_some() && confirmation == decision.roster.id.as_deref();
        for (change, wait) in in_force.changes.iter().zip(waits) {
            if is_confirmed {
                decision.take(change, now);
            } else if due(&wait, &decision.roster, delays).is_some_and(|due| due <= now) {
                decision.take(&change.as_waited_for(&wait), now);
            } else {
                decision.roster.waiting.push(wait);
                decision.waiting.push(change);
            }
        }
        if is_confirmed {
            decision.roster.recent.clear();
        }
        if decision.waiting.is_empty() {
            decision.roster.id = None;
        }
        decision
    }

    /// When the first of the waits is over.
    pub fn due(&self, delays: &Delays) -> Option<Timestamp> {
        self.roster.waiting.iter().filter_map(|wait| due(wait, &self.roster, delays)).min()
    }

    fn take(&mut self, change: &Change, now: Timestamp) {
        let before = self.roster.clone();
        change.apply(&mut self.roster, now);
        let Loss { amount, owners } = Loss::between(&before, &self.roster);
        let (cluster, cause) = (change.cluster().cloned(), change.cause());
        if amount.links > 0 && cause != Cause::Drained {
            self.roster.link_lost = Some(now);
        }
        let taken = Taken { cluster, cause, at: now, loss: amount, owners: owners.unwrap_or_default() };
        // A cluster that keeps changing its labels has one entry, so the roster cannot grow without end.
        self.roster.recent.retain(|earlier| {
            taken.cluster.is_none() || (&earlier.cluster, earlier.cause) != (&taken.cluster, taken.cause)
        });
        if cause != Cause::MeshReplaced {
            self.roster.recent.push(taken);
        }
        self.taken.push(wording::taken(change, &before, amount));
    }

    /// What has been given back no longer counts. A hold does not end merely because time passes.
    fn forget_old_withdrawals(&mut self, now: Timestamp) {
        let Roster { recent, clusters, waiting, .. } = &mut self.roster;
        let held: Vec<_> =
            waiting.iter().filter(|wait| wait.held).map(|wait| is_the_admins(wait.cause)).collect();
        recent.retain(|taken| {
            let enrolled = taken.cluster.as_ref().and_then(|cluster| clusters.get(cluster));
            let is_undone = enrolled.is_some_and(|enrolled| match taken.cause {
                Cause::Drained => !enrolled.terms.drained,
                _ => taken.loss.clusters > 0,
            });
            let is_holding = held.contains(&is_the_admins(taken.cause));
            !is_undone && (is_holding || now.duration_since(taken.at) < RECENT)
        });
    }
}

fn is_for_the_same(a: &Wait, b: &Wait) -> bool {
    let has_a_cluster_in_common =
        b.clusters.is_empty() || b.clusters.iter().any(|it| a.clusters.contains(it));
    (&a.cluster, a.cause, &a.digest) == (&b.cluster, b.cause, &b.digest) && has_a_cluster_in_common
}

fn due(wait: &Wait, roster: &Roster, delays: &Delays) -> Option<Timestamp> {
    match wait.cause {
        _ if wait.held => None,
        Cause::ClusterNotFound => Some(delays.grace_ends(wait.since)),
        // A cluster that has come back as a new object may not have its labels yet.
        Cause::ShareWidened => Some(delays.delay_ends(wait.since)).max(roster.restoring_until),
        _ => Some(delays.delay_ends(wait.since)),
    }
}
