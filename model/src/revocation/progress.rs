//! Tells the user how far revocation has come.

use super::ledger::{Ledger, serials};
use crate::{
    membership::Member,
    object::Entries,
    ocm::account::Account,
    pass::Pass,
    status::{Gauge, Report},
};
use mesh_api::{
    conditions::{ConditionType, Reason},
    records::IdentityRecord,
};

const CLUSTERS_NAMED: usize = 5;

pub fn is_pending(record: &IdentityRecord) -> bool {
    record.exposed || !record.retiring.is_empty()
}

/// An identity that has left the ledger is revoked only once it is among `accounts` no more.
pub fn report(pass: &Pass, ledger: &Ledger, accounts: &Entries<Account>, report: &mut Report) {
    let lingers = |member: &Member, record: &IdentityRecord| {
        serials(&pass.mesh.key, member, accounts).iter().any(|serial| *serial < record.serial)
            || ledger.revocation.first_name_spent && pass.grant(member).is_some_and(|grant| grant.terminating)
    };
    let mut pending: Vec<_> = ledger
        .entries
        .iter()
        .filter(|(member, record)| is_pending(record) || lingers(member, record))
        .collect();
    let rounds = ledger.revocation.rounds;
    report.measure(Gauge::RevocationRounds, None, rounds);
    report.measure(Gauge::RevocationsPending, None, pending.len());

    pending.sort_by_key(|(member, _)| !member.is_offline());
    let named = pending.iter().take(CLUSTERS_NAMED).map(|(member, record)| match record.deadline {
        _ if member.is_offline() => format!("{} (offline)", member.name),
        _ if record.exposed => format!("{} (in the next round)", member.name),
        Some(deadline) => format!("{} (waiting for its readers until {:.0})", member.name, deadline.at),
        None => member.name.to_string(),
    });
    let finding = match pending.len() {
        0 if rounds == 0 => None,
        0 => Some(Reason::Revoked.because(format!("round {rounds} is complete"))),
        count => Some(Reason::RevocationPending.because(format!(
            "{count} of {} clusters still have an exposed identity: {}",
            ledger.entries.len(),
            named.collect::<Vec<_>>().join(", ")
        ))),
    };
    report.conditions.extend(finding.map(|finding| (ConditionType::Revoked, finding)));
}
