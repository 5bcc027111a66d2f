//! The probes' requests to sources: bounded in number, time and size.

use crate::upstream::{self, Upstream};
use http::{
    HeaderMap, HeaderValue, Response,
    header::{ACCEPT, RETRY_AFTER, USER_AGENT},
};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use mesh_api::link::{Failure, Via};
use mesh_common::https::dialer::Dialer;
use mesh_model::link_agent::{
    gateway,
    outage::Pace,
    proof::{self, Access},
};
use std::{pin::pin, time::Duration};
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

const MAX_IN_FLIGHT: usize = 32;
/// A request that takes longer makes room for others, so that hanging sources delay no working one.
const OVERDUE_AFTER: Duration = Duration::from_millis(250);
const VERSION_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_ANSWER: usize = 2 * 1024 * 1024;

pub struct Readers {
    namespace: String,
    dialer: Dialer,
    pace: Pace,
    in_flight: Semaphore,
}

pub struct SourceReader<'a> {
    upstream: Upstream,
    token: &'a str,
    readers: &'a Readers,
}

impl Readers {
    pub fn new(namespace: &str, dialer: Dialer, pace: Pace) -> Self {
        Self { namespace: namespace.into(), dialer, pace, in_flight: Semaphore::new(MAX_IN_FLIGHT) }
    }

    /// Each reader makes its own connection, since an old one would hide a changed address or certificate.
    pub fn open<'a>(&'a self, access: &'a Access) -> Result<SourceReader<'a>, Failure> {
        let upstream = Upstream::new(&access.endpoint, &self.namespace, &self.dialer)?;
        Ok(SourceReader { upstream, token: &access.token, readers: self })
    }

    /// Whether the source answers a small list in this way. A publisher that serves one collection serves them all.
    pub async fn probe(&self, access: &Access) -> Result<(), Failure> {
        let answer = self.open(access)?.read(&gateway::network_request(&self.namespace)).await;
        match answer.and_then(|body| proof::check_list(&body)) {
            Err(Failure::Timeout | Failure::ServerError | Failure::Other)
                if self.has_live_api_server(access).await =>
            {
                Err(Failure::Publisher)
            }
            result => result,
        }
    }

    /// A service proxy fails or hangs alike, whether its API server or the publisher is the cause.
    async fn has_live_api_server(&self, access: &Access) -> bool {
        if access.endpoint.via != Via::ServiceProxy {
            return false;
        }
        let mut access = access.clone();
        access.endpoint.via = Via::ApiServer;
        let Ok(reader) = self.open(&access) else { return false };
        matches!(timeout(VERSION_TIMEOUT, reader.read("/version")).await, Ok(Ok(body)) if proof::is_a_version(&body))
    }
}

impl SourceReader<'_> {
    pub async fn read(&self, target: &str) -> Result<Bytes, Failure> {
        let permit = self.readers.in_flight.acquire().await;
        let mut is_throttled = false;
        let answer = {
            let mut request =
                pin!(timeout(self.readers.pace.request_timeout(), self.collect(target, &mut is_throttled)));
            match timeout(OVERDUE_AFTER, &mut request).await {
                Ok(answer) => answer,
                Err(_) => {
                    drop(permit);
                    request.await
                }
            }
        };
        answer.unwrap_or(Err(if is_throttled { Failure::Throttled } else { Failure::Timeout }))
    }

    /// Returns when the watch shows a change, ends, fails, or has been silent for too long.
    pub async fn wait_for_change(&self, watch: &str, longest_silence: Duration) {
        let Ok(Ok(answer)) = timeout(longest_silence, self.get(watch)).await else { return };
        let mut body = answer.into_body();
        while let Ok(Some(Ok(frame))) = timeout(longest_silence, body.frame()).await {
            if frame.data_ref().is_some_and(|data| !data.trim_ascii().is_empty()) {
                return;
            }
        }
    }

    /// Asks again for as long as the source says when to, as client-go does.
    async fn collect(&self, target: &str, is_throttled: &mut bool) -> Result<Bytes, Failure> {
        loop {
            let answer = self.get(target).await?;
            let retry_after =
                answer.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            match (upstream::check_status(&answer), retry_after) {
                (Err(Failure::Throttled), Some(seconds)) => {
                    *is_throttled = true;
                    sleep(Duration::from_secs(u64::clamp(seconds, 1, 60))).await;
                }
                (Err(failure), _) => return Err(failure),
                (Ok(()), _) => {
                    let body = Limited::new(answer.into_body(), MAX_ANSWER).collect().await;
                    return Ok(body.map_err(|_| Failure::Other)?.to_bytes());
                }
            }
        }
    }

    async fn get(&self, target: &str) -> Result<Response<Incoming>, Failure> {
        let headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json")),
            (USER_AGENT, HeaderValue::from_static(concat!("link-agent/", env!("CARGO_PKG_VERSION")))),
        ]);
        self.upstream.get(target, self.token, headers).await
    }
}
