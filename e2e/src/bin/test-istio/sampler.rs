//! Asks istiod again and again whether it has one endpoint of one peer.

use anyhow::Result;
use mesh_e2e::real_istiod::View;
use mesh_e2e::{check, until};
use parking_lot::Mutex;
use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{task::JoinSet, time::sleep};

const PAUSE: Duration = Duration::from_millis(10);

struct Sample {
    at: Instant,
    has_endpoint: bool,
    is_synced: bool,
}

/// It stops when dropped.
pub struct Sampler {
    samples: Arc<Mutex<Vec<Sample>>>,
    _task: JoinSet<()>,
}

pub struct Summary {
    /// Each lasts from the sample before it to the sample after it, so it is an upper bound.
    pub gaps: Vec<Duration>,
    pub unsynced: usize,
    samples: usize,
    /// A shorter gap could have been missed.
    longest_step: Duration,
}

impl Sampler {
    /// istiod must have the endpoint now. A page that it does not serve counts against it.
    pub fn start(view: View, peer: &'static str, address: String) -> Self {
        let first = Sample { at: Instant::now(), has_endpoint: true, is_synced: true };
        let samples = Arc::new(Mutex::new(vec![first]));
        let (taken, mut task) = (samples.clone(), JoinSet::new());
        task.spawn(async move {
            loop {
                let has_endpoint = view.has_endpoint(&address).await.unwrap_or(false);
                let at = Instant::now();
                let is_synced = view.is_synced(peer).await.unwrap_or(false);
                taken.lock().push(Sample { at, has_endpoint, is_synced });
                sleep(PAUSE).await;
            }
        });
        Self { samples, _task: task }
    }

    pub async fn sees_a_gap(&self) -> Result<()> {
        until("a gap", async || check!(self.samples.lock().iter().any(|sample| !sample.has_endpoint))).await
    }

    /// Waits for a new sample that has the endpoint, and sums up those since the last call.
    pub async fn take(&self) -> Result<Summary> {
        let asked = Instant::now();
        until("the gap end", async || {
            let mut samples = self.samples.lock();
            let is_good = |last: &Sample| last.at > asked && last.has_endpoint && last.is_synced;
            anyhow::ensure!(samples.last().is_some_and(is_good), "istiod lacks the endpoint");
            let (summary, last) = (Summary::of(&samples), samples.len() - 1);
            samples.drain(..last);
            Ok(summary)
        })
        .await
    }
}

impl Summary {
    /// The first and the last sample have the endpoint.
    fn of(samples: &[Sample]) -> Self {
        let good: Vec<_> = samples.iter().enumerate().filter(|(_, sample)| sample.has_endpoint).collect();
        let around_gaps = good.windows(2).filter(|pair| pair[1].0 > pair[0].0 + 1);
        Self {
            gaps: around_gaps.map(|pair| pair[1].1.at - pair[0].1.at).collect(),
            unsynced: samples.iter().filter(|sample| !sample.is_synced).count(),
            samples: samples.len(),
            longest_step: samples.windows(2).map(|pair| pair[1].at - pair[0].at).max().unwrap_or_default(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { gaps, unsynced, samples, longest_step } = self;
        write!(f, "gaps {gaps:.2?} in {samples} samples, ")?;
        write!(f, "at most {longest_step:.0?} apart; {unsynced} not synced")
    }
}
