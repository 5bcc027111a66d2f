//! The keeper's plan: the roster to record next.

use super::{
    Memberships, deletion,
    pass::Subject,
    stored_roster::{self, StoredRoster},
    withdrawal::{report::Outlook, step::Step},
};
use crate::base::object::{Changes, Live, Owner, Writes};
use jiff::Timestamp;
use mesh_api::{conditions::Finding, controllers::Controller, labels, names::MeshKey, roster::Roster};

pub struct Kept {
    pub writes: Writes<StoredRoster>,
    /// What the mesh's status is to say. `None` while nothing waits.
    pub outlook: Option<Outlook>,
    /// The status is to stay as it is, since the roster is about to change or cannot be worked out.
    pub is_pending: bool,
    /// To be published once the roster is written.
    pub events: Vec<Finding>,
    pub requeue: Option<Timestamp>,
}

/// `namespace` is the controllers' own.
pub fn plan(
    keeper: Controller,
    mesh: &MeshKey,
    memberships: &Memberships,
    namespace: &str,
    live: &Live<StoredRoster>,
) -> Kept {
    let owner = Owner { controller: keeper, mesh: mesh.clone() };
    let nothing = Kept {
        writes: Writes::none(owner.clone()),
        outlook: None,
        is_pending: false,
        events: Vec::new(),
        requeue: None,
    };
    let recorded = memberships.fleet.roster(mesh).ok().flatten();
    match Subject::of(memberships, mesh) {
        Subject::Unknown(_) => Kept { is_pending: true, ..nothing },
        // A mesh that never had a cluster stores nothing.
        Subject::Known(pass) if recorded.is_none() && pass.members().is_empty() => nothing,
        Subject::Known(pass) => {
            let (in_force, patience) = (&pass.membership.in_force, &memberships.patience);
            let confirmation = pass.meta.annotation(labels::CONFIRM_WITHDRAWAL);
            let next = Step::next(in_force, confirmation, patience, pass.now);
            let (writes, unwritten) = record(owner, namespace, &next.roster, live);
            Kept {
                writes,
                is_pending: unwritten.as_ref().is_some_and(|finding| !finding.is_fault()),
                outlook: Outlook::of(mesh, &next, patience, unwritten),
                events: next.taken.clone(),
                requeue: next.due(patience),
            }
        }
        Subject::Gone => {
            let Some(recorded) = recorded else { return nothing };
            let (next, requeue) = deletion::next(mesh, recorded, memberships);
            let Some(next) = next else {
                let delete = memberships.fleet.roster_entry(mesh).into_iter().cloned().collect();
                return Kept { writes: Writes { delete, ..Writes::none(owner) }, requeue, ..nothing };
            };
            let (writes, _) = record(owner, namespace, &next, live);
            Kept { writes, requeue, ..nothing }
        }
    }
}

/// The write that stores the roster, if one is due, and why it is not stored yet. It deletes nothing.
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
