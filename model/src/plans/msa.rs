//! msa-controller's plan: each source's identities.

use crate::base::{Account, Changes, Entries, Live, Owner, Writes};
use crate::discovery::{accounts, revocation::ledger::Timing};
use crate::members::{Pass, deletion::Removal};
use crate::status::Report;
use mesh_api::ocm::msa::Addon;
use mesh_api::{Controller, MeshKey};

pub struct Snapshot {
    pub accounts: Live<Account>,
    pub addons: Entries<Addon>,
}

pub fn plan(pass: &Pass, snapshot: &Snapshot, timing: &Timing) -> (Writes<Account>, Report) {
    let mut changes = pass.changes(Controller::Msa, &snapshot.accounts);
    let report = accounts::plan(pass, &snapshot.addons, timing, &mut changes);
    (changes.prune(), report)
}

/// Cleans up after a mesh that is gone.
pub fn sweep(mesh: &MeshKey, snapshot: &Snapshot, removal: Removal) -> Writes<Account> {
    let mut changes =
        Changes::new(Owner { controller: Controller::Msa, mesh: mesh.clone() }, &snapshot.accounts);
    accounts::orphan(mesh, removal, &mut changes);
    changes.prune()
}
