//! Connections: TLS, and then HTTP/2 or HTTP/1.1.

use super::{
    body::RelayedBody,
    forward::{forward, has_token},
    limits::{FAREWELL, HANDSHAKE_TIMEOUT, MAX_BUFFER, MAX_CONNECTIONS, MAX_STREAMS, TOKEN_TIMEOUT},
    refusal::Refusal,
    routes::Relay,
    unauthenticated::{Place, Unauthenticated},
};
use http::{HeaderValue, Request, Response, Version, header::CONNECTION, request::Parts};
use http_body_util::{Either, Full};
use hyper::{
    body::{Bytes, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use mesh_model::link_agent::request::split_source;
use std::{future::pending, pin::pin, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

const PING_INTERVAL: Duration = Duration::from_secs(30);
/// Accepting fails while the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_secs(1);

/// What the requests on one connection have shown so far.
#[derive(Default)]
struct Caller {
    showed_token: CancellationToken,
    lacked_token: CancellationToken,
}

pub async fn serve(listener: TcpListener, relay: Arc<Relay>) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut unauthenticated = Unauthenticated::default();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let (place, connections, relay) =
            (unauthenticated.add(peer.ip()), connections.clone(), relay.clone());
        tokio::spawn(async move {
            let caller = Arc::new(Caller::default());
            tokio::select! {
                () = converse(stream, relay, caller.clone()) => {}
                () = keep_place(place, &connections, &caller) => {}
            }
        });
    }
}

/// Counts the connection as unauthenticated until it shows the token. Returns when the connection has to be closed.
async fn keep_place(place: Place, connections: &Semaphore, caller: &Caller) {
    tokio::select! {
        biased;
        () = caller.showed_token.cancelled() => {}
        _ = timeout(TOKEN_TIMEOUT, place) => return,
    }
    if let Ok(_permit) = connections.try_acquire() {
        pending().await
    }
}

/// Errors are the caller's to see. Logging them would let any pod fill the log.
async fn converse(stream: TcpStream, relay: Arc<Relay>, caller: Arc<Caller>) {
    let Some(acceptor) = relay.acceptor() else { return };
    let _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await else { return };

    let service = service_fn(|request: Request<Incoming>| {
        let (relay, caller) = (relay.clone(), caller.clone());
        async move {
            let (request, _body) = request.into_parts();
            answer(&relay, &request, &caller).await.ok_or("the connection is being closed")
        }
    });
    let builder = builder();
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = &mut connection => return,
        () = caller.lacked_token.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(FAREWELL, connection).await;
}

/// Only the first request without the token is answered, since answers that nobody reads take memory.
async fn answer(
    relay: &Relay,
    request: &Parts,
    caller: &Caller,
) -> Option<Response<Either<RelayedBody, Full<Bytes>>>> {
    let (source, result) = if has_token(relay, request) {
        caller.showed_token.cancel();
        (split_source(request.uri.path()).map(|(source, _)| source), forward(relay, request).await)
    } else if caller.lacked_token.is_cancelled() {
        return None;
    } else {
        caller.lacked_token.cancel();
        (None, Err(Refusal::NoToken))
    };
    let mut response = match result {
        Ok(response) => response.map(Either::Left),
        Err(refusal) => refusal.to_response().map(Either::Right),
    };
    if caller.lacked_token.is_cancelled() && request.version < Version::HTTP_2 {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    relay.metrics.answered(source, response.status().as_u16());
    Some(response)
}

fn builder() -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).max_buf_size(MAX_BUFFER);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_header_list_size(MAX_BUFFER as u32)
        .max_send_buf_size(MAX_BUFFER)
        .max_concurrent_streams(MAX_STREAMS);
    builder
}
