//! The part of a pass that only the roster's writer runs: it records the mesh's roster, and says what is waiting.

use super::passes::{Passes, Reconciler};
use crate::queue::{GATHER, Next};
use mesh_api::{MeshKey, ObjectKey, Reason, roster};
use mesh_model::members::{Memberships, roster_plan, withdrawal::PendingWithdrawal};
use mesh_model::status::{Gauge, Sample};
use tokio::time::Instant;

/// What is left to do once the roster is as it should be, or cannot be written.
#[derive(Default)]
pub struct Recorded {
    pub sample: Option<Sample>,
    pub next: Next,
}

impl<R: Reconciler> Passes<R> {
    /// Returns `None` once the roster has been written, since this pass's view is then out of date.
    pub(super) async fn write_roster(
        &self,
        key: &MeshKey,
        memberships: &Memberships<'_>,
    ) -> Option<Recorded> {
        if self.enabled.roster_writer() != Some(self.controller) {
            return Some(Recorded::default());
        }
        let rosters = &self.fleet.rosters;
        let mesh = memberships.fleet.mesh(key);
        let before = memberships.fleet.roster_entry(key).map(|entry| entry.version);
        let planned =
            roster_plan::plan(self.controller, key, memberships, &self.namespace, &rosters.live(key));
        let batch = rosters.schedule(planned.writes);
        let mut next = Next::default();
        if let Some(write) = batch.run {
            write.await;
            if self.cached_roster_version(key) != before {
                self.status.publish(key, mesh.map(|mesh| &*mesh.meta.uid), &planned.events).await;
                return None;
            }
            // The next pass says why the write failed. Renewals must go on meanwhile.
            next.run_within(GATHER);
        } else if !planned.keeps_status
            && let Some(mesh) = mesh
            && let Err(error) = self.status.write_withdrawal(key, mesh, planned.pending.as_ref()).await
        {
            next = self.status_failed(&error);
        }
        next.run_at(planned.requeue);
        if let Some(time) = batch.retry_at {
            next.run_within(time.duration_since(Instant::now()));
        }
        let is_held = |pending: PendingWithdrawal| pending.finding.reason == Reason::NeedsConfirmation;
        let value = planned.pending.is_some_and(is_held).into();
        Some(Recorded {
            sample: Some(Sample { gauge: Gauge::WithdrawalNeedsConfirmation, cluster: None, value }),
            next,
        })
    }

    fn cached_roster_version(&self, mesh: &MeshKey) -> Option<u64> {
        let key = ObjectKey::namespaced(&self.namespace, roster::name(mesh));
        self.fleet.rosters.cache().get(&key).map(|entry| entry.version)
    }
}
