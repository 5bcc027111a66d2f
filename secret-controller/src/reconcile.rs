//! What secret-controller watches, and its pass.

use crate::{
    remote::{self, Credential, Source, Throttle, TokenSecret},
    trust::{self, Issuance},
};
use mesh_common::{
    apply::Applier,
    controllers::Enabled,
    fleet::Fleet,
    identity::{self, Serial},
    membership::Member,
    names::MeshKey,
    ocm::msa::Msa,
    runtime::{Pass, Reconciler, Runtime},
    staged::{self, SecretData},
    status::{Finding, Report},
    watch::{Cache, Watch},
};
use parking_lot::Mutex;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub struct Secrets {
    namespace: String,
    staged: Applier<SecretData>,
    accounts: Arc<Cache<Msa>>,
    tokens: Arc<Cache<TokenSecret>>,
    issuance: Issuance,
    throttles: Mutex<HashMap<MeshKey, Throttle>>,
}

impl Secrets {
    pub fn watch(runtime: &mut Runtime) -> Self {
        let namespace = runtime.namespace().to_owned();
        let accounts: Arc<Cache<Msa>> = runtime.watch_labelled(Msa::filter());
        // A token belongs to the account with its name. Its own labels are the cluster's to write.
        let (queue, owners) = (runtime.queue(), accounts.clone());
        let tokens = Watch::new(TokenSecret::filter(), move |old, new| {
            if let Some(mesh) = new.or(old).and_then(|token| owners.get(&token.meta.key)?.meta.mesh()) {
                queue.wake(mesh);
            }
        });
        Self {
            staged: runtime.applier(staged::filter(&namespace)),
            tokens: runtime.start(tokens),
            issuance: Issuance::watch(runtime),
            namespace,
            accounts,
            throttles: Mutex::default(),
        }
    }

    fn credential(
        &self,
        pass: &Pass,
        member: &Member,
        serial: Option<Serial>,
    ) -> Result<Credential, Finding> {
        let account = identity::account(pass, member, &self.accounts, serial)?;
        Ok(Credential { secret: self.tokens.get(&account.meta.key).and_then(|it| it.view.clone()), account })
    }
}

impl Reconciler for Secrets {
    async fn converge(&self, pass: &Pass<'_>) -> Report {
        let mesh = &pass.mesh.key;
        let mut report = Report::default();
        let staged = self.staged.cache.of_mesh(mesh);
        let sources = (pass.members().iter())
            .map(|member| {
                Source::new(pass, member, &self.namespace, &staged, |serial| {
                    self.credential(pass, member, serial)
                })
            })
            .collect();
        let (mut desired, stagings) =
            remote::plan(pass, sources, self.throttles.lock().entry(mesh.clone()).or_default(), &mut report);

        let issued = self.issuance.converge(pass, &mut report).await;
        let (cas, ca_stagings) = trust::plan(pass, issued, &self.namespace, &staged, &mut report);
        desired.extend(cas);

        let last_good: HashSet<_> = stagings
            .iter()
            .map(|staging| staging.key())
            .chain(ca_stagings.iter().map(|it| &it.key))
            .collect();
        let secrets =
            self.staged.converge(mesh, desired, |secret| last_good.contains(&secret.meta.key)).await;
        report.failed |= secrets.failed;
        stagings.into_iter().for_each(|staging| staging.report(pass, &secrets, &mut report));
        ca_stagings.into_iter().for_each(|staging| staging.report(pass, &secrets, &mut report));
        report
    }

    async fn sweep(&self, mesh: &MeshKey, _: &Fleet, _: &Enabled) -> bool {
        self.throttles.lock().remove(mesh);
        self.staged.sweep(mesh).await & self.issuance.sweep(mesh).await
    }
}
