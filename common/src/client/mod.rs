//! Requests to an API server: bounded in number and time, with errors that are safe to show.
//!
//! Bodies are decoded here rather than by kube, which logs a body that it cannot decode. Retries are made
//! here too, since kube's hide a refusal until the deadline makes it look like silence.

mod error;

pub use error::RequestError;

use crate::json;
use futures::AsyncBufRead;
use kube::api::{DeleteParams, Preconditions};
use kube::core::{Request, Status};
use mesh_api::{Kind, ObjectKey};
use mesh_model::base::{Entry, refusal::Disclosure};
use serde_json::Value;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout, timeout_at},
};

/// Requests in flight per process, besides watches, lists, the Lease and overdue writes.
pub const MAX_IN_FLIGHT: usize = 8;
/// A write that is unanswered for this long makes room for others. A webhook may hang for 30 seconds.
pub const OVERDUE_AFTER: Duration = Duration::from_secs(2);
const MAX_OVERDUE: usize = 32;
/// How many of the overdue slots may go to writes that were expected to be slow.
const MAX_EXPECTED_SLOW: usize = 8;
/// The wait after an answer that asks us to wait and does not say how long.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(1);

pub type Call = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Builds the requests for a kind, in one namespace or in all.
pub fn requests<K: Kind>(namespace: Option<&str>) -> Request {
    Request::new(K::url_path(&(), namespace))
}

/// Makes a delete fail unless the object is still the version that was judged.
pub fn if_unchanged<V>(entry: &Entry<V>) -> DeleteParams {
    let (uid, resource_version) = (Some(entry.meta.uid.clone()), Some(entry.version.to_string()));
    DeleteParams::default().preconditions(Preconditions { uid, resource_version })
}

/// The right to have one request in flight.
pub struct Slot {
    _permit: OwnedSemaphorePermit,
}

#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    deadline: Duration,
    slots: Arc<Semaphore>,
    overdue_slots: Arc<Semaphore>,
    /// The last answer asked us to slow down.
    throttled: Arc<AtomicBool>,
    stopping: Arc<AtomicBool>,
}

impl Client {
    pub fn new(inner: kube::Client, deadline: Duration) -> Self {
        Self {
            inner,
            deadline,
            slots: Arc::new(Semaphore::new(MAX_IN_FLIGHT)),
            overdue_slots: Arc::new(Semaphore::new(MAX_OVERDUE)),
            throttled: Arc::default(),
            stopping: Arc::default(),
        }
    }

    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Waits for a slot, and sends an object that contains no credential.
    pub async fn call(&self, call: Call) -> Result<Value, RequestError> {
        let _slot = self.slot().await?;
        self.send(call, Disclosure::Full).await
    }

    /// Takes no slot, so the caller either has one or must not wait for one.
    pub async fn send(&self, call: Call, disclosure: Disclosure) -> Result<Value, RequestError> {
        json::object(&self.text(call, disclosure).await?).ok_or(RequestError::Malformed)
    }

    /// Reads one object that may not exist, and takes no slot.
    pub async fn get<K: Kind>(&self, key: &ObjectKey) -> Result<Option<Value>, RequestError> {
        let call = requests::<K>(key.namespace.as_deref()).get(&key.name, &Default::default());
        match self.send(call, Disclosure::Full).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Tries again for as long as the server asks for that and the deadline allows. The caller's slot is
    /// taken meanwhile, so the whole process slows down.
    pub async fn text(&self, call: Call, disclosure: Disclosure) -> Result<String, RequestError> {
        let request = call.map_err(|error| RequestError::Transport(error.to_string()))?;
        let deadline = Instant::now() + self.deadline;
        let mut last_error = RequestError::Timeout;
        loop {
            let Ok(response) = timeout_at(deadline, self.attempt(request.clone())).await else {
                return Err(match last_error {
                    RequestError::Refused { refusal, .. } => RequestError::TimeoutAfterRefusal(refusal),
                    other => other,
                });
            };
            let response = response?;
            let code = response.status().as_u16();
            self.throttled.store(code == 429, Ordering::Relaxed);
            if response.status().is_success() {
                return Ok(response.into_body());
            }
            last_error = refusal(&response, disclosure);
            match retry_after(&response) {
                Some(wait) if Instant::now() + wait < deadline => sleep(wait).await,
                _ => return Err(last_error),
            }
        }
    }

    async fn attempt(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<String>, RequestError> {
        let (head, body) = self.inner.send(request.map(Into::into)).await?.into_parts();
        let text =
            String::from_utf8(body.collect_bytes().await?.into()).map_err(|_| RequestError::Malformed)?;
        Ok(http::Response::from_parts(head, text))
    }

    /// Starts a watch.
    pub async fn open(&self, call: Call) -> Result<impl AsyncBufRead + use<>, RequestError> {
        let request = call.map_err(|error| RequestError::Transport(error.to_string()))?;
        Ok(timeout(self.deadline, self.inner.request_stream(request))
            .await
            .map_err(|_| RequestError::Timeout)??)
    }

    pub async fn slot(&self) -> Result<Slot, RequestError> {
        self.take(self.slots.clone().acquire_owned().await.ok()).ok_or(RequestError::Stopping)
    }

    /// Returns when a write that starts now is overdue, with a slot for it to go on in. On a server that is
    /// throttling us every write is slow, and making room would only add to its load.
    pub async fn overdue_slot(&self) -> Option<Slot> {
        sleep(OVERDUE_AFTER).await;
        while self.throttled.load(Ordering::Relaxed) {
            sleep(OVERDUE_AFTER).await;
        }
        self.take(self.overdue_slots.clone().acquire_owned().await.ok())
    }

    /// A slot for a write that is expected to be overdue, if there is one now.
    pub fn slow_slot(&self) -> Option<Slot> {
        if MAX_OVERDUE - self.overdue_slots.available_permits() >= MAX_EXPECTED_SLOW {
            return None;
        }
        self.take(self.overdue_slots.clone().try_acquire_owned().ok())
    }

    fn take(&self, permit: Option<OwnedSemaphorePermit>) -> Option<Slot> {
        if self.stopping.load(Ordering::Relaxed) {
            return None;
        }
        permit.map(|permit| Slot { _permit: permit })
    }

    /// Gives out no more slots, and returns once all are back.
    pub async fn drain(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        let _all = self.slots.acquire_many(MAX_IN_FLIGHT as u32).await;
        let _all_overdue = self.overdue_slots.acquire_many(MAX_OVERDUE as u32).await;
    }
}

/// A proxy, and the server's own flow control, answer in plain text.
fn refusal(response: &http::Response<String>, disclosure: Disclosure) -> RequestError {
    let status = serde_json::from_str::<Status>(response.body());
    let message = status.as_ref().map_or(response.body(), |status| &status.message);
    RequestError::refused(response.status().as_u16(), message.trim(), disclosure)
}

fn retry_after(response: &http::Response<String>) -> Option<Duration> {
    if !matches!(response.status().as_u16(), 429 | 503) {
        return None;
    }
    let seconds = response
        .headers()
        .get(http::header::RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
    Some(seconds.map_or(DEFAULT_RETRY_AFTER, |seconds| Duration::from_secs(seconds.max(1).into())))
}
