//! Makes the writes to Secrets. Each answer goes into the cache, so that the next pass sees it.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams, PostParams};
use mesh_api::labels::ISTIO_MULTICLUSTER;
use mesh_api::link;
use mesh_common::{
    client::{Call, Client, RequestError, if_unchanged, requests},
    watch::{AnyCache, Cache},
};
use mesh_model::base::refusal::Disclosure;
use mesh_model::link_agent::{
    admission::Answer,
    inventory::SecretEntry,
    secrets::LocalSecret,
    write::{Sequence, Write},
};
use serde_json::{Value, json};
use std::sync::Arc;

pub struct Writer {
    pub client: Client,
    pub namespace: String,
    pub cache: Arc<Cache<LocalSecret>>,
}

#[derive(Default)]
pub struct Outcome {
    pub is_complete: bool,
    pub answers: Vec<Answer>,
}

impl Writer {
    /// One slot serves the whole sequence, so that neither other writes nor a stop come between a deletion
    /// and its replacement.
    pub async fn carry_out(&self, sequence: Sequence) -> Outcome {
        let mut outcome = Outcome::default();
        let Ok(_slot) = self.client.slot().await else { return outcome };
        for write in sequence {
            let (action, secret) = describe(&write);
            if let Err(error) = self.write(write.clone()).await {
                if let RequestError::Refused { code, refusal } = &error {
                    outcome.answers.extend(Answer::to(&write, Some((*code, refusal.cause))));
                }
                match error.code() {
                    // The Secret has changed, and the watch is about to say how.
                    Some(409) if action != CREATE => tracing::debug!(action, secret, "a write came too late"),
                    _ => tracing::warn!(action, secret, %error, "cannot write; retrying"),
                }
                // A second creation under a generated name would not be refused.
                if error.outcome_is_unknown() {
                    self.cache.relist();
                }
                return outcome;
            }
            outcome.answers.extend(Answer::to(&write, None));
            tracing::info!(action, secret, "wrote");
        }
        Outcome { is_complete: true, ..outcome }
    }

    async fn write(&self, write: Write) -> Result<(), RequestError> {
        let secrets = requests::<Secret>(Some(&self.namespace));
        let params = PostParams { dry_run: false, field_manager: Some(link::AGENT.into()) };
        let encode = |secret: &Secret| serde_json::to_vec(secret).map_err(|_| RequestError::Malformed);
        match write {
            Write::Create(secret) => self.store(secrets.create(&params, encode(&secret)?)).await,
            Write::DryRun(secret) => {
                let call = secrets.create(&PostParams { dry_run: true, ..params }, encode(&secret)?);
                self.client.send(call, Disclosure::Redacted).await.map(drop)
            }
            Write::Update(live, mut secret) => {
                secret.metadata.uid = Some(live.meta.uid.clone());
                secret.metadata.resource_version = Some(live.version.to_string());
                self.store(secrets.replace(&live.meta.key.name, &params, encode(&secret)?)).await
            }
            Write::Amend(live, amendment) => self.patch(&live, amendment.to_patch()).await,
            Write::Delete(live) => self.delete(&live).await,
            Write::SwitchOn(live) => self.set_istio_label(&live, true).await,
            Write::SwitchOff(live) => self.set_istio_label(&live, false).await,
        }
    }

    async fn set_istio_label(&self, live: &SecretEntry, is_on: bool) -> Result<(), RequestError> {
        self.patch(live, json!({"metadata": {"labels": {ISTIO_MULTICLUSTER: is_on.to_string()}}})).await
    }

    async fn patch(&self, live: &SecretEntry, mut patch: Value) -> Result<(), RequestError> {
        patch["metadata"]["resourceVersion"] = live.version.to_string().into();
        let params = PatchParams { field_manager: Some(link::AGENT.into()), ..PatchParams::default() };
        let patch = Patch::Merge(patch);
        self.store(requests::<Secret>(Some(&self.namespace)).patch(&live.meta.key.name, &params, &patch))
            .await
    }

    async fn delete(&self, live: &SecretEntry) -> Result<(), RequestError> {
        let call = requests::<Secret>(Some(&self.namespace)).delete(&live.meta.key.name, &if_unchanged(live));
        if live.meta.has_finalizers {
            return self.store(call).await;
        }
        match self.client.send(call, Disclosure::Redacted).await {
            Err(error) if error.code() != Some(404) => return Err(error),
            _ => self.cache.record_delete(live),
        }
        Ok(())
    }

    async fn store(&self, call: Call) -> Result<(), RequestError> {
        let answer = self.client.send(call, Disclosure::Redacted).await?;
        self.cache.record_write(self.cache.decode(&answer).ok_or(RequestError::Malformed)?);
        Ok(())
    }
}

const CREATE: &str = "create";

fn describe(write: &Write) -> (&'static str, String) {
    let name = |secret: &Secret| {
        secret.metadata.name.clone().or(secret.metadata.generate_name.clone()).unwrap_or_default()
    };
    match write {
        Write::Create(secret) => (CREATE, name(secret)),
        Write::DryRun(secret) => ("dry run", name(secret)),
        Write::Update(_, secret) => ("update", name(secret)),
        Write::Amend(live, ..) => ("update", live.meta.key.name.clone()),
        Write::Delete(live) => ("delete", live.meta.key.name.clone()),
        Write::SwitchOn(live) => ("switch on", live.meta.key.name.clone()),
        Write::SwitchOff(live) => ("switch off", live.meta.key.name.clone()),
    }
}
