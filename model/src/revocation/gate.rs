//! Delivery's part in revocation: where a token may go, and how far a successor has come.

use crate::{membership::Member, pass::Pass};
use mesh_api::{
    controllers::Controller,
    records::{DeliveryRecord, IdentityRecord},
    serial::Serial,
};

/// Which tokens one reader may be sent.
pub struct Gate<'a> {
    ledger: Option<&'a IdentityRecord>,
    /// A link that the ledger never had could not be revoked.
    needs_ledger: bool,
    /// While a leaver can still read the Secrets on this reader: the first serial that is new to it.
    open_since: Option<Serial>,
    is_still_leaving: bool,
}

impl<'a> Gate<'a> {
    pub fn of(pass: &Pass<'a>, reader: &Member, works_are_terminating: bool) -> Self {
        let revocation_runs = pass.is_enabled(Controller::Msa) && pass.is_enabled(Controller::Secret);
        let ledger = pass.identity(reader).filter(|_| revocation_runs);
        let handover = pass.staged(reader).and_then(|staged| staged.handover);
        let is_secured =
            |ledger: &IdentityRecord| handover.is_some_and(|it| it.to == ledger.serial && it.secured);
        Self {
            ledger,
            is_still_leaving: ledger.is_some()
                && pass.mesh.status.had_exposure()
                && is_still_leaving(pass, reader, works_are_terminating),
            needs_ledger: revocation_runs && pass.mesh.spec.security.discovery.revoke_on_leave,
            open_since: ledger.filter(|ledger| !is_secured(ledger)).and_then(|ledger| ledger.since),
        }
    }

    /// The error says what the secret waits for.
    pub fn admits(&self, source: Option<&IdentityRecord>, serial: Serial) -> Result<(), &'static str> {
        let is_retiring = source.is_some_and(|ledger| ledger.retiring.contains(&serial));
        // A view that does not know this identity yet may not know who left, either.
        let is_recorded = self.ledger.zip(source).is_some_and(|(reader, source)| {
            reader.links.reads(source.links) && (is_retiring || source.serial == serial)
        });
        if self.needs_ledger && !is_recorded {
            Err("waiting for msa-controller to record its links")
        } else if self.is_still_leaving {
            Err("new tokens wait until it has removed its earlier grant")
        } else if self.open_since.is_some_and(|since| !is_retiring || serial >= since) {
            // One that is retiring from a later round is still new to this leaver.
            Err("new tokens wait until its exposed identity has lost Secret access")
        } else {
            Ok(())
        }
    }
}

/// It left and came back before its agent had cleaned up, so a leaver may still read there.
pub fn is_still_leaving(pass: &Pass, reader: &Member, works_are_terminating: bool) -> bool {
    works_are_terminating || pass.grant(reader).is_some_and(|grant| grant.terminating)
}

/// How far one reader has come with a source's remote secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Receipt {
    /// The reader's work does not hold the secret yet.
    Unsent,
    /// The reader itself is in the way, and must not keep the deadline from starting.
    Blocked,
    Sent,
    Applied,
}

/// `Some` once the work of each reachable reader holds a successor of the source's oldest identity.
pub fn progress(
    pass: &Pass,
    source: &Member,
    serial: Serial,
    receipt: impl Fn(&Member) -> Receipt,
) -> Option<DeliveryRecord> {
    let oldest = *pass.identity(source)?.retiring.first()?;
    if serial <= oldest {
        return None;
    }
    let mut applied = true;
    for reader in pass.members().iter().filter(|reader| reader.reads(source) && !reader.is_offline()) {
        match receipt(reader) {
            Receipt::Unsent => return None,
            Receipt::Blocked | Receipt::Sent => applied = false,
            Receipt::Applied => {}
        }
    }
    Some(DeliveryRecord { serial, applied })
}
