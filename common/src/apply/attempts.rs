//! What one mesh's earlier writes have shown: which objects fail, and which clusters are slow.

use crate::client::OVERDUE_AFTER;
use crate::queue::backoff;
use mesh_api::{ClusterName, Digest, ObjectKey};
use mesh_model::base::{Obstacle, object::Mutation};
use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};
use tokio::time::Instant;

/// How long a cluster counts as slow after its last write. The slots for slow clusters are few, and one that
/// has recovered must not wait for them for ever.
const SLOW_FOR: Duration = Duration::from_secs(60);

/// The cluster that an object is for. The few objects that are for none count as one more cluster.
pub type Cluster = Option<ClusterName>;

#[derive(Default)]
pub struct Attempts {
    failures: HashMap<ObjectKey, Failure>,
    pub mutations: HashMap<ObjectKey, Mutation>,
    /// The clusters whose last write was overdue.
    slow: HashMap<Cluster, Slow>,
}

struct Failure {
    obstacle: Obstacle,
    /// The digest of what was to be written. Any other content is tried at once.
    content: Digest,
    earlier_failures: u32,
    retry_at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slow {
    /// The cluster's last write ended at this time.
    Idle(Instant),
    InFlight,
}

impl Attempts {
    pub fn obstacles(&self) -> HashMap<ObjectKey, Obstacle> {
        self.failures.iter().map(|(key, failure)| (key.clone(), failure.obstacle.clone())).collect()
    }

    pub fn has_failed(&self, key: &ObjectKey) -> bool {
        self.failures.contains_key(key)
    }

    /// When this write may be tried again, if that is still to come.
    pub fn backs_off_until(&self, key: &ObjectKey, content: impl Fn() -> Digest) -> Option<Instant> {
        let failure = self.failures.get(key)?;
        (Instant::now() < failure.retry_at && failure.content == content()).then_some(failure.retry_at)
    }

    pub fn slow(&self, cluster: &Cluster) -> Option<Slow> {
        self.slow
            .get(cluster)
            .copied()
            .filter(|slow| !matches!(slow, Slow::Idle(ended) if ended.elapsed() >= SLOW_FOR))
    }

    pub fn went_to_background(&mut self, cluster: &Cluster) {
        self.slow.insert(cluster.clone(), Slow::InFlight);
    }

    /// Notes the end of a write that went on in the background.
    pub fn returned(&mut self, cluster: &Cluster, took: Duration) {
        match took < OVERDUE_AFTER {
            true => self.slow.remove(cluster),
            false => self.slow.insert(cluster.clone(), Slow::Idle(Instant::now())),
        };
    }

    pub fn succeeded(&mut self, key: ObjectKey, mutation: Option<Mutation>) {
        self.failures.remove(&key);
        match mutation {
            Some(mutation) => self.mutations.insert(key, mutation),
            None => self.mutations.remove(&key),
        };
    }

    pub fn failed(&mut self, key: ObjectKey, content: Digest, obstacle: Obstacle) {
        let earlier_failures =
            self.failures.get(&key).map_or(0, |failure| failure.earlier_failures.saturating_add(1));
        let retry_at = Instant::now() + backoff(earlier_failures);
        self.failures.insert(key, Failure { obstacle, content, earlier_failures, retry_at });
    }

    /// Forgets the failures of objects whose write is no longer due.
    pub fn retain(&mut self, due: &HashSet<&ObjectKey>) {
        self.failures.retain(|key, _| due.contains(key));
    }

    pub fn has_writes_in_flight(&self) -> bool {
        self.slow.values().any(|slow| *slow == Slow::InFlight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failed_write_waits_longer_each_time_unless_its_content_changes() {
        let (mut attempts, key) = (Attempts::default(), ObjectKey::global("a"));
        let (old, new) = (Digest::of("old"), Digest::of("new"));
        for millis in [200, 400, 800] {
            attempts.failed(key.clone(), old, Obstacle::Foreign);
            let wait = Duration::from_millis(millis);
            assert_eq!(attempts.backs_off_until(&key, || old), Some(Instant::now() + wait));
            assert_eq!(attempts.backs_off_until(&key, || new), None);
            tokio::time::advance(wait).await;
            assert_eq!(attempts.backs_off_until(&key, || old), None);
        }
        assert_eq!(attempts.obstacles(), [(key, Obstacle::Foreign)].into());
        attempts.retain(&HashSet::new());
        assert!(attempts.obstacles().is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_cluster_is_slow_until_one_of_its_writes_is_quick() {
        let (mut attempts, cluster) = (Attempts::default(), Some("a".into()));
        attempts.went_to_background(&cluster);
        assert_eq!(attempts.slow(&cluster), Some(Slow::InFlight));
        attempts.returned(&cluster, OVERDUE_AFTER);
        assert_eq!(attempts.slow(&cluster), Some(Slow::Idle(Instant::now())));
        tokio::time::advance(SLOW_FOR).await;
        assert_eq!(attempts.slow(&cluster), None);
        attempts.went_to_background(&cluster);
        attempts.returned(&cluster, OVERDUE_AFTER / 2);
        assert_eq!(attempts.slow(&cluster), None);
    }
}
