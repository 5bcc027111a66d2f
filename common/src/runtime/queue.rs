//! Decides when each key's next pass runs.
//!
//! kube's controller cannot run a pass for an object that is gone, which is how we sweep without a
//! finalizer, and has no backoff per object.

use parking_lot::Mutex;
use std::{collections::HashMap, hash::Hash, time::Duration};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

/// Lets changes that come together share a pass. Later ones do not push it back, so nothing starves.
const GATHER: Duration = Duration::from_millis(15);
/// A key rests for as long as its pass took beyond this, so a busy one leaves time for the rest.
const QUICK_PASS: Duration = Duration::from_millis(200);
const MAX_REST: Duration = Duration::from_millis(250);
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// What a finished pass asks for. A change wakes the key sooner in any case.
#[derive(Clone, Copy, Debug, Default)]
pub struct Next {
    pub after: Option<Duration>,
    pub failed: bool,
    /// The key's object is gone.
    pub forget: bool,
}

pub struct Queue<K> {
    slots: Mutex<HashMap<K, Slot>>,
    changed: Notify,
}

#[derive(Default)]
struct Slot {
    due: Option<Instant>,
    running_since: Option<Instant>,
    rests_until: Option<Instant>,
    failures: u32,
}

impl Slot {
    fn due_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn starts_at(&self) -> Option<Instant> {
        self.due.filter(|_| self.running_since.is_none()).map(|due| due.max(self.rests_until.unwrap_or(due)))
    }
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self { slots: Mutex::default(), changed: Notify::new() }
    }
}

impl<K: Clone + Eq + Hash> Queue<K> {
    pub fn wake(&self, key: K) {
        self.slots.lock().entry(key).or_default().due_by(Instant::now() + GATHER);
        self.changed.notify_one();
    }

    pub fn wake_all(&self) {
        let due = Instant::now() + GATHER;
        self.slots.lock().values_mut().for_each(|slot| slot.due_by(due));
        self.changed.notify_one();
    }

    /// Waits for the key that has been due longest. It is not handed out again before [`Self::done`].
    pub async fn next(&self) -> K {
        loop {
            let first = {
                let mut slots = self.slots.lock();
                let waiting = slots.iter_mut().filter_map(|(key, slot)| Some((slot.starts_at()?, key, slot)));
                match waiting.min_by_key(|(start, ..)| *start) {
                    Some((start, key, slot)) if start <= Instant::now() => {
                        (slot.due, slot.running_since) = (None, Some(Instant::now()));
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
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(key) else { return };
        let now = Instant::now();
        slot.rests_until = slot
            .running_since
            .take()
            .map(|since| now + (now - since).saturating_sub(QUICK_PASS).min(MAX_REST));
        if next.failed {
            slot.due_by(
                now + FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(slot.failures)).min(MAX_BACKOFF),
            );
        }
        slot.failures = if next.failed { slot.failures.saturating_add(1) } else { 0 };
        if let Some(after) = next.after {
            slot.due_by(now + after);
        }
        if next.forget && slot.due.is_none() {
            slots.remove(key);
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
