//! The list-and-watch loop that keeps a cache filled.

use super::cache::{ByKey, Cache, CacheState};
use crate::client::{Client, RequestError, requests};
use crate::json;
use crate::queue::backoff;
use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    Resource,
    api::{ListParams, WatchParams},
};
use mesh_api::Controller;
use mesh_model::base::{Entry, Managed, View, object::Applied, refusal::Disclosure};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// A proxy that ends each watch at once must not make us spin.
const MIN_WATCH: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// How long after its timeout a watch may stay silent before we take the connection for dead.
const IDLE_GRACE: Duration = Duration::from_secs(5);

/// Which objects the server sends.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    namespace: Option<String>,
    labels: Option<String>,
    fields: Option<String>,
}

impl Filter {
    pub fn labels(selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..Self::default() }
    }

    pub fn named(name: &str) -> Self {
        Self { fields: Some(format!("metadata.name={name}")), ..Self::default() }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }
}

pub struct Watch<V> {
    filter: Filter,
    /// The HTTP statuses that mean that the hub has no such objects for us.
    absent_on: &'static [u16],
    pub cache: Arc<Cache<V>>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    type_: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl<V: Managed> Watch<V> {
    /// A watch whose entries also know what `controller` has applied to them.
    pub fn applied_by(
        controller: Controller,
        filter: Filter,
        on_change: impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + Send + Sync + 'static,
    ) -> Self {
        let manager = controller.manager();
        let inspect = Box::new(move |object: &Value| Applied::of::<V::Body>(object, &manager));
        Self { filter, absent_on: &[], cache: Arc::new(Cache::new(Some(inspect), Box::new(on_change))) }
    }
}

impl<V: View> Watch<V> {
    /// `on_change` gets the old and the new state. It runs under the cache's lock, so it must not read this cache.
    pub fn new(
        filter: Filter,
        on_change: impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + Send + Sync + 'static,
    ) -> Self {
        Self { filter, absent_on: &[], cache: Arc::new(Cache::new(None, Box::new(on_change))) }
    }

    /// Lets the passes run even if the kind's CRD is not installed.
    pub fn optional(self) -> Self {
        Self { absent_on: &[404], ..self }
    }

    /// Lets the passes run even without the right to watch, so nothing may depend on the kind.
    pub fn dispensable(self) -> Self {
        Self { absent_on: &[403, 404], ..self }
    }

    /// The request that lists the watched objects, which tells this watch from the process's other watches.
    pub fn name(&self) -> String {
        let request = requests::<V::Object>(self.filter.namespace.as_deref()).list(&self.list_params());
        request.map(|request| request.uri().to_string()).unwrap_or_default()
    }

    /// Runs for ever. The server ends each watch after `period`, which shows that it still hears us.
    pub async fn follow(self, client: Client, period: Duration) {
        loop {
            tokio::select! {
                // This branch comes first, so that a watch that is being replaced cannot call the cache current.
                biased;
                () = self.cache.must_relist.notified() => {}
                () = self.follow_from_a_list(&client, period) => {}
            }
        }
    }

