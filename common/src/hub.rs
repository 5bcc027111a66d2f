//! Requests to the hub's API server: bounded in number and time, with errors that are safe to show.
//!
//! Bodies are decoded here rather than by kube, which logs a body that it cannot decode.

use crate::{cause::Cause, json, names::ObjectKey};
use futures::{AsyncBufRead, Future};
use kube::{Client, Resource, core::Request};
use serde_json::Value;
use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::sync::Semaphore;

/// Requests in flight per process, besides watches and the Lease.
pub const MAX_IN_FLIGHT: usize = 8;

pub type Call = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// A kind that needs no discovery.
pub trait Kind: Resource<DynamicType = ()> {
    fn at(namespace: Option<&str>) -> Request {
        Request::new(Self::url_path(&(), namespace))
    }
}

impl<K: Resource<DynamicType = ()>> Kind for K {}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HubError {
    #[error("{cause} (HTTP {code})")]
    Refused { code: u16, cause: String },
    #[error("the hub did not answer in time")]
    Timeout,
    #[error("the hub cannot be reached: {0}")]
    Transport(String),
    #[error("the hub's answer cannot be decoded")]
    Malformed,
    #[error("the process is stopping")]
    Stopping,
}

impl HubError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    fn from_kube(error: kube::Error, sent_content: bool) -> Self {
        match error {
            kube::Error::Api(status) if sent_content => {
                let cause = match status.code {
                    429 => "the hub is overloaded".to_owned(),
                    _ => Cause::of(&status.message).to_string(),
                };
                Self::Refused { code: status.code, cause }
            }
            kube::Error::Api(status) => Self::Refused { code: status.code, cause: status.message },
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => Self::Malformed,
            other => {
                let mut root: &dyn Error = &other;
                while let Some(source) = root.source() {
                    root = source;
                }
                Self::Transport(root.to_string())
            }
        }
    }
}

#[derive(Clone)]
pub struct Hub {
    client: Client,
    deadline: Duration,
    permits: Arc<Semaphore>,
    stopping: Arc<AtomicBool>,
}

impl Hub {
    pub fn new(client: Client, deadline: Duration) -> Self {
        Self { client, deadline, permits: Arc::new(Semaphore::new(MAX_IN_FLIGHT)), stopping: Arc::default() }
    }

    /// kube retries a 429 after the server's `Retry-After`. The permit is held meanwhile, so the
    /// whole process slows down.
    pub async fn call(&self, call: Call) -> Result<Value, HubError> {
        let _permit = self.permits.acquire().await.map_err(|_| HubError::Stopping)?;
        if self.stopping.load(Ordering::Relaxed) {
            return Err(HubError::Stopping);
        }
        self.call_unqueued(call).await
    }

    /// For the Lease, which must not wait behind writes.
    pub async fn call_unqueued(&self, call: Call) -> Result<Value, HubError> {
        json::object(&self.text(call).await?).ok_or(HubError::Malformed)
    }

    /// For lists, which must not wait either.
    pub async fn text(&self, call: Call) -> Result<String, HubError> {
        let request = call.map_err(|error| HubError::Transport(error.to_string()))?;
        let sent_content = !request.body().is_empty();
        self.in_time(self.client.request_text(request), sent_content).await
    }

    pub async fn get<K: Kind>(&self, key: &ObjectKey) -> Result<Option<Value>, HubError> {
        match self.call(K::at(key.namespace.as_deref()).get(&key.name, &Default::default())).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn open(&self, call: Call) -> Result<impl AsyncBufRead + use<>, HubError> {
        let request = call.map_err(|error| HubError::Transport(error.to_string()))?;
        self.in_time(self.client.request_stream(request), false).await
    }

    /// Refuses further calls, and returns once those in flight have ended.
    pub async fn drain(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        let _all = self.permits.acquire_many(MAX_IN_FLIGHT as u32).await;
    }

    async fn in_time<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
        sent_content: bool,
    ) -> Result<T, HubError> {
        let answer = tokio::time::timeout(self.deadline, request).await.map_err(|_| HubError::Timeout)?;
        answer.map_err(|error| HubError::from_kube(error, sent_content))
    }
}
