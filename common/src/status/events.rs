//! Events on a mesh, one for each change of a verdict's reason, and one for each step of a withdrawal.

use crate::client::{Client, RequestError, requests};
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Resource, api::PostParams};
use mesh_api::spec::MultiClusterMesh;
use mesh_api::status::Condition;
use mesh_api::{ConditionType, Controller, Enabled, Finding, MeshKey, Reason};
use mesh_model::status::verdicts;
use parking_lot::Mutex;
use std::collections::HashMap;

pub struct Events {
    client: Client,
    controller: Controller,
    enabled: Enabled,
    /// The reason in the last event about each condition.
    announced: Mutex<HashMap<MeshKey, HashMap<String, Option<String>>>>,
}

impl Events {
    pub fn new(client: Client, controller: Controller, enabled: Enabled) -> Self {
        Self { client, controller, enabled, announced: Mutex::default() }
    }

    pub async fn announce(&self, mesh: &MeshKey, uid: &str, before: &[Condition], written: &[Condition]) {
        let mut news: Vec<_> = verdicts(written, &self.enabled).collect();
        news.retain(|verdict| self.note_news(mesh, verdict, before));
        for (index, verdict) in news.iter().enumerate() {
            // `Ready` repeats what stops a rollout or a root rotation.
            let is_repeated = news[..index].iter().any(|earlier| earlier.reason == verdict.reason);
            if !is_repeated
                && let Err(error) = self.publish(mesh, uid, &verdict.type_, &(*verdict).into()).await
            {
                tracing::warn!(%error, "cannot publish an event");
            }
        }
    }

    /// Publishes what has happened in a withdrawal, and logs it too, since the mesh may be gone.
    pub async fn tell(&self, mesh: &MeshKey, uid: Option<&str>, events: &[Finding]) {
        for event in events {
            tracing::info!(reason = %event.reason, "{}", event.message);
            if let Some(uid) = uid
                && let Err(error) = self.publish(mesh, uid, ConditionType::Withdrawing.as_ref(), event).await
            {
                tracing::warn!(%error, "cannot publish an event");
            }
        }
    }

    pub fn forget(&self, mesh: &MeshKey) {
        self.announced.lock().remove(mesh);
    }

    /// Remembers the verdict, and returns whether it is worth an event. Every edit passes through `Pending`, so
    /// neither that nor the way back is.
    fn note_news(&self, mesh: &MeshKey, verdict: &Condition, before: &[Condition]) -> bool {
        let earlier = before.iter().find(|condition| condition.type_ == verdict.type_);
        let mut announced = self.announced.lock();
        let last = (announced.entry(mesh.clone()).or_default().entry(verdict.type_.clone()))
            .or_insert_with(|| earlier.map(|condition| condition.reason.clone()));
        if Finding::from(verdict).reason == Reason::Pending || last.as_ref() == Some(&verdict.reason) {
            return false;
        }
        *last = Some(verdict.reason.clone());
        true
    }

    async fn publish(
        &self,
        mesh: &MeshKey,
        uid: &str,
        action: &str,
        finding: &Finding,
    ) -> Result<(), RequestError> {
        let warns = finding.is_fault() || finding.is_warning();
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{}-", mesh.name)), ..ObjectMeta::default() },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if warns { "Warning" } else { "Normal" }.into()),
            action: Some(action.into()),
            reason: Some(finding.reason.to_string()),
            note: Some(finding.message.clone()),
            regarding: Some(ObjectReference {
                api_version: Some(MultiClusterMesh::api_version(&()).into()),
                kind: Some(MultiClusterMesh::kind(&()).into()),
                namespace: Some(mesh.namespace.clone()),
                name: Some(mesh.name.clone()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            }),
            reporting_controller: Some(self.controller.name().into()),
            reporting_instance: Some(self.controller.name().into()),
            ..Event::default()
        };
        let body = serde_json::to_vec(&event).map_err(|_| RequestError::Malformed)?;
        let call = requests::<Event>(Some(&mesh.namespace)).create(&PostParams::default(), body);
        self.client.call(call).await.map(drop)
    }
}
