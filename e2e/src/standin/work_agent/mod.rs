//! Stands in for OCM's work agent. Its decisions are in [`mesh_model::standin`].

mod apply;
mod memory;
mod race;
mod rights;
mod watches;

pub use rights::{prepare, wait_for_aggregation};
pub use watches::Watches;

use super::{Agents, Behaviour, Cluster, World, hub_only_work_agent, work_summary::WorkSummary};
use crate::{
    kinds::{APPLIED_WORK, WORK},
    objects::Objects,
    server::{ApiServer, connect, kubeconfig},
};
use anyhow::{Context, Result};
use apply::Spoke;
use memory::{Memory, Occasion};
use mesh_api::{names::ObjectKey, ocm::work::ManifestWork};
use mesh_common::{queue::Queue, watch::Cache};
use mesh_model::{
    base::Entry,
    standin::{apply::Header, report::Reporter},
};
use parking_lot::Mutex;
use race::Race;
use serde_json::{Value, json};
use std::{collections::HashMap, sync::Arc, time::Duration};

const FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";
/// The real agent looks every 10 to 60 seconds.
const SCRAPE_EVERY: Duration = Duration::from_millis(700);

struct WorkAgent {
    world: Arc<World>,
    works: Arc<Cache<WorkSummary>>,
    queue: Arc<Queue<ObjectKey>>,
    spokes: Mutex<HashMap<String, Spoke>>,
    memory: Mutex<HashMap<ObjectKey, Memory>>,
}

pub(super) fn start(agents: &Agents) {
    let (spokes, memory) = Default::default();
    let agent = Arc::new(WorkAgent {
        world: agents.world.clone(),
        works: agents.works.clone(),
        queue: agents.work_queue.clone(),
        spokes,
        memory,
    });
    agents.serve(&agents.work_queue, move |key| {
        let agent = agent.clone();
        async move { agent.pass(&key).await }
    });
}

impl Behaviour {
    pub(super) fn reporter(&self, generation: i64) -> Reporter {
        let now = jiff::Timestamp::now();
        Reporter { generation, now, can_watch: true, knows_condition_rules: self.knows_condition_rules }
    }
}

impl WorkAgent {
    async fn pass(&self, key: &ObjectKey) -> Result<Option<Duration>> {
        let Some((cluster, work)) = self.world.cluster(key.namespace()).zip(self.works.get(key)) else {
            return Ok(None);
        };
        let behaviour = cluster.behaviour.read().await;
        let is_link_agents = work.view.as_ref().is_some_and(|summary| summary.agent_settings.is_some());
        if !behaviour.work_agent {
            return Ok(None);
        }
        let works = self.world.hub.within(WORK, key.namespace());
        let set_finalizers = async |finalizers: Value| {
            let patch = json!({"metadata": {"uid": work.meta.uid, "finalizers": finalizers}});
            works.patch(&key.name, patch).await
        };
        if work.meta.deleting {
            if let Some(spoke) = &cluster.spoke
                && !self.clean_up(&self.connect(spoke).await?, key).await?
            {
                return Ok(Some(SCRAPE_EVERY));
            }
            self.pass_links_on(&cluster, &work);
            if is_link_agents {
                cluster.link_agent(&work).lock().key = None;
            }
            set_finalizers(Value::Null).await?;
        } else if !work.meta.has_finalizers {
            set_finalizers(json!([FINALIZER])).await?;
        } else if let Some(spoke) = &cluster.spoke {
            let race = Race { to_lose: &behaviour.races_to_lose, lost: &cluster.races_lost };
            return self
                .sync(&self.connect(spoke).await?, &works, key, &behaviour, &race, &cluster.watches)
                .await
                .map(Some);
        } else {
            if behaviour.refusal.is_none() {
                self.pass_links_on(&cluster, &work);
                if let Some(ca) = work.view.as_ref().and_then(|summary| summary.ca.as_ref()) {
                    cluster.link_agent(&work).lock().take_ca(ca, behaviour.link_agent_available);
                }
                let settings = work.view.as_ref().and_then(|summary| summary.agent_settings.as_ref());
                if let Some(settings) = settings.filter(|_| behaviour.link_agent_available) {
                    cluster.link_agent(&work).lock().follow(settings);
                }
            }
            hub_only_work_agent::report(&works, &work, &behaviour, &cluster.link_agent(&work)).await?;
        }
        Ok(None)
    }

