//! The list-and-watch loop that keeps any [`Sink`] filled.

use super::CacheState;
use crate::{
    client::{Call, Client, RequestError},
    queue::backoff,
};
use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    api::{ListParams, WatchParams},
    core::{Request, Status},
};
use mesh_model::base::refusal::Disclosure;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::{pin::pin, time::Duration};
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// A proxy that ends each watch at once must not make us spin.
const MIN_WATCH: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// How long after its timeout a watch may stay silent before we take the connection for dead.
const IDLE_GRACE: Duration = Duration::from_secs(5);

/// Which objects the server sends.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub(super) namespace: Option<String>,
    labels: Option<String>,
    fields: Option<String>,
}

impl Filter {
    pub fn labels(selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..Self::default() }
    }

    pub fn fields(selector: impl Into<String>) -> Self {
        Self { fields: Some(selector.into()), ..Self::default() }
    }

    pub fn named(name: &str) -> Self {
        Self::fields(format!("metadata.name={name}"))
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }
}

/// Takes the objects as JSON. `None` from a method means that the object cannot be read at all.
pub trait Sink {
    type List;

    fn begin_list(&self) -> Self::List;

    fn add_listed(&self, list: &mut Self::List, object: &str) -> Option<()>;

    fn finish_list(&self, list: Self::List, version: u64);

    /// Returns the object's resourceVersion.
    fn change(&self, object: &str, is_deleted: bool) -> Option<u64>;

    fn bookmark(&self, _version: u64) {}

    fn set_state(&self, state: CacheState);
}

