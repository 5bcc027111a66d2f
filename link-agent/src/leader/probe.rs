//! The probing of one link: each way to the source until one works, and then that one once per interval.

use super::source_reader::Readers;
use crate::metrics::Metrics;
use mesh_api::ClusterName;
use mesh_api::link::{Credential, Failure, Via};
use mesh_model::link_agent::{
    outage::{Attempt, Pace},
    proof::{Access, Findings, candidates},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

/// What the probes of links and of gateways share.
pub struct Context {
    pub readers: Readers,
    pub namespace: String,
    pub pace: Pace,
    pub watch_silence: Duration,
    pub metrics: Metrics,
    pub findings_changed: Notify,
}

impl Context {
    pub fn publish<T: Clone + PartialEq>(&self, published: &watch::Sender<T>, findings: &T) {
        if *published.borrow() != *findings {
            published.send_replace(findings.clone());
            self.findings_changed.notify_one();
        }
    }
}

pub struct Probe {
    context: Arc<Context>,
    source: ClusterName,
    listed: Option<Credential>,
    last_good: Option<Access>,
    findings: Findings,
}

impl Probe {
    pub fn new(
        context: Arc<Context>,
        source: ClusterName,
        listed: Option<Credential>,
        last_good: Option<Access>,
    ) -> Self {
        let mut findings = Findings::default();
        findings.has_worked = last_good
            .as_ref()
            .is_some_and(|good| candidates(listed.as_ref(), Some(good)).has_endpoint_of(good));
        Self { context, source, listed, last_good, findings }
    }

    pub async fn run(mut self, published: watch::Sender<Findings>) {
        // Links that were proved together are not probed together ever after.
        let mut share_of_wait = 0.5 + fastrand::f64() / 2.0;
        loop {
            let began = Instant::now();
            // A link that still lists the API server does not rest, and so keeps trying the publisher.
            let result = match self.last_good.as_ref().filter(|_| self.findings.works_now()) {
                Some(access) if access.endpoint.via != Via::ApiServer => {
                    self.context.readers.probe(access).await
                }
                _ => self.prove().await,
            };
            self.record(result, began);
            self.context.publish(&published, &self.findings);
            let wait = self.findings.next_probe_in(self.context.pace);
            sleep(wait.mul_f64(std::mem::replace(&mut share_of_wait, 1.0))).await;
        }
    }

    async fn prove(&mut self) -> Result<(), Failure> {
        let candidates = candidates(self.listed.as_ref(), self.last_good.as_ref());
        let outcome = self.adopt_first_that_works(candidates.described).await;
        self.findings.publisher_failure = outcome.err();
        if outcome.is_ok() || self.adopt_first_that_works(candidates.unpublished).await.is_ok() {
            return Ok(());
        }
        // Whether or not this works, the link is not as the hub describes it.
        let _ = self.adopt_first_that_works(Vec::from_iter(candidates.fallback)).await;
        outcome
    }

    /// Fails as the first did.
    async fn adopt_first_that_works(&mut self, candidates: Vec<Access>) -> Result<(), Failure> {
        let mut first_failure = None;
        for access in candidates {
            match self.context.readers.probe(&access).await {
                Ok(()) => {
                    self.last_good = Some(access.clone());
                    self.findings.proved = Some(access);
                    return Ok(());
                }
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        Err(first_failure.unwrap_or(Failure::Other))
    }

    fn record(&mut self, result: Result<(), Failure>, began: Instant) {
        let (source, before) = (&self.source, self.findings.verdict);
        match result {
            Ok(()) => self.findings.succeed(),
            Err(failure) => {
                self.findings.fail(failure, Attempt { began, ended: Instant::now() }, self.context.pace);
                self.context.metrics.probe_failed(source, failure);
            }
        }
        match (before, self.findings.verdict) {
            (before, now) if before == now => {}
            (_, Some(Err(failure))) => {
                tracing::warn!(%source, cause = <&str>::from(failure), "the link fails")
            }
            (Some(Err(_)), _) => tracing::info!(%source, "the link works again"),
            _ => tracing::debug!(%source, "the link works"),
        }
    }
}
