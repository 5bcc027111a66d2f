//! Waits until the controllers have nothing left to do. It restarts and wakes none of them, since that
//! would heal a lost wake-up before a test could see it.

use crate::{
    Sandbox, check,
    objects::{items, text},
    pages::metric,
    until,
};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::{BTreeMap, btree_map::Entry};

const OBJECTS: &str = "multicluster_mesh_cache_objects{watch=\"";

impl Sandbox {
    /// Returns once every controller that runs has seen all that the hub holds, and has no pass due.
    pub async fn settle(&self) -> Result<()> {
        // One controller can wake another that was already looked at, so two looks have to agree.
        until("the controllers idle", async || {
            check!(
                self.caches_when_idle().await? == self.caches_when_idle().await?,
                "the hub is still changing"
            )
        })
        .await
    }

    /// The size and newest version of each watch, if every cache matches the hub and no pass is due.
    async fn caches_when_idle(&self) -> Result<BTreeMap<String, (usize, u64)>> {
        let replicas = self.replicas.lock().clone();
        let mut pages = Vec::new();
        for replica in &replicas {
            let (page, name) = (replica.metrics().await?, replica.controller.name());
            ensure!(metric(&page, "multicluster_mesh_caches_filled ") == Some(1.0), "{name} has not listed");
            ensure!(metric(&page, "multicluster_mesh_queue_depth ") == Some(0.0), "{name} has a pass due");
            ensure!(page.contains(OBJECTS), "{name} shows no cache");
            pages.push((name, page));
        }
        let mut on_the_hub = BTreeMap::new();
        for (name, page) in &pages {
            for (watch, objects) in
                page.lines().filter_map(|line| line.strip_prefix(OBJECTS)?.split_once("\"} "))
            {
                let series = format!("multicluster_mesh_cache_resource_version{{watch=\"{watch}\"}}");
                let cached = (objects.parse()?, metric(page, &series).context("no version")? as u64);
                let stored = match on_the_hub.entry(watch.to_owned()) {
                    Entry::Occupied(listed) => *listed.get(),
                    Entry::Vacant(unlisted) => *unlisted.insert(self.size_and_newest_version(watch).await?),
                };
                ensure!(cached == stored, "{name} has {cached:?} of {watch}, and the hub {stored:?}");
            }
        }
        Ok(on_the_hub)
    }

    async fn size_and_newest_version(&self, list: &str) -> Result<(usize, u64)> {
        let list: Value = match self.hub.client.request(http::Request::get(list).body(Vec::new())?).await {
            // An optional kind that is not installed has no objects.
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            answer => answer?,
        };
        let objects = items(&list["items"]);
        let versions =
            objects.iter().filter_map(|object| text(&object["metadata"]["resourceVersion"]).parse().ok());
        Ok((objects.len(), versions.max().unwrap_or_default()))
    }
}
