//! One request, from its checks to the head of the source's answer.

use super::{body, open_request::OpenRequest, routes::Relay};
use crate::upstream;
use http::{HeaderMap, HeaderName, Response, StatusCode, header, request::Parts};
use hyper::body::Incoming;
use mesh_api::link::{COMPONENT, Failure, Via};
use mesh_common::https::{Caller, Handler, Refusal, Streamed, tls::TlsAcceptor};
use mesh_model::link_agent::request::{self, split_source};
use std::sync::{Arc, atomic::Ordering::Relaxed};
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
        caller: Arc<Caller>,
    ) -> Result<Response<Streamed>, Refusal> {
        let unlisted = || Refusal::new(StatusCode::FORBIDDEN, "this path is not relayed");
        let (source, path) = split_source(request.uri.path()).ok_or_else(unlisted)?;
        let target =
            self.allowed.rewrite(path, request.uri.query().unwrap_or_default()).ok_or_else(unlisted)?;
        let route = self
            .route(source)
            .ok_or(Refusal::new(StatusCode::NOT_FOUND, "there is no link to this cluster"))?;
        let is_watch = request::is_watch(request.uri.query().unwrap_or_default());
        let mut open =
            OpenRequest::admit(&self, &route, path, is_watch).ok_or_else(Refusal::too_many_requests)?;

        let asked = ask(&mut open, &target, only(&REQUEST_HEADERS, &request.headers));
        let answer = route.dropped.run_until_cancelled(asked).await;
        let answer = answer.ok_or(Refusal::new(StatusCode::BAD_GATEWAY, "the link has changed"))?;
        let answer = answer.map_err(|failure| refuse(&open, failure))?;
        match upstream::check_status(&answer) {
            Err(failure @ Failure::ServerError) if is_watch => return Err(refuse(&open, failure)),
            // istiod asks for kinds that a source may lack, and is told when to list again.
            Err(_) if matches!(answer.status().as_u16(), 404 | 410) => open.is_watch = false,
            Err(failure) => {
                open.fails(failure);
                open.is_watch = false;
                // This replica has missed a rotation, and cannot say so. The other may have the new token.
                if failure == Failure::Unauthorized && !self.is_current.load(Relaxed) {
                    caller.dismiss();
                }
            }
            // An API server may send nothing more for a minute.
            Ok(()) if route.access.endpoint.via == Via::ApiServer => open.hears(),
            Ok(()) => {}
        }
        let (head, body) = answer.into_parts();
        if head.status.is_redirection() || head.status.is_informational() {
            return Err(Refusal::new(StatusCode::BAD_GATEWAY, "the source answered with a redirect"));
        }
        let mut response = Response::new(body::pass_on(body, open));
        *response.status_mut() = head.status;
        *response.headers_mut() = only(&ANSWER_HEADERS, &head.headers);
        Ok(response)
    }

    fn count(&self, request: Option<&Parts>, code: u16) {
        let source = request.and_then(|request| split_source(request.uri.path()));
        self.metrics.answered(source.map(|(source, _)| source), code);
    }
}

async fn ask(
    open: &mut OpenRequest,
    target: &str,
    headers: HeaderMap,
) -> Result<Response<Incoming>, Failure> {
    let (client, patience) = (open.client()?, body::longest_silence(open));
    let late = if open.is_watch { Failure::Stalled } else { Failure::Timeout };
    timeout(patience, client.get(target, &open.route.access.token, headers)).await.unwrap_or(Err(late))
}

fn refuse(open: &OpenRequest, failure: Failure) -> Refusal {
    open.fails(failure);
    let code = match failure {
        // Only after this answer does client-go resume a watch, rather than list everything again.
        _ if open.is_watch => StatusCode::TOO_MANY_REQUESTS,
        Failure::Timeout => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::BAD_GATEWAY,
    };
    Refusal::new(code, format!("cannot reach the source: {}", <&str>::from(failure)))
}

fn only(names: &[HeaderName], headers: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for (name, value) in headers.iter().filter(|(name, _)| names.contains(name)) {
        kept.append(name, value.clone());
    }
    kept
}
