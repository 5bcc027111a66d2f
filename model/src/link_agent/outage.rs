//! When failures stop being a blip. With the default interval, a fault is reported within two minutes of its start,
//! and one that passes within 40 seconds never is.

use std::time::{Duration, Instant};

/// The link agent's waits, which all follow from how often it looks at what works.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub interval: Duration,
}

impl Pace {
    /// How long something that has worked must fail before it is reported.
    pub fn patience(self) -> Duration {
        self.interval * 2 / 3
    }

    /// The longest wait between two tries, while a failure is not reported yet.
    pub fn recheck(self) -> Duration {
        self.interval / 6
    }

    /// Even the shortest outlasts a name whose first address is dead.
    pub fn request_timeout(self) -> Duration {
        (self.interval / 3).clamp(Duration::from_secs(8), Duration::from_secs(20))
    }

    /// How long istiod may have no watch open, as when it restarts or moves to another replica.
    pub fn idle(self) -> Duration {
        self.patience().max(Duration::from_secs(5))
    }
}

/// One try that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempt {
    pub began: Instant,
    pub ended: Instant,
}

/// Failed tries in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outage {
    began: Instant,
    pub last_seen: Instant,
    pub failures: u32,
}

impl Outage {
    pub fn after(before: Option<Self>, attempt: Attempt) -> Self {
        Self {
            began: before.map_or(attempt.began, |before| before.began),
            last_seen: attempt.ended,
            failures: before.map_or(1, |before| before.failures.saturating_add(1)),
        }
    }

    /// A single failure never counts, however long it took, since a new connection may mend it.
    pub fn is_lasting(self, pace: Pace) -> bool {
        self.failures > 1 && self.last_seen.duration_since(self.began) >= pace.patience()
    }
}
