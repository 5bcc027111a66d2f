//! Which changes are too large to go ahead without a person.

use super::{
    change::{Change, applied},
    loss::Loss,
};
use mesh_api::roster::{Cause, Roster, Taken};
use mesh_api::spec::DeletionPolicy;
use std::collections::BTreeSet;

pub struct Holds {
    on_the_admins: bool,
    on_the_rest: bool,
    on_orphans: bool,
}

impl Holds {
    /// What the hub's admin takes out is judged by itself, so that no mesh's author can keep a cluster by
    /// causing a hold.
    pub fn of(roster: &Roster, changes: &[Change]) -> Self {
        let holds = |counts| roster.spec.confirm_bulk_withdrawal && is_bulk(roster, changes, counts);
        Self {
            on_the_admins: holds(is_the_admins),
            on_the_rest: holds(|_| true),
            on_orphans: roster.spec.deletion_policy == DeletionPolicy::Orphan,
        }
    }

    pub fn covers(&self, cause: Cause) -> bool {
        match cause {
            // Deleting a mesh is its own confirmation, unless all was meant to stay.
            Cause::MeshReplaced => self.on_orphans,
            cause if is_the_admins(cause) => self.on_the_admins,
            _ => self.on_the_rest,
        }
    }
}

pub fn is_the_admins(cause: Cause) -> bool {
    matches!(cause, Cause::ClusterDeleted | Cause::ClusterNotFound | Cause::NotAccepted | Cause::LeftSet)
}

fn is_bulk(roster: &Roster, changes: &[Change], counts: fn(Cause) -> bool) -> bool {
    if changes.is_empty() {
        return false;
    }
    let after = applied(roster, changes.iter().filter(|change| counts(change.cause())));
    let mut lost = Loss::between(roster, &after);
    if lost.is_nothing() {
        return false;
    }
    let mut had = Loss::of_everything(roster);
    for taken in roster.recent.iter().filter(|taken| counts(taken.cause)) {
        lost.add(taken.loss, &taken.owners.iter().collect::<Vec<_>>());
        had.add(taken.loss, &[]);
    }
    let kinds = [
        (lost.amount.links, had.amount.links),
        (lost.amount.cas, had.amount.cas),
        (lost.amount.operators, had.amount.operators),
        (lost.amount.gateways, had.amount.gateways),
    ];
    let is_half = kinds.into_iter().any(|(lost, had)| lost > 0 && lost * 2 >= had);
    let is_large = is_half || takes_a_fifth_of_the_clusters(roster, changes, counts, had.amount.clusters);
    after.clusters.is_empty() || (is_large && !lost.is_one_clusters())
}

/// A cluster counts if it leaves, or if its labels take links of the topology from it.
fn takes_a_fifth_of_the_clusters(
    roster: &Roster,
    changes: &[Change],
    counts: fn(Cause) -> bool,
    all: i64,
) -> bool {
    let drops_its_cluster = |change: &&Change| match change {
        Change::Terms(name, _, terms) => {
            roster.clusters.get(name).is_some_and(|it| it.terms.links != terms.links)
        }
        other => matches!(other, Change::Departure(..)),
    };
    let dropped_its_cluster = |taken: &&Taken| {
        taken.loss.clusters > 0 || (taken.cause == Cause::Relabelled && taken.loss.links > 0)
    };
    let waiting = changes
        .iter()
        .filter(|change| counts(change.cause()))
        .filter(drops_its_cluster)
        .filter_map(Change::cluster);
    let recent = roster.recent.iter().filter(|taken| counts(taken.cause)).filter(dropped_its_cluster);
    let clusters =
        BTreeSet::from_iter(waiting.chain(recent.filter_map(|taken| taken.cluster.as_ref()))).len();
    clusters >= 2 && i64::try_from(clusters * 5).is_ok_and(|fivefold| fivefold >= all)
}
