//! Writes one key of a ConfigMap that the link agent owns.

use crate::caches::Caches;
use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams, PostParams};
use mesh_api::{ObjectKey, labels, link};
use mesh_common::client::{Call, Client, requests};
use mesh_model::base::Entry;
use mesh_model::link_agent::{config_maps::LocalConfigMap, objects};
use serde_json::{Value, json};
use std::sync::Arc;

#[derive(Clone)]
pub struct OwnConfigMap {
    pub client: Client,
    pub caches: Caches,
    pub namespace: String,
    pub name: &'static str,
    /// Each replica has a key of its own, so another's write is no conflict.
    pub is_shared: bool,
}

impl OwnConfigMap {
    pub fn live(&self) -> Option<Arc<Entry<LocalConfigMap>>> {
        self.caches.config_maps.get(&ObjectKey::namespaced(&self.namespace, self.name))
    }

    pub async fn set(&self, settings_uid: &str, key: &str, text: &str) -> Result<()> {
        if self.live().is_some() {
            return self.patch_data(json!({key: text})).await;
        }
        let body = serde_json::to_vec(&objects::config_map(settings_uid, self.name, key, text))?;
        let params = PostParams { dry_run: false, field_manager: Some(link::AGENT.into()) };
        self.store(requests::<ConfigMap>(Some(&self.namespace)).create(&params, body)).await
    }

    /// It does nothing if there is no ConfigMap.
    pub async fn patch_data(&self, data: Value) -> Result<()> {
        let Some(live) = self.live() else { return Ok(()) };
        let is_ours = live.meta.label(labels::MANAGED_BY) == Some(labels::PRODUCT);
        ensure!(is_ours, "the ConfigMap {} is someone else's; delete it", self.name);
        let precondition = match self.is_shared {
            true => json!({"uid": live.meta.uid}),
            false => json!({"resourceVersion": live.version.to_string()}),
        };
        let patch = Patch::Merge(json!({"metadata": precondition, "data": data}));
        let params = PatchParams { field_manager: Some(link::AGENT.into()), ..PatchParams::default() };
        self.store(requests::<ConfigMap>(Some(&self.namespace)).patch(self.name, &params, &patch)).await
    }

    async fn store(&self, call: Call) -> Result<()> {
        let (answer, cache) = (self.client.call(call).await?, &self.caches.config_maps);
        cache.record_write(cache.decode(&answer).context("the answer cannot be decoded")?);
        Ok(())
    }
}
