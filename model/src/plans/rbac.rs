//! rbac-controller's plan: the rights of each source's identities.

pub use crate::discovery::grants::Snapshot;

use crate::base::{Changes, Owner, Work, Writes};
use crate::discovery::grants::{self, RoleSettings};
use crate::members::{Pass, deletion::Removal};
use crate::status::Report;
use crate::work::Works;
use jiff::Timestamp;
use mesh_api::{Controller, MeshKey};

pub fn plan(pass: &Pass, snapshot: &Snapshot, role: &RoleSettings) -> (Writes<Work>, Report) {
    let mut works = Works::new(pass.changes(Controller::Rbac, &snapshot.works), pass.now);
    let mut report = grants::plan(pass, snapshot, role, &mut works);
    report.requeue_at(works.next_nudge);
    (works.prune(), report)
}

/// Cleans up after a mesh that is gone.
pub fn sweep(mesh: &MeshKey, snapshot: &Snapshot, removal: Removal, now: Timestamp) -> Writes<Work> {
    let owner = Owner { controller: Controller::Rbac, mesh: mesh.clone() };
    let mut works = Works::new(Changes::new(owner, &snapshot.works), now);
    works.orphan(removal);
    works.prune()
}
