//! Decides when a source's remote secret moves from an exposed identity to its successor.

use crate::{membership::Member, object::Meta, pass::Pass, status::Report};
use jiff::SignedDuration;
use mesh_api::{
    conditions::{Finding, Reason},
    controllers::Controller,
    labels,
    records::{HandoverRecord, IdentityRecord, StagedRecord},
};

/// Each new token makes every reader's istiod rebuild that peer.
const AT_ONCE: usize = 4;
/// How long one batch may hold up the next, when some reader is slow to apply it.
const BATCH_PATIENCE: SignedDuration = SignedDuration::from_secs(60);
/// An API server accepts a token for up to ten seconds after its ServiceAccount has gone.
const TOKEN_CACHE: SignedDuration = SignedDuration::from_secs(20);

pub struct Source<'a> {
    pub member: &'a Member,
    /// As this pass will write it.
    pub record: StagedRecord,
    /// Set while the staged identity is a retiring one.
    pub successor: Option<Successor<'a>>,
    /// What keeps it from moving to that successor.
    pub waits_for: Option<Finding>,
}

pub struct Successor<'a> {
    pub account: Result<&'a Meta, Finding>,
    /// Whether a remote secret can be made with its token.
    pub usable: Result<(), Finding>,
}

/// Updates the record of each source that is in a round, and says what it waits for.
pub fn plan(pass: &Pass, sources: &mut [Source], report: &mut Report) {
    for source in sources.iter_mut() {
        let Some(ledger) = pass.identity(source.member).filter(|ledger| !ledger.retiring.is_empty()) else {
            continue;
        };
        let granted = check_granted(pass, source, ledger);
        let is_harmless = !grants_are_ours(pass, source) && !pass.mesh.spec.security.discovery.read_secrets;
        let moved = pass
            .staged(source.member)
            .and_then(|it| it.handover)
            .filter(|it| it.to == ledger.serial)
            .and_then(|it| it.moved);
        let mut handover =
            HandoverRecord { to: ledger.serial, secured: granted.is_ok() || is_harmless, moved };
        // There is no successor for the user to mark. Its identity was deleted, which takes a moment.
        if !source.member.is_source && !grants_are_ours(pass, source) && !is_harmless {
            handover.moved = (!source.member.is_offline()).then(|| moved.unwrap_or(pass.now));
            let dead_by = handover.moved.map(|since| since + TOKEN_CACHE);
            report.requeue_at(dead_by);
            handover.secured = dead_by.is_some_and(|time| time <= pass.now);
        }
        source.record.handover = Some(handover);
        source.waits_for = granted.err().filter(|_| source.successor.is_some());
    }
    let reachable = || sources.iter().filter(|source| !source.member.is_offline());
    // The leaver would read the new tokens there. One that is offline is sent none until it is secured.
    let unsecured =
        reachable().find(|source| source.record.handover.is_some_and(|it| !it.secured)).map(|it| it.member);
    let batch_ends = (reachable().filter_map(|source| Some(source.record.handover?.moved? + BATCH_PATIENCE)))
        .max()
        .filter(|end| pass.now < *end);
    report.requeue_at(batch_ends);

    // The longest exposed come first. Then by slot, so that a batch shares one work of each reader.
    let mut queue: Vec<_> =
        sources.iter_mut().filter(|it| it.successor.is_some() && it.waits_for.is_none()).collect();
    queue.sort_by_key(|source| (source.record.serial, source.record.slot));
    let mut room = if batch_ends.is_some() { 0 } else { AT_ONCE };
    for source in queue {
        source.waits_for = source.successor.as_ref().and_then(|successor| successor.usable.clone().err());
        if source.waits_for.is_some() || source.member.is_offline() {
            continue;
        }
        if let Some(unsecured) = unsecured {
            source.waits_for = Some(Reason::Pending.because(format!(
                "its new token waits until {} has taken Secret access from its exposed identity",
                unsecured.name
            )));
        } else if let Some(handover) = source.record.handover.as_mut().filter(|_| room > 0) {
            // Only recorded for now. The pass that finds the record stages the token.
            (source.record.serial, handover.moved, room) = (Some(handover.to), Some(pass.now), room - 1);
        }
    }
}

fn grants_are_ours(pass: &Pass, source: &Source) -> bool {
    pass.is_enabled(Controller::Rbac) && !source.member.opts_out(labels::RBAC)
}

fn check_granted(pass: &Pass, source: &Source, ledger: &IdentityRecord) -> Result<(), Finding> {
    if grants_are_ours(pass, source) {
        let applied = pass.grant(source.member).and_then(|grant| grant.serial);
        let waiting = || Reason::Pending.because("waiting for its new identity's grant");
        return (applied == Some(ledger.serial)).then_some(()).ok_or_else(waiting);
    }
    let Some(successor) = &source.successor else { return Ok(()) };
    let account = successor.account.clone()?;
    (account.label(labels::GRANTED) == Some("true")).then_some(()).ok_or_else(|| {
        Reason::WaitingForGrant.because(format!(
            "grant its new ServiceAccount and take Secret access from the old one, then run `kubectl -n {} label \
             managedserviceaccount {} {}=true`",
            account.key.namespace(),
            account.key.name,
            labels::GRANTED
        ))
    })
}
