//! The probing of one link: each way to the source until one works, and then that one once per interval.

use super::source_reader::{Readers, SourceReader};
use crate::metrics::Metrics;
use mesh_api::ClusterName;
use mesh_api::link::{Credential, Failure, Via};
use mesh_model::link_agent::{
    gateway::{self, Checked, Gateway, GatewayCheck},
    proof::{Access, Findings, candidates},
};
use std::{sync::Arc, time::Duration};
use tokio::{
    net::lookup_host,
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};

/// This many requests cover the network, the Services and a few pages of nodes. A longer check goes on later.
const REQUESTS_AT_ONCE: usize = 8;
const DNS_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Context {
    pub readers: Readers,
    pub namespace: String,
    pub interval: Duration,
    pub metrics: Metrics,
    pub findings_changed: Notify,
}

pub struct Probe {
    context: Arc<Context>,
    source: ClusterName,
    listed: Option<Credential>,
    last_good: Option<Access>,
    findings: Findings,
    /// The mesh installs a gateway on the source for this reader.
    expects_gateway: bool,
    gateway_check: GatewayCheck,
}

impl Probe {
    pub fn new(
        context: Arc<Context>,
        source: ClusterName,
        listed: Option<Credential>,
        last_good: Option<Access>,
        expects_gateway: bool,
    ) -> Self {
        let (findings, gateway_check) = Default::default();
        Self { context, source, listed, last_good, findings, expects_gateway, gateway_check }
    }

    pub async fn run(mut self, published: watch::Sender<Findings>) {
        // Links that were proved together are not probed together ever after.
        let mut spread = self.context.interval.mul_f64(fastrand::f64() / 2.0);
        loop {
            let result = self.prove().await;
            self.record(result, &published);
            if self.findings.works_now() {
                self.look_for_gateway(&published).await;
            }
            if self.findings.works_now() {
                sleep(std::mem::take(&mut spread)).await;
                self.rest_while_it_works(&published).await;
            }
            sleep(self.findings.next_probe_in(self.context.interval)).await;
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

    /// A link that still lists the API server does not rest, and so keeps trying the publisher.
    async fn rest_while_it_works(&mut self, published: &watch::Sender<Findings>) {
        let Some(access) = self.last_good.clone().filter(|access| access.endpoint.via != Via::ApiServer)
        else {
            return;
        };
        for checks_gateway in [false, true].into_iter().cycle() {
            sleep(self.context.interval).await;
            let result = match checks_gateway {
                true => self.ask_about_gateway().await,
                false => self.context.readers.probe(&access).await,
            };
            self.record(result, published);
            if result.is_err() {
                return;
            }
        }
    }

    /// Takes the next step of the gateway check.
    async fn ask_about_gateway(&mut self) -> Result<(), Failure> {
        let (context, access) = (self.context.clone(), self.last_good.clone().ok_or(Failure::Other)?);
        match self.step_gateway_check(&context.readers.open(&access)?).await {
            // An answer that is too large to read says nothing against the link.
            Err(Failure::Other) => Ok(()),
            result => result,
        }
    }

    /// Goes on until a gateway that is expected is there, since a new link waits for that, or until the link fails.
    async fn look_for_gateway(&mut self, published: &watch::Sender<Findings>) {
        let began = Instant::now();
        self.gateway_check = GatewayCheck::default();
        loop {
            let result = self.check_gateway().await;
            if !self.expects_gateway || self.findings.gateway == Some(Gateway::Found) {
                return self.publish(published);
            }
            self.record(result, published);
            if self.findings.verdict != Some(Ok(())) {
                return;
            }
            sleep(gateway::next_check_in(began.elapsed(), self.context.interval)).await;
        }
    }

    async fn check_gateway(&mut self) -> Result<(), Failure> {
        for _ in 0..REQUESTS_AT_ONCE {
            self.ask_about_gateway().await?;
            if self.gateway_check == GatewayCheck::default() {
                break;
            }
        }
        Ok(())
    }

    async fn step_gateway_check(&mut self, reader: &SourceReader<'_>) -> Result<(), Failure> {
        let check = std::mem::take(&mut self.gateway_check);
        let answer = reader.read(&check.request(&self.context.namespace)).await?;
        match check.read(&answer)? {
            Checked::Done(gateway) => self.findings.gateway = Some(gateway),
            Checked::GoOn(next) => self.gateway_check = next,
            Checked::FoundIfResolved { network, host_names } => {
                let resolves = any_resolves(&host_names).await;
                self.findings.gateway =
                    Some(if resolves { Gateway::Found } else { Gateway::MissingOn { network } });
            }
        }
        Ok(())
    }

    fn record(&mut self, result: Result<(), Failure>, published: &watch::Sender<Findings>) {
        let (source, before) = (&self.source, self.findings.verdict);
        self.findings.record(result);
        if let Err(failure) = result {
            self.context.metrics.probe_failed(source, failure);
        }
        match (before, self.findings.verdict) {
            (before, now) if before == now => {}
            (_, Some(Err(failure))) => {
                tracing::warn!(%source, cause = <&str>::from(failure), "the link fails")
            }
            (Some(Err(_)), _) => tracing::info!(%source, "the link works again"),
            _ => tracing::debug!(%source, "the link works"),
        }
        self.publish(published);
    }

    fn publish(&self, published: &watch::Sender<Findings>) {
        if *published.borrow() != self.findings {
            published.send_replace(self.findings.clone());
            self.context.findings_changed.notify_one();
        }
    }
}

async fn any_resolves(host_names: &[String]) -> bool {
    for name in host_names {
        if let Ok(Ok(_)) = timeout(DNS_TIMEOUT, lookup_host((name.as_str(), 0))).await {
            return true;
        }
    }
    false
}