/// One collection of an API server.
pub struct Follower {
    pub requests: Request,
    pub filter: Filter,
    pub page: u32,
    pub metadata_only: bool,
    /// The HTTP statuses that mean that the server has no such objects for us.
    pub absent_on: &'static [u16],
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
    metadata: Metadata,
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

#[derive(Deserialize)]
struct Bookmark {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    #[serde(rename = "continue", default)]
    next_page: String,
}

/// How far a follower has come.
#[derive(Clone, Copy)]
enum Position {
    Unlisted,
    At(u64),
    /// The watch broke off, so the server may have been restored to an earlier version.
    Interrupted(u64),
}

impl Follower {
    /// Runs until the collection is absent, and returns the answer that says so. The server ends each watch after
    /// `period`, which shows that it still hears us.
    pub async fn follow(&self, client: &Client, period: Duration, sink: &impl Sink) -> RequestError {
        let (kind, mut position) = (&self.requests.url_path, Position::Unlisted);
        let (mut failures, mut last_error) = (0, None);
        loop {
            let began = Instant::now();
            let result = self.list_and_watch(client, period, sink, &mut position).await;
            let has_failed_to_resume = matches!(position, Position::Interrupted(_));
            if let Position::At(version) = position
                && (result.is_err() || began.elapsed() < period)
            {
                position = Position::Interrupted(version);
            }
            if result.is_ok() || began.elapsed() > LAST_RETRY {
                (failures, last_error) = (0, None);
            }
            let Err(error) = result else {
                sleep_until(began + MIN_WATCH).await;
                continue;
            };
            if error.code().is_some_and(|code| self.absent_on.contains(&code)) {
                return error;
            }
            // A server that was away may have been restored, and have passed our version again by now.
            let was_away = error == RequestError::Timeout || (has_failed_to_resume && error.code().is_none());
            // Otherwise the same version may still be good, and a list would only add to the server's load.
            if was_away
                || matches!(error.code(), Some(404 | 410 | 500 | 504))
                || error == RequestError::Malformed
            {
                position = Position::Unlisted;
            }
            sink.set_state(CacheState::Behind);
            if last_error.as_ref() != Some(&error) {
                match error.code() {
                    Some(404) => tracing::error!(kind, "its CRD is not installed; waiting for it"),
                    Some(410) => tracing::debug!(kind, "the watch expired; listing again"),
                    _ => tracing::warn!(kind, %error, "cannot watch; retrying"),
                }
            }
            last_error = Some(error);
            sleep(backoff(failures).min(LAST_RETRY).mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            failures = failures.saturating_add(1);
        }
    }

    async fn list_and_watch(
        &self,
        client: &Client,
        period: Duration,
        sink: &impl Sink,
        position: &mut Position,
    ) -> Result<(), RequestError> {
        let mut version = match *position {
            Position::Unlisted => self.list(client, sink).await?,
            Position::At(version) => version,
            Position::Interrupted(version) => self.check_not_restored(client, version).await?,
        };
        *position = Position::At(version);
        let params = WatchParams {
            label_selector: self.filter.labels.clone(),
            field_selector: self.filter.fields.clone(),
            timeout: u32::try_from(period.as_secs()).ok(),
            ..WatchParams::default()
        };
        let call = match self.metadata_only {
            true => self.requests.watch_metadata(&params, &version.to_string()),
            false => self.requests.watch(&params, &version.to_string()),
        };
        let mut lines = pin!(client.open(call).await?.lines());
        sink.set_state(CacheState::Current);
        while let Some(line) =
            timeout(period + IDLE_GRACE, lines.next()).await.map_err(|_| RequestError::Timeout)?
        {
            let line = line.map_err(|error| RequestError::Transport(error.to_string()))?;
            version = take(&line, sink)?.max(version);
            *position = Position::At(version);
            // A backlog of events is always ready to read, and must not starve the Lease.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// A server accepts a watch from a version in its future, and then sends nothing.
    async fn check_not_restored(&self, client: &Client, version: u64) -> Result<u64, RequestError> {
        let text =
            client.text(self.requests.list_metadata(&self.list_params().limit(1)), Disclosure::Full).await?;
        match parse::<Page>(&text)?.metadata.version()? {
            newest if newest < version => {
                Err(RequestError::refused(410, "etcd was restored", Disclosure::Full))
            }
            _ => Ok(version),
        }
    }

    fn list_params(&self) -> ListParams {
        let Filter { labels, fields, .. } = self.filter.clone();
        ListParams { label_selector: labels, field_selector: fields, ..ListParams::default() }
    }

    /// The request for the whole collection.
    pub fn list_call(&self) -> Call {
        self.requests.list(&self.list_params())
    }

    async fn list(&self, client: &Client, sink: &impl Sink) -> Result<u64, RequestError> {
        let (mut params, mut list) = (self.list_params().limit(self.page), sink.begin_list());
        loop {
            let call = if self.metadata_only {
                self.requests.list_metadata(&params)
            } else {
                self.requests.list(&params)
            };
            let text = client.text(call, Disclosure::Full).await?;
            let page: Page = parse(&text)?;
            for object in page.items.into_iter().flatten() {
                sink.add_listed(&mut list, object.get()).ok_or(RequestError::Malformed)?;
            }
            if page.metadata.next_page.is_empty() {
                let version = page.metadata.version()?;
                sink.finish_list(list, version);
                return Ok(version);
            }
            params.continue_token = Some(page.metadata.next_page);
        }
    }
}

/// Returns the event's resourceVersion.
fn take(line: &str, sink: &impl Sink) -> Result<u64, RequestError> {
    let event: Event = serde_json::from_str(line).map_err(|error| match error.is_eof() {
        true => RequestError::Transport("the watch was cut off".into()),
        false => RequestError::Malformed,
    })?;
    let object = event.object.get();
    match event.type_ {
        EventType::Added | EventType::Modified => sink.change(object, false).ok_or(RequestError::Malformed),
        EventType::Deleted => sink.change(object, true).ok_or(RequestError::Malformed),
        EventType::Bookmark => {
            parse::<Bookmark>(object)?.metadata.version().inspect(|version| sink.bookmark(*version))
        }
        EventType::Error => {
            let status: Status = parse(object)?;
            Err(RequestError::refused(status.code, &status.message, Disclosure::Full))
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, RequestError> {
    serde_json::from_str(text).map_err(|_| RequestError::Malformed)
}

impl Metadata {
    fn version(&self) -> Result<u64, RequestError> {
        self.resource_version.parse().map_err(|_| RequestError::Malformed)
    }
}
