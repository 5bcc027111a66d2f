//! What rbac-controller watches, and its pass.

use crate::{
    grant::{self, Grant},
    reader_role::RoleFlags,
};
use mesh_common::{
    api::GrantRecord,
    apply::Applier,
    controllers::{Controller, Enabled},
    fleet::Fleet,
    identity, labels,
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
        let last = || Some(member.status(pass.mesh)?.grant.as_ref()?.namespace.clone());
        let namespace = self.addon_namespace(member).or_else(|why| last().ok_or(why))?;
        let account = identity::account(pass, member, &self.accounts)?;
        Ok(Grant { namespace, account: account.meta.key.name.clone() })
    }
}

impl Reconciler for Grants {
    async fn converge(&self, pass: &Pass<'_>) -> Report {
        let mesh = pass.mesh;
        let mut report = Report::default();
        let mut grants = Vec::new();
        for member in pass.members() {
            match not_ours_to_grant(member) {
                Some(finding) => report.set(&member.name, ConditionType::AccessGranted, finding),
                None => grants.push((member, self.grant(pass, member))),
            }
        }

        let desired = (grants.iter())
            .filter_map(|(member, grant)| Some(grant.as_ref().ok()?.work(mesh, &member.name, &self.role)))
            .collect();
        // A grant whose inputs are missing stays as it is.
        let granted =
            |cluster: &str| pass.membership.member(cluster).is_some_and(|it| not_ours_to_grant(it).is_none());
        let works = self.works.converge(&mesh.key, desired, |work| granted(work.meta.key.namespace())).await;
        report.failed = works.failed;

        for (member, grant) in grants {
            let work = works.get(&ObjectKey::namespaced(&member.name, grant::work_name(mesh)));
            report.records_of(&member.name).grant = match &grant {
                Ok(grant) => Some(GrantRecord { namespace: grant.namespace.clone() }),
                Err(_) => member.status(mesh).and_then(|status| status.grant.clone()),
            };
            let in_force =
                self.addon_namespace(member).and(grant).and_then(|_| grant::check(&work, &self.role));
            let finding = in_force.err().unwrap_or(Reason::Granted.into());
            report.set(&member.name, ConditionType::AccessGranted, member.unless_offline(finding));
        }
        report
    }

    async fn sweep(&self, mesh: &MeshKey, _: &Fleet, _: &Enabled) -> bool {
        self.works.sweep(mesh).await
    }
}

fn not_ours_to_grant(member: &Member) -> Option<Finding> {
    member.opts_out(labels::RBAC).then(|| Reason::Disabled.into())
}
