//! What rbac-controller watches, and its pass.

use crate::{
    grant::{self, Grant},
    reader_role::RoleFlags,
};
use mesh_common::{
    api::GrantRecord,
    apply::{Applier, Written},
    controllers::{Controller, Enabled},
    fleet::Fleet,
    identity::{self, Serial},
    labels,
    membership::Member,
    names::{MeshKey, ObjectKey, is_dns_label},
    ocm::{
        msa::{Addon, Msa},
        work_view::Work,
    },
    runtime::{Pass, Reconciler, Runtime},
    status::{ConditionType, Finding, Reason, Report},
    watch::{Cache, Filter},
};
use std::sync::Arc;

pub struct Grants {
    works: Applier<Work>,
    accounts: Arc<Cache<Msa>>,
    addons: Arc<Cache<Addon>>,
    role: RoleFlags,
}

impl Grants {
    pub fn watch(runtime: &mut Runtime, role: RoleFlags) -> Self {
        Self {
            works: runtime.applier(Filter::labels(labels::made_by(Controller::Rbac))),
            accounts: runtime.watch_labelled(Msa::filter()),
            addons: runtime.watch_for_all(Addon::filter()),
            role,
        }
    }

    /// The cluster reports this itself, and it is only ever used on that cluster.
    fn addon_namespace(&self, member: &Member) -> Result<String, Finding> {
        (Addon::namespace(&self.addons, &member.name)?.filter(|namespace| is_dns_label(namespace)))
            .ok_or_else(|| {
                Reason::Pending
                    .because("waiting for the managed-serviceaccount add-on to report its namespace")
            })
    }

    /// While the add-on is away, the grant stays in its last namespace and still follows the mesh.
    fn grant(&self, pass: &Pass, member: &Member) -> Result<Grant, Finding> {
        let last = || member.grant(pass.mesh)?.namespace.clone();
        let namespace = self.addon_namespace(member).or_else(|why| last().ok_or(why))?;
        let ledger = identity::ledger(pass, member);
        let name = |serial| {
            Ok::<_, Finding>(identity::account(pass, member, &self.accounts, serial)?.meta.key.name.clone())
        };
        let retiring =
            ledger.iter().flat_map(|it| &it.retiring).filter_map(|serial| name(Some(*serial)).ok());
        Ok(Grant { namespace, account: name(ledger.map(|it| it.serial))?, retiring: retiring.collect() })
    }

    /// A work lasts until the cluster has removed the grant.
    fn ungranted(&self, pass: &Pass, member: &Member) -> Option<GrantRecord> {
        let serial =
            successor(pass, member).filter(|_| self.works.cache.get(&work_key(pass, member)).is_none())?;
        Some(GrantRecord { serial: Some(serial), ..GrantRecord::default() })
    }

    /// The finding for a member that somebody reads. Its record moves on only once the cluster has.
    fn check(
        &self,
        pass: &Pass,
        member: &Member,
        grant: Result<Grant, Finding>,
        work: &Written<Work>,
    ) -> (Finding, Option<GrantRecord>) {
        let mut record = member.grant(pass.mesh).cloned();
        let applied = grant.and_then(|grant| {
            let record = record.get_or_insert_default();
            if record.namespace.replace(grant.namespace.clone()) != Some(grant.namespace) {
                record.serial = None;
            }
            record.custom = self.role.is_custom();
            grant::check(work, &self.role)?;
            record.serial = successor(pass, member);
            Ok(())
        });
        // One that never had a grant has no Secret access to lose, and must not hold up a revocation.
        if record.as_ref().is_none_or(|record| record.namespace.is_none()) {
            record = self.ungranted(pass, member);
        }
        let finding = self.addon_namespace(member).and(applied).err().unwrap_or(Reason::Granted.into());
        (member.unless_offline(finding), record)
    }
}

impl Reconciler for Grants {
    async fn converge(&self, pass: &Pass<'_>) -> Report {
        let mesh = pass.mesh;
        let mut report = Report::default();
        let takers = pass.takers(labels::RBAC, ConditionType::AccessGranted, &mut report);
        let (sources, unread): (Vec<_>, Vec<_>) = takers.into_iter().partition(|member| member.is_source);
        let grants: Vec<_> = sources.iter().map(|member| self.grant(pass, member)).collect();

        let desired = (sources.iter().zip(&grants))
            .filter_map(|(member, grant)| Some(grant.as_ref().ok()?.work(mesh, &member.name, &self.role)))
            .collect();
        // A grant whose inputs are missing stays as it is.
        let is_source =
            |cluster: &str| sources.binary_search_by(|member| (*member.name).cmp(cluster)).is_ok();
        let works =
            self.works.converge(&mesh.key, desired, |work| is_source(work.meta.key.namespace())).await;
        report.failed = works.failed;

        for (member, grant) in sources.into_iter().zip(grants) {
            let (finding, record) = self.check(pass, member, grant, &works.get(&work_key(pass, member)));
            report.set(&member.name, ConditionType::AccessGranted, finding);
            report.records_of(&member.name).grant = record;
        }
        for member in unread {
            report.set(&member.name, ConditionType::AccessGranted, Reason::NotRead.into());
            report.records_of(&member.name).grant = self.ungranted(pass, member);
        }
        report
    }

    async fn sweep(&self, mesh: &MeshKey, _: &Fleet, _: &Enabled) -> bool {
        self.works.sweep(mesh).await
    }
}

/// Only during a revocation is anyone waiting to hear which identity is granted.
fn successor(pass: &Pass, member: &Member) -> Option<Serial> {
    identity::ledger(pass, member).filter(|ledger| !ledger.retiring.is_empty()).map(|ledger| ledger.serial)
}

fn work_key(pass: &Pass, member: &Member) -> ObjectKey {
    ObjectKey::namespaced(&member.name, grant::work_name(pass.mesh))
}
