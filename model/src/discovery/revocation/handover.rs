//! secret-controller's part: the *handover*, in which a source's staged Secret moves to its successor.

use super::phase::{Phase, Records, is_waited_for};
use crate::base::Meta;
use crate::discovery::{
    mode_change,
    pacing::{BATCH_TIMEOUT, SUCCESSORS_APART},
};
use crate::members::{Member, Pass};
use jiff::{SignedDuration, Timestamp};
use mesh_api::records::{HandoverRecord, StagedRecord};
use mesh_api::staged::SLOTS_PER_WORK;
use mesh_api::{Finding, Mode, Reason, labels};
use std::collections::BTreeMap;

/// An API server accepts a token for up to ten seconds after its ServiceAccount has gone.
const TOKEN_CACHE: SignedDuration = SignedDuration::from_secs(20);

/// One member, before and after [`plan`].
pub struct Handover<'a> {
    pub member: &'a Member,
    /// What secret-controller is to record next.
    pub record: StagedRecord,
    /// Set while the staged identity is a retiring one.
    pub successor: Option<Successor<'a>>,
    /// What keeps the member from moving to that successor, apart from its turn.
    pub waits_for: Option<Finding>,
}

pub struct Successor<'a> {
    pub account: Result<&'a Meta, Finding>,
    /// Whether a remote secret can be made with the successor's token.
    pub usable: Result<(), Finding>,
}

/// Updates each member's record. Returns the times at which the answer changes by itself.
pub fn plan(pass: &Pass, handovers: &mut [Handover]) -> Vec<Timestamp> {
    let mut timers = Vec::new();
    for handover in handovers.iter_mut() {
        timers.extend(handover.secure(pass));
    }
    let awaited = || handovers.iter().filter(|handover| is_waited_for(pass, handover.member));
    timers.extend(awaited().filter_map(|handover| pass.identity(handover.member)?.secure_by));

    // This is the barrier: a leaver could read the successors' tokens on a member that is not secured.
    if let Some(unsecured) =
        awaited().find(|handover| !handover.is_secured(pass)).map(|handover| handover.member)
    {
        let message = format!(
            "its new token waits until {} has taken Secret access from its exposed identity",
            unsecured.name
        );
        for handover in handovers.iter_mut().filter(|handover| handover.is_ready_to_move()) {
            handover.waits_for = Some(Reason::Pending.because(&message));
        }
        return timers;
    }
    // A batch is done when its old identities are gone, since its records go with them.
    let last_move = awaited().filter_map(|handover| handover.record.handover?.moved).max();
    let batch_ends = last_move.map(|moved| moved + BATCH_TIMEOUT).filter(|end| pass.now < *end);
    let started = pass.mesh.status.revocation.as_ref().and_then(|revocation| revocation.started);
    let gathering_ends = started.map(|started| started + SUCCESSORS_APART).filter(|end| pass.now < *end);
    timers.extend(batch_ends.into_iter().chain(gathering_ends));

    // Each new direct secret makes an istiod rebuild that peer. Behind the link agent, istiod sees no change.
    let is_paced = mode_change::direct_readers(pass).is_none_or(|readers| !readers.is_empty());
    let allowed = match (is_paced, batch_ends) {
        (false, _) => usize::MAX,
        (true, None) => 1,
        (true, Some(_)) => 0,
    };
    let batches = batches(handovers, gathering_ends.is_some());
    batches.into_iter().take(allowed).flatten().for_each(|handover| handover.move_to_successor(pass.now));
    timers
}

