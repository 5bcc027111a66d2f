//! The probes' requests to sources: bounded in number, time and size.

use crate::proxy::Dialer;
use crate::upstream::Upstream;
use http::{
    HeaderMap, HeaderValue,
    header::{ACCEPT, USER_AGENT},
};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use mesh_api::link::Failure;
use mesh_model::link_agent::proof::{self, Access};
use std::{pin::pin, time::Duration};
use tokio::{sync::Semaphore, time::timeout};

const MAX_IN_FLIGHT: usize = 32;
/// A request that takes longer makes room for others, so that hanging sources delay no working one.
const OVERDUE_AFTER: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER: usize = 2 * 1024 * 1024;

const JSON: &str = "application/json";
/// One whole CRD can take a megabyte.
const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

type CheckStatus = fn(u16) -> Result<(), Failure>;

pub struct Readers {
    dialer: Dialer,
    in_flight: Semaphore,
}

pub struct SourceReader<'a> {
    upstream: Upstream,
    token: &'a str,
    in_flight: &'a Semaphore,
}

impl Readers {
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, in_flight: Semaphore::new(MAX_IN_FLIGHT) }
    }

    /// Each reader makes its own connection, since an old one would hide a changed address or certificate.
    pub fn open<'a>(&'a self, access: &'a Access) -> Result<SourceReader<'a>, Failure> {
        let upstream = Upstream::new(&access.endpoint, &self.dialer)?;
        Ok(SourceReader { upstream, token: &access.token, in_flight: &self.in_flight })
    }
}

impl SourceReader<'_> {
    pub async fn check_list(&self, target: &str) -> Result<(), Failure> {
        proof::check_list(&self.read_as(METADATA, target, proof::check_status).await?)
    }

    pub async fn check_right(&self, target: &str) -> Result<(), Failure> {
        self.read_as(METADATA, target, proof::check_right).await.map(drop)
    }

    pub async fn read(&self, target: &str) -> Result<Bytes, Failure> {
        self.read_as(JSON, target, proof::check_status).await
    }

    async fn read_as(
        &self,
        accept: &'static str,
        target: &str,
        check: CheckStatus,
    ) -> Result<Bytes, Failure> {
        let permit = self.in_flight.acquire().await;
        let mut request = pin!(self.request(accept, target, check));
        if let Ok(result) = timeout(OVERDUE_AFTER, &mut request).await {
            return result;
        }
        drop(permit);
        timeout(TIMEOUT - OVERDUE_AFTER, request).await.unwrap_or(Err(Failure::Timeout))
    }

    async fn request(
        &self,
        accept: &'static str,
        target: &str,
        check: CheckStatus,
    ) -> Result<Bytes, Failure> {
        let headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static(accept)),
            (USER_AGENT, HeaderValue::from_static(concat!("link-agent/", env!("CARGO_PKG_VERSION")))),
        ]);
        let answer = self.upstream.get(target, self.token, headers).await?;
        check(answer.status().as_u16())?;
        let body = Limited::new(answer.into_body(), MAX_ANSWER).collect().await;
        Ok(body.map_err(|_| Failure::Other)?.to_bytes())
    }
}
