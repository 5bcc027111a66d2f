//! A MultiClusterMesh on any hub: how its author edits it, and what its status says.

use crate::{
    check,
    objects::{Objects, items},
    until,
};
use anyhow::{Context, Result, ensure};
use mesh_api::{
    labels,
    names::MeshKey,
    status::{Condition, ConditionStatus, MeshStatus},
};
use serde_json::{Value, json};

pub struct MeshObject {
    pub key: MeshKey,
    api: Objects,
}

impl MeshObject {
    /// `api` has the meshes of its namespace.
    pub fn new(api: Objects, key: MeshKey) -> Self {
        Self { key, api }
    }

    pub fn api(&self) -> &Objects {
        &self.api
    }

    pub fn selector(&self) -> String {
        format!("{}={},{}={}", labels::MESH_NAMESPACE, self.key.namespace, labels::MESH_NAME, self.key.name)
    }

    pub async fn edit(&self, spec: Value) -> Result<()> {
        self.api.patch(&self.key.name, json!({"spec": spec})).await.map(drop)
    }

    pub async fn delete(&self) -> Result<()> {
        self.api.delete(&self.key.name).await
    }

    pub async fn confirm(&self, id: &str) -> Result<()> {
        self.api.annotate(&self.key.name, labels::CONFIRM_WITHDRAWAL, id).await.map(drop)
    }

    pub async fn status(&self) -> Result<MeshStatus> {
        Ok(serde_json::from_value(self.api().get(&self.key.name).await?["status"].take())?)
    }

    /// One of the mesh's own conditions, if it is about the current generation.
    pub async fn condition(&self, type_: &str) -> Result<Condition> {
        let mesh = self.api().get(&self.key.name).await?;
        let found = items(&mesh["status"]["conditions"]).iter().find(|condition| condition["type"] == type_);
        let condition: Condition = serde_json::from_value(found.context("no such condition")?.clone())?;
        ensure!(condition.observed_generation == mesh["metadata"]["generation"].as_i64(), "{type_} is stale");
        Ok(condition)
    }

    /// Waits for one of the mesh's own conditions to have this reason, and returns its message.
    pub async fn says(&self, type_: &str, reason: &str) -> Result<String> {
        until(&format!("{type_} of {} say {reason}", self.key), async || {
            let condition = self.condition(type_).await?;
            ensure!(condition.reason == reason, "{condition:?}");
            Ok(condition.message)
        })
        .await
    }

    /// The same for a cluster's condition.
    pub async fn says_of(&self, cluster: &str, type_: &str, reason: &str) -> Result<String> {
        until(&format!("{type_} of {cluster} say {reason}"), async || {
            let status = self.status().await?;
            let entry = status.cluster_status.iter().find(|entry| &*entry.cluster_name == cluster);
            let found =
                entry.and_then(|entry| entry.conditions.iter().find(|condition| condition.type_ == type_));
            ensure!(found.is_some_and(|condition| condition.reason == reason), "{found:?}");
            Ok(found.map(|condition| condition.message.clone()).unwrap_or_default())
        })
        .await
    }

    /// Waits for the message too, since one reason can have other words on the way there.
    pub async fn explains(&self, type_: &str, reason: &str, part: &str) -> Result<()> {
        until(&format!("{type_} say {part:?}"), async || contains(self.says(type_, reason).await?, part))
            .await
    }

    pub async fn explains_of(&self, cluster: &str, type_: &str, reason: &str, part: &str) -> Result<()> {
        let check = async || contains(self.says_of(cluster, type_, reason).await?, part);
        until(&format!("{type_} of {cluster} say {part:?}"), check).await
    }

    pub async fn ready(&self) -> Result<()> {
        until(&format!("{} ready", self.key), async || {
            let ready = self.condition("Ready").await?;
            ensure!(ready.status == ConditionStatus::True, "{}: {}", ready.reason, ready.message);
            Ok(())
        })
        .await
    }

    /// Waits for `Withdrawing` to have this reason, and returns the withdrawal's ID.
    pub async fn withdrawing(&self, reason: &str) -> Result<String> {
        self.says("Withdrawing", reason).await?;
        Ok(self.status().await?.withdrawal.context("no status.withdrawal")?.id)
    }

    /// Waits until the mesh is ready with this many members, and has no withdrawal, rollout or revocation pending.
    pub async fn steady(&self, members: usize) -> Result<()> {
        until(&format!("{members} clusters ready, with no revocation pending"), async || {
            let mut mesh = self.api().get(&self.key.name).await?;
            let status: MeshStatus = serde_json::from_value(mesh["status"].take())?;
            ensure!(status.observed_generation == mesh["metadata"]["generation"].as_i64(), "it is stale");
            let waiting = status.conditions.iter().find(|condition| {
                condition.status != ConditionStatus::True || condition.type_ == "Reconciling"
            });
            ensure!(waiting.is_none() && status.withdrawal.is_none(), "{waiting:?} {:?}", status.withdrawal);
            ensure!(status.cluster_status.len() == members, "a controller has other members");
            check!(status.ready_clusters == Some(format!("{members}/{members}")))
        })
        .await
    }
}

fn contains(message: String, part: &str) -> Result<()> {
    crate::check!(message.contains(part), "{message}")
}
