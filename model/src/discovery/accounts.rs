//! A ManagedServiceAccount for each source, whose token its readers use.

use super::revocation::{
    ledger::{Ledger, MAX_ROUND_WAIT, Timing},
    progress::{self, Progress},
};
use crate::base::{
    Account, Changes, Desired, Entries, Written,
    ocm::account::{AccountBody, addon_namespace, token_expired},
};
use crate::members::{Member, Pass, deletion::Removal};
use crate::status::{Gauge, Report};
use jiff::Timestamp;
use mesh_api::ocm::msa::{Addon, MsaSpec, Rotation};
use mesh_api::records::IdentityRecord;
use mesh_api::serial::SERIAL;
use mesh_api::{ClusterName, ConditionType, Finding, MeshKey, MeshSpec, Reason, Serial, labels};

pub fn plan(pass: &Pass, addons: &Entries<Addon>, timing: &Timing, changes: &mut Changes<Account>) -> Report {
    let mut report = Report::default();
    let live = &changes.live().objects;
    let ledger = Ledger::next(pass, timing, live);
    let progress = Progress::of(pass, &ledger, live);
    report.measure(Gauge::RevocationRounds, None, ledger.revocation.rounds);
    report.measure(Gauge::RevocationsPending, None, progress.pending);
    report.conditions.extend(progress.finding.map(|finding| (ConditionType::Revoked, finding)));
    report.requeue_at(ledger.next_round);
    report.requeue_at(keep_evidence(pass, &ledger, changes));

    for (member, record) in ledger.entries {
        let mut finding = member.not_read();
        if member.is_source {
            let account = want_accounts(pass, member, &record, changes);
            let expiry = addon_namespace(addons, &member.name).and_then(|_| valid_until(&account, pass.now));
            report.requeue_at(expiry.clone().ok());
            finding = token_finding(member, &record, expiry);
        }
        report.requeue_at(record.deadline.map(|deadline| deadline.at));
        report.set(&member.name, ConditionType::TokenIssued, finding);
        report.records_of(&member.name).identity = Some(record);
    }
    report.records.revocation = Some(ledger.revocation);
    report
}

/// Keeps those accounts of a deleted mesh that its policy leaves in place.
pub fn orphan(mesh: &MeshKey, removal: Removal, changes: &mut Changes<Account>) {
    for account in changes.unwanted() {
        let meta = &account.meta;
        match removal {
            // Deleting the account would revoke the tokens that the orphaned links use.
            Removal::Orphan(roster) if removal.orphans(meta.key.namespace()) => {
                let serial = Serial::parse(meta.label(SERIAL));
                let account = desired(mesh, &roster.spec, &meta.key.namespace().into(), serial);
                let _ = changes.apply(account.label(labels::ORPHANED, true));
            }
            Removal::Leftovers if meta.label(labels::ORPHANED).is_some() => drop(changes.keep(&meta.key)),
            _ => {}
        }
    }
}

/// If the status is lost, a leaver's account is all that shows that it left. So the account stays until every
/// exposed identity has a successor on the hub. The leaver's grant does not wait for this.
/// Returns when that wait ends by itself.
fn keep_evidence(pass: &Pass, ledger: &Ledger, changes: &mut Changes<Account>) -> Option<Timestamp> {
    let live = changes.live();
    let lacks_successor = |(member, record): &(&Member, IdentityRecord)| {
        let exists = live.objects.get(&pass.account_key(member, record.serial)).is_some();
        member.is_source && !record.retiring.is_empty() && !exists
    };
    // A successor that the hub refuses may never come.
    let gives_up_at = ledger.revocation.started.map(|started| started + MAX_ROUND_WAIT);
    let awaits_successors =
        ledger.entries.iter().any(lacks_successor) && gives_up_at.is_some_and(|time| pass.now < time);
    let round_is_owed = ledger.has_exposed() || awaits_successors;
    let has_ledger = pass.mesh.status.revocation.is_some();
    for account in live.objects.iter() {
        let is_a_leavers = pass.membership.member(account.meta.key.namespace()).is_none();
        if !has_ledger || (is_a_leavers && round_is_owed) {
            let _ = changes.keep(&account.meta.key);
        }
    }
    if awaits_successors { gives_up_at } else { None }
}

/// Only the recorded ledger is acted on, so that no crash leaves an identity that the ledger does not know.
/// Returns the account that `next` names as the newest.
fn want_accounts(
    pass: &Pass,
    source: &Member,
    next: &IdentityRecord,
    changes: &mut Changes<Account>,
) -> Written<Account> {
    let (to_apply, to_keep) = match pass.identity(source) {
        Some(recorded) => {
            let retiring = recorded.retiring.iter().map(|serial| pass.account_key(source, *serial));
            (Some(recorded.serial), retiring.collect::<Vec<_>>())
        }
        // A first identity can be made without a record, since it has a fixed name.
        None => {
            let existing = changes.live().objects.in_namespace(&source.name).iter();
            (
                Some(next.serial).filter(Serial::is_first),
                existing.map(|account| account.meta.key.clone()).collect(),
            )
        }
    };
    for key in &to_keep {
        let _ = changes.keep(key);
    }
    let applied = to_apply.map(|serial| {
        (serial, changes.apply(desired(&pass.mesh.key, &pass.mesh.spec, &source.name, serial)))
    });
    match applied {
        Some((serial, account)) if serial == next.serial => account,
        _ => changes.keep(&pass.account_key(source, next.serial)),
    }
}

fn desired(mesh: &MeshKey, spec: &MeshSpec, source: &ClusterName, serial: Serial) -> Desired<Account> {
    let validity = spec.security.discovery.token_validity.as_str().to_owned();
    let spec = MsaSpec { rotation: Rotation { enabled: true, validity } };
    Desired::on(source, serial.account_name(mesh), AccountBody { spec }).label(SERIAL, serial).backed_up()
}

/// The token's real expiry, which the cluster may have set sooner than we asked.
fn valid_until(account: &Written<Account>, now: Timestamp) -> Result<Timestamp, Finding> {
    let account = account.as_ref()?;
    let key = &account.meta.key;
    match account.view.as_deref() {
        Some(Account { reported: Some(false), .. }) => Err(Reason::TokenFailed.because(format!(
            "its agent cannot mint a token; see `kubectl -n {} describe managedserviceaccount {}`",
            key.namespace(),
            key.name
        ))),
        Some(Account { expires: Some(expires), .. }) if *expires <= now => Err(token_expired(*expires)),
        Some(Account { expires: Some(expires), .. }) => Ok(*expires),
        _ => Err(Reason::Pending.because("waiting for the managed-serviceaccount agent")),
    }
}

fn token_finding(source: &Member, record: &IdentityRecord, expiry: Result<Timestamp, Finding>) -> Finding {
    let mut finding = source.unless_offline(match expiry {
        Ok(expiry) => Reason::Issued.because(format!("expires {expiry}")),
        Err(cause) => cause,
    });
    if progress::is_pending(record) {
        finding.message.push_str("; the revocation of its exposed identity is pending");
    }
    finding
}
