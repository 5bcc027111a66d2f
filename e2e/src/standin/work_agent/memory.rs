//! What the real agent keeps in its AppliedManifestWork and its queue, and so when it applies again.

use mesh_api::{labels::Labels, ocm::work::ManifestWork};
use mesh_model::standin::report::Outcome;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(1000);

/// A change of any of these leads to an apply at once. Annotations are not among them.
#[derive(Clone, PartialEq)]
pub struct Occasion {
    pub uid: String,
    pub generation: i64,
    pub labels: Labels,
    pub resyncs: u32,
}

#[derive(Clone, Default)]
pub struct Memory {
    /// As it was last read. The real agent has it in a cache too.
    pub work: Option<Arc<ManifestWork>>,
    applied: Option<Occasion>,
    /// The applies in a row that have failed on this occasion.
    failures: u32,
    retry_at: Option<Instant>,
    /// Whether the agent has looked at the objects since it last applied them.
    pub scraped: bool,
    /// Of the work, then. Any change of a work has the agent look again.
    pub scraped_version: Option<String>,
    /// Whether its own status write has put the work in its queue again.
    pub requeued: bool,
    pub tracked: Vec<Outcome>,
}

impl Memory {
    pub fn is_apply_due(&self, occasion: &Occasion) -> bool {
        if self.applied.as_ref() != Some(occasion) {
            return true;
        }
        // The real agent applies and looks side by side, so retries must not starve the looking.
        if !self.scraped {
            return false;
        }
        self.requeued || self.retry_at.is_some_and(|time| time <= Instant::now())
    }

    pub fn record_apply(&mut self, occasion: Occasion, failed: bool) {
        if !failed || self.applied.as_ref() != Some(&occasion) {
            self.failures = 0;
            self.retry_at = None;
        }
        if failed {
            let wait = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures));
            self.retry_at = Some(Instant::now() + wait.min(LONGEST_RETRY));
            self.failures += 1;
        }
        self.applied = Some(occasion);
        self.scraped = false;
        self.requeued = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_change_ends_a_long_back_off() {
        let first = Occasion { uid: "a".into(), generation: 1, labels: Labels::default(), resyncs: 0 };
        let mut memory = Memory::default();
        for _ in 0..40 {
            memory.record_apply(first.clone(), true);
        }
        memory.scraped = true;
        assert!(!memory.is_apply_due(&first));

        let relabelled = Occasion { labels: mesh_api::labels::from_pairs([("a", "b")]), ..first };
        assert!(memory.is_apply_due(&relabelled));
        memory.record_apply(relabelled, true);
        assert!(memory.retry_at.unwrap() <= Instant::now() + FIRST_RETRY);
    }
}
