//! The loop that gives each woken mesh one pass: membership, the controller's plan, its writes and its status.

use super::{fleet::FleetCaches, own_caches::OwnCaches, probes::Probes};
use crate::apply::Batch;
use crate::client::RequestError;
use crate::metrics::Metrics;
use crate::queue::{GATHER, Next, Queue};
use crate::status::StatusWriter;
use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use mesh_api::{Controller, Enabled, Finding, MeshKey};
use mesh_model::base::StoredMesh;
use mesh_model::members::{
    Fleet, Memberships, Pass,
    deletion::{self, Cleanup, Removal},
    own_objects::OwnObjects,
    pass::Subject,
    withdrawal::Delays,
};
use mesh_model::status::{Report, conditions_while_unknown, render, samples_while_unknown};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::time::Instant;
use tracing::Instrument;

const MAX_PASSES: usize = 16;
/// A plan with writes is out of date as soon as they are made, so its status is left to the next pass. A
/// mesh that has writes in every pass still gets a status this often.
const MAX_STATUS_DELAY: Duration = Duration::from_secs(2);

/// A controller makes its plan's snapshot from its caches, and turns the plan's writes into batches.
pub trait Reconciler {
    fn plan(&self, pass: &Pass) -> (Vec<Batch>, Report);

    /// Removes what was made for a mesh that is gone.
    fn sweep(&self, mesh: &MeshKey, memberships: &Memberships, removal: Removal) -> Vec<Batch>;

    /// Writes what only shows a report to people, once the status has it too. A mesh that is gone has no report.
    fn show(&self, _mesh: &MeshKey, _report: Option<&Report>) -> Option<Batch> {
        None
    }
}

pub struct Passes<R> {
    pub controller: Controller,
    pub reconciler: R,
    pub fleet: FleetCaches,
    pub status: StatusWriter,
    pub enabled: Enabled,
    pub metrics: Metrics,
    pub own_objects: OwnCaches,
    /// The controllers' own namespace.
    pub namespace: String,
    pub delays: Delays,
    pub queue: Arc<Queue<MeshKey>>,
    /// When each mesh that is gone was first found to have objects.
    pub leftovers_found: Mutex<HashMap<MeshKey, Timestamp>>,
    /// Since when each mesh's status has been left to a later pass.
    pub status_delayed: Mutex<HashMap<MeshKey, Instant>>,
}

impl<R: Reconciler> Passes<R> {
    pub async fn run(&self, probes: &Probes) {
        let queue = &self.queue;
        stream::repeat(())
            .then(|()| queue.next())
            .for_each_concurrent(MAX_PASSES, |key| async move {
                // With a cache behind, an object that we cannot see would look unwanted or deleted.
                probes.filled().await;
                let _watched = probes.watch_pass(&key);
                let next = self.pass(&key).instrument(tracing::error_span!("pass", mesh = %key)).await;
                queue.done(&key, next);
            })
            .await;
    }

    async fn pass(&self, key: &MeshKey) -> Next {
        let began = Instant::now();
        let fleet = self.fleet.snapshot();
        let memberships =
            Memberships::new(&fleet, &self.enabled, &self.own_objects, self.delays, Timestamp::now());
        let Some(recorded) = self.write_roster(key, &memberships).await else {
            self.metrics.passed(false, began.elapsed());
            return Next { after: Some(GATHER), ..Next::default() };
        };
        if fleet.mesh(key).is_some() {
            self.leftovers_found.lock().remove(key);
        }
        let (batches, mut next) = match Subject::of(&memberships, key) {
            Subject::Gone => {
                let (mut batches, next) = self.sweep(key, &memberships);
                batches.extend(self.reconciler.show(key, None));
                (batches, next)
            }
            Subject::Unknown(cause) => (Vec::new(), self.report_unknown(key, &fleet, cause).await),
            Subject::Known(pass) => {
                let (mut batches, mut report) = self.reconciler.plan(&pass);
                report.samples.extend(recorded.sample);
                let has_writes = batches.iter().any(|batch| batch.run.is_some());
                // Events tell of writes, and a write that has to wait is planned again and again.
                if has_writes {
                    self.status.publish(key, Some(&pass.mesh.uid), &report.events).await;
                }

                tracing::debug!(members = pass.members().len(), has_writes, "planned");
                let next = if self.delay_status(key, has_writes) {
                    Next::default()
                } else {
                    self.report(&pass, report, &mut batches).await
                };
                (batches, next)
            }
        };

        next.include(recorded.next);
        let retry_at = batches.iter().filter_map(|batch| batch.retry_at).min();
        if let Some(time) = retry_at {
            next.run_within(time.duration_since(Instant::now()));
        }
        let runs: Vec<_> = batches.into_iter().filter_map(|batch| batch.run).collect();
        if !runs.is_empty() {
            join_all(runs).await;
            // A write that failed or did not start makes no event.
            next.run_within(GATHER);
        }
        self.metrics.passed(next.failed || retry_at.is_some(), began.elapsed());
        next
    }

