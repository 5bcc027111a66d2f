//! The probing of one link: in full until it works, and then with one request per interval.

use super::source_reader::{Readers, SourceReader};
use crate::metrics::Metrics;
use mesh_api::{
    link::{Credential, Failure},
    names::ClusterName,
};
use mesh_model::agent::{
    gateway,
    proof::{Access, Findings, Gateway, candidates},
};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

/// What all probes share.
pub struct Context {
    pub readers: Readers,
    pub namespace: String,
    /// The lists that prove a link.
    pub lists: Vec<String>,
    /// These must not be forbidden either, but a working link is not asked for them again.
    pub optional_lists: Vec<String>,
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
    /// The source's network, between the two requests of a gateway check.
    network_to_check: Option<String>,
}

impl Probe {
    pub fn new(
        context: Arc<Context>,
        source: ClusterName,
        listed: Option<Credential>,
        last_good: Option<Access>,
    ) -> Self {
        Self { context, source, listed, last_good, findings: Findings::default(), network_to_check: None }
    }

    pub async fn run(mut self, published: watch::Sender<Findings>) {
        // Links that were proved together are not probed together ever after.
        let mut spread = self.context.interval.mul_f64(fastrand::f64() / 2.0);
        loop {
            let result = self.prove().await;
            self.record(result, &published);
            if self.findings.works_now() {
                self.check_gateway_now().await;
                self.publish(&published);
                sleep(std::mem::take(&mut spread)).await;
                self.rest_while_it_works(&published).await;
            }
            sleep(self.findings.next_probe_in(self.context.interval)).await;
        }
    }

    async fn prove(&mut self) -> Result<(), Failure> {
        let candidates = candidates(self.listed.as_ref(), self.last_good.as_ref());
        let mut first_failure = None;
        for access in candidates.described {
            match self.adopt_if_it_works(access).await {
                Ok(()) => return Ok(()),
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        if let Some(fallback) = candidates.fallback {
            // Whether or not this works, the link is not as the hub describes it.
            let _ = self.adopt_if_it_works(fallback).await;
        }
        Err(first_failure.unwrap_or(Failure::Other))
    }

    async fn adopt_if_it_works(&mut self, access: Access) -> Result<(), Failure> {
        let reader = self.context.readers.open(&access)?;
        for list in &self.context.lists {
            reader.check_list(list).await?;
        }
        for list in &self.context.optional_lists {
            reader.check_right(list).await?;
        }
        self.last_good = Some(access.clone());
        self.findings.proved = Some(access);
        Ok(())
    }

    async fn rest_while_it_works(&mut self, published: &watch::Sender<Findings>) {
        let context = self.context.clone();
        for list in context.lists.iter().cycle() {
            for list in [Some(list.as_str()), None] {
                sleep(context.interval).await;
                let result = self.ask_once(list).await;
                self.record(result, published);
                if result.is_err() {
                    return;
                }
            }
        }
    }

    /// Asks for the list, or without one takes the next step of the gateway check.
    async fn ask_once(&mut self, list: Option<&str>) -> Result<(), Failure> {
        let (context, access) = (self.context.clone(), self.last_good.clone().ok_or(Failure::Other)?);
        let reader = context.readers.open(&access)?;
        match list {
            Some(list) => reader.check_list(list).await,
            None => match self.step_gateway_check(&reader).await {
                // An answer that is too large to read says nothing against the link.
                Err(Failure::Other) => Ok(()),
                result => result,
            },
        }
    }

    /// A failure here is left for the next probe to find.
    async fn check_gateway_now(&mut self) {
        self.network_to_check = None;
        if self.ask_once(None).await.is_ok() && self.network_to_check.is_some() {
            let _ = self.ask_once(None).await;
        }
    }

    async fn step_gateway_check(&mut self, reader: &SourceReader<'_>) -> Result<(), Failure> {
        if let Some(network) = self.network_to_check.take() {
            let services = reader.read(&gateway::services_request(&network)).await?;
            self.findings.gateway = Some(gateway::read_gateway(&network, &services)?);
            return Ok(());
        }
        let namespaces = reader.read(&gateway::network_request(&self.context.namespace)).await?;
        self.network_to_check = gateway::read_network(&namespaces)?;
        if self.network_to_check.is_none() {
            self.findings.gateway = Some(Gateway::NotMissing);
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
