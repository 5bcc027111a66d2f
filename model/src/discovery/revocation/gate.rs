//! manifestwork-controller's part: which tokens a reader may be sent, and how far a successor has come.

use super::{
    exposure::has_old_grant,
    phase::{Records, is_waited_for},
};
use crate::discovery::pacing::Delay;
use crate::members::{Member, Pass};
use jiff::{SignedDuration, Timestamp};
use mesh_api::records::{DeliveryRecord, IdentityRecord};
use mesh_api::{Controller, Serial};

/// This is half of the longest time between two rounds, so that no run of rounds keeps a deadline from starting.
const MAX_SENDING: SignedDuration = SignedDuration::from_mins(5);

/// Decides which tokens one reader may be sent. A token that the reader already has always stays.
pub struct Gate<'a> {
    /// `None` where there is no revocation, or msa-controller has not recorded the reader.
    reader: Option<Records<'a>>,
    /// A link that the ledger never had could not be revoked.
    needs_recorded_link: bool,
    /// The reader has come back before its work agent had cleaned up, so an earlier leaver may still read there.
    has_leftovers: bool,
}

impl<'a> Gate<'a> {
    /// `works_are_terminating` says that the works of the reader's earlier membership are still there.
    pub fn of(pass: &Pass<'a>, reader: &Member, works_are_terminating: bool) -> Self {
        let revocation_runs = pass.is_enabled(Controller::Msa) && pass.is_enabled(Controller::Secret);
        let records = if revocation_runs { Records::of(pass, reader) } else { None };
        let is_back_early = works_are_terminating || has_old_grant(pass, reader);
        Self {
            reader: records,
            needs_recorded_link: revocation_runs && pass.mesh.spec.security.discovery.revoke_on_leave,
            has_leftovers: records.is_some() && pass.mesh.status.had_exposure() && is_back_early,
        }
    }

    /// Whether the reader may be sent the token of this identity of `source`.
    pub fn admits(&self, source: Option<&IdentityRecord>, serial: Serial) -> Result<(), Delay> {
        if self.needs_recorded_link && !self.is_recorded(source, serial) {
            return Err(Delay::LinkNotRecorded);
        }
        if self.has_leftovers {
            return Err(Delay::EarlierGrantRemains);
        }
        if self.would_expose(source, serial) {
            return Err(Delay::LeaverReadsSecrets);
        }
        Ok(())
    }

    /// Whether the reader is sent nothing new until it has cleaned up.
    pub fn is_shut(&self) -> bool {
        self.has_leftovers
    }

    /// A view that does not know this identity yet may not know who left, either.
    fn is_recorded(&self, source: Option<&IdentityRecord>, serial: Serial) -> bool {
        let (Some(reader), Some(source)) = (self.reader, source) else { return false };
        let knows_identity = serial == source.serial || source.retiring.contains(&serial);
        knows_identity && reader.identity.links.reads(source.links)
    }

    /// Whether a leaver can still read the Secrets on this reader, and cannot have had this token before.
    fn would_expose(&self, source: Option<&IdentityRecord>, serial: Serial) -> bool {
        let Some(reader) = self.reader.filter(|reader| !reader.is_secured()) else { return false };
        // Say that the reader has been offline since round 1. That round's leaver has the tokens that round 1
        // retires, so sending those tells it nothing. A token that round 2 retires is new to it.
        let is_retiring = source.is_some_and(|source| source.retiring.contains(&serial));
        let is_older_than_the_leavers_round = reader.identity.since.is_none_or(|since| serial < since);
        let leaver_has_it_already = is_retiring && is_older_than_the_leavers_round;
        !leaver_has_it_already
    }
}

/// How far one reader has come with a source's staged Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TokenProgress {
    /// The reader's work does not have the secret yet.
    Unsent,
    /// The reader itself is in the way, and must not keep the deadline from starting.
    Blocked,
    Sent,
    /// The reader's istiod or link agent uses the secret.
    Applied,
}

/// Moves an identity from `Delivering` to `Applying` and on. `staged` is the identity in the staged Secret.
/// `readers` has each of the source's readers.
pub fn progress<'a>(
    pass: &Pass,
    source: &Member,
    staged: Serial,
    readers: impl Iterator<Item = (&'a Member, TokenProgress)>,
) -> Option<DeliveryRecord> {
    let oldest = *pass.identity(source)?.retiring.first()?;
    if staged <= oldest {
        return None;
    }
    let (mut slowest, mut offline) = (TokenProgress::Applied, false);
    for (reader, progress) in readers {
        offline |= reader.is_offline() && progress != TokenProgress::Applied;
        if is_waited_for(pass, reader) {
            slowest = slowest.min(progress);
        }
    }
    let is_overdue = sending_ends(pass, source).is_some_and(|end| end <= pass.now);
    if slowest == TokenProgress::Unsent && !is_overdue {
        return None;
    }
    Some(DeliveryRecord { serial: staged, applied: slowest == TokenProgress::Applied, offline })
}

/// When the deadline starts even though some reader's work lacks the successor. A webhook, a quota or the reader
/// itself can keep it out for good.
pub fn sending_ends(pass: &Pass, source: &Member) -> Option<Timestamp> {
    Some(pass.staged(source)?.handover?.moved? + MAX_SENDING)
}
