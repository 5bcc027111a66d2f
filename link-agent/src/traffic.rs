//! Each replica's account of istiod's requests, under its pod's name in one ConfigMap. It is written only on a change.
//!
//! A pod that is killed leaves its account behind. So each new process clears them all, and the living write theirs again.

use crate::caches::Caches;
use crate::config_map::OwnConfigMap;
use crate::relay::Relay;
use anyhow::Result;
use mesh_api::{ObjectKey, link};
use mesh_common::{client::Client, queue::backoff, watch::filled};
use mesh_model::link_agent::{
    config_maps::LocalConfigMap,
    outage::Pace,
    traffic::{self, Flows},
};
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Account {
    config_map: OwnConfigMap,
    pod: String,
}

/// What all replicas have seen. Our `own` counts even if the cluster refuses the ConfigMap.
pub fn of_all_replicas(caches: &Caches, namespace: &str, own: Flows) -> Flows {
    traffic::merge(by_pod(caches, namespace).into_values().chain([own]))
}

fn by_pod(caches: &Caches, namespace: &str) -> BTreeMap<String, Flows> {
    let live = caches.config_maps.get(&ObjectKey::namespaced(namespace, link::TRAFFIC));
    match live.as_ref().and_then(|live| live.view.as_deref()) {
        Some(LocalConfigMap::Traffic(by_pod)) => by_pod.clone(),
        _ => BTreeMap::new(),
    }
}

impl Account {
    pub fn new(client: &Client, caches: &Caches, namespace: &str, pod: &str) -> Self {
        let (client, caches, namespace) = (client.clone(), caches.clone(), namespace.into());
        Self {
            config_map: OwnConfigMap { client, caches, namespace, name: link::TRAFFIC, is_shared: true },
            pod: pod.into(),
        }
    }

    pub async fn keep(self, relay: Arc<Relay>, pace: Pace, stopping: CancellationToken) {
        let (mut has_cleared, mut failures) = (false, 0);
        loop {
            filled(&*self.config_map.caches.config_maps).await;
            let result = match has_cleared {
                _ if stopping.is_cancelled() => Ok(()),
                false => self.clear_all().await,
                true => self.write(relay.flows(pace)).await,
            };
            has_cleared |= result.is_ok();
            failures = if result.is_ok() { 0 } else { failures + 1 };
            // The first failure is most often a race with the other replica to create it.
            if let (Err(error), 2..) = (result, failures) {
                tracing::warn!(%error, "cannot tell the leader of istiod's watches; retrying");
                sleep(backoff(failures).min(pace.recheck())).await;
            }
            sleep(LOOK_EVERY).await;
        }
    }

    pub async fn close(&self) -> Result<()> {
        self.config_map.patch_data(json!({&self.pod: null})).await
    }

    fn stored(&self) -> BTreeMap<String, Flows> {
        by_pod(&self.config_map.caches, &self.config_map.namespace)
    }

    async fn clear_all(&self) -> Result<()> {
        if self.stored().is_empty() { Ok(()) } else { self.config_map.patch_data(Value::Null).await }
    }

    async fn write(&self, flows: Flows) -> Result<()> {
        let OwnConfigMap { caches, namespace, .. } = &self.config_map;
        let is_changed = self.stored().remove(&self.pod).unwrap_or_default() != flows;
        let Some((_, settings_uid)) = caches.settings(namespace).filter(|_| is_changed) else {
            return Ok(());
        };
        match flows.is_empty() {
            true => self.close().await,
            false => self.config_map.set(&settings_uid, &self.pod, &serde_json::to_string(&flows)?).await,
        }
    }
}
