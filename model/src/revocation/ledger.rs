//! Which identities each member has. A cluster that may no longer read a source still holds that
//! source's token, and only deleting the identity revokes it.
//!
//! The ledger is recorded before it is acted on. Forgetting a leaver and marking what it exposed are
//! one write, so no crash comes between them.

use crate::{membership::Member, object::Entries, ocm::account::Account, pass::Pass, status::Report};
use jiff::{SignedDuration, Timestamp};
use mesh_api::{
    controllers::Controller,
    labels,
    names::MeshKey,
    records::{Deadline, IdentityRecord, RevocationRecord},
    serial::{SERIAL, Serial},
    status::ClusterStatus,
};
use std::time::Duration;

/// A round that waits for one cluster holds up the next for no longer than this.
const MAX_ROUND_WAIT: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy)]
pub struct Timing {
    /// How long an exposed identity waits for reachable readers that have not applied its successor.
    pub revocation_deadline: Duration,
    /// The least time between the starts of two automatic rounds.
    pub revocation_interval: Duration,
}

pub struct Ledger<'a> {
    /// One for each member, in order.
    pub entries: Vec<(&'a Member, IdentityRecord)>,
    pub revocation: RevocationRecord,
}

impl<'a> Ledger<'a> {
    /// `accounts` is all that the mesh has, sorted by key. They matter where the status was lost.
    pub fn next(pass: &Pass<'a>, timing: &Timing, accounts: &Entries<Account>, report: &mut Report) -> Self {
        let recorded = &pass.mesh.status.revocation;
        let entries = pass.members().iter().map(|member| {
            let record = pass
                .identity(member)
                .cloned()
                .unwrap_or_else(|| first_record(pass, serials(&pass.mesh.key, member, accounts)));
            (member, IdentityRecord { uid: short_uid(member).into(), links: member.links, ..record })
        });
        let mut ledger =
            Self { entries: entries.collect(), revocation: recorded.clone().unwrap_or_default() };
        ledger.revocation.secrets_readable |= reads_secrets(pass);

        let request = pass.meta.request(labels::ROTATE_IDENTITIES);
        let is_requested = request.is_some() && recorded.as_ref().is_some_and(|it| it.request != request);
        ledger.revocation.request = request;
        // Without secret-controller, nobody would move to a successor.
        if !pass.is_enabled(Controller::Secret) {
            ledger.entries.iter_mut().for_each(|(_, record)| record.exposed = false);
            return ledger;
        }
        for (member, record) in &mut ledger.entries {
            if let Some(status) = pass.mesh.status.cluster(&member.name) {
                retire(pass, timing, member, status, record);
            }
            if let Some(deadline) = record.deadline {
                report.requeue_at(deadline.at);
            }
        }
        ledger.expose(pass, accounts, is_requested);
        ledger.start_round(pass, timing, is_requested, report);
        ledger
    }

    fn expose(&mut self, pass: &Pass, accounts: &Entries<Account>, is_requested: bool) {
        let revokes = pass.mesh.spec.security.discovery.revoke_on_leave;
        let losses = if revokes { lost_links(pass) } else { Vec::new() };
        let lost_track = revokes && may_have_unrecorded_losses(pass, accounts);
        let exposes_all = is_requested || lost_track;
        for (member, record) in &mut self.entries {
            // The mesh may have been recreated, and then this agent never saw the first name's account go.
            record.exposed |= revokes
                && record.serial.is_first()
                && member.is_offline()
                && pass.grant(member).is_some_and(|grant| grant.terminating);
        }
        let any_exposed = self.entries.iter().any(|(_, record)| record.exposed);
        self.revocation.first_name_spent |= exposes_all || any_exposed || !losses.is_empty();
        // A token that reads Secrets opens the tokens stored on its cluster, and so on through the
        // mesh. That goes on until the round starts, so it also takes in those who join meanwhile.
        let spreads =
            self.revocation.secrets_readable && (any_exposed || losses.iter().any(|loss| loss.opens_more));
        for (member, record) in &mut self.entries {
            let lost_a_reader = losses.binary_search_by(|loss| loss.source.cmp(&member.name)).is_ok()
                || lost_track && !accounts.in_namespace(&member.name).is_empty();
            record.exposed =
                member.is_source && (exposes_all || revokes && (record.exposed || lost_a_reader || spreads));
            // Its identity is deleted outright, and its name must not come back.
            if lost_a_reader && !member.is_source {
                replace(record, pass.now);
            }
        }
    }

    fn start_round(&mut self, pass: &Pass, timing: &Timing, is_requested: bool, report: &mut Report) {
        if !self.entries.iter().any(|(_, record)| record.exposed) {
            return;
        }
        let is_running = (self.entries.iter())
            .any(|(member, it)| member.is_source && !member.is_offline() && !it.retiring.is_empty());
        let due = self.revocation.started.map(|started| {
            let rested = after(started, timing.revocation_interval);
            if is_running { rested.max(started + MAX_ROUND_WAIT) } else { rested }
        });
        if !is_requested && due.is_some_and(|due| pass.now < due) {
            report.requeue_at(due);
            return;
        }
        for (_, record) in self.entries.iter_mut().filter(|(_, record)| record.exposed) {
            replace(record, pass.now);
        }
        self.revocation.rounds += 1;
        self.revocation.started = Some(pass.now);
        self.revocation.secrets_readable = reads_secrets(pass);
    }
}

