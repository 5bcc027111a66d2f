//! One request, from its checks to the head of the source's answer.

use super::{
    body::{self, OpenRequest},
    limits::ANSWER_TIMEOUT,
    routes::Relay,
};
use http::{HeaderMap, HeaderName, Response, StatusCode, header, request::Parts};
use mesh_api::link::{COMPONENT, Failure};
use mesh_common::https::{Caller, Handler, Refusal, Streamed, tls::TlsAcceptor};
use mesh_model::link_agent::request::split_source;
use std::sync::Arc;
use tokio::time::timeout;

/// No other header is passed on, so none can change who the source takes us for.
static REQUEST_HEADERS: [HeaderName; 3] = [header::ACCEPT, header::ACCEPT_ENCODING, header::USER_AGENT];
static ANSWER_HEADERS: [HeaderName; 4] =
    [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::RETRY_AFTER, header::WARNING];

impl Handler for Relay {
    const NAME: &str = COMPONENT;

    fn acceptor(&self) -> Option<TlsAcceptor> {
        self.identity.lock().as_ref().map(|(_, acceptor)| acceptor.clone())
    }

    async fn authenticate(&self, request: &Parts, _caller: &Caller) -> Result<(), Refusal> {
        let header = request.headers.get(header::AUTHORIZATION);
        match header.and_then(|value| value.as_bytes().strip_prefix(b"Bearer ")) {
            Some(token) if self.is_own_token(token) => Ok(()),
            _ => Err(Refusal::new(StatusCode::UNAUTHORIZED, "the relay's token is needed")),
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: &Parts,
        _caller: Arc<Caller>,
    ) -> Result<Response<Streamed>, Refusal> {
        let unlisted = || Refusal::new(StatusCode::FORBIDDEN, "this path is not relayed");
        let (source, path) = split_source(request.uri.path()).ok_or_else(unlisted)?;
        let target =
            self.allowed.rewrite(path, request.uri.query().unwrap_or_default()).ok_or_else(unlisted)?;
        let route = self
            .route(source)
            .ok_or(Refusal::new(StatusCode::NOT_FOUND, "there is no link to this cluster"))?;
        let upstream = route.upstream.as_ref().map_err(|failure| unreachable(*failure))?;
        let open = OpenRequest::admit(&self, &route).ok_or_else(Refusal::too_many_requests)?;

        let asked = upstream.get(&target, &route.access.token, only(&REQUEST_HEADERS, &request.headers));
        let answer = route.dropped.run_until_cancelled(timeout(ANSWER_TIMEOUT, asked)).await;
        let answer = answer.ok_or(Refusal::new(StatusCode::BAD_GATEWAY, "the link has changed"))?;
        let (head, body) = answer.unwrap_or(Err(Failure::Timeout)).map_err(unreachable)?.into_parts();
        if head.status.is_redirection() || head.status.is_informational() {
            return Err(Refusal::new(StatusCode::BAD_GATEWAY, "the source answered with a redirect"));
        }
        let mut response = Response::new(body::pass_on(body, &route, open));
        *response.status_mut() = head.status;
        *response.headers_mut() = only(&ANSWER_HEADERS, &head.headers);
        Ok(response)
    }

    fn count(&self, request: Option<&Parts>, code: u16) {
        let source = request.and_then(|request| split_source(request.uri.path()));
        self.metrics.answered(source.map(|(source, _)| source), code);
    }
}

fn unreachable(failure: Failure) -> Refusal {
    let code =
        if failure == Failure::Timeout { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::BAD_GATEWAY };
    Refusal::new(code, format!("cannot reach the source: {}", <&str>::from(failure)))
}

fn only(names: &[HeaderName], headers: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for (name, value) in headers.iter().filter(|(name, _)| names.contains(name)) {
        kept.append(name, value.clone());
    }
    kept
}
