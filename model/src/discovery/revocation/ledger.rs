//! msa-controller's part: the *ledger*, its record of which identities each member has.
//!
//! Forgetting a leaver and marking what it exposed are one write, so no crash comes between them.

use super::{
    exposure::{self, Exposure},
    phase::{Phase, Records, is_waited_for},
};
use crate::base::{Account, Entries};
use crate::discovery::mode_change::{Moved, has_moved};
use crate::members::{Member, Pass};
use jiff::{SignedDuration, Timestamp};
use mesh_api::records::{Access, Deadline, GrantRecord, IdentityRecord, RevocationRecord};
use mesh_api::serial::SERIAL;
use mesh_api::{Controller, Mode, Serial, labels};
use std::time::Duration;

/// A round that waits for one cluster delays the next for no longer than this.
pub const MAX_ROUND_WAIT: SignedDuration = SignedDuration::from_mins(10);

/// How long a reader that is merely offline keeps its links through another cluster's departure.
const OFFLINE_GRACE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy)]
pub struct Timing {
    /// How long an exposed identity waits for reachable readers that have not applied its successor.
    pub revocation_deadline: Duration,
    /// The least time between the starts of two automatic rounds.
    pub revocation_interval: Duration,
}

/// What msa-controller is to record next.
pub struct Ledger<'a> {
    /// Each member has one entry, in order.
    pub entries: Vec<(&'a Member, IdentityRecord)>,
    pub revocation: RevocationRecord,
    /// When the round is due for which identities are `Exposed`.
    pub next_round: Option<Timestamp>,
}

impl<'a> Ledger<'a> {
    /// `accounts` is all that the mesh has on the hub. The accounts matter where the status was lost.
    pub fn next(pass: &Pass<'a>, timing: &Timing, accounts: &Entries<Account>) -> Self {
        let mut ledger = Self::as_recorded(pass, accounts);
        for (member, record) in &mut ledger.entries {
            record.direct_until = direct_until(pass, member, record, timing);
        }
        // Without secret-controller, nobody would move to a successor. A request waits until that is on.
        if !pass.is_enabled(Controller::Secret) {
            ledger.entries.iter_mut().for_each(|(_, record)| record.exposed = false);
            if pass.mesh.status.revocation.is_none() {
                ledger.take_request(pass);
            }
            return ledger;
        }
        let is_requested = ledger.take_request(pass);
        for (member, record) in &mut ledger.entries {
            if let Some(records) = Records::of(pass, member) {
                retire(member, &records, record, timing, pass.now);
            }
        }
        ledger.mark_exposed(pass, accounts, is_requested);
        let leaves_direct = ledger.mark_direct_identities(pass);
        if ledger.has_exposed() {
            // A round does not wait for an absent reader, and would cut the links of those not yet restored.
            let has_absent_member = pass.members().iter().any(|member| member.is_absent);
            let restored = if has_absent_member { pass.restoring_until() } else { None };
            let earliest = if leaves_direct { None } else { ledger.earliest_next_round(pass, timing) };
            match earliest.max(restored) {
                Some(due) if pass.now < due && !is_requested => ledger.next_round = Some(due),
                _ => ledger.start_round(pass, is_requested),
            }
        }
        ledger
    }

    pub fn has_exposed(&self) -> bool {
        self.entries.iter().any(|(_, record)| record.exposed)
    }

    /// The recorded ledger, less the clusters that have left and plus those that have joined.
    fn as_recorded(pass: &Pass<'a>, accounts: &Entries<Account>) -> Self {
        let entries = pass.members().iter().map(|member| {
            let record = match pass.identity(member) {
                Some(record) => record.clone(),
                None => first_record(pass, serials(pass, member, accounts)),
            };
            let uid = if member.is_absent { record.uid.clone() } else { exposure::short_uid(member).into() };
            (member, IdentityRecord { uid, links: member.terms.links, ..record })
        });
        let first =
            || RevocationRecord { relayed: pass.mode() == Mode::Relayed, ..RevocationRecord::default() };
        let mut revocation = pass.mesh.status.revocation.clone().unwrap_or_else(first);
        revocation.secrets_readable |= tokens_read_secrets(pass);
        Self { entries: entries.collect(), revocation, next_round: None }
    }

    /// Notes the `rotate-identities` annotation, and returns whether it has a new value. A value that the mesh
    /// was created with asks for nothing.
    fn take_request(&mut self, pass: &Pass) -> bool {
        let request = pass.meta.request(labels::ROTATE_IDENTITIES);
        let is_new = match &pass.mesh.status.revocation {
            Some(recorded) => request.is_some() && request != recorded.request,
            None => false,
        };
        self.revocation.request = request;
        is_new
    }