fn reads_secrets(pass: &Pass) -> bool {
    let mut grants = pass.mesh.status.cluster_status.iter().flat_map(|status| &status.grant);
    pass.mesh.spec.security.discovery.read_secrets || grants.any(|grant| grant.custom)
}

fn first_record(pass: &Pass, mut existing: Vec<Serial>) -> IdentityRecord {
    existing.sort();
    let newest = existing.last().copied().unwrap_or_default();
    // It may have been a member, and its agent may not have seen the exposed account go.
    let serial = if pass.mesh.status.had_exposure() { newest.successor(pass.now) } else { newest };
    existing.retain(|it| *it < serial);
    let since = (!existing.is_empty()).then_some(serial);
    IdentityRecord { serial, retiring: existing, since, ..IdentityRecord::default() }
}

fn replace(record: &mut IdentityRecord, now: Timestamp) {
    record.retiring.push(record.serial);
    record.since.get_or_insert(Serial::default().successor(now));
    (record.serial, record.exposed) = (record.serial.successor(now), false);
}

/// A mesh that was recreated or restored finds accounts and no ledger. A leaver shows by its own
/// account, but under a topology nothing tells who read whom.
fn may_have_unrecorded_losses(pass: &Pass, accounts: &Entries<Account>) -> bool {
    pass.mesh.status.revocation.is_none()
        && accounts.iter().any(|account| {
            pass.membership.member(account.meta.key.namespace()).is_none()
                || pass.mesh.spec.topology.is_some() && account.meta.created < pass.mesh.created
        })
}

/// A source that some cluster was allowed to read and no longer is.
struct Loss<'a> {
    source: &'a str,
    /// It is still read, or it holds tokens itself. Otherwise deleting its identity is enough.
    opens_more: bool,
}

/// Sorted by source.
fn lost_links<'a>(pass: &Pass<'a>) -> Vec<Loss<'a>> {
    let before: Vec<_> = (pass.mesh.status.cluster_status.iter())
        .filter_map(|status| {
            let (name, record) = (&*status.cluster_name, status.identity.as_ref()?);
            // A cluster that was registered again under its name may be another one.
            Some((name, record.links, pass.membership.member(name).filter(|it| short_uid(it) == record.uid)))
        })
        .collect();
    let mut losses = Vec::new();
    for (source, was, is) in &before {
        let others = || before.iter().filter(|(name, ..)| name != source);
        let still_reads =
            |reader: &Option<&Member>| reader.zip(*is).is_some_and(|(reader, source)| reader.reads(source));
        if others().any(|(_, links, reader)| links.reads(*was) && !still_reads(reader)) {
            let opens_more =
                is.is_some_and(|it| it.is_source) || others().any(|(_, links, _)| was.reads(*links));
            losses.push(Loss { source, opens_more });
        }
    }
    losses
}

/// Drops the retiring identities that nobody needs any more.
fn retire(
    pass: &Pass,
    timing: &Timing,
    member: &Member,
    status: &ClusterStatus,
    record: &mut IdentityRecord,
) {
    let staged = status.staged.as_ref();
    let acknowledged = staged.and_then(|it| it.handover).filter(|handover| handover.to == record.serial);
    let staged = staged.and_then(|it| it.serial);
    match acknowledged {
        Some(handover) if !member.is_source => record.retiring.retain(|_| !handover.secured),
        // Their tokens never left the hub. This keeps rounds from piling up on an offline source.
        Some(_) => record.retiring.retain(|serial| Some(*serial) <= staged),
        None => {}
    }
    let (sent, applied) = match status.delivery {
        _ if !pass.is_enabled(Controller::Manifestwork) => (staged, None),
        Some(delivery) => (Some(delivery.serial), delivery.applied.then_some(delivery.serial)),
        None => (None, None),
    };
    let overdue = record.deadline.filter(|deadline| deadline.at <= pass.now).map(|deadline| deadline.before);
    // Deleting an account revokes nothing while the cluster's agent is away.
    record.retiring.retain(|serial| member.is_offline() || Some(*serial) >= applied.max(overdue));
    record.since = record.since.filter(|_| !record.retiring.is_empty());
    let new = sent.map(|before| Deadline { before, at: after(pass.now, timing.revocation_deadline) });
    let oldest = record.retiring.first();
    record.deadline = [record.deadline, new]
        .into_iter()
        .flatten()
        .find(|it| oldest.is_some_and(|oldest| *oldest < it.before));
}

fn short_uid(member: &Member) -> &str {
    member.meta().uid.get(..8).unwrap_or_default()
}

fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// The serials of a member's accounts, going by their labels.
pub fn serials(mesh: &MeshKey, member: &Member, accounts: &Entries<Account>) -> Vec<Serial> {
    (accounts.in_namespace(&member.name).iter())
        .map(|account| (Serial::parse(account.meta.label(SERIAL)), &account.meta.key.name))
        .filter_map(|(serial, name)| (serial.account_name(mesh) == *name).then_some(serial))
        .collect()
}
