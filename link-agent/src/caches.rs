//! What the link agent watches, all of it in its own namespace.

use mesh_api::{
    ObjectKey,
    link::{self, AgentConfig},
};
use mesh_common::{
    client::Client,
    watch::{AnyCache, Cache, CacheState, Filter, Watch, filled},
};
use mesh_model::base::View;
use mesh_model::link_agent::{
    config_maps::LocalConfigMap,
    hop::Policy,
    istio::{ISTIOD_SELECTOR, Istiod},
    secrets::LocalSecret,
};
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, task::JoinSet};

const WATCH_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Caches {
    pub secrets: Arc<Cache<LocalSecret>>,
    pub config_maps: Arc<Cache<LocalConfigMap>>,
    pub istiods: Arc<Cache<Istiod>>,
    pub policies: Arc<Cache<Policy>>,
    /// Signals a change in any cache.
    pub changes: watch::Sender<()>,
}

impl Caches {
    pub fn watch(client: &Client, namespace: &str, tasks: &mut JoinSet<()>) -> Self {
        let changes = watch::Sender::new(());
        let everything = Filter::default().within(namespace);
        Self {
            secrets: start(client, everything.clone(), &changes, tasks),
            config_maps: start(client, everything.clone(), &changes, tasks),
            policies: start(client, everything, &changes, tasks),
            istiods: start(client, Filter::labels(ISTIOD_SELECTOR).within(namespace), &changes, tasks),
            changes,
        }
    }

    /// Returns the settings and their ConfigMap's UID. Once that ConfigMap is being deleted, so is all that we write.
    pub fn settings(&self, namespace: &str) -> Option<(AgentConfig, String)> {
        let entry = self.config_maps.get(&ObjectKey::namespaced(namespace, link::AGENT))?;
        match entry.view.as_deref()? {
            LocalConfigMap::Settings(settings) if !entry.meta.deleting => {
                Some((settings.clone(), entry.meta.uid.clone()))
            }
            _ => None,
        }
    }

    pub fn relist(&self) {
        self.all().into_iter().for_each(AnyCache::relist);
    }

    /// Returns at a moment when no cache is behind.
    pub async fn filled(&self) {
        while let Some(behind) = self.first_behind() {
            filled(behind).await;
        }
    }

    pub fn is_behind(&self) -> bool {
        self.first_behind().is_some()
    }

    fn first_behind(&self) -> Option<&dyn AnyCache> {
        self.all().into_iter().find(|cache| *cache.state().borrow() == CacheState::Behind)
    }

    fn all(&self) -> [&dyn AnyCache; 4] {
        [&*self.secrets, &*self.config_maps, &*self.istiods, &*self.policies]
    }
}

fn start<V: View>(
    client: &Client,
    filter: Filter,
    changes: &watch::Sender<()>,
    tasks: &mut JoinSet<()>,
) -> Arc<Cache<V>> {
    let changes = changes.clone();
    let watch = Watch::new(filter, move |_, _| changes.send_replace(()));
    let cache = watch.cache.clone();
    tasks.spawn(watch.follow(client.clone(), WATCH_TIMEOUT));
    cache
}
