//! Writes the report when it changes.

use crate::caches::Caches;
use crate::config_map::OwnConfigMap;
use mesh_api::link::{self, AgentReport};
use mesh_common::client::Client;
use mesh_model::link_agent::{config_maps::LocalConfigMap, report};
use std::time::Duration;
use tokio::time::Instant;

/// Each write travels to the hub, so the writes of a burst are gathered.
const MIN_SPACING: Duration = Duration::from_millis(500);

pub struct Reporter {
    config_map: OwnConfigMap,
    next_write: Instant,
}

pub enum Published {
    Done,
    NotBefore(Instant),
}

impl Reporter {
    pub fn new(client: Client, caches: Caches, namespace: String) -> Self {
        let config_map = OwnConfigMap { client, caches, namespace, name: link::REPORT, is_shared: false };
        Self { config_map, next_write: Instant::now() }
    }

    pub fn stored(&self) -> Option<AgentReport> {
        match self.config_map.live()?.view.as_deref()? {
            LocalConfigMap::Report(report) => Some(report.clone()),
            _ => None,
        }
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
