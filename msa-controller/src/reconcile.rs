//! What msa-controller watches, and its pass.

use crate::account;
use mesh_common::{
    apply::Applier,
    controllers::Enabled,
    fleet::Fleet,
    names::{MeshKey, ObjectKey},
    ocm::msa::{Addon, Msa},
    runtime::{Pass, Reconciler, Runtime},
    status::{ConditionType, Reason, Report},
    watch::Cache,
};
use std::sync::Arc;

pub struct Identities {
    accounts: Applier<Msa>,
    addons: Arc<Cache<Addon>>,
}

impl Identities {
    pub fn watch(runtime: &mut Runtime) -> Self {
        Self { accounts: runtime.applier(Msa::filter()), addons: runtime.watch_for_all(Addon::filter()) }
    }
}

impl Reconciler for Identities {
    async fn converge(&self, pass: &Pass<'_>) -> Report {
        let mesh = pass.mesh;
        let desired = pass.members().iter().map(|member| account::desired(mesh, &member.name)).collect();
        let accounts = self.accounts.converge(&mesh.key, desired, |_| false).await;

        let mut report = Report { failed: accounts.failed, ..Report::default() };
        for member in pass.members() {
            let account = accounts.get(&ObjectKey::namespaced(&member.name, mesh.key.reader_name()));
            let expiry = Addon::namespace(&self.addons, &member.name)
                .and_then(|_| account::valid_until(&account, pass.now));
            let finding = match expiry {
                Ok(expiry) => {
                    report.wake_by(expiry);
                    Reason::Issued.because(format!("expires {expiry}"))
                }
                Err(finding) => finding,
            };
            report.set(&member.name, ConditionType::TokenIssued, member.unless_offline(finding));
        }
        report
    }

    async fn sweep(&self, mesh: &MeshKey, _: &Fleet, _: &Enabled) -> bool {
        self.accounts.sweep(mesh).await
    }
}
