//! What msa-controller watches. Its decisions are in [`mesh_model::plans::msa`].

use mesh_api::ocm::msa::{ADDON_NAME, Addon};
use mesh_api::{MeshKey, labels};
use mesh_common::{
    apply::{Applier, Batch},
    runtime::{Reconciler, Runtime},
    watch::{Cache, Filter},
};
use mesh_model::base::Account;
use mesh_model::discovery::revocation::ledger::Timing;
use mesh_model::members::{Memberships, Pass, deletion::Removal};
use mesh_model::plans::msa::{self, Snapshot};
use mesh_model::status::Report;
use std::sync::Arc;

pub struct Accounts {
    accounts: Arc<Applier<Account>>,
    addons: Arc<Cache<Addon>>,
    timing: Timing,
}

impl Accounts {
    pub fn watch(runtime: &mut Runtime, timing: Timing) -> Self {
        Self {
            accounts: runtime.applier(Filter::labels(labels::MESH_NAME)),
            addons: runtime.watch_per_cluster(Filter::named(ADDON_NAME)),
            timing,
        }
    }

    fn snapshot(&self, mesh: &MeshKey) -> Snapshot {
        Snapshot { accounts: self.accounts.live(mesh), addons: self.addons.all() }
    }
}

impl Reconciler for Accounts {
    fn plan(&self, pass: &Pass) -> (Vec<Batch>, Report) {
        let (writes, report) = msa::plan(pass, &self.snapshot(&pass.mesh.key), &self.timing);
        (vec![self.accounts.schedule(writes)], report)
    }

    fn sweep(&self, mesh: &MeshKey, _: &Memberships, removal: Removal) -> Vec<Batch> {
        vec![self.accounts.schedule(msa::sweep(mesh, &self.snapshot(mesh), removal))]
    }
}