    /// Moves identities from `Current` to `Exposed`.
    fn mark_exposed(&mut self, pass: &Pass, accounts: &Entries<Account>, is_requested: bool) {
        let revokes = pass.mesh.spec.security.discovery.revoke_on_leave;
        for (member, record) in &mut self.entries {
            // Switching revocation off also calls off a round that has not started.
            record.exposed =
                revokes && (record.exposed || exposure::reuses_an_old_account(pass, member, record));
        }
        let found = if revokes { Exposure::find(pass, accounts) } else { Exposure::default() };
        let exposes_all = is_requested || found.all_sources || (revokes && self.spreads_to_all(pass, &found));
        if is_requested || found.is_any || self.has_exposed() {
            self.revocation.first_name_spent = true;
        }
        for (member, record) in &mut self.entries {
            let lost_a_reader = found.members.contains(&*member.name);
            match member.is_source {
                true if exposes_all || lost_a_reader => record.exposed = true,
                true => {}
                // Nobody needs a successor, so no round is awaited. But the account's name must not come back.
                false if lost_a_reader => add_successor(record, pass.now),
                false => record.exposed = false,
            }
        }
    }

    /// A token that reads Secrets opens the tokens stored on its cluster, and so on through the mesh. That goes on
    /// until the round starts, so it also takes in those who join meanwhile.
    fn spreads_to_all(&self, pass: &Pass, found: &Exposure) -> bool {
        let tokens_read_secrets = self.revocation.secrets_readable;
        if self.has_exposed() || found.opens_other_tokens {
            return tokens_read_secrets || rights_are_unknown(pass);
        }
        // The role may have been widened just as the last round started without knowing that.
        let did_before =
            pass.mesh.status.revocation.as_ref().is_none_or(|recorded| recorded.secrets_readable);
        let is_in_a_round = self.entries.iter().any(|(_, record)| !record.retiring.is_empty());
        tokens_read_secrets && !did_before && is_in_a_round
    }

    /// Once a mesh has left `Direct`, exposes the identities that could read Secrets. Returns whether it did.
    fn mark_direct_identities(&mut self, pass: &Pass) -> bool {
        let is_ours = |member: &Member| member.is_source && !pass.user_grants(member);
        let grants =
            || pass.members().iter().filter(|member| is_ours(member)).map(|source| pass.grant(source));
        let is_wide = |grant: &GrantRecord| matches!(grant.access, Access::Direct | Access::Widening);
        if pass.mode() == Mode::Direct || grants().flatten().any(is_wide) {
            self.revocation.relayed = false;
            return false;
        }
        // A round does not wait for an offline reader, and an upgrade must not cut its links.
        let has_offline_straggler =
            pass.members().iter().any(|reader| reader.is_offline() && !has_moved(pass, reader));
        if self.revocation.relayed || has_offline_straggler || grants().any(|grant| grant.is_none()) {
            return false;
        }
        self.revocation.relayed = true;
        if !self.revocation.secrets_readable {
            return false;
        }
        for (_, record) in self.entries.iter_mut().filter(|(member, _)| is_ours(member)) {
            record.exposed = true;
            self.revocation.first_name_spent = true;
        }
        true
    }

    /// Returns `None` before the first round.
    fn earliest_next_round(&self, pass: &Pass, timing: &Timing) -> Option<Timestamp> {
        let started = self.revocation.started?;
        let after_interval = after(started, timing.revocation_interval);
        let is_running = (self.entries.iter()).any(|(member, record)| {
            let awaits_only_the_offline = pass
                .delivery(member)
                .is_some_and(|it| it.offline && it.applied && it.serial == record.serial);
            member.is_source
                && is_waited_for(pass, member)
                && !record.retiring.is_empty()
                && !awaits_only_the_offline
        });
        Some(if is_running { after_interval.max(started + MAX_ROUND_WAIT) } else { after_interval })
    }

    /// Moves identities from `Exposed` to `Securing`.
    fn start_round(&mut self, pass: &Pass, is_requested: bool) {
        for (_, record) in self.entries.iter_mut().filter(|(_, record)| record.exposed) {
            // A later round prolongs no earlier one.
            if is_requested || record.retiring.is_empty() {
                record.offline_until = (!is_requested).then(|| pass.now + OFFLINE_GRACE);
            }
            add_successor(record, pass.now);
        }
        self.revocation.rounds += 1;
        self.revocation.started = Some(pass.now);
        self.revocation.secrets_readable = tokens_read_secrets(pass);
    }
}

