//! What a relay sees of istiod's own requests. A probe has a connection of its own, on one replica, and so proves less.

use super::outage::{Attempt, Outage, Pace};
use mesh_api::{ClusterName, link::Failure};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// istiod tries again within a minute, and a try can take as long. After that it has gone elsewhere.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(130);

/// Of two replicas' words, the greater counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Flow {
    /// istiod's watches carry data.
    Flowing,
    /// istiod asks, and has failed for less long than counts.
    Faltering,
    Failing(Failure),
}

/// A source that istiod does not ask for is left out.
pub type Flows = BTreeMap<ClusterName, Flow>;

/// One replica's requests to one source.
#[derive(Default)]
pub struct Traffic {
    open_watches: usize,
    last_watch_ended: Option<Instant>,
    /// By collection, since one can fail while the others flow.
    outages: BTreeMap<String, (Failure, Outage)>,
}

impl Traffic {
    /// Only a watch ends an outage. istiod lists again after each failed one, and that may well succeed.
    pub fn watch_flows(&mut self, collection: &str) {
        self.open_watches += 1;
        self.outages.remove(collection);
    }

    pub fn flowing_watch_ends(&mut self, now: Instant) {
        self.open_watches = self.open_watches.saturating_sub(1);
        self.last_watch_ended = Some(now);
    }

    pub fn fails(&mut self, collection: &str, failure: Failure, attempt: Attempt) {
        let before = self.outages.get(collection).map(|(_, outage)| *outage);
        let before = before.filter(|outage| is_remembered(outage, attempt.ended));
        self.outages.insert(collection.into(), (failure, Outage::after(before, attempt)));
    }

    pub fn flow(&self, now: Instant, pace: Pace) -> Option<Flow> {
        let outages = || self.outages.values().filter(|(_, outage)| is_remembered(outage, now));
        let lasting = outages().filter(|(_, outage)| outage.is_lasting(pace)).map(|(failure, _)| *failure);
        let is_watched = self.open_watches > 0
            || self.last_watch_ended.is_some_and(|ended| now.duration_since(ended) < pace.idle());
        match lasting.min() {
            Some(failure) => Some(Flow::Failing(failure)),
            None if is_watched => Some(Flow::Flowing),
            None => outages().next().map(|_| Flow::Faltering),
        }
    }
}

fn is_remembered(outage: &Outage, now: Instant) -> bool {
    now.duration_since(outage.last_seen) < FORGOTTEN_AFTER
}

/// What the replicas have seen together.
pub fn merge(replicas: impl IntoIterator<Item = Flows>) -> Flows {
    let mut all = Flows::new();
    for (source, flow) in replicas.into_iter().flatten() {
        all.entry(source).and_modify(|worst| *worst = flow.max(*worst)).or_insert(flow);
    }
    all
}

/// Since when a running istiod has asked no replica for each source that it has a remote secret of.
#[derive(Default)]
pub struct Unwatched(BTreeMap<ClusterName, Instant>);

impl Unwatched {
    pub fn follow<'a>(
        &mut self,
        expected: impl Iterator<Item = &'a ClusterName>,
        flows: &Flows,
        now: Instant,
    ) {
        let missing = expected.filter(|source| !flows.contains_key(*source));
        self.0 = missing.map(|source| (source.clone(), self.0.get(source).copied().unwrap_or(now))).collect();
    }

    pub fn with_whether_it_has_lasted(&self, now: Instant, pace: Pace) -> BTreeMap<ClusterName, bool> {
        self.0.iter().map(|(source, since)| (source.clone(), *since + pace.idle() <= now)).collect()
    }

    pub fn next_change(&self, now: Instant, pace: Pace) -> Option<Instant> {
        self.0.values().map(|since| *since + pace.idle()).filter(|time| now < *time).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACE: Pace = Pace { interval: Duration::from_secs(60) };

    #[test]
    fn only_a_failure_that_lasts_counts_and_only_a_watch_of_that_collection_ends_it() {
        let (mut traffic, start) = (Traffic::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let attempt = |began, ended| Attempt { began: at(began), ended: at(ended) };
        assert_eq!(traffic.flow(at(0), PACE), None);
        traffic.fails("pods", Failure::Refused, attempt(0, 0));
        assert_eq!(traffic.flow(at(0), PACE), Some(Flow::Faltering));
        traffic.watch_flows("nodes");
        traffic.fails("pods", Failure::Refused, attempt(39, 39));
        assert_eq!(traffic.flow(at(100), PACE), Some(Flow::Flowing));
        traffic.fails("pods", Failure::Stalled, attempt(39, 40));
        traffic.watch_flows("nodes");
        assert_eq!(traffic.flow(at(100), PACE), Some(Flow::Failing(Failure::Stalled)));
        assert_eq!(traffic.flow(at(170), PACE), Some(Flow::Flowing));

        // A watch that was silent for long, and whose successor flows, was mended.
        traffic.fails("pods", Failure::Stalled, attempt(200, 255));
        assert_eq!(traffic.flow(at(255), PACE), Some(Flow::Flowing));
        traffic.watch_flows("pods");
        (0..3).for_each(|_| traffic.flowing_watch_ends(at(300)));
        assert_eq!([339, 340].map(|now| traffic.flow(at(now), PACE)), [Some(Flow::Flowing), None]);
    }

    #[test]
    fn one_replica_that_fails_outranks_one_that_flows() {
        let replica = |flow| Flows::from([("east".into(), flow)]);
        let failing = Flow::Failing(Failure::Timeout);
        assert_eq!(merge([replica(failing), replica(Flow::Flowing), Flows::new()]), replica(failing));
    }
}
