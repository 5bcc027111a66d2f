//! A ManifestWork for each source, which gives its identity the right to read it.

mod reader_role;
mod work;

pub use reader_role::{ExtraRules, RoleSettings, parse_rules};

use super::mode_change;
use crate::base::{Account, Entries, Live, Work, ocm::account::addon_namespace};
use crate::members::{Member, Pass};
use crate::status::Report;
use crate::work::Works;
use mesh_api::names::is_dns_label;
use mesh_api::ocm::msa::Addon;
use mesh_api::records::{Access, GrantRecord};
use mesh_api::{ConditionType, Finding, Mode, ObjectKey, Reason, Serial};
use work::Grant;

pub struct Snapshot {
    pub works: Live<Work>,
    pub accounts: Entries<Account>,
    pub addons: Entries<Addon>,
}

pub fn plan(pass: &Pass, snapshot: &Snapshot, role: &RoleSettings, works: &mut Works) -> Report {
    let mut report = Report::default();
    for member in pass.members() {
        let (finding, record) = if member.terms.own_rbac {
            (Reason::Disabled.into(), GrantRecord::default())
        } else if member.is_source {
            grant_source(pass, snapshot, role, member, works)
        } else {
            (member.not_read(), without_grant(pass, snapshot, role, member))
        };
        report.requeue_at(pass.identity(member).and_then(|identity| identity.direct_until));
        report.set(&member.name, ConditionType::AccessGranted, finding);
        report.records_of(&member.name).grant = Some(record);
    }
    report
}

/// The record moves on only once the cluster has applied the grant.
fn grant_source(
    pass: &Pass,
    snapshot: &Snapshot,
    role: &RoleSettings,
    source: &Member,
    works: &mut Works,
) -> (Finding, GrantRecord) {
    let key = work_key(pass, source);
    let live = snapshot.works.objects.get(&key);
    let mut record = pass.grant(source).cloned().unwrap_or_default();
    let before = match record.namespace {
        Some(_) => Some(record.access),
        None => live.map(|work| work::access_of(work)),
    };
    record.access = mode_change::next_access(pass, source, before);
    let was_published = record.published || live.is_some_and(|work| work::is_published(work));
    let is_published = matches!(record.access, Access::Narrowing | Access::Relayed)
        && (was_published || before.is_none() || mode_change::has_proved_publisher(pass, source));

    let reported = reported_namespace(snapshot, source);
    // While the add-on is away, the grant stays in its last namespace and still follows the mesh.
    let namespace = reported.clone().or_else(|cause| record.namespace.clone().ok_or(cause));
    let grant = namespace.and_then(|namespace| grant(pass, snapshot, role, source, record.access, namespace));
    let grant = grant.map(|grant| Grant { is_published, ..grant });
    if let Ok(grant) = &grant {
        if record.namespace.as_ref() != Some(&grant.namespace) {
            record.namespace = Some(grant.namespace.clone());
            record.serial = None;
        }
        record.custom = role.is_custom();
    }
    // The other controllers take a Relayed role to open nothing, so they learn of a wider one first.
    let is_unrecorded = record.access == Access::Widening && before != Some(Access::Widening);
    let applied = match grant {
        Ok(grant) if !is_unrecorded => work::check(&works.apply(grant.work(&source.name)), role),
        // A grant whose inputs are missing stays as it is.
        other => {
            let _ = works.keep(&key);
            other.and(Err(Reason::Pending.because("recording its new role")))
        }
    };
    // Until the cluster has applied it, the wide role of an earlier grant is still in force.
    record.published = is_published && (applied.is_ok() || record.published || before.is_none());
    if applied.is_ok() {
        note_applied(pass, source, &mut record);
    }
    // A source that never had a grant has no Secret access to lose, and must not delay a revocation.
    if record.namespace.is_none() {
        record = without_grant(pass, snapshot, role, source);
    }
    record.terminating = live.is_some_and(|work| work.meta.deleting);

    let finding = reported.and(applied).err().unwrap_or(Reason::Granted.into());
    (source.unless_offline(finding), record)
}

fn note_applied(pass: &Pass, source: &Member, record: &mut GrantRecord) {
    record.serial = successor(pass, source);
    match record.access {
        Access::Narrowing => {
            record.access = Access::Relayed;
            record.narrowed = Some(pass.now);
        }
        Access::Widening => {
            record.access = Access::Direct;
            record.narrowed = None;
        }
        Access::Direct | Access::Relayed => {}
    }
}

/// The cluster reports the namespace itself, so it is only ever used on that cluster.
fn reported_namespace(snapshot: &Snapshot, source: &Member) -> Result<String, Finding> {
    match addon_namespace(&snapshot.addons, &source.name)? {
        Some(namespace) if is_dns_label(namespace) => Ok(namespace.into()),
        _ => {
            Err(Reason::Pending
                .because("waiting for the managed-serviceaccount add-on to report its namespace"))
        }
    }
}

fn grant<'a>(
    pass: &Pass<'a>,
    snapshot: &Snapshot,
    settings: &'a RoleSettings,
    source: &Member,
    access: Access,
    namespace: String,
) -> Result<Grant<'a>, Finding> {
    if source.settings.share.is_some() && pass.mode() == Mode::Direct {
        return Err(Reason::ShareNotEnforced.because(
            "spec.share needs a publisher, which manifestwork-controller delivers; turn that on, or remove spec.share",
        ));
    }
    let identity = pass.identity(source);
    let name = |serial| {
        pass.account(&snapshot.accounts, source, serial).map(|account| account.meta.key.name.clone())
    };
    let retiring = identity.iter().flat_map(|identity| &identity.retiring);
    Ok(Grant {
        mesh: pass.mesh,
        mode: pass.mode(),
        is_published: false,
        allows_publisher: access != Access::Direct || mode_change::has_publishers(pass),
        settings,
        access,
        namespace,
        account: name(identity.map(|identity| identity.serial))?,
        retiring: retiring.filter_map(|serial| name(Some(*serial)).ok()).collect(),
    })
}

/// The record of a member that is to have no grant. Its work lasts until the cluster has removed the grant.
fn without_grant(pass: &Pass, snapshot: &Snapshot, role: &RoleSettings, member: &Member) -> GrantRecord {
    match snapshot.works.objects.get(&work_key(pass, member)) {
        Some(work) => {
            GrantRecord { access: work::access_of(work), custom: role.is_custom(), ..GrantRecord::default() }
        }
        None => {
            let access = if pass.mode() == Mode::Relayed { Access::Relayed } else { Access::Direct };
            GrantRecord { serial: successor(pass, member), access, ..GrantRecord::default() }
        }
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