/// Drops the retiring identities that nobody needs any more, and keeps a deadline for the oldest that stays.
fn retire(member: &Member, records: &Records, next: &mut IdentityRecord, timing: &Timing, now: Timestamp) {
    next.retiring.retain(|serial| match Phase::of(*serial, records, now) {
        Phase::Unused => false,
        // Deleting an account revokes nothing while the cluster's managed-serviceaccount agent is away.
        Phase::Replaced => member.is_offline(),
        _ => true,
    });
    next.secure_by = match records.is_secured() {
        true => None,
        false => next.secure_by.or(Some(after(now, timing.revocation_deadline))),
    };
    let Some(&oldest) = next.retiring.first() else {
        (next.since, next.deadline, next.offline_until) = (None, None, None);
        return;
    };
    next.deadline = match (next.deadline, records.delivery) {
        (Some(running), _) if oldest < running.before => Some(running),
        (_, Some(delivery)) if oldest < delivery.serial => {
            Some(Deadline { before: delivery.serial, at: after(now, timing.revocation_deadline) })
        }
        _ => None,
    };
    // A reader that comes back has the usual time to catch up, but no more than was left.
    if let Some(deadline) = &mut next.deadline {
        deadline.at = match records.offline_until() {
            Some(until) => deadline.at.max(until),
            None => deadline.at.min(after(now, timing.revocation_deadline)),
        };
    }
}

fn add_successor(record: &mut IdentityRecord, now: Timestamp) {
    record.retiring.push(record.serial);
    // Serials come from the clock, so this is the lowest that any cluster's successor can have from now on.
    record.since.get_or_insert(Serial::default().successor(now));
    record.serial = record.serial.successor(now);
    record.exposed = false;
}

/// Makes the record of a member that has just joined, or whose record was lost.
fn first_record(pass: &Pass, mut existing: Vec<Serial>) -> IdentityRecord {
    existing.sort();
    let newest = existing.last().copied().unwrap_or_default();
    // The cluster may have been a member before, and may not have seen the exposed account go.
    let serial = if pass.mesh.status.had_exposure() { newest.successor(pass.now) } else { newest };
    existing.retain(|older| *older < serial);
    let since = if existing.is_empty() { None } else { Some(serial) };
    IdentityRecord { serial, retiring: existing, since, ..IdentityRecord::default() }
}

/// A source waits one revocation deadline for its last readers to move to the link agent.
fn direct_until(pass: &Pass, source: &Member, record: &IdentityRecord, timing: &Timing) -> Option<Timestamp> {
    let is_direct = pass.grant(source).is_some_and(|grant| grant.access.is_direct());
    if !is_direct || Moved::of_readers(pass, source) != Moved::Most {
        return None;
    }
    record.direct_until.or(Some(after(pass.now, timing.revocation_deadline)))
}

/// Just after the status was lost, a Relayed mesh may still have sources with the Direct role.
fn rights_are_unknown(pass: &Pass) -> bool {
    pass.mode() == Mode::Relayed && pass.members().iter().any(|member| pass.grant(member).is_none())
}

/// Whether some member's identity may be able to read Secrets.
fn tokens_read_secrets(pass: &Pass) -> bool {
    let asks_for_secrets = pass.mesh.spec.security.discovery.read_secrets;
    let may_read = |member: &Member| match (pass.grant(member), pass.mode()) {
        // A role that a hub admin chose or widened may cover Secrets, whatever the mesh says.
        (Some(grant), _) if grant.custom => true,
        (_, Mode::Direct) => asks_for_secrets,
        (_, Mode::Relayed) if pass.user_grants(member) => true,
        (Some(grant), Mode::Relayed) => asks_for_secrets && grant.access != Access::Relayed,
        (None, Mode::Relayed) => false,
    };
    pass.members().iter().any(may_read)
}

/// The serials of a member's accounts, going by their labels.
pub fn serials(pass: &Pass, member: &Member, accounts: &Entries<Account>) -> Vec<Serial> {
    let mut serials = Vec::new();
    for account in accounts.in_namespace(&member.name) {
        let serial = Serial::parse(account.meta.label(SERIAL));
        if account.meta.key == pass.account_key(member, serial) {
            serials.push(serial);
        }
    }
    serials
}

fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