    fn sweep(&self, key: &MeshKey, memberships: &Memberships) -> (Vec<Batch>, Next) {
        self.forget(key);
        let mut leftovers = self.leftovers_found.lock();
        let has_objects = self.own_objects.newest(key).is_some();
        let found = *leftovers.entry(key.clone()).or_insert(memberships.now);
        if !has_objects {
            leftovers.remove(key);
            if found < memberships.now {
                // The mesh's clusters are free for a rival now.
                self.queue.wake_all();
            }
        }
        let mut next =
            Next { forget: !has_objects && memberships.fleet.roster_entry(key).is_none(), ..Next::default() };
        match deletion::cleanup(key, memberships, found) {
            Cleanup::Remove(removal) => return (self.reconciler.sweep(key, memberships, removal), next),
            Cleanup::AwaitRestore(until) if has_objects => {
                if found == memberships.now {
                    tracing::warn!(
                        "found objects without their mesh; keeping them in case it is being restored"
                    );
                }
                next.run_at(until);
            }
            Cleanup::AwaitRestore(_) | Cleanup::AwaitRoster => {}
        }
        (Vec::new(), next)
    }

    /// Returns whether the status is left to the next pass.
    fn delay_status(&self, key: &MeshKey, has_writes: bool) -> bool {
        let mut delayed = self.status_delayed.lock();
        let since = delayed.remove(key).unwrap_or_else(Instant::now);
        let can_wait = has_writes && since.elapsed() < MAX_STATUS_DELAY;
        if can_wait {
            delayed.insert(key.clone(), since);
        }
        can_wait
    }

    async fn report(&self, pass: &Pass<'_>, mut report: Report, batches: &mut Vec<Batch>) -> Next {
        let status = render(self.controller, pass, &report);
        self.metrics.set_samples(&pass.mesh.key, std::mem::take(&mut report.samples));
        let mut next = Next::default();
        let written = async {
            self.status.tidy(pass.mesh, &self.enabled).await?;
            self.status.write(pass.mesh, status).await
        };
        match written.await {
            Ok(Some(wait)) => next.run_within(wait),
            Ok(None) => batches.extend(self.reconciler.show(&pass.mesh.key, Some(&report))),
            Err(error) => next = self.status_failed(&error),
        }
        next.run_at(report.requeue(pass.now));
        next
    }

    async fn report_unknown(&self, key: &MeshKey, fleet: &Fleet, cause: &Finding) -> Next {
        let Some(mesh) = fleet.mesh(key) else { return Next::default() };
        self.metrics.set_samples(key, samples_while_unknown(self.controller));
        let before = mesh.view.as_deref().map(StoredMesh::conditions).unwrap_or_default();
        let conditions =
            conditions_while_unknown(self.controller, cause, mesh.meta.generation, &before, Timestamp::now());
        match self.status.write_conditions(key, mesh, conditions).await {
            Ok(()) => Next::default(),
            Err(error) => self.status_failed(&error),
        }
    }

    pub(super) fn status_failed(&self, error: &RequestError) -> Next {
        if !error.is_routine() {
            tracing::warn!(%error, "cannot write the mesh's status");
            self.metrics.request_failed(error);
        }
        Next { failed: true, ..Next::default() }
    }

    fn forget(&self, key: &MeshKey) {
        self.status.forget(key);
        self.status_delayed.lock().remove(key);
        self.metrics.set_samples(key, Vec::new());
    }
}
