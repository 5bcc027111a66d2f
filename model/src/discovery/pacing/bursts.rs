//! Lets secrets that are staged close together wait for each other, so that their work is written once.

use super::Delay;
use jiff::{SignedDuration, Timestamp};
use std::collections::{HashMap, HashSet};

/// First secrets that come this close together are one burst.
const FIRST_SECRETS_APART: SignedDuration = SignedDuration::from_secs(1);
/// No first secret waits longer than this for the rest of its burst.
const FIRST_SECRET_TIMEOUT: SignedDuration = SignedDuration::from_secs(10);
/// Routine rotations that come this close together are one burst. Tokens that were minted together stay together.
const RENEWALS_APART: SignedDuration = SignedDuration::from_secs(5);

/// One source's staged Secret.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// Which of a reader's works carries the Secret.
    pub group: u16,
    pub first_seen: Timestamp,
    pub changed: Timestamp,
    /// Until when a token that was rotated just now, outside a revocation, may wait for others.
    pub renewal_due: Option<Timestamp>,
    /// Until when the group waits for the source's successor, which is recorded and not yet staged.
    pub successor_due: Option<Timestamp>,
}

pub struct Bursts {
    now: Timestamp,
    /// The groups that are about to get more first secrets.
    first_secrets: HashSet<u16>,
    successors: HashMap<u16, Timestamp>,
    has_renewals: bool,
    /// When the answers change by themselves.
    pub timers: Vec<Timestamp>,
}

impl Bursts {
    /// `incomplete` are the groups in which some source has no staged Secret.
    pub fn of(arrivals: &[Arrival], incomplete: HashSet<u16>, now: Timestamp) -> Self {
        let due = arrivals.iter().filter_map(|arrival| Some((arrival.group, arrival.successor_due?)));
        let successors: HashMap<_, _> = due.filter(|(_, due)| now < *due).collect();
        let mut timers: Vec<_> = successors.values().copied().collect();

        let mut first_secrets = HashSet::new();
        let expects_more = !incomplete.is_empty();
        if expects_more && let Some(end) = first_secrets_end(arrivals, now) {
            first_secrets = incomplete;
            timers.push(end);
        }
        let renewals_end = renewals_end(arrivals).filter(|end| now < *end);
        if let Some(end) = renewals_end {
            timers.extend(arrivals.iter().filter_map(|arrival| arrival.renewal_due).chain([end]));
        }
        Self { now, first_secrets, successors, has_renewals: renewals_end.is_some(), timers }
    }

    /// This delay applies to a reader that has no token of the source yet.
    pub fn delays_first(&self, arrival: &Arrival) -> Option<Delay> {
        let is_young = self.now < arrival.first_seen + FIRST_SECRET_TIMEOUT;
        (is_young && self.first_secrets.contains(&arrival.group)).then_some(Delay::MoreFirstTokens)
    }

    /// secret-controller records a whole batch at once, and then stages it one Secret at a time.
    pub fn delays_successor(&self, arrival: &Arrival) -> Option<Delay> {
        self.successors.contains_key(&arrival.group).then_some(Delay::MoreSuccessors)
    }

    /// This delay applies to a reader whose link to the source works.
    pub fn delays_renewal(&self, arrival: &Arrival) -> Option<Delay> {
        let has_time = arrival.renewal_due.is_some_and(|due| self.now < due);
        (self.has_renewals && has_time).then_some(Delay::MoreRenewals)
    }
}

fn first_secrets_end(arrivals: &[Arrival], now: Timestamp) -> Option<Timestamp> {
    let end = arrivals.iter().map(|arrival| arrival.first_seen).max()? + FIRST_SECRETS_APART;
    // A time far ahead means that the clock was set back.
    (now < end && end <= now + FIRST_SECRET_TIMEOUT).then_some(end)
}

/// A rotation by itself is no burst, and goes out at once.
fn renewals_end(arrivals: &[Arrival]) -> Option<Timestamp> {
    let renewed = arrivals.iter().filter(|arrival| arrival.renewal_due.is_some());
    let mut times: Vec<_> = renewed.map(|arrival| arrival.changed).collect();
    times.sort();
    let [.., last_but_one, last] = times[..] else { return None };
    (last < last_but_one + RENEWALS_APART).then_some(last + RENEWALS_APART)
}