/// The sources that can move, by the work that carries them. The longest exposed come first.
fn batches<'h, 'a>(handovers: &'h mut [Handover<'a>], is_gathering: bool) -> Vec<Vec<&'h mut Handover<'a>>> {
    let mut by_work = BTreeMap::<u16, Vec<&mut Handover>>::new();
    for handover in
        handovers.iter_mut().filter(|handover| handover.successor.is_some() && !handover.member.is_offline())
    {
        by_work.entry(handover.record.slot / SLOTS_PER_WORK).or_default().push(handover);
    }
    let mut batches = Vec::new();
    for mut batch in by_work.into_values() {
        // A source that needs a person is not about to be ready.
        let is_coming =
            |handover: &&mut Handover| handover.waits_for.as_ref().is_some_and(|cause| !cause.is_fault());
        if is_gathering && batch.iter().any(is_coming) {
            continue;
        }
        batch.retain(|handover| handover.is_ready_to_move());
        if !batch.is_empty() {
            batches.push(batch);
        }
    }
    batches.sort_by_key(|batch| batch.iter().map(|handover| handover.record.serial).min());
    batches
}

impl Handover<'_> {
    /// Moves the identity from `Securing` to `Queued`. Returns when that happens by itself, if it does.
    fn secure(&mut self, pass: &Pass) -> Option<Timestamp> {
        let records = Records::of(pass, self.member)?;
        if matches!(Phase::of_oldest(&records, pass.now), Phase::Current | Phase::Exposed) {
            return None;
        }
        let granted = self.check_granted(pass, &records);
        let moved = records.handover().and_then(|handover| handover.moved);
        let mut record = HandoverRecord { to: records.identity.serial, secured: granted.is_ok(), moved };
        let mut timer = None;
        let user_grants = pass.user_grants(self.member);
        if records.has_relayed_rights {
            record.secured = true;
        } else if user_grants
            && pass.mode() == Mode::Direct
            && !pass.mesh.spec.security.discovery.read_secrets
        {
            // The user's role is taken to be no wider than the mesh asks for.
            record.secured = true;
        } else if user_grants && !self.member.is_source {
            // There is no successor for the user to label. The identity is deleted, which takes a moment.
            // Such a member never moves, so `moved` is free to say when that wait began.
            record.moved = if self.member.is_offline() { None } else { moved.or(Some(pass.now)) };
            timer = record.moved.map(|deleted| deleted + TOKEN_CACHE);
            record.secured = timer.is_some_and(|dead_by| dead_by <= pass.now);
        }
        self.record.handover = Some(record);
        if let Some(successor) = &self.successor {
            self.waits_for = granted.and(successor.usable.clone()).err();
        }
        timer
    }

    /// The answer goes by the record as it is about to be written.
    fn is_secured(&self, pass: &Pass) -> bool {
        Records::of(pass, self.member)
            .is_none_or(|records| Records { staged: Some(&self.record), ..records }.is_secured())
    }

    fn is_ready_to_move(&self) -> bool {
        self.successor.is_some() && self.waits_for.is_none() && !self.member.is_offline()
    }

    /// Records the move from `Queued` to `Delivering`. The pass that finds the record stages the token.
    fn move_to_successor(&mut self, now: Timestamp) {
        if let Some(handover) = &mut self.record.handover {
            self.record.serial = Some(handover.to);
            handover.moved = Some(now);
        }
    }

    /// Whether the successor has its rights, and the retiring identities have lost Secrets.
    fn check_granted(&self, pass: &Pass, records: &Records) -> Result<(), Finding> {
        if !pass.user_grants(self.member) {
            return match pass.grant(self.member).and_then(|grant| grant.serial) {
                Some(granted) if granted == records.identity.serial => Ok(()),
                _ => Err(Reason::Pending.because("waiting for its new identity's grant")),
            };
        }
        let Some(successor) = &self.successor else { return Ok(()) };
        let account = successor.account.clone()?;
        if account.label(labels::GRANTED) == Some("true") {
            return Ok(());
        }
        Err(Reason::WaitingForGrant.because(format!(
            "grant its new ServiceAccount and take Secret access from the old one, then run `kubectl -n {} label \
             managedserviceaccount {} {}=true`",
            account.key.namespace(),
            account.key.name,
            labels::GRANTED
        )))
    }
}