    /// Gives the links in a work to the stand-in link agent, whose own work may then have news.
    fn pass_links_on(&self, cluster: &Cluster, work: &Entry<WorkSummary>) {
        let key = &work.meta.key;
        let Some(WorkSummary { links: Some(links), sealed_to, .. }) = work.view.as_deref() else { return };
        if work.meta.deleting {
            cluster.link_agent(work).lock().remove(&key.name);
        } else {
            cluster.link_agent(work).lock().apply(&key.name, links, *sealed_to);
        }
        for other in self.works.in_namespace(key.namespace()) {
            if other.view.as_ref().is_some_and(|summary| summary.agent_settings.is_some()) {
                self.queue.wake(other.meta.key.clone());
            }
        }
    }

    async fn connect(&self, server: &ApiServer) -> Result<Spoke> {
        if let Some(spoke) = self.spokes.lock().get(&server.name) {
            return Ok(spoke.clone());
        }
        let spoke = Spoke(connect(&kubeconfig(server.port, &server.ca, &server.work_agent_token)).await?);
        self.spokes.lock().insert(server.name.clone(), spoke.clone());
        Ok(spoke)
    }

    /// Applying and looking are separate steps, with a status write each.
    async fn sync(
        &self,
        spoke: &Spoke,
        works: &Objects,
        key: &ObjectKey,
        behaviour: &Behaviour,
        race: &Race<'_>,
        watches: &Watches,
    ) -> Result<Duration> {
        let mut memory = self.memory.lock().get(key).cloned().unwrap_or_default();
        let newest = self.works.get(key).map(|work| work.version.to_string());
        let work = match memory.work.take().filter(|work| work.metadata.resource_version == newest) {
            Some(unchanged) => unchanged,
            None => Arc::new(serde_json::from_value::<ManifestWork>(works.get(&key.name).await?)?),
        };
        let meta = &work.metadata;
        let generation = meta.generation.context("no generation")?;
        let occasion = Occasion {
            uid: meta.uid.clone().unwrap_or_default(),
            generation,
            labels: meta.labels.clone().unwrap_or_default(),
            resyncs: behaviour.resyncs,
        };
        let mut status = work.status.clone().unwrap_or_default();
        if memory.is_apply_due(&occasion) {
            let owner = spoke.owner(&key.name).await?;
            let outcomes = spoke.apply_all(&work.spec, &owner, race).await;
            // One kind that it cannot read stops all pruning for the work.
            if spoke.can_read_all(&outcomes).await {
                let is_wanted = |old: &Header| outcomes.iter().any(|new| new.header == *old);
                for old in memory.tracked.iter().filter(|old| !is_wanted(&old.header)) {
                    spoke.release(old, &owner).await?;
                }
                memory.tracked.clone_from(&outcomes);
            }
            behaviour.reporter(generation).applied(&mut status, &outcomes);
            let failed = outcomes.iter().any(|outcome| outcome.error.is_some());
            memory.record_apply(occasion, failed);
        } else {
            let mut seen = status.clone();
            behaviour.reporter(generation).looked(&mut seen, &work.spec, &spoke.look(&status).await);
            let has_changed = memory.scraped_version != meta.resource_version;
            if behaviour.polls || has_changed || !memory.scraped || watches.would_show(&status, &seen) {
                watches.start(&work.spec, &seen);
                status = seen;
            }
            (memory.scraped, memory.scraped_version) = (true, meta.resource_version.clone());
        }
        if Some(&status) != work.status.as_ref() {
            works.patch_status(&key.name, serde_json::to_value(status)?).await?;
            memory.requeued = behaviour.applies_after_status_write;
        } else {
            memory.work = Some(work.clone());
        }
        let wait = if memory.scraped { SCRAPE_EVERY } else { SCRAPE_EVERY / 5 };
        self.memory.lock().insert(key.clone(), memory);
        Ok(wait)
    }

    /// False while an object is still there. What was never tracked is left to the garbage collector.
    async fn clean_up(&self, spoke: &Spoke, key: &ObjectKey) -> Result<bool> {
        let owner = spoke.owner(&key.name).await?;
        let tracked = self.memory.lock().get(key).map(|memory| memory.tracked.clone()).unwrap_or_default();
        let mut all_gone = true;
        for object in &tracked {
            all_gone &= spoke.release(object, &owner).await?;
        }
        if all_gone {
            Objects::new(spoke.0.clone(), APPLIED_WORK.resource(), "")
                .delete(&apply::owner_name(&key.name))
                .await?;
            self.memory.lock().remove(key);
        }
        Ok(all_gone)
    }
}
