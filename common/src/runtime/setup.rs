//! What a controller's `main` sets its watches up with.

use super::{flags::Flags, news::News, own_caches::OwnCaches, probes::Probes};
use crate::apply::{Applier, Writer};
use crate::client::Client;
use crate::metrics::Metrics;
use crate::process;
use crate::queue::Queue;
use crate::watch::{Cache, Filter, Watch};
use futures::{FutureExt, future::LocalBoxFuture};
use mesh_api::{Controller, MeshKey};
use mesh_model::base::{Cluster, Entry, Managed, View};
use mesh_model::members::affected::ClusterNews;
use std::sync::Arc;
use tokio::task::JoinSet;

type LeaderTask = Box<dyn FnOnce(Arc<Cache<Cluster>>) -> LocalBoxFuture<'static, ()>>;

pub struct Runtime {
    pub(super) controller: Controller,
    pub(super) flags: Flags,
    pub(super) client: Client,
    pub(super) metrics: Metrics,
    pub(super) queue: Arc<Queue<MeshKey>>,
    pub(super) news: Arc<News>,
    pub(super) probes: Arc<Probes>,
    pub(super) own_objects: OwnCaches,
    /// None of these tasks ever ends.
    pub(super) tasks: JoinSet<()>,
    pub(super) leader_tasks: Vec<LeaderTask>,
}

impl Runtime {
    pub(super) async fn connect(controller: Controller, flags: Flags) -> anyhow::Result<Self> {
        let client = process::connect("the hub", flags.request_timeout).await?;
        Ok(Self {
            controller,
            flags,
            client,
            metrics: Metrics::default(),
            queue: Arc::default(),
            news: Arc::default(),
            probes: Arc::default(),
            own_objects: OwnCaches::default(),
            tasks: JoinSet::new(),
            leader_tasks: Vec::new(),
        })
    }

    /// The controllers' own namespace.
    pub fn namespace(&self) -> &str {
        &self.flags.namespace
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn queue(&self) -> Arc<Queue<MeshKey>> {
        self.queue.clone()
    }

    /// No pass runs while this cache, or any other, is behind.
    pub fn start<V: View>(&mut self, watch: Watch<V>) -> Arc<Cache<V>> {
        let cache = watch.cache.clone();
        self.probes.require(watch.name(), cache.clone());
        self.tasks.spawn(watch.follow(self.client.clone(), self.flags.watch_timeout));
        cache
    }

    /// Wakes the meshes that an object's old and new labels name.
    pub fn wake_labelled<V>(&self) -> impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + use<V> {
        let queue = self.queue();
        move |old, new| {
            old.into_iter().chain(new).filter_map(|entry| entry.meta.mesh()).for_each(|mesh| queue.wake(mesh))
        }
    }

    /// A watch whose objects belong to the mesh that their labels name.
    pub fn watch_labelled<V: View>(&mut self, filter: Filter) -> Arc<Cache<V>> {
        self.start(Watch::new(filter, self.wake_labelled()))
    }

    /// Wakes the meshes that have or want the cluster in whose namespace an object is.
    pub fn wake_on_its_cluster<V>(&self) -> impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + use<V> {
        let news = self.news.clone();
        move |old, new| news.add(new.or(old).map(|entry| ClusterNews::about(entry.meta.key.namespace())))
    }

    /// A watch whose objects are about the cluster in whose namespace they are.
    pub fn watch_per_cluster<V: View>(&mut self, filter: Filter) -> Arc<Cache<V>> {
        self.start(Watch::new(filter, self.wake_on_its_cluster()))
    }

    /// A watch whose objects may concern any mesh.
    pub(super) fn watch_for_all<V: View>(&mut self, filter: Filter) -> Arc<Cache<V>> {
        let queue = self.queue();
        self.start(Watch::new(filter, move |_, _| queue.wake_all()))
    }

    pub fn applier<V: Managed>(&mut self, filter: Filter) -> Arc<Applier<V>> {
        self.applier_for(Watch::applied_by(self.controller, filter, self.wake_labelled()))
    }

    pub fn applier_for<V: Managed>(&mut self, watch: Watch<V>) -> Arc<Applier<V>> {
        self.own_objects.0.push(watch.cache.clone());
        self.start_applier(watch)
    }

    /// Starts an applier whose objects are no sign of where a mesh is.
    pub fn start_applier<V: Managed>(&mut self, watch: Watch<V>) -> Arc<Applier<V>> {
        let cache = self.start(watch);
        Applier::new(Writer { client: self.client(), cache }, self.metrics.clone(), self.queue())
    }

    /// Runs an endless task on the leader, whether or not the caches are filled. It is given the hub's clusters.
    pub fn while_leading<F: Future<Output = ()> + 'static>(
        &mut self,
        task: impl FnOnce(Arc<Cache<Cluster>>) -> F + 'static,
    ) {
        self.leader_tasks.push(Box::new(|clusters| task(clusters).boxed_local()));
    }
}
