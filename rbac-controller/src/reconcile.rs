//! What rbac-controller watches. Its decisions are in [`mesh_model::plans::rbac`].

use mesh_api::ocm::msa::{ADDON_NAME, Addon};
use mesh_api::{Controller, MeshKey, labels};
use mesh_common::{
    apply::{Applier, Batch},
    runtime::{Reconciler, Runtime},
    watch::{Cache, Filter},
};
use mesh_model::base::{Account, Work};
use mesh_model::discovery::grants::RoleSettings;
use mesh_model::members::{Memberships, Pass, deletion::Removal};
use mesh_model::plans::rbac::{self, Snapshot};
use mesh_model::status::Report;
use std::sync::Arc;

pub struct Grants {
    works: Arc<Applier<Work>>,
    accounts: Arc<Cache<Account>>,
    addons: Arc<Cache<Addon>>,
    role: RoleSettings,
}

impl Grants {
    pub fn watch(runtime: &mut Runtime, role: RoleSettings) -> Self {
        Self {
            works: runtime.applier(Filter::labels(labels::made_by(Controller::Rbac))),
            accounts: runtime.watch_labelled(Filter::labels(labels::MESH_NAME)),
            addons: runtime.watch_per_cluster(Filter::named(ADDON_NAME)),
            role,
        }
    }

    fn snapshot(&self, mesh: &MeshKey) -> Snapshot {
        Snapshot {
            works: self.works.live(mesh),
            accounts: self.accounts.of_mesh(mesh),
            addons: self.addons.all(),
        }
    }
}

impl Reconciler for Grants {
    fn plan(&self, pass: &Pass) -> (Vec<Batch>, Report) {
        let (writes, report) = rbac::plan(pass, &self.snapshot(&pass.mesh.key), &self.role);
        (vec![self.works.schedule(writes)], report)
    }

    fn sweep(&self, mesh: &MeshKey, memberships: &Memberships, removal: Removal) -> Vec<Batch> {
        vec![self.works.schedule(rbac::sweep(mesh, &self.snapshot(mesh), removal, memberships.now))]
    }
}
