//! The probes' requests to sources: bounded in number, time and size.

use crate::proxy::Dialer;
use crate::upstream::Upstream;
use http::{
    HeaderMap, HeaderValue,
    header::{ACCEPT, USER_AGENT},
};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use mesh_api::link::{Failure, Via};
use mesh_model::link_agent::{
    gateway::GatewayCheck,
    proof::{self, Access},
};
use std::{pin::pin, time::Duration};
use tokio::{sync::Semaphore, time::timeout};

const MAX_IN_FLIGHT: usize = 32;
/// A request that takes longer makes room for others, so that hanging sources delay no working one.
const OVERDUE_AFTER: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER: usize = 2 * 1024 * 1024;

pub struct Readers {
    namespace: String,
    dialer: Dialer,
    in_flight: Semaphore,
}

pub struct SourceReader<'a> {
    upstream: Upstream,
    token: &'a str,
    in_flight: &'a Semaphore,
}

impl Readers {
    pub fn new(namespace: &str, dialer: Dialer) -> Self {
        Self { namespace: namespace.into(), dialer, in_flight: Semaphore::new(MAX_IN_FLIGHT) }
    }

    /// Each reader makes its own connection, since an old one would hide a changed address or certificate.
    pub fn open<'a>(&'a self, access: &'a Access) -> Result<SourceReader<'a>, Failure> {
        let upstream = Upstream::new(&access.endpoint, &self.namespace, &self.dialer)?;
        Ok(SourceReader { upstream, token: &access.token, in_flight: &self.in_flight })
    }

    /// Whether the source answers a small list in this way. A publisher that serves one collection serves them all.
    pub async fn probe(&self, access: &Access) -> Result<(), Failure> {
        let answer = self.open(access)?.read(&GatewayCheck::Network.request(&self.namespace)).await;
        match answer.and_then(|body| proof::check_list(&body)) {
            Err(Failure::Timeout | Failure::Other) if self.has_live_api_server(access).await => {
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
        reader.read("/version").await.is_ok_and(|body| proof::is_a_version(&body))
    }
}

impl SourceReader<'_> {
    pub async fn read(&self, target: &str) -> Result<Bytes, Failure> {
        let permit = self.in_flight.acquire().await;
        let mut request = pin!(self.request(target));
        if let Ok(result) = timeout(OVERDUE_AFTER, &mut request).await {
            return result;
        }
        drop(permit);
        timeout(TIMEOUT - OVERDUE_AFTER, request).await.unwrap_or(Err(Failure::Timeout))
    }

    async fn request(&self, target: &str) -> Result<Bytes, Failure> {
        let headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json")),
            (USER_AGENT, HeaderValue::from_static(concat!("link-agent/", env!("CARGO_PKG_VERSION")))),
        ]);
        let answer = self.upstream.get(target, self.token, headers).await?;
        proof::check_status(answer.status().as_u16())?;
        let body = Limited::new(answer.into_body(), MAX_ANSWER).collect().await;
        Ok(body.map_err(|_| Failure::Other)?.to_bytes())
    }
}
