//! Spaces out changes to one cluster's remote secret, since each is sent to every peer.
//!
//! A change after a quiet spell goes out at once. Each one that follows closely doubles the wait
//! before the next. The newest state always goes out in the end.

use jiff::{SignedDuration, Timestamp};
use mesh_api::{ClusterName, Digest};
use std::collections::HashMap;

const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const MAX_PAUSE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct Throttle(HashMap<ClusterName, Sent>);

struct Sent {
    content: Digest,
    at: Timestamp,
    pause: SignedDuration,
}

impl Throttle {
    /// The error is the time at which `content` may go out.
    pub fn admit(&mut self, cluster: &ClusterName, content: Digest, now: Timestamp) -> Result<(), Timestamp> {
        let pause = match self.0.get(cluster).map(|sent| (sent, now.duration_since(sent.at).abs())) {
            None => SignedDuration::ZERO,
            Some((sent, _)) if sent.content == content => return Ok(()),
            Some((sent, age)) if age < sent.pause => return Err(now + (sent.pause - age)),
            Some((sent, age)) if age < sent.pause * 2 => (sent.pause * 2).min(MAX_PAUSE),
            Some(_) => FIRST_PAUSE,
        };
        self.0.insert(cluster.clone(), Sent { content, at: now, pause });
        Ok(())
    }

    pub fn retain(&mut self, keep: impl Fn(&ClusterName) -> bool) {
        self.0.retain(|cluster, _| keep(cluster));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(seconds: impl Iterator<Item = i64>) -> Vec<i64> {
        let mut throttle = Throttle::default();
        let at = |second| Timestamp::from_second(second).unwrap();
        seconds
            .filter(|second| throttle.admit(&"a".into(), Digest::of(second), at(*second)).is_ok())
            .collect()
    }

    #[test]
    fn a_change_every_second_goes_out_twice_a_minute() {
        assert_eq!(admitted(0..100), [0, 1, 2, 4, 8, 16, 32, 62, 92]);
    }

    #[test]
    fn a_change_after_a_quiet_spell_goes_out_at_once() {
        assert_eq!(admitted((0..6).chain([100, 101])), [0, 1, 2, 4, 100, 101]);
    }
}
