//! One request, from its token to the head of its answer.

use crate::{
    answer::{Answer, Permission},
    collection::Collection,
    metrics::Metrics,
    request::Request,
    review::{Reviewer, Token},
};
use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
    request::Parts,
};
use mesh_api::{
    link::COLLECTIONS,
    publisher::{COMPONENT, TOKEN_HEADER},
};
use mesh_common::{
    https::{Caller, Handler, Refusal, Streamed, tls::TlsAcceptor},
    watch::CacheState,
};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

/// Open lists and watches. One istiod has about ten. More get 429.
pub const MAX_REQUESTS: i64 = 4000;
/// A reader that takes nothing for this long loses its answer.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Publisher {
    pub collections: Vec<Arc<Collection>>,
    pub acceptor: Mutex<Option<TlsAcceptor>>,
    pub metrics: Metrics,
    /// Ends every watch cleanly, so that its reader resumes on another replica.
    pub closing: CancellationToken,
    reviewer: Reviewer,
}

/// A request counts against the limit until it is dropped.
struct OpenRequest {
    publisher: Arc<Publisher>,
    token: Token,
    caller: Arc<Caller>,
}

impl Publisher {
    pub fn new(reviewer: Reviewer) -> Self {
        Self {
            collections: COLLECTIONS.iter().map(|kind| Collection::new(kind).into()).collect(),
            acceptor: Mutex::default(),
            metrics: Metrics::new(reviewer.reviews.clone()),
            closing: CancellationToken::new(),
            reviewer,
        }
    }

    /// A kind from a CRD does not count, since a broken conversion webhook must not stop all discovery.
    pub fn check_ready(&self) -> Result<(), &'static str> {
        if self.collections.iter().any(|collection| !collection.kind.optional && !collection.is_current()) {
            return Err("it lacks its ConfigMap, or is not in touch with its API server\n");
        }
        self.acceptor.lock().as_ref().map(drop).ok_or("it has no certificate yet\n")
    }
}

fn token_of(request: &Parts) -> Result<Token, Refusal> {
    let token = request.headers.get(TOKEN_HEADER).and_then(|value| Token::new(value.to_str().ok()?));
    token
        .ok_or(Refusal::new(StatusCode::UNAUTHORIZED, format!("the header {TOKEN_HEADER} must have a token")))
}

impl Handler for Publisher {
    const NAME: &str = COMPONENT;

    fn acceptor(&self) -> Option<TlsAcceptor> {
        self.acceptor.lock().clone()
    }

    async fn authenticate(&self, request: &Parts, caller: &Caller) -> Result<(), Refusal> {
        self.reviewer.check(&token_of(request)?, caller.address).await
    }

    async fn answer(
        self: Arc<Self>,
        head: &Parts,
        caller: Arc<Caller>,
    ) -> Result<Response<Streamed>, Refusal> {
        let (request, token) = (Request::parse(head, &self.collections)?, token_of(head)?);
        match *request.collection.state.borrow() {
            CacheState::Current => {}
            CacheState::Absent => {
                return Err(Refusal::new(StatusCode::NOT_FOUND, "the cluster lacks this kind"));
            }
            CacheState::Behind => {
                // A new connection may lead to the other replica.
                if !request.collection.kind.optional {
                    caller.dismiss();
                }
                return Err(Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "it is not in touch with its API server",
                ));
            }
        }
        let others = self.metrics.open_requests.inc();
        let open = OpenRequest { publisher: self, token, caller };
        if others >= MAX_REQUESTS {
            return Err(Refusal::too_many_requests());
        }
        let is_gzipped = request.accepts_gzip;
        let mut response = Response::new(Streamed::spawn(STALL_TIMEOUT, |feed| async move {
            Answer::write(&request, feed, &open, open.publisher.metrics.sent_bytes.clone()).await
        }));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if is_gzipped {
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        Ok(response)
    }

    fn count(&self, _request: Option<&Parts>, code: u16) {
        self.metrics.requests.get_or_create(&[("code", code)]).inc();
    }
}

impl Permission for OpenRequest {
    async fn still_holds(&self) -> bool {
        self.publisher.reviewer.check(&self.token, self.caller.address).await.is_ok()
    }

    async fn ends(&self) {
        self.publisher.closing.cancelled().await;
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.publisher.metrics.open_requests.dec();
    }
}
