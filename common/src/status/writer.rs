//! The status writes themselves: how often they are made, and what each may change.

use super::events::Events;
use crate::client::{Client, RequestError, requests};
use crate::watch::{AnyCache, Cache};
use jiff::Timestamp;
use kube::Resource;
use kube::api::{Patch, PatchParams};
use mesh_api::spec::MultiClusterMesh;
use mesh_api::status::{ClusterStatus, Condition, MeshStatus, find_condition};
use mesh_api::{ConditionType, Controller, Enabled, Finding, MeshKey, ObjectKey};
use mesh_model::base::{Entry, Mesh, StoredMesh};
use mesh_model::members::withdrawal::PendingWithdrawal;
use mesh_model::status::mesh_condition;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

/// A status write costs the hub more the more clusters it lists, so writes are spaced by that number.
const GAP_PER_CLUSTER: Duration = Duration::from_millis(20);
/// The gap is shorter when a record changes, since another step waits for it.
const RECORD_GAP_PER_CLUSTER: Duration = Duration::from_millis(4);
/// A small mesh is spaced as one of this size, so that states that pass at once are not written.
const SMALLEST_SIZE: usize = 15;
/// The other three controllers write twice each for the same leaver.
const ATTEMPTS: usize = 8;

pub struct StatusWriter {
    client: Client,
    controller: Controller,
    meshes: Arc<Cache<StoredMesh>>,
    events: Events,
    last_write: Mutex<HashMap<MeshKey, Instant>>,
    tidied: Mutex<HashSet<MeshKey>>,
}

impl StatusWriter {
    pub fn new(
        client: Client,
        controller: Controller,
        enabled: Enabled,
        meshes: Arc<Cache<StoredMesh>>,
    ) -> Self {
        let events = Events::new(client.clone(), controller, enabled);
        Self { client, controller, meshes, events, last_write: Mutex::default(), tidied: Mutex::default() }
    }

    /// Returns how long to wait if it is too soon to write.
    pub async fn write(&self, mesh: &Mesh, status: MeshStatus) -> Result<Option<Duration>, RequestError> {
        let before = mesh.status.owned_by(self.controller);
        if before == status {
            return Ok(None);
        }
        let gap = if before.records() == status.records() { GAP_PER_CLUSTER } else { RECORD_GAP_PER_CLUSTER };
        let gap = gap * u32::try_from(status.cluster_status.len().max(SMALLEST_SIZE)).unwrap_or_default();
        let since = self.last_write.lock().get(&mesh.key).map(Instant::elapsed);
        if let Some(wait) = since.and_then(|since| gap.checked_sub(since)) {
            return Ok(Some(wait));
        }
        self.apply(self.controller, mesh, &status).await?;
        self.last_write.lock().insert(mesh.key.clone(), Instant::now());
        self.events.announce(&mesh.key, &mesh.uid, &before.conditions, &status.conditions).await;
        Ok(None)
    }

    /// Sets some of the mesh's conditions and touches nothing else, so the rest need not be readable.
    pub async fn write_conditions(
        &self,
        key: &MeshKey,
        mesh: &Entry<StoredMesh>,
        conditions: Vec<Condition>,
    ) -> Result<(), RequestError> {
        let Some(stored) = &mesh.view else { return Ok(()) };
        let before = stored.conditions();
        if conditions.iter().all(|condition| before.contains(condition)) {
            return Ok(());
        }
        let mut status = json!({"conditions": stored.conditions_with(&conditions)});
        if let Some(ready) = find_condition(&conditions, ConditionType::Ready) {
            status["observedGeneration"] = json!(ready.observed_generation);
        }
        self.merge(key, mesh.version, status).await?;
        self.events.announce(key, &mesh.meta.uid, &before, &conditions).await;
        Ok(())
    }

    /// Sets or removes `status.withdrawal` and the condition `Withdrawing`. They are merged and not applied, since
    /// their writer changes when a controller is switched on or off.
    pub async fn write_withdrawal(
        &self,
        key: &MeshKey,
        entry: &Entry<StoredMesh>,
        pending: Option<&PendingWithdrawal>,
    ) -> Result<(), RequestError> {
        let Some(stored @ StoredMesh::Decoded(mesh)) = entry.view.as_deref() else { return Ok(()) };
        let (type_, status) = (ConditionType::Withdrawing, &mesh.status);
        let withdrawal = pending.map(|pending| &pending.withdrawal);
        let condition = pending.map(|pending| {
            mesh_condition(type_, &pending.finding, mesh.generation, &status.conditions, Timestamp::now())
        });
        let before = status.condition(type_);
        if status.withdrawal.as_ref() == withdrawal && before == condition.as_ref() {
            return Ok(());
        }
        let mut conditions = stored.conditions_without(type_);
        conditions.extend(condition.iter().map(|condition| json!(condition)));
        self.merge(key, entry.version, json!({"conditions": conditions, "withdrawal": withdrawal})).await?;
        if let Some(new) = condition.filter(|new| before.is_none_or(|before| before.reason != new.reason)) {
            self.publish(key, Some(&mesh.uid), &[Finding::from(&new)]).await;
        }
        Ok(())
    }

