//! Reads the local Istio, and writes the report when it changes.

use crate::caches::Caches;
use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::{Patch, PatchParams, PostParams};
use mesh_api::link::{self, AgentReport, GatewayNodes, LocalIstio};
use mesh_api::{ObjectKey, labels};
use mesh_common::client::{Client, requests};
use mesh_model::base::{Entry, refusal::Disclosure};
use mesh_model::link_agent::{
    config_maps::LocalConfigMap,
    gateway, istio,
    nodes::{NodeSearch, Searched},
    objects, report,
};
use serde::Deserialize;
use serde_json::json;
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

/// Each write travels to the hub, so the writes of a burst are gathered.
const MIN_SPACING: Duration = Duration::from_millis(500);

pub struct Reporter {
    client: Client,
    caches: Caches,
    namespace: String,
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
        Self { client, caches, namespace, namespace_network: None, next_write: Instant::now() }
    }

    pub fn stored(&self) -> Option<AgentReport> {
        match self.entry()?.view.as_deref()? {
            LocalConfigMap::Report(report) => Some(report.clone()),
            _ => None,
        }
    }

    pub async fn read_namespace(&mut self) -> anyhow::Result<()> {
        let namespace = self.client.get::<Namespace>(&ObjectKey::global(&self.namespace)).await?;
        let namespace = Namespace::deserialize(namespace.context("it does not exist")?)?;
        self.namespace_network = Some(gateway::network_of(&namespace));
        Ok(())
    }

    pub async fn read_nodes(&self, selector: &str) -> anyhow::Result<GatewayNodes> {
        let mut search = NodeSearch::new(selector);
        loop {
            let request = http::Request::get(search.request()).body(Vec::new())?;
            let page = self.client.text(Ok(request), Disclosure::Full).await?;
            match search.read(page.as_bytes()).ok().context("the answer cannot be decoded")? {
                Searched::Done { has_address } => return Ok(GatewayNodes::new(selector, has_address)),
                Searched::GoOn(next) => search = next,
            }
        }
    }

    pub fn local_istio(&self, previous: &AgentReport) -> Option<LocalIstio> {
        let reported = previous.istio.as_ref().map(|istio| istio.network.as_str());
        let network = self.namespace_network.as_deref().or(reported).unwrap_or_default();
        istio::describe(&self.caches.istiods.all(), &self.caches.config_maps.all(), network)
    }

    pub async fn publish(&mut self, settings_uid: &str, report: &AgentReport) -> anyhow::Result<Published> {
        if self.stored().as_ref() == Some(report) {
            return Ok(Published::Done);
        }
        if Instant::now() < self.next_write {
            return Ok(Published::NotBefore(self.next_write));
        }
        let config_map = objects::report(settings_uid, &report::to_text(report));
        let config_maps = requests::<ConfigMap>(Some(&self.namespace));
        let field_manager = Some(link::AGENT.to_owned());
        let call = match self.entry() {
            None => config_maps
                .create(&PostParams { dry_run: false, field_manager }, serde_json::to_vec(&config_map)?),
            Some(live) => {
                let is_ours = live.meta.label(labels::MANAGED_BY) == Some(labels::PRODUCT);
                ensure!(is_ours, "the ConfigMap {} is someone else's; delete it", link::REPORT);
                let patch = json!({"metadata": {"resourceVersion": live.version.to_string()}, "data": config_map.data});
                config_maps.patch(
                    link::REPORT,
                    &PatchParams { field_manager, ..PatchParams::default() },
                    &Patch::Merge(patch),
                )
            }
        };
        self.next_write = Instant::now() + MIN_SPACING;
        let answer = self.client.call(call).await?;
        let cache = &self.caches.config_maps;
        cache.record_write(cache.decode(&answer).context("the answer cannot be decoded")?);
        Ok(Published::Done)
    }

    fn entry(&self) -> Option<Arc<Entry<LocalConfigMap>>> {
        self.caches.config_maps.get(&ObjectKey::namespaced(&self.namespace, link::REPORT))
    }
}
