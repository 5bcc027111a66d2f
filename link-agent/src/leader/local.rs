//! Reads what the report says of the agent's own cluster, as far as no cache has it.

use crate::caches::Caches;
use anyhow::Context;
use k8s_openapi::api::core::v1::Namespace;
use mesh_api::ObjectKey;
use mesh_api::link::{AgentReport, GatewayNodes, LocalIstio};
use mesh_common::client::Client;
use mesh_model::base::refusal::Disclosure;
use mesh_model::link_agent::{
    gateway, istio,
    nodes::{NodeSearch, Searched},
};
use serde::Deserialize;
use std::time::Duration;
use tokio::time::Instant;

pub struct LocalCluster<'a> {
    client: Client,
    caches: &'a Caches,
    namespace: &'a str,
    /// How long an answer is kept.
    interval: Duration,
    /// The label of our Namespace, which a Role cannot let us watch. `None` until it was read.
    namespace_network: Option<String>,
    next_namespace_read: Instant,
    gateway_nodes: Option<GatewayNodes>,
    next_nodes_read: Instant,
}

impl<'a> LocalCluster<'a> {
    pub fn new(client: Client, caches: &'a Caches, namespace: &'a str, interval: Duration) -> Self {
        Self {
            client,
            caches,
            namespace,
            interval,
            namespace_network: None,
            next_namespace_read: Instant::now(),
            gateway_nodes: None,
            next_nodes_read: Instant::now(),
        }
    }

    pub fn istio(&self, previous: &AgentReport) -> Option<LocalIstio> {
        let reported = previous.istio.as_ref().map(|istio| istio.network.as_str());
        let network = self.namespace_network.as_deref().or(reported).unwrap_or_default();
        istio::describe(&self.caches.istiods.all(), &self.caches.config_maps.all(), network)
    }

    pub fn gateway_nodes(&self, previous: &AgentReport) -> Option<GatewayNodes> {
        self.gateway_nodes.as_ref().or(previous.gateway_nodes.as_ref()).cloned()
    }

    pub async fn read_namespace_if_due(&mut self) {
        if self.caches.istiods.all().is_empty() || Instant::now() < self.next_namespace_read {
            return;
        }
        self.next_namespace_read = Instant::now() + self.interval;
        match self.read_network().await {
            Ok(network) => self.namespace_network = Some(network),
            Err(error) => tracing::warn!(%error, "cannot read the agent's Namespace"),
        }
    }

    async fn read_network(&self) -> anyhow::Result<String> {
        let namespace = self.client.get::<Namespace>(&ObjectKey::global(self.namespace)).await?;
        Ok(gateway::network_of(&Namespace::deserialize(namespace.context("it does not exist")?)?))
    }

    /// Returns false if the nodes could not be listed.
    pub async fn read_nodes_if_due(&mut self, selector: Option<&str>) -> bool {
        let Some(selector) = selector else { return true };
        let is_known =
            self.gateway_nodes.as_ref().is_some_and(|nodes| nodes.have_address(selector).is_some());
        if is_known && Instant::now() < self.next_nodes_read {
            return true;
        }
        match self.read_nodes(selector).await {
            Ok(nodes) => self.gateway_nodes = Some(nodes),
            Err(error) => {
                tracing::warn!(%error, "cannot list the nodes; retrying");
                return false;
            }
        }
        self.next_nodes_read = Instant::now() + self.interval;
        true
    }

    async fn read_nodes(&self, selector: &str) -> anyhow::Result<GatewayNodes> {
        let mut search = NodeSearch::new(selector);
        loop {
            let request = http::Request::get(search.request()).body(Vec::new())?;
            let page = self.client.text(Ok(request), Disclosure::Full).await?;
            match search.read(page.as_bytes()).ok().context("the answer cannot be decoded")? {
                Searched::Done { addresses } => {
                    return Ok(GatewayNodes::new(selector, !addresses.is_empty()));
                }
                Searched::GoOn(next) => search = next,
            }
        }
    }
}