    async fn follow_from_a_list(&self, client: &Client, period: Duration) {
        let kind = format!("{}.{}", V::Object::plural(&()), V::Object::api_version(&()));
        let mut version = None;
        let mut failures = 0;
        let mut last_error = None;
        loop {
            let began = Instant::now();
            let result = self.list_and_watch(client, period, &mut version).await;
            if result.is_ok() || began.elapsed() > LAST_RETRY {
                failures = 0;
                last_error = None;
            }
            let Err(error) = result else {
                sleep_until(began + MIN_WATCH).await;
                continue;
            };
            // Otherwise the same version is still good, and a list would only add to the hub's load.
            if matches!(error.code(), Some(404 | 410 | 500 | 504)) || error == RequestError::Malformed {
                version = None;
            }
            if error.code().is_some_and(|code| self.absent_on.contains(&code)) {
                if error.code() == Some(403) && last_error.replace(error.clone()).is_none() {
                    tracing::warn!(kind, %error, "cannot watch; going on without it");
                }
                version = None;
                self.cache.finish_list(ByKey::new(), 0);
                self.cache.state.send_replace(CacheState::Absent);
                self.cache.recheck.notified().await;
                continue;
            }
            self.cache.state.send_replace(CacheState::Behind);
            if last_error.as_ref() != Some(&error) {
                match error.code() {
                    Some(404) => tracing::error!(kind, "its CRD is not installed on the hub; waiting for it"),
                    Some(410) => tracing::debug!(kind, "the watch expired; listing again"),
                    _ => tracing::warn!(kind, %error, "cannot watch; retrying"),
                }
            }
            last_error = Some(error);
            let retry = backoff(failures).min(LAST_RETRY);
            sleep(retry.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            failures = failures.saturating_add(1);
        }
    }

    async fn list_and_watch(
        &self,
        client: &Client,
        period: Duration,
        version: &mut Option<u64>,
    ) -> Result<(), RequestError> {
        let version = match version {
            Some(version) => version,
            None => version.insert(self.list(client).await?),
        };
        let params = WatchParams {
            label_selector: self.filter.labels.clone(),
            field_selector: self.filter.fields.clone(),
            timeout: u32::try_from(period.as_secs()).ok(),
            ..WatchParams::default()
        };
        let call =
            requests::<V::Object>(self.filter.namespace.as_deref()).watch(&params, &version.to_string());
        let mut lines = pin!(client.open(call).await?.lines());
        self.cache.state.send_replace(CacheState::Current);
        while let Some(line) =
            timeout(period + IDLE_GRACE, lines.next()).await.map_err(|_| RequestError::Timeout)?
        {
            let line = line.map_err(|error| RequestError::Transport(error.to_string()))?;
            let event: Event = serde_json::from_str(&line).map_err(|error| match error.is_eof() {
                true => RequestError::Transport("the watch was cut off".into()),
                false => RequestError::Malformed,
            })?;
            let object = json::object(event.object.get()).ok_or(RequestError::Malformed)?;
            self.take(event.type_, &object)?;
            *version = version_of(&object["metadata"])?.max(*version);
            // A backlog of events is always ready to read, and must not starve the Lease.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    fn take(&self, event: EventType, object: &Value) -> Result<(), RequestError> {
        let entry = || self.cache.decode(object).ok_or(RequestError::Malformed);
        match event {
            EventType::Added | EventType::Modified => self.cache.watched_change(entry()?),
            EventType::Deleted => self.cache.watched_delete(&entry()?),
            EventType::Bookmark => {}
            EventType::Error => {
                let status = kube::core::Status::deserialize(object).map_err(|_| RequestError::Malformed)?;
                return Err(RequestError::refused(status.code, &status.message, Disclosure::Full));
            }
        }
        Ok(())
    }

    fn list_params(&self) -> ListParams {
        let Filter { labels, fields, .. } = self.filter.clone();
        ListParams { label_selector: labels, field_selector: fields, ..ListParams::default() }
    }

    async fn list(&self, client: &Client) -> Result<u64, RequestError> {
        let mut params = self.list_params().limit(V::PAGE);
        let mut entries = ByKey::new();
        self.cache.begin_list();
        loop {
            let text = client
                .text(requests::<V::Object>(self.filter.namespace.as_deref()).list(&params), Disclosure::Full)
                .await?;
            let page: Page = serde_json::from_str(&text).map_err(|_| RequestError::Malformed)?;
            for object in page.items.into_iter().flatten() {
                let entry = json::object(object.get()).and_then(|object| self.cache.decode(&object));
                let entry = self.cache.listed(entry.ok_or(RequestError::Malformed)?);
                entries.insert(entry.meta.key.clone(), entry);
            }
            params.continue_token =
                page.metadata["continue"].as_str().filter(|token| !token.is_empty()).map(Into::into);
            if params.continue_token.is_none() {
                let version = version_of(&page.metadata)?;
                self.cache.finish_list(entries, version);
                return Ok(version);
            }
        }
    }
}

fn version_of(metadata: &Value) -> Result<u64, RequestError> {
    metadata["resourceVersion"]
        .as_str()
        .and_then(|version| version.parse().ok())
        .ok_or(RequestError::Malformed)
}
