//! Reads the local Istio, and writes the report when it changes.

use crate::caches::Caches;
use crate::config_map::OwnConfigMap;
use anyhow::Context;
use k8s_openapi::api::core::v1::Namespace;
use mesh_api::ObjectKey;
use mesh_api::link::{self, AgentReport, GatewayNodes, LocalIstio};
use mesh_common::client::Client;
use mesh_model::base::refusal::Disclosure;
use mesh_model::link_agent::{
    config_maps::LocalConfigMap,
    gateway, istio,
    nodes::{NodeSearch, Searched},
    report,
};
use serde::Deserialize;
use std::time::Duration;
use tokio::time::Instant;

/// Each write travels to the hub, so the writes of a burst are gathered.
const MIN_SPACING: Duration = Duration::from_millis(500);

pub struct Reporter {
    config_map: OwnConfigMap,
    /// The label of our Namespace, which a Role cannot let us watch. `None` until it was read.
    namespace_network: Option<String>,
    next_write: Instant,
}

pub enum Published {
    Done,
    NotBefore(Instant),
}

impl Reporter {
    pub fn new(client: Client, caches: Caches, namespace: String) -> Self {
        let config_map = OwnConfigMap { client, caches, namespace, name: link::REPORT, is_shared: false };
        Self { config_map, namespace_network: None, next_write: Instant::now() }
    }

    pub fn stored(&self) -> Option<AgentReport> {
        match self.config_map.live()?.view.as_deref()? {
            LocalConfigMap::Report(report) => Some(report.clone()),
            _ => None,
        }
    }

    pub async fn read_namespace(&mut self) -> anyhow::Result<()> {
        let namespace =
            self.config_map.client.get::<Namespace>(&ObjectKey::global(&self.config_map.namespace)).await?;
        let namespace = Namespace::deserialize(namespace.context("it does not exist")?)?;
        self.namespace_network = Some(gateway::network_of(&namespace));
        Ok(())
    }

    pub async fn read_nodes(&self, selector: &str) -> anyhow::Result<GatewayNodes> {
        let mut search = NodeSearch::new(selector);
        loop {
            let request = http::Request::get(search.request()).body(Vec::new())?;
            let page = self.config_map.client.text(Ok(request), Disclosure::Full).await?;
            match search.read(page.as_bytes()).ok().context("the answer cannot be decoded")? {
                Searched::Done { addresses } => {
                    return Ok(GatewayNodes::new(selector, !addresses.is_empty()));
                }
                Searched::GoOn(next) => search = next,
            }
        }
    }

    pub fn local_istio(&self, previous: &AgentReport) -> Option<LocalIstio> {
        let reported = previous.istio.as_ref().map(|istio| istio.network.as_str());
        let network = self.namespace_network.as_deref().or(reported).unwrap_or_default();
        let caches = &self.config_map.caches;
        istio::describe(&caches.istiods.all(), &caches.config_maps.all(), network)
    }

    pub async fn publish(&mut self, settings_uid: &str, report: &AgentReport) -> anyhow::Result<Published> {
        if self.stored().as_ref() == Some(report) {
            return Ok(Published::Done);
        }
        if Instant::now() < self.next_write {
            return Ok(Published::NotBefore(self.next_write));
        }
        self.next_write = Instant::now() + MIN_SPACING;
        self.config_map.set(settings_uid, link::REPORT_KEY, &report::to_text(report)).await?;
        Ok(Published::Done)
    }
}
