//! Which changes are too large to go ahead without a person.

use super::{
    change::{Change, applied},
    loss::Loss,
};
use mesh_api::roster::{Cause, Roster};
use mesh_api::spec::DeletionPolicy;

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
    after.clusters.is_empty() || (is_half && !lost.is_one_clusters())
}
