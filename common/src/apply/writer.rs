//! Writes or deletes one object, and tells the cache.

use crate::client::{Client, RequestError, if_unchanged, requests};
use crate::watch::Cache;
use kube::api::{Patch, PatchParams};
use mesh_model::base::{
    Body, Desired, Entry, Managed, Obstacle, Owner,
    object::Mutation,
    refusal::{Disclosure, Refusal},
};
use serde_json::Value;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Created,
    Updated,
    Recreated,
    Unchanged,
    Deleted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WriteError {
    Foreign,
    Terminating,
    /// The part of the live object that was to be kept has changed since the cache saw it.
    Outdated,
    Request(RequestError),
}

impl From<RequestError> for WriteError {
    fn from(error: RequestError) -> Self {
        Self::Request(error)
    }
}

impl From<WriteError> for Obstacle {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Foreign => Self::Foreign,
            WriteError::Terminating => Self::Terminating,
            WriteError::Outdated => Self::Pending,
            WriteError::Request(RequestError::Refused { refusal, .. }) => Self::Refused(refusal),
            WriteError::Request(other) => Self::Refused(Refusal::own(other.to_string())),
        }
    }
}

pub struct Done {
    pub outcome: Outcome,
    /// Set if the server stored something else than it was sent.
    pub mutation: Option<Mutation>,
}

pub struct Writer<V> {
    pub client: Client,
    /// The cache must come from [`Watch::applied_by`](crate::watch::Watch::applied_by).
    pub cache: Arc<Cache<V>>,
}

impl<V: Managed> Writer<V> {
    pub async fn apply(&self, owner: &Owner, mut desired: Desired<V>) -> Result<Done, WriteError> {
        let mut live = self.cache.get(&desired.key);
        // The cache is filtered by our labels, so a miss proves nothing.
        if live.is_none() || desired.body.needs_live_object() {
            let object = self.client.get::<V::Object>(&desired.key).await?;
            live = object.as_ref().map(|object| self.decode(object)).transpose()?.map(Arc::new);
            if desired.body.needs_live_object() {
                let body = object.and_then(|object| serde_json::from_value(object).ok());
                desired = body.and_then(|body| desired.completed_from(body)).ok_or(WriteError::Outdated)?;
            }
        }
        let (outcome, uid) = match &live {
            None => (Outcome::Created, None),
            Some(live) if !desired.may_overwrite(live, owner) => return Err(WriteError::Foreign),
            Some(live) if live.meta.deleting => return Err(WriteError::Terminating),
            Some(live) if live.applied.immutable == desired.body.immutable() => {
                (Outcome::Updated, Some(live.meta.uid.as_str()))
            }
            Some(live) => {
                if self.delete(live).await?.is_some() {
                    return Err(WriteError::Terminating);
                }
                (Outcome::Recreated, None)
            }
        };
        // Admission sees the old object too, and may quote that.
        let is_secret = desired.body.holds_credentials() || live.as_deref().is_some_and(may_hold_credentials);
        // Apply refuses unknown fields anyway. Validating them makes the server parse the body twice.
        let params = PatchParams::apply(&owner.controller.manager()).force().validation_ignore();
        let key = &desired.key;
        let call = requests::<V::Object>(key.namespace.as_deref()).patch(
            &key.name,
            &params,
            &Patch::Apply(desired.document(owner, uid)),
        );
        let answer = self.client.send(call, disclosure(is_secret)).await?;
        let written = self.decode(&answer)?;
        let (sent, stored) = (desired.fingerprint(owner), written.applied.fingerprint);
        self.cache.record_write(written);
        Ok(Done {
            outcome,
            mutation: if stored == Some(sent) { None } else { Some(Mutation { sent, stored }) },
        })
    }

    /// Deletes exactly the version that was judged. Returns what is left, if a finalizer keeps it.
    pub async fn delete(&self, entry: &Entry<V>) -> Result<Option<Arc<Entry<V>>>, RequestError> {
        let key = &entry.meta.key;
        let call = requests::<V::Object>(key.namespace.as_deref()).delete(&key.name, &if_unchanged(entry));
        match self.client.send(call, disclosure(may_hold_credentials(entry))).await {
            Ok(answer) if answer["metadata"].get("finalizers").is_some() => {
                Ok(Some(self.cache.record_write(self.decode(&answer)?)))
            }
            Err(error) if error.code() != Some(404) => Err(error),
            _ => {
                self.cache.record_delete(entry);
                Ok(None)
            }
        }
    }

    fn decode(&self, object: &Value) -> Result<Entry<V>, RequestError> {
        self.cache.decode(object).ok_or(RequestError::Malformed)
    }
}

fn may_hold_credentials<V: Managed>(entry: &Entry<V>) -> bool {
    entry.view.as_ref().is_none_or(|view| view.holds_credentials())
}

fn disclosure(holds_credentials: bool) -> Disclosure {
    if holds_credentials { Disclosure::Redacted } else { Disclosure::Full }
}
