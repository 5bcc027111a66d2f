//! Connections: TLS, and then HTTP/2 or HTTP/1.1.

use super::{
    body::RelayedBody,
    forward::{forward, has_token},
    limits::{HANDSHAKE_TIMEOUT, MAX_BUFFER, MAX_CONNECTIONS, MAX_STREAMS, TOKEN_TIMEOUT},
    refusal::Refusal,
    routes::Relay,
};
use http::{Request, Response, request::Parts};
use http_body_util::{Either, Full};
use hyper::{
    body::{Bytes, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use mesh_model::agent::request::split_source;
use std::{convert::Infallible, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, Semaphore},
    time::{sleep, timeout},
};

const PING_INTERVAL: Duration = Duration::from_secs(30);
/// Accepting fails while the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_secs(1);

pub async fn serve(listener: TcpListener, relay: Arc<Relay>) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let Ok(permit) = connections.clone().try_acquire_owned() else { continue };
        let relay = relay.clone();
        tokio::spawn(async move {
            converse(stream, relay).await;
            drop(permit);
        });
    }
}

/// Errors are the caller's to see. Logging them would let any pod fill the log.
async fn converse(stream: TcpStream, relay: Arc<Relay>) {
    let Some(acceptor) = relay.acceptor() else { return };
    let _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await else { return };

    let token_shown = Arc::new(Notify::new());
    let service = service_fn(|request: Request<Incoming>| {
        let (relay, token_shown) = (relay.clone(), token_shown.clone());
        async move {
            let (request, _body) = request.into_parts();
            Ok::<_, Infallible>(answer(&relay, &request, &token_shown).await)
        }
    });
    let builder = builder();
    tokio::select! {
        _ = builder.serve_connection(TokioIo::new(stream), service) => {}
        Err(_) = timeout(TOKEN_TIMEOUT, token_shown.notified()) => {}
    }
}

async fn answer(
    relay: &Relay,
    request: &Parts,
    token_shown: &Notify,
) -> Response<Either<RelayedBody, Full<Bytes>>> {
    let (source, result) = if has_token(relay, request) {
        token_shown.notify_one();
        (split_source(request.uri.path()).map(|(source, _)| source), forward(relay, request).await)
    } else {
        (None, Err(Refusal::NoToken))
    };
    let response = match result {
        Ok(response) => response.map(Either::Left),
        Err(refusal) => refusal.to_response().map(Either::Right),
    };
    relay.metrics.answered(source, response.status().as_u16());
    response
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
