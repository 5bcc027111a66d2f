//! Carries out a plan's writes, so that no cluster's trouble delays another cluster.
//!
//! Each cluster has one write in flight at a time. A write that is overdue goes on in the background, and so do
//! that cluster's next writes, until one of them is quick. A write that failed waits before its next try.

use super::{
    attempts::{Attempts, Cluster, Slow},
    writer::{Done, Outcome, WriteError, Writer},
};
use crate::client::{MAX_IN_FLIGHT, Slot};
use crate::metrics::Metrics;
use crate::queue::Queue;
use crate::watch::Cache;
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use kube::Resource;
use mesh_api::{Digest, MeshKey, ObjectKey, labels};
use mesh_model::base::{Desired, Entry, Live, Managed, Obstacle, Owner, Writes};
use parking_lot::Mutex;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};
use tokio::time::{Instant, timeout_at};

/// No write of a batch starts after this long. The next pass goes on from a fresh view, so a leave or a
/// rotation never waits for a large mesh to finish growing or shrinking.
const TIME_BUDGET: Duration = Duration::from_secs(5);
/// A batch with more writes than this leaves room in flight, so that other meshes do not queue behind it.
const LONG_BATCH: usize = 128;

/// The writes of one kind that a pass can make now.
pub struct Batch {
    /// `None` if no write can be made now.
    pub run: Option<BoxFuture<'static, ()>>,
    /// When the first of the writes that have to wait can be tried.
    pub retry_at: Option<Instant>,
}

pub struct Applier<V> {
    writer: Writer<V>,
    metrics: Metrics,
    queue: Arc<Queue<MeshKey>>,
    attempts: Mutex<HashMap<MeshKey, Attempts>>,
}

enum Write<V: Managed> {
    Delete(Arc<Entry<V>>),
    Apply(Desired<V>),
}

impl<V: Managed> Write<V> {
    fn key(&self) -> &ObjectKey {
        match self {
            Self::Delete(entry) => &entry.meta.key,
            Self::Apply(desired) => &desired.key,
        }
    }

    fn cluster(&self) -> Cluster {
        match self {
            Self::Delete(entry) => entry.meta.label(labels::CLUSTER_NAME).map(Into::into),
            Self::Apply(desired) => desired.cluster.clone(),
        }
    }

    fn content(&self, owner: &Owner) -> Digest {
        match self {
            Self::Delete(entry) => Digest::of(&entry.version),
            Self::Apply(desired) => desired.fingerprint(owner),
        }
    }
}

impl<V: Managed> Applier<V> {
    pub fn new(writer: Writer<V>, metrics: Metrics, queue: Arc<Queue<MeshKey>>) -> Arc<Self> {
        Arc::new(Self { writer, metrics, queue, attempts: Mutex::default() })
    }

    pub fn cache(&self) -> &Arc<Cache<V>> {
        &self.writer.cache
    }

    /// What a plan needs to know about the mesh's objects of this kind.
    pub fn live(&self, mesh: &MeshKey) -> Live<V> {
        let mut live = Live::from(self.cache().of_mesh(mesh));
        if let Some(attempts) = self.attempts.lock().get(mesh) {
            live.obstacles = attempts.obstacles();
            live.mutations.clone_from(&attempts.mutations);
        }
        live
    }

    /// Starts what can be started of the slow clusters' writes, and returns the others.
    pub fn schedule(self: &Arc<Self>, writes: Writes<V>) -> Batch {
        let Writes { owner, delete, apply, unchanged } = writes;
        self.metrics.applied(V::Object::kind(&()), Outcome::Unchanged.into(), unchanged);
        let due: Vec<_> =
            delete.into_iter().map(Write::Delete).chain(apply.into_iter().map(Write::Apply)).collect();
        let mut all_attempts = self.attempts.lock();
        let attempts = all_attempts.entry(owner.mesh.clone()).or_default();
        attempts.retain(&due.iter().map(Write::key).collect());
        if due.is_empty() && !attempts.has_writes_in_flight() && self.cache().of_mesh(&owner.mesh).is_empty()
        {
            all_attempts.remove(&owner.mesh);
            return Batch { run: None, retry_at: None };
        }

        let mut retry_times = Vec::new();
        let mut by_cluster = BTreeMap::<Cluster, Vec<Write<V>>>::new();
        for write in due {
            match attempts.backs_off_until(write.key(), || write.content(&owner)) {
                Some(time) => retry_times.push(time),
                None => by_cluster.entry(write.cluster()).or_default().push(write),
            }
        }
        let (mut slow, mut quick): (Vec<_>, Vec<_>) =
            by_cluster.into_iter().partition(|(cluster, _)| attempts.slow(cluster).is_some());

        // Slow clusters take turns. The end of a write in the background wakes the mesh.
        slow.retain(|(cluster, _)| attempts.slow(cluster) != Some(Slow::InFlight));
        slow.sort_by_key(|(cluster, _)| attempts.slow(cluster));
        for (cluster, writes) in slow {
            let untried_first = writes.into_iter().min_by_key(|write| attempts.has_failed(write.key()));
            let Some((slot, write)) = self.writer.client.slow_slot().zip(untried_first) else {
                retry_times.push(Instant::now() + TIME_BUDGET);
                break;
            };
            attempts.went_to_background(&cluster);
            let write = self.clone().write(owner.clone(), write).boxed();
            self.finish_in_background(&owner, cluster, slot, Instant::now(), write);
        }

        quick.sort_by_cached_key(|(_, writes)| {
            let only_applies = !matches!(writes.first(), Some(Write::Delete(_)));
            (writes.iter().all(|write| attempts.has_failed(write.key())), only_applies)
        });
        let run = if quick.is_empty() { None } else { Some(self.clone().run(owner, quick).boxed()) };
        Batch { run, retry_at: retry_times.into_iter().min() }
    }

