//! Follows the cluster's API server, with one watch for each kind, whatever the number of readers.

use crate::{
    collection::{Collection, Objects},
    rebuild::{Scope, rebuild},
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::Request;
use mesh_api::{
    link,
    publisher::{CONFIG_KEY, NAME, PublisherConfig},
};
use mesh_common::{
    client::Client,
    watch::{CacheState, Filter, Follower, Sink, Watch},
};
use mesh_model::base::{Entry, View};
use std::{future::pending, sync::Arc, time::Duration};
use tokio::{sync::watch, task::JoinSet, time::sleep};

/// istiod asks for these pods alone.
pub const LIVE_PODS: &str = "status.phase!=Failed";
/// A replica notices a silent API server within this time, and a little more.
pub const WATCH_PERIOD: Duration = Duration::from_secs(40);
/// An injected pod takes about 20 KiB.
const PAGE: u32 = 100;
/// A CRD is served a moment after it was created.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// `None` for a ConfigMap that cannot be read.
#[derive(PartialEq)]
struct Config(Option<PublisherConfig>);

impl View for Config {
    type Object = ConfigMap;

    fn of(config_map: ConfigMap) -> Self {
        Self(config_map.data.and_then(|data| serde_json::from_str(data.get(CONFIG_KEY)?).ok()))
    }
}

/// Nothing is served before the ConfigMap says what is shared. If that goes or is spoilt, the last word stays.
pub fn follow(client: &Client, namespace: &str, collections: &[Arc<Collection>], tasks: &mut JoinSet<()>) {
    let (sender, config) = watch::channel(None);
    let on_change = move |_: Option<&Entry<Config>>, new: Option<&Entry<Config>>| {
        if let Some(Config(new @ Some(_))) = new.and_then(|entry| entry.view.as_deref()) {
            sender.send_if_modified(|config| std::mem::replace(config, new.clone()) != *new);
        }
    };
    tasks.spawn(
        Watch::new(Filter::named(NAME).within(namespace), on_change).follow(client.clone(), WATCH_PERIOD),
    );
    for crds in collections.iter().filter(|collection| collection.is_metadata_only()) {
        for collection in collections.iter().cloned() {
            let source = Source { client: client.clone(), collection, crds: crds.clone() };
            tasks.spawn(source.follow(namespace.into(), config.clone()));
        }
    }
}

struct Source {
    client: Client,
    collection: Arc<Collection>,
    crds: Arc<Collection>,
}

/// Fills a collection with what is shared.
pub struct Filling<'a> {
    pub collection: &'a Collection,
    pub scope: &'a Scope,
}

impl Source {
    /// Lists again whenever what is shared changes.
    async fn follow(self, control_plane: String, mut configs: watch::Receiver<Option<PublisherConfig>>) {
        loop {
            let config = configs.borrow_and_update().clone();
            let following = async {
                let Some(config) = config else { return pending().await };
                self.follow_within(&Scope { config, control_plane: control_plane.clone() }).await
            };
            tokio::select! {
                () = following => {}
                changed = configs.changed() => if changed.is_err() {
                    return;
                },
            }
        }
    }

    async fn follow_within(&self, scope: &Scope) {
        let (kind, sink) = (self.collection.kind, Filling { collection: &self.collection, scope });
        if kind.scope == link::Scope::Nothing {
            sink.set_state(CacheState::Current);
            return pending().await;
        }
        let namespace = (kind.scope == link::Scope::ControlPlane).then_some(scope.control_plane.as_str());
        loop {
            self.wait_for_crd(&sink).await;
            for version in kind.versions {
                let follower = Follower {
                    requests: Request::new(kind.path(version, namespace)),
                    filter: if kind.resource == "pods" {
                        Filter::fields(LIVE_PODS)
                    } else {
                        Filter::default()
                    },
                    page: PAGE,
                    metadata_only: self.collection.is_metadata_only(),
                    absent_on: if kind.optional { &[404] } else { &[] },
                };
                follower.follow(&self.client, WATCH_PERIOD, &sink).await;
            }
            sink.set_absent();
            sleep(LOOK_AGAIN).await;
        }
    }

    /// The list of CRDs shows whether a kind exists, so a cluster without it is never polled.
    async fn wait_for_crd(&self, sink: &Filling<'_>) {
        let (kind, mut changes) = (self.collection.kind, self.crds.state.subscribe());
        let key = format!("/{}.{}", kind.resource, kind.group);
        while kind.optional && !self.crds.contains(&key) {
            sink.set_absent();
            let _ = changes.changed().await;
        }
    }
}

impl Filling<'_> {
    fn set_absent(&self) {
        self.collection.replace(Objects::new(), 0);
        self.set_state(CacheState::Absent);
    }
}

impl Sink for Filling<'_> {
    type List = Objects;

    fn begin_list(&self) -> Objects {
        Objects::new()
    }

    fn add_listed(&self, list: &mut Objects, json: &str) -> Option<()> {
        if let Some(object) = rebuild(self.collection.kind.resource, json, self.scope)?.object {
            self.collection.add_listed(list, object);
        }
        Some(())
    }

    fn finish_list(&self, list: Objects, version: u64) {
        self.collection.replace(list, version);
    }

    fn change(&self, json: &str, is_deleted: bool) -> Option<u64> {
        let rebuilt = rebuild(self.collection.kind.resource, json, self.scope)?;
        self.collection.change(&rebuilt.key, rebuilt.version, if is_deleted { None } else { rebuilt.object });
        Some(rebuilt.version)
    }

    fn bookmark(&self, version: u64) {
        self.collection.advance(version);
    }

    fn set_state(&self, state: CacheState) {
        self.collection.state.send_if_modified(|before| std::mem::replace(before, state) != state);
    }
}
