//! What secret-controller watches. Its decisions are in [`mesh_model::plans::secret`].

use mesh_api::{Controller, MeshKey, labels, staged};
use mesh_common::{
    apply::{Applier, Batch},
    runtime::{Reconciler, Runtime},
    watch::{Cache, Filter, Watch},
};
use mesh_model::base::{Account, SecretData};
use mesh_model::discovery::{pacing::Throttle, staging::TokenSecret};
use mesh_model::members::{Memberships, Pass, deletion::Removal};
use mesh_model::plans::secret::{self, Snapshot, StagingWrites};
use mesh_model::status::Report;
use mesh_model::trust::issuance::{ISSUED_CA, Issued, Requested};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc};

pub struct Secrets {
    namespace: String,
    staged: Arc<Applier<SecretData>>,
    accounts: Arc<Cache<Account>>,
    tokens: Arc<Cache<TokenSecret>>,
    certificates: Arc<Applier<Requested>>,
    issued: Arc<Applier<Issued>>,
    throttles: Mutex<HashMap<MeshKey, Throttle>>,
}

impl Secrets {
    pub fn watch(runtime: &mut Runtime) -> Self {
        let namespace = runtime.namespace().to_owned();
        let accounts: Arc<Cache<Account>> = runtime.watch_labelled(Filter::labels(labels::MESH_NAME));
        // A token belongs to the account with its name. Its own labels are the cluster's to write.
        let (queue, owners) = (runtime.queue(), accounts.clone());
        let tokens = Watch::new(Filter::labels(format!("{}=true", labels::MSA_TOKEN)), move |old, new| {
            if let Some(mesh) = new.or(old).and_then(|token| owners.get(&token.meta.key)?.meta.mesh()) {
                queue.wake(mesh);
            }
        });
        let ours = labels::made_by(Controller::Secret);
        let certificates =
            Watch::applied_by(Controller::Secret, Filter::labels(&ours), runtime.wake_labelled());
        let certificates = runtime.applier_for(certificates.optional());
        let issued = Filter::labels(format!("{ours},{}={ISSUED_CA}", labels::CONTENT));
        let issued = Watch::applied_by(Controller::Secret, issued, runtime.wake_labelled());
        Self {
            staged: runtime.applier(Filter::labels(staged::selector()).within(&namespace)),
            tokens: runtime.start(tokens.rationed(accounts.clone())),
            issued: runtime.applier_for(issued.rationed(certificates.cache().clone())),
            certificates,
            namespace,
            accounts,
            throttles: Mutex::default(),
        }
    }

    /// Asking for cert-manager makes the watch look for it, so only a mesh that wants trust asks.
    fn snapshot(&self, mesh: &MeshKey, wants_trust: bool) -> Snapshot {
        let accounts = self.accounts.of_mesh(mesh);
        Snapshot {
            namespace: self.namespace.clone(),
            staged: self.staged.live(mesh),
            tokens: accounts.iter().filter_map(|account| self.tokens.get(&account.meta.key)).collect(),
            accounts,
            has_cert_manager: wants_trust && self.certificates.cache().is_installed(),
            certificates: self.certificates.live(mesh),
            issued: self.issued.cache().of_mesh(mesh),
        }
    }

    fn schedule(&self, writes: StagingWrites) -> Vec<Batch> {
        vec![
            self.staged.schedule(writes.staged),
            self.certificates.schedule(writes.certificates),
            self.issued.schedule(writes.issued),
        ]
    }
}

impl Reconciler for Secrets {
    fn plan(&self, pass: &Pass) -> (Vec<Batch>, Report) {
        let mesh = &pass.mesh.key;
        let snapshot = self.snapshot(mesh, pass.mesh.spec.issuer().is_some());
        let (writes, report) =
            secret::plan(pass, &snapshot, self.throttles.lock().entry(mesh.clone()).or_default());
        (self.schedule(writes), report)
    }

    fn sweep(&self, mesh: &MeshKey, _: &Memberships, _: Removal) -> Vec<Batch> {
        self.throttles.lock().remove(mesh);
        self.schedule(secret::sweep(mesh, &self.snapshot(mesh, false)))
    }
}
