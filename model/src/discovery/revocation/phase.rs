//! Where one identity stands. The table in [the parent module](super) says what moves it on.

use crate::discovery::mode_change::has_relayed_rights;
use crate::members::{Member, Pass};
use jiff::Timestamp;
use mesh_api::records::{DeliveryRecord, HandoverRecord, IdentityRecord, StagedRecord};
use mesh_api::{Controller, Serial};

/// Of one source's identities, for readers that are offline. A cluster that keeps leaving starts a round each minute.
const MAX_KEPT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The identity is the cluster's newest, and nobody has its token who should not.
    Current,
    /// Somebody has the newest identity's token who should not, and the identity waits for the next round.
    Exposed,
    /// The identity has a successor, and may still be able to read Secrets.
    Securing,
    /// The identity can read no Secrets, and waits for its cluster's turn to move to the successor.
    Queued,
    /// A successor is staged, and not yet in the work of every reachable reader.
    Delivering,
    /// Every reachable reader's work has the successor, and some reader has yet to apply it.
    Applying,
    /// No reader needs the identity any more, or the deadline has passed.
    Replaced,
    /// No reader has the identity's token: the token never left the hub, or the cluster has no readers left.
    Unused,
}

#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub is_source: bool,
    /// None of the member's identities can read a Secret, so there is nothing to secure.
    pub has_relayed_rights: bool,
    pub identity: &'a IdentityRecord,
    pub staged: Option<&'a StagedRecord>,
    pub delivery: Option<DeliveryRecord>,
}

impl<'a> Records<'a> {
    /// Returns `None` until msa-controller has recorded the member.
    pub fn of(pass: &Pass<'a>, member: &Member) -> Option<Self> {
        let staged = pass.staged(member);
        let delivery = match pass.is_enabled(Controller::Manifestwork) {
            true => pass.delivery(member),
            // The user delivers what is staged, and nobody tells us when that has arrived.
            false => staged.and_then(|staged| staged.serial).map(|serial| DeliveryRecord {
                serial,
                applied: false,
                offline: false,
            }),
        };
        Some(Self {
            is_source: member.is_source,
            has_relayed_rights: has_relayed_rights(pass, member),
            identity: pass.identity(member)?,
            staged,
            delivery,
        })
    }

    /// secret-controller's record, once that has seen the newest identity.
    pub fn handover(&self) -> Option<HandoverRecord> {
        self.staged?.handover.filter(|handover| handover.to == self.identity.serial)
    }

    /// Whether none of the member's retiring identities can read its Secrets.
    pub fn is_secured(&self) -> bool {
        self.has_relayed_rights
            || self.identity.retiring.is_empty()
            || self.handover().is_some_and(|handover| handover.secured)
    }

    /// Until when the oldest identities stay, if a reader that is offline still needs one of them.
    pub fn offline_until(&self) -> Option<Timestamp> {
        if self.delivery?.offline { self.identity.offline_until } else { None }
    }

    fn is_kept_for_offline_readers(&self, serial: Serial) -> bool {
        self.offline_until().is_some()
            && self.identity.retiring.iter().take(MAX_KEPT).any(|kept| *kept == serial)
    }

    /// The newest identity whose token may have left the hub.
    fn staged_serial(&self) -> Option<Serial> {
        self.staged?.serial
    }

    /// Once secret-controller has seen the newest identity, it stages none between that and the staged one.
    fn is_unused(&self, serial: Serial) -> bool {
        let Some(handover) = self.handover() else { return false };
        match (self.is_source, self.staged_serial()) {
            (false, _) => handover.secured,
            (true, None) => true,
            (true, Some(staged)) => staged < serial,
        }
    }
}

/// No step of a round waits for a member that is offline, or that is still `Securing` at its deadline.
pub fn is_waited_for(pass: &Pass, member: &Member) -> bool {
    let is_overdue = |records: Records| {
        !records.is_secured() && records.identity.secure_by.is_some_and(|time| time <= pass.now)
    };
    !member.is_offline() && !Records::of(pass, member).is_some_and(is_overdue)
}

impl Phase {
    /// `serial` is the member's newest identity, or one of its retiring ones.
    pub fn of(serial: Serial, records: &Records, now: Timestamp) -> Self {
        let identity = records.identity;
        if serial == identity.serial {
            return if identity.exposed { Self::Exposed } else { Self::Current };
        }
        if records.is_unused(serial) {
            return Self::Unused;
        }
        if identity.deadline.is_some_and(|deadline| serial < deadline.before && deadline.at <= now) {
            return Self::Replaced;
        }
        match (records.delivery, records.staged_serial()) {
            (Some(delivery), _)
                if serial < delivery.serial
                    && delivery.applied
                    && !records.is_kept_for_offline_readers(serial) =>
            {
                Self::Replaced
            }
            (Some(delivery), _) if serial < delivery.serial => Self::Applying,
            (_, Some(staged)) if serial < staged => Self::Delivering,
            _ if records.is_secured() => Self::Queued,
            _ => Self::Securing,
        }
    }

    /// The phase of the member's oldest identity, which is the furthest along.
    pub fn of_oldest(records: &Records, now: Timestamp) -> Self {
        let identity = records.identity;
        Self::of(identity.retiring.first().copied().unwrap_or(identity.serial), records, now)
    }
}
