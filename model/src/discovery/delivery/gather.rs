//! Lets secrets that come close together wait for each other, so that their work is written once.

use super::source::{Deliverable, Source};
use crate::{discovery::revocation::handover, members::Pass};
use jiff::{SignedDuration, Timestamp};
use mesh_api::{conditions::Reason, staged::SLOTS_PER_WORK};
use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

/// First secrets that come this close together are one burst.
const FIRST_SECRETS_APART: SignedDuration = SignedDuration::from_secs(1);
/// No first secret waits longer than this for the rest of its burst.
const FIRST_SECRET_PATIENCE: SignedDuration = SignedDuration::from_secs(10);
/// Routine rotations that come this close together are one burst. Tokens that were minted together stay together.
const RENEWALS_APART: SignedDuration = SignedDuration::from_secs(5);

pub const GATHERING: &str = "waiting for more of its peers' secrets";

/// Whom one source's secret waits for.
#[derive(Default)]
pub struct Waits {
    /// Others of its work that are about to be staged for the first time.
    pub for_first_secrets: bool,
    /// The other successors of its work, in a revocation.
    pub for_successors: bool,
    /// The end of a burst of routine rotations. Its readers' present token has far longer to live.
    pub for_renewals: bool,
}

/// Sets each secret's [`Waits`], and returns the times at which those end.
pub fn mark(pass: &Pass, sources: &mut [Source]) -> Vec<Timestamp> {
    let mut ends = renewals(sources, pass.now);
    ends.extend(first_secrets(sources, pass.now));
    ends.extend(successors(pass, sources));
    ends
}

fn secrets<'s, 'a>(sources: &'s mut [Source<'a>]) -> impl Iterator<Item = &'s mut Deliverable<'a>> {
    sources.iter_mut().filter_map(|source| source.secret.as_mut().ok())
}

fn first_secrets(sources: &mut [Source], now: Timestamp) -> Option<Timestamp> {
    let is_missing = |source: &&Source| {
        source.secret.as_ref().is_err_and(|cause| cause.reason == Reason::RemoteSecretMissing)
    };
    let awaited: HashSet<u16> =
        sources.iter().filter(is_missing).filter_map(|source| Some(source.slot? / SLOTS_PER_WORK)).collect();
    let burst_ends = secrets(sources).map(|secret| secret.staged.first_seen).max()? + FIRST_SECRETS_APART;
    // A time far ahead means that the clock was set back.
    if awaited.is_empty() || burst_ends <= now || now + FIRST_SECRET_PATIENCE < burst_ends {
        return None;
    }
    for secret in secrets(sources) {
        secret.waits.for_first_secrets =
            awaited.contains(&secret.group) && now < secret.staged.first_seen + FIRST_SECRET_PATIENCE;
    }
    Some(burst_ends)
}

/// secret-controller records a whole batch at once, and then stages it one Secret at a time.
fn successors(pass: &Pass, sources: &mut [Source]) -> Vec<Timestamp> {
    let mut awaited = HashMap::new();
    for source in sources.iter() {
        let (Ok(secret), Some(record)) = (&source.secret, pass.staged(source.member)) else { continue };
        let ends = record.handover.and_then(|handover| handover.moved).map(|moved| moved + handover::GATHER);
        if let Some(ends) = ends
            && pass.now < ends
            && record.serial.is_some_and(|recorded| secret.serial < recorded)
        {
            awaited.insert(secret.group, ends);
        }
    }
    secrets(sources).for_each(|secret| secret.waits.for_successors = awaited.contains_key(&secret.group));
    awaited.into_values().collect()
}

/// A rotation by itself goes out at once.
fn renewals(sources: &mut [Source], now: Timestamp) -> Vec<Timestamp> {
    let mut renewed: Vec<_> =
        sources.iter_mut().filter_map(|source| source.secret.as_mut().ok().zip(source.renewal)).collect();
    renewed.sort_by_key(|(secret, _)| Reverse(secret.staged.version_seen));
    let [(last, _), (last_but_one, _), ..] = &renewed[..] else { return Vec::new() };
    let (last, last_but_one) = (last.staged.version_seen, last_but_one.staged.version_seen);
    let burst_ends = last + RENEWALS_APART;
    if last_but_one + RENEWALS_APART <= last || burst_ends <= now {
        return Vec::new();
    }
    let mut ends = vec![burst_ends];
    for (secret, renewal) in renewed {
        secret.waits.for_renewals = now < renewal.must_go_out;
        ends.push(renewal.must_go_out);
    }
    ends
}
