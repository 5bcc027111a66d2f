//! rbac-controller's plan: a ManifestWork for each source, which gives its identity the right to read it.

mod reader_role;
mod work;

pub use reader_role::{ExtraRules, RoleSettings, parse_rules};

use crate::{
    membership::Member,
    object::{Changes, Entries, Live, Owner, Writes},
    ocm::{
        account::{Account, addon_namespace},
        work::Work,
    },
    pass::Pass,
    status::Report,
};
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    controllers::Controller,
    labels,
    names::{MeshKey, ObjectKey, is_dns_label},
    ocm::msa::Addon,
    records::GrantRecord,
    serial::Serial,
};
use work::Grant;

pub struct Snapshot {
    pub works: Live<Work>,
    pub accounts: Entries<Account>,
    pub addons: Entries<Addon>,
}

pub fn plan(pass: &Pass, snapshot: &Snapshot, role: &RoleSettings) -> (Writes<Work>, Report) {
    let mut report = Report::new(pass.now);
    let mut changes = pass.changes(Controller::Rbac, &snapshot.works);
    for member in pass.members() {
        let (finding, record) = if member.opts_out(labels::RBAC) {
            (Reason::Disabled.into(), GrantRecord::default())
        } else if member.is_source {
            grant_source(pass, snapshot, role, member, &mut changes)
        } else {
            (Reason::NotRead.into(), without_grant(pass, snapshot, member))
        };
        report.set(&member.name, ConditionType::AccessGranted, finding);
        report.records_of(&member.name).grant = Some(record);
    }
    (changes.prune(), report)
}

/// For a mesh that is gone.
pub fn sweep(mesh: &MeshKey, snapshot: &Snapshot) -> Writes<Work> {
    Changes::new(Owner { controller: Controller::Rbac, mesh: mesh.clone() }, &snapshot.works).prune()
}

/// The record moves on only once the cluster has applied the grant.
fn grant_source(
    pass: &Pass,
    snapshot: &Snapshot,
    role: &RoleSettings,
    source: &Member,
    changes: &mut Changes<Work>,
) -> (Finding, GrantRecord) {
    let key = work_key(pass, source);
    let mut record = pass.grant(source).cloned().unwrap_or_default();
    let reported = reported_namespace(snapshot, source);
    // While the add-on is away, the grant stays in its last namespace and still follows the mesh.
    let namespace = reported.clone().or_else(|cause| record.namespace.clone().ok_or(cause));

    let applied = match namespace.and_then(|namespace| grant(pass, snapshot, source, namespace)) {
        Ok(grant) => {
            if record.namespace.as_ref() != Some(&grant.namespace) {
                record.namespace = Some(grant.namespace.clone());
                record.serial = None;
            }
            record.custom = role.is_custom();
            work::check(&changes.apply(grant.work(pass.mesh, &source.name, role)), role)
        }
        // A grant whose inputs are missing stays as it is.
        Err(cause) => {
            let _ = changes.keep(&key);
            Err(cause)
        }
    };
    if applied.is_ok() {
        record.serial = successor(pass, source);
    }
    // One that never had a grant has no Secret access to lose, and must not delay a revocation.
    if record.namespace.is_none() {
        record = without_grant(pass, snapshot, source);
    }
    record.terminating = snapshot.works.objects.get(&key).is_some_and(|work| work.meta.deleting);

    let finding = reported.and(applied).err().unwrap_or(Reason::Granted.into());
    (source.unless_offline(finding), record)
}

/// The cluster reports this itself, and it is only ever used on that cluster.
fn reported_namespace(snapshot: &Snapshot, source: &Member) -> Result<String, Finding> {
    match addon_namespace(&snapshot.addons, &source.name)? {
        Some(namespace) if is_dns_label(namespace) => Ok(namespace.into()),
        _ => {
            Err(Reason::Pending
                .because("waiting for the managed-serviceaccount add-on to report its namespace"))
        }
    }
}

fn grant(pass: &Pass, snapshot: &Snapshot, source: &Member, namespace: String) -> Result<Grant, Finding> {
    let identity = pass.identity(source);
    let name = |serial| {
        pass.account(&snapshot.accounts, source, serial).map(|account| account.meta.key.name.clone())
    };
    let retiring = identity.iter().flat_map(|identity| &identity.retiring);
    Ok(Grant {
        namespace,
        account: name(identity.map(|identity| identity.serial))?,
        retiring: retiring.filter_map(|serial| name(Some(*serial)).ok()).collect(),
    })
}

/// The record of a member that is to have no grant. Its work lasts until the cluster has removed the grant.
fn without_grant(pass: &Pass, snapshot: &Snapshot, member: &Member) -> GrantRecord {
    match snapshot.works.objects.get(&work_key(pass, member)) {
        Some(_) => GrantRecord::default(),
        None => GrantRecord { serial: successor(pass, member), ..GrantRecord::default() },
    }
}

/// Only during a revocation is anyone waiting to hear which identity is granted.
fn successor(pass: &Pass, member: &Member) -> Option<Serial> {
    pass.identity(member).filter(|identity| !identity.retiring.is_empty()).map(|identity| identity.serial)
}

fn work_key(pass: &Pass, member: &Member) -> ObjectKey {
    ObjectKey::namespaced(&member.name, work::work_name(pass.mesh))
}

#[cfg(test)]
mod tests;