    /// `uid` is `None` for a mesh that is gone.
    pub async fn publish(&self, mesh: &MeshKey, uid: Option<&str>, events: &[Finding]) {
        self.events.tell(mesh, uid, events).await;
    }

    /// Removes what switched-off controllers left in the status, which would stay green for ever.
    /// This runs only once per mesh, so that two releases with different flags do not fight during a rollout.
    pub async fn tidy(&self, mesh: &Mesh, enabled: &Enabled) -> Result<(), RequestError> {
        if enabled.iter().next() != Some(self.controller) || self.tidied.lock().contains(&mesh.key) {
            return Ok(());
        }
        let left_something = |off: &Controller| !enabled.has(*off) && mesh.status.has_report_of(*off);
        let untidy: Vec<_> = Controller::ALL.into_iter().filter(left_something).collect();
        for off in &untidy {
            self.apply(*off, mesh, &MeshStatus::default()).await?;
        }
        if !untidy.is_empty() {
            self.tidied.lock().insert(mesh.key.clone());
        }
        Ok(())
    }

    pub fn forget(&self, mesh: &MeshKey) {
        self.last_write.lock().remove(mesh);
        self.tidied.lock().remove(mesh);
        self.events.forget(mesh);
    }

    /// A conflict is not left to the next pass, which would find the leaver again and start a second round.
    async fn apply(&self, manager: Controller, mesh: &Mesh, status: &MeshStatus) -> Result<(), RequestError> {
        for _ in 1..ATTEMPTS {
            match self.try_apply(manager, mesh, status).await {
                Err(error) if error.code() == Some(409) => {}
                other => return other,
            }
        }
        self.try_apply(manager, mesh, status).await
    }

    async fn try_apply(
        &self,
        manager: Controller,
        mesh: &Mesh,
        status: &MeshStatus,
    ) -> Result<(), RequestError> {
        // The UID keeps this status off a new mesh of the same name.
        let mut document = json!({
            "apiVersion": MultiClusterMesh::api_version(&()),
            "kind": MultiClusterMesh::kind(&()),
            "metadata": {"name": mesh.key.name, "uid": mesh.uid},
            "status": status,
        });
        mesh.unknown_fields.restore_part(manager, &mut document["status"]);
        let params = PatchParams::apply(&manager.manager()).force().validation_ignore();
        let patch = Patch::Apply(document);
        let written = match self.patch(&mesh.key, &params, &patch).await {
            // Where a restore owns a leaver's entry too, an apply can leave a null in it, which the server refuses.
            Err(refusal) if refusal.code() == Some(422) => {
                let cached = self.meshes.get(&ObjectKey::namespaced(&mesh.key.namespace, &mesh.key.name));
                let live = cached
                    .as_ref()
                    .and_then(|entry| Some((entry.view.as_deref()?.decoded()?, entry.version)));
                let (live, version) = live.filter(|(live, _)| live.uid == mesh.uid).ok_or(refusal)?;
                self.remove_outdated(manager, live, version, status).await?;
                self.patch(&mesh.key, &params, &patch).await?
            }
            other => other?,
        };
        drop(patch);
        let has_outdated = |live: &MeshStatus| {
            live.owned_by(manager) != *status || live.cluster_status.iter().any(ClusterStatus::is_empty)
        };
        match written.view.as_deref().and_then(StoredMesh::decoded) {
            Some(live) if live.uid == mesh.uid && has_outdated(&live.status) => {
                self.remove_outdated(manager, live, written.version, status).await
            }
            _ => Ok(()),
        }
    }

    /// Apply cannot remove what another field manager also owns, as one that restored a backup does.
    /// A leaver that stayed in the ledger would start a round of revocation again and again.
    async fn remove_outdated(
        &self,
        manager: Controller,
        live: &Mesh,
        version: u64,
        current: &MeshStatus,
    ) -> Result<(), RequestError> {
        let mut status = live.status.clone();
        status.replace_part(manager, current);
        let mut patch = json!(status);
        live.unknown_fields.restore_all(&mut patch);
        // A merge patch removes only what it sets to null.
        if let (Value::Object(before), Value::Object(patch)) = (json!(live.status), &mut patch) {
            for (field, _) in before {
                patch.entry(field).or_insert(Value::Null);
            }
        }
        self.merge(&live.key, version, patch).await
    }

    async fn merge(&self, mesh: &MeshKey, version: u64, status: Value) -> Result<(), RequestError> {
        let patch = json!({"metadata": {"resourceVersion": version.to_string()}, "status": status});
        self.patch(mesh, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
    }

    async fn patch(
        &self,
        mesh: &MeshKey,
        params: &PatchParams,
        patch: &Patch<Value>,
    ) -> Result<Arc<Entry<StoredMesh>>, RequestError> {
        let call = requests::<MultiClusterMesh>(Some(&mesh.namespace))
            .patch_subresource("status", &mesh.name, params, patch);
        let answer = self.client.call(call).await.inspect_err(|error| {
            // The write may have been made, and no pass may start from a status that is older than it.
            if error.outcome_is_unknown() {
                self.meshes.relist();
            }
        })?;
        Ok(self.meshes.record_write(self.meshes.decode(&answer).ok_or(RequestError::Malformed)?))
    }
}
