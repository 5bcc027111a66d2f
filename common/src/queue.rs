//! Decides when each key's next pass runs.
//!
//! kube's controller cannot run a pass for an object that is gone, which is how we sweep without a
//! finalizer, and has no backoff per object.

use jiff::Timestamp;
use parking_lot::Mutex;
use std::{collections::HashMap, hash::Hash, time::Duration};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

/// Lets changes that come together share a pass. Later ones do not push it back, so nothing starves.
pub const GATHER: Duration = Duration::from_millis(15);
/// A key rests for as long as its pass took beyond this, so a busy one leaves time for the rest.
const QUICK_PASS: Duration = Duration::from_millis(200);
const MAX_REST: Duration = Duration::from_millis(250);
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Timers run on a monotonic clock and expiry on the wall clock, so a long wait is checked again.
const MAX_WAIT: Duration = Duration::from_secs(600);
/// A key that is due within this counts as queued. One that is due later only waits for a timer.
const SOON: Duration = Duration::from_secs(2);

/// How long to wait after this many failures in a row, counted from zero.
pub fn backoff(earlier_failures: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(earlier_failures)).min(MAX_BACKOFF)
}

/// What a finished pass asks for. A change wakes the key sooner in any case.
#[derive(Clone, Copy, Debug, Default)]
pub struct Next {
    pub after: Option<Duration>,
    pub failed: bool,
    /// The key's object is gone.
    pub forget: bool,
}

impl Next {
    pub fn run_within(&mut self, wait: Duration) {
        self.after = Some(self.after.map_or(wait, |after| after.min(wait)));
    }

    pub fn run_at(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time {
            let wait = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
            self.run_within(wait.min(MAX_WAIT));
        }
    }

    /// Asks for whatever `other` does, too.
    pub fn include(&mut self, other: Self) {
        self.failed |= other.failed;
        self.after = self.after.into_iter().chain(other.after).min();
    }
}

pub struct Queue<K> {
    schedules: Mutex<HashMap<K, Schedule>>,
    changed: Notify,
}

#[derive(Default)]
struct Schedule {
    due: Option<Instant>,
    running_since: Option<Instant>,
    rests_until: Option<Instant>,
    failures: u32,
}

impl Schedule {
    fn due_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn starts_at(&self) -> Option<Instant> {
        if self.running_since.is_some() {
            return None;
        }
        let due = self.due?;
        Some(self.rests_until.map_or(due, |rested| due.max(rested)))
    }
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self { schedules: Mutex::default(), changed: Notify::new() }
    }
}

impl<K: Clone + Eq + Hash> Queue<K> {
    pub fn wake(&self, key: K) {
        self.schedules.lock().entry(key).or_default().due_by(Instant::now() + GATHER);
        self.changed.notify_one();
    }

    pub fn wake_all(&self) {
        let due = Instant::now() + GATHER;
        self.schedules.lock().values_mut().for_each(|schedule| schedule.due_by(due));
        self.changed.notify_one();
    }

    /// How many keys are running, or about to.
    pub fn depth(&self) -> usize {
        let soon = Instant::now() + SOON;
        let is_queued = |schedule: &&Schedule| {
            schedule.running_since.is_some() || schedule.due.is_some_and(|due| due < soon)
        };
        self.schedules.lock().values().filter(is_queued).count()
    }

    /// Waits for the key that has been due longest. It is not handed out again before [`Self::done`].
    pub async fn next(&self) -> K {
        loop {
            let first = {
                let mut schedules = self.schedules.lock();
                let waiting = schedules
                    .iter_mut()
                    .filter_map(|(key, schedule)| Some((schedule.starts_at()?, key, schedule)));
                match waiting.min_by_key(|(start, ..)| *start) {
                    Some((start, key, schedule)) if start <= Instant::now() => {
                        schedule.due = None;
                        schedule.running_since = Some(Instant::now());
                        return key.clone();
                    }
                    first => first.map(|(start, ..)| start),
                }
            };
            match first {
                Some(start) => drop(timeout_at(start, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn done(&self, key: &K, next: Next) {
        let mut schedules = self.schedules.lock();
        let Some(schedule) = schedules.get_mut(key) else { return };
        let now = Instant::now();
        schedule.rests_until = schedule
            .running_since
            .take()
            .map(|since| now + (now - since).saturating_sub(QUICK_PASS).min(MAX_REST));
        if next.failed {
            schedule.due_by(now + backoff(schedule.failures));
            schedule.failures = schedule.failures.saturating_add(1);
        } else {
            schedule.failures = 0;
        }
        if let Some(after) = next.after {
            schedule.due_by(now + after);
        }
        if next.forget && schedule.due.is_none() {
            schedules.remove(key);
        }
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn wait_for_next(queue: &Queue<&'static str>) -> Option<(&'static str, Duration)> {
        let began = Instant::now();
        let key = tokio::time::timeout(Duration::from_secs(3600), queue.next()).await.ok()?;
        Some((key, began.elapsed()))
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_runs_once_at_a_time_and_misses_no_change() {
        let queue = Queue::default();
        queue.wake("a");
        queue.wake("a");
        assert_eq!(wait_for_next(&queue).await, Some(("a", GATHER)));
        queue.wake("a");
        assert_eq!(wait_for_next(&queue).await, None);
        queue.done(&"a", Next { forget: true, ..Next::default() });
        assert_eq!(wait_for_next(&queue).await, Some(("a", MAX_REST)));
        queue.done(&"a", Next { forget: true, ..Next::default() });
        queue.wake_all();
        assert_eq!(wait_for_next(&queue).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_up_to_a_limit() {
        let queue = Queue::default();
        queue.wake("a");
        let mut waits = Vec::new();
        for _ in 0..40 {
            waits.push(wait_for_next(&queue).await.unwrap().1);
            queue.done(&"a", Next { failed: true, ..Next::default() });
        }
        assert_eq!(waits[1..4], [FIRST_BACKOFF, FIRST_BACKOFF * 2, FIRST_BACKOFF * 4]);
        assert_eq!(waits[39], MAX_BACKOFF);
    }
}
