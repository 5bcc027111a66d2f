//! The process around a controller: flags, logs, probes, leader election, and the loop of passes.

mod flags;
mod leader;
mod logging;
mod metrics;
mod passes;
mod probes;
mod queue;

pub use flags::{Flags, parse_duration};
pub use metrics::{Gauge, Metrics, Sample};
pub use passes::{Pass, Reconciler};
pub use queue::{Next, Queue};

use crate::{
    apply::{Applier, Managed},
    controllers::{Controller, Enabled},
    fleet::FleetCaches,
    hub::Hub,
    names::MeshKey,
    watch::{Cache, Entry, Filter, View, Watch},
};
use anyhow::{Context, anyhow, bail, ensure};
use futures::{FutureExt, future::BoxFuture};
use leader::Election;
use passes::Passes;
use probes::Probes;
use std::{sync::Arc, time::Duration};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};

/// How long a stopping process waits for its writes to be answered.
const DRAIN: Duration = Duration::from_secs(10);

/// Runs a controller until it is told to stop. `build` starts its watches.
pub fn run<R: Reconciler>(
    controller: Controller,
    flags: Flags,
    build: impl FnOnce(&mut Runtime) -> anyhow::Result<R>,
) -> anyhow::Result<()> {
    logging::init(&flags);
    ensure!(
        flags.controllers.contains(&controller),
        "--controllers must include this one, {}",
        controller.name()
    );
    // One thread is enough to keep an API server busy, and keeps the allocator's arenas few.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut runtime = Runtime::connect(controller, flags).await?;
        let reconciler = build(&mut runtime)?;
        runtime.serve(reconciler).await
    })
}

pub struct Runtime {
    controller: Controller,
    flags: Flags,
    hub: Hub,
    metrics: Metrics,
    queue: Arc<Queue<MeshKey>>,
    probes: Arc<Probes>,
    /// None of these ever ends.
    tasks: JoinSet<()>,
    leader_tasks: Vec<BoxFuture<'static, ()>>,
}

impl Runtime {
    async fn connect(controller: Controller, flags: Flags) -> anyhow::Result<Self> {
        // The error is not passed on, since a YAML parser quotes the kubeconfig and its token.
        let config = kube::Config::infer().await.map_err(|_| {
            anyhow!("cannot find the hub: set KUBECONFIG to a valid kubeconfig, or run in a pod with a token")
        })?;
        let hub =
            Hub::new(config.try_into().context("cannot use the hub's credentials")?, flags.request_timeout);
        Ok(Self {
            controller,
            flags,
            hub,
            metrics: Metrics::default(),
            queue: Arc::default(),
            probes: Arc::default(),
            tasks: JoinSet::new(),
            leader_tasks: Vec::new(),
        })
    }

    /// The controllers' own namespace.
    pub fn namespace(&self) -> &str {
        &self.flags.namespace
    }

    pub fn hub(&self) -> Hub {
        self.hub.clone()
    }

    pub fn queue(&self) -> Arc<Queue<MeshKey>> {
        self.queue.clone()
    }

    /// No pass runs while this cache, or any other, is behind.
    pub fn start<V: View>(&mut self, watch: Watch<V>) -> Arc<Cache<V>> {
        let cache = watch.cache.clone();
        self.probes.require(cache.fill());
        self.tasks.spawn(watch.follow(self.hub.clone(), self.flags.watch_timeout));
        cache
    }

    /// Wakes the meshes that an object's old and new labels name.
    pub fn wake_labelled<V>(&self) -> impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + use<V> {
        let queue = self.queue();
        move |old, new| {
            old.into_iter().chain(new).filter_map(|it| it.meta.mesh()).for_each(|mesh| queue.wake(mesh))
        }
    }

    /// A watch whose objects belong to the mesh that their labels name.
    pub fn watch_labelled<V: View>(&mut self, filter: Filter) -> Arc<Cache<V>> {
        self.start(Watch::new(filter, self.wake_labelled()))
    }

    /// A watch whose objects may concern any mesh.
    pub fn watch_for_all<V: View>(&mut self, filter: Filter) -> Arc<Cache<V>> {
        let queue = self.queue();
        self.start(Watch::new(filter, move |_, _| queue.wake_all()))
    }

    pub fn applier<V: Managed>(&mut self, filter: Filter) -> Applier<V> {
        self.applier_for(Watch::applied_by(self.controller, filter, self.wake_labelled()))
    }

    pub fn applier_for<V: Managed>(&mut self, watch: Watch<V>) -> Applier<V> {
        let cache = self.start(watch);
        Applier::new(self.hub.clone(), self.controller, self.metrics.clone(), cache)
    }

    /// Runs an endless task on the leader, whether or not the caches are filled.
    pub fn while_leading(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.leader_tasks.push(task.boxed());
    }

    async fn serve<R: Reconciler>(mut self, reconciler: R) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let fleet = FleetCaches::watch(&mut self);
        let Self { controller, flags, hub, metrics, queue, probes, mut tasks, leader_tasks } = self;
        probes::serve(&flags, &probes, &metrics, &mut tasks).await?;
        tracing::info!(controller = controller.name(), version = env!("CARGO_PKG_VERSION"), "started");

        let mut election = flags.leader_elect.then(|| Election::new(hub.clone(), controller, &flags));
        let enabled = Enabled(flags.controllers);
        let passes = Passes::new(controller, reconciler, hub.clone(), fleet, enabled, metrics.clone());
        let lead = async {
            if let Some(election) = &mut election {
                election.acquire().await;
            }
            metrics.leading();
            let hold = async {
                match &mut election {
                    Some(election) => election.hold().await,
                    None => std::future::pending().await,
                }
            };
            let work =
                futures::future::join(passes.run(&queue, &probes), futures::future::join_all(leader_tasks));
            tokio::select! {
                // First, so that a process that was paused past its lease writes nothing more.
                biased;
                () = hold => {}
                _ = work => {}
            }
        };
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("stopping");
            timeout(DRAIN, hub.drain()).await.is_ok()
        };
        let drained = tokio::select! {
            () = lead => bail!("lost the lease; exiting so that another replica can lead"),
            _ = tasks.join_next() => bail!("a watch or a server ended unexpectedly"),
            drained = stop => drained,
        };
        // With a write still unanswered, the next leader has to wait the lease out.
        if let Some(election) = election.filter(|_| drained) {
            election.release().await;
        }
        Ok(())
    }
}