    async fn run(self: Arc<Self>, owner: Owner, clusters: Vec<(Cluster, Vec<Write<V>>)>) {
        let writes: usize = clusters.iter().map(|(_, writes)| writes.len()).sum();
        let at_once = if writes > LONG_BATCH { MAX_IN_FLIGHT - 2 } else { MAX_IN_FLIGHT };
        let ends = Instant::now() + TIME_BUDGET;
        stream::iter(clusters)
            .for_each_concurrent(at_once, |(cluster, writes)| self.run_cluster(&owner, cluster, writes, ends))
            .await;
    }

    async fn run_cluster(
        self: &Arc<Self>,
        owner: &Owner,
        cluster: Cluster,
        writes: Vec<Write<V>>,
        ends: Instant,
    ) {
        let client = &self.writer.client;
        for write in writes {
            if ends <= Instant::now() {
                return;
            }
            let Ok(Ok(_slot)) = timeout_at(ends, client.slot()).await else { return };
            let began = Instant::now();
            let mut write = self.clone().write(owner.clone(), write).boxed();
            tokio::select! {
                () = &mut write => {}
                Some(overdue_slot) = client.overdue_slot() => {
                    self.attempts.lock().entry(owner.mesh.clone()).or_default().went_to_background(&cluster);
                    self.finish_in_background(owner, cluster, overdue_slot, began, write);
                    return;
                }
            }
        }
    }

    fn finish_in_background(
        self: &Arc<Self>,
        owner: &Owner,
        cluster: Cluster,
        slot: Slot,
        began: Instant,
        write: BoxFuture<'static, ()>,
    ) {
        let (applier, mesh) = (self.clone(), owner.mesh.clone());
        tokio::spawn(async move {
            write.await;
            drop(slot);
            applier.attempts.lock().entry(mesh.clone()).or_default().returned(&cluster, began.elapsed());
            applier.queue.wake(mesh);
        });
    }

    async fn write(self: Arc<Self>, owner: Owner, write: Write<V>) {
        let (kind, object, content) = (V::Object::kind(&()), write.key().clone(), write.content(&owner));
        let result = match write {
            Write::Delete(entry) => self
                .writer
                .delete(&entry)
                .await
                .map(|_| Done { outcome: Outcome::Deleted, mutation: None })
                .map_err(Into::into),
            Write::Apply(desired) => self.writer.apply(&owner, desired).await,
        };
        let mut all_attempts = self.attempts.lock();
        let attempts = all_attempts.entry(owner.mesh).or_default();
        match result {
            Ok(Done { outcome, mutation }) => {
                tracing::info!(%kind, %object, outcome = <&str>::from(outcome), "applied");
                self.metrics.applied(kind, outcome.into(), 1);
                attempts.succeeded(object, mutation);
            }
            Err(error) => {
                match &error {
                    WriteError::Foreign => self.metrics.failed("foreign"),
                    WriteError::Request(error) => self.metrics.request_failed(error),
                    WriteError::Terminating | WriteError::Outdated => {}
                }
                let obstacle = Obstacle::from(error);
                if matches!(obstacle, Obstacle::Foreign | Obstacle::Refused(_)) {
                    tracing::warn!(%kind, %object, fault = %obstacle, "cannot apply");
                }
                attempts.failed(object, content, obstacle);
            }
        }
    }
}
