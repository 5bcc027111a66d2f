//! The plan of the roster's writer: the roster to record next.

use super::{
    Memberships, deletion,
    pass::Subject,
    stored_roster::{self, StoredRoster},
    withdrawal::{PendingWithdrawal, decision::Decision},
};
use crate::base::{Changes, Live, Owner, Writes};
use jiff::Timestamp;
use mesh_api::roster::Roster;
use mesh_api::{Controller, Finding, MeshKey, labels};

pub struct RosterPlan {
    pub writes: Writes<StoredRoster>,
    /// What the mesh's status is to say. `None` while nothing waits.
    pub pending: Option<PendingWithdrawal>,
    /// The status is to stay as it is, since the roster is about to change or cannot be worked out.
    pub keeps_status: bool,
    /// The events are published once the roster is written.
    pub events: Vec<Finding>,
    pub requeue: Option<Timestamp>,
}

/// `namespace` is the controllers' own.
pub fn plan(
    writer: Controller,
    mesh: &MeshKey,
    memberships: &Memberships,
    namespace: &str,
    live: &Live<StoredRoster>,
) -> RosterPlan {
    let owner = Owner { controller: writer, mesh: mesh.clone() };
    let nothing = RosterPlan {
        writes: Writes::none(owner.clone()),
        pending: None,
        keeps_status: false,
        events: Vec::new(),
        requeue: None,
    };
    let recorded = memberships.fleet.roster(mesh).ok().flatten();
    match Subject::of(memberships, mesh) {
        Subject::Unknown(_) => RosterPlan { keeps_status: true, ..nothing },
        // A mesh that never had a cluster stores nothing.
        Subject::Known(pass) if recorded.is_none() && pass.members().is_empty() => nothing,
        Subject::Known(pass) => {
            let (in_force, delays) = (&pass.membership.in_force, &memberships.delays);
            let confirmation = pass.meta.annotation(labels::CONFIRM_WITHDRAWAL);
            let next = Decision::next(in_force, confirmation, delays, pass.now);
            let (writes, unwritten) = record(owner, namespace, &next.roster, live);
            RosterPlan {
                writes,
                keeps_status: unwritten.as_ref().is_some_and(|finding| !finding.is_fault()),
                pending: PendingWithdrawal::of(mesh, &next, delays, unwritten),
                events: next.taken.clone(),
                requeue: next.due(delays),
            }
        }
        Subject::Gone => {
            let Some(recorded) = recorded else { return nothing };
            let (next, requeue) = deletion::next(mesh, recorded, memberships);
            let Some(next) = next else {
                let delete = memberships.fleet.roster_entry(mesh).into_iter().cloned().collect();
                return RosterPlan { writes: Writes { delete, ..Writes::none(owner) }, requeue, ..nothing };
            };
            let (writes, _) = record(owner, namespace, &next, live);
            RosterPlan { writes, requeue, ..nothing }
        }
    }
}

/// The write that stores the roster, if one is due, and why the roster is not stored yet. Nothing is deleted.
fn record(
    owner: Owner,
    namespace: &str,
    roster: &Roster,
    live: &Live<StoredRoster>,
) -> (Writes<StoredRoster>, Option<Finding>) {
    let mut changes = Changes::new(owner.clone(), live);
    let written = changes.apply(stored_roster::desired(namespace, &owner.mesh, roster));
    let writes = Writes { apply: changes.prune().apply, ..Writes::none(owner) };
    (writes, written.err().as_ref().map(Finding::from))
}
