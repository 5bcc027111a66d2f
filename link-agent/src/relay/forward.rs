//! One request, from its checks to the head of the source's answer.

use super::{
    body::{OpenRequest, RelayedBody},
    limits::{ANSWER_TIMEOUT, MAX_HEADERS, MAX_URI},
    refusal::Refusal,
    routes::Relay,
};
use http::{HeaderMap, HeaderName, Method, Response, header, request::Parts};
use mesh_api::link::Failure;
use mesh_model::link_agent::request::split_source;
use tokio::time::timeout;

/// No other header is passed on, so none can change who the source takes us for.
static REQUEST_HEADERS: [HeaderName; 3] = [header::ACCEPT, header::ACCEPT_ENCODING, header::USER_AGENT];
static ANSWER_HEADERS: [HeaderName; 4] =
    [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::RETRY_AFTER, header::WARNING];

pub fn has_token(relay: &Relay, request: &Parts) -> bool {
    let token = request
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    token.is_some_and(|token| relay.is_own_token(token))
}

/// The caller must have checked [`has_token`].
pub async fn forward(relay: &Relay, request: &Parts) -> Result<Response<RelayedBody>, Refusal> {
    check_size(request)?;
    if request.method != Method::GET {
        return Err(Refusal::NotGet);
    }
    let (source, path) = split_source(request.uri.path()).ok_or(Refusal::UnlistedPath)?;
    let target =
        relay.allowed.rewrite(path, request.uri.query().unwrap_or_default()).ok_or(Refusal::UnlistedPath)?;
    let route = relay.route(source).ok_or(Refusal::UnknownSource)?;
    let upstream = route.upstream.as_ref().map_err(|failure| Refusal::Unreachable(*failure))?;
    let open = OpenRequest::admit(relay, &route).ok_or(Refusal::TooManyRequests)?;

    let asked = upstream.get(&target, &route.access.token, only(&REQUEST_HEADERS, &request.headers));
    let answer = tokio::select! {
        () = route.dropped.cancelled() => return Err(Refusal::UnknownSource),
        answer = timeout(ANSWER_TIMEOUT, asked) => answer.unwrap_or(Err(Failure::Timeout)),
    };
    let (head, body) = answer.map_err(Refusal::Unreachable)?.into_parts();
    if head.status.is_redirection() || head.status.is_informational() {
        return Err(Refusal::Redirected);
    }
    let mut response = Response::new(RelayedBody::new(body, &route, open));
    *response.status_mut() = head.status;
    *response.headers_mut() = only(&ANSWER_HEADERS, &head.headers);
    Ok(response)
}

fn check_size(request: &Parts) -> Result<(), Refusal> {
    if request.uri.path_and_query().is_some_and(|uri| uri.as_str().len() > MAX_URI) {
        return Err(Refusal::UriTooLong);
    }
    let size: usize = request.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if size > MAX_HEADERS { Err(Refusal::HeadersTooLarge) } else { Ok(()) }
}

fn only(names: &[HeaderName], headers: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for (name, value) in headers.iter().filter(|(name, _)| names.contains(name)) {
        kept.append(name, value.clone());
    }
    kept
}
