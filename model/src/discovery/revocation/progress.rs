//! Tells the user how far revocation has come.

use super::phase::Records;
use super::{
    exposure::has_old_grant,
    ledger::{Ledger, serials},
};
use crate::base::{Account, Entries};
use crate::members::{Member, Pass};
use mesh_api::records::IdentityRecord;
use mesh_api::{Finding, Reason};

const CLUSTERS_NAMED: usize = 5;

pub struct Progress {
    /// The number of members that still have an exposed identity.
    pub pending: usize,
    /// The mesh's `Revoked` condition, once there is something to say.
    pub finding: Option<Finding>,
}

pub fn is_pending(record: &IdentityRecord) -> bool {
    record.exposed || !record.retiring.is_empty()
}

impl Progress {
    pub fn of(pass: &Pass, ledger: &Ledger, accounts: &Entries<Account>) -> Self {
        // An identity that has left the ledger is revoked only once its account and its grant are gone.
        let lingers = |member: &Member, record: &IdentityRecord| {
            let has_old_account =
                serials(pass, member, accounts).iter().any(|serial| *serial < record.serial);
            has_old_account || (ledger.revocation.first_name_spent && has_old_grant(pass, member))
        };
        let mut pending: Vec<_> = ledger
            .entries
            .iter()
            .filter(|(member, record)| is_pending(record) || lingers(member, record))
            .collect();
        pending.sort_by_key(|(member, _)| !member.is_offline());

        let named: Vec<_> = pending
            .iter()
            .take(CLUSTERS_NAMED)
            .map(|(member, record)| describe(pass, member, record))
            .collect();
        let finding = match (pending.len(), ledger.revocation.rounds) {
            (0, 0) => None,
            (0, round) => Some(Reason::Revoked.because(format!("round {round} is complete"))),
            (count, _) => Some(Reason::RevocationPending.because(format!(
                "{count} of {} clusters still have an exposed identity: {}",
                ledger.entries.len(),
                named.join(", ")
            ))),
        };
        Self { pending: pending.len(), finding }
    }
}

fn describe(pass: &Pass, member: &Member, record: &IdentityRecord) -> String {
    let name = &member.name;
    match record.deadline {
        _ if member.is_offline() => format!("{name} (offline)"),
        _ if record.exposed => format!("{name} (in the next round)"),
        Some(deadline)
            if Records::of(pass, member).is_some_and(|records| records.offline_until().is_some()) =>
        {
            format!(
                "{name} (waiting for an offline reader until {:.0}, unless you run `kubectl mesh revoke`)",
                deadline.at
            )
        }
        Some(deadline) => format!("{name} (waiting for its readers until {:.0})", deadline.at),
        None => name.to_string(),
    }
}
