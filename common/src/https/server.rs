//! Connections: TLS, and then HTTP/2 or HTTP/1.1.

use super::{
    Refusal, Streamed,
    exchange::{self, Streams},
    limits::{
        FAREWELL, HANDSHAKE_TIMEOUT, MAX_BUFFER, MAX_CONNECTIONS, MAX_HEADERS, MAX_STREAMS, MAX_URI,
        SEND_BUFFER, TOKEN_TIMEOUT,
    },
    tls::TlsAcceptor,
    unauthenticated::{Place, Unauthenticated},
};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header::CONNECTION, request::Parts};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use std::{future::pending, net::IpAddr, pin::pin, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

const PING_INTERVAL: Duration = Duration::from_secs(30);
/// Accepting fails while the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_secs(1);

pub trait Handler: Send + Sync + 'static {
    /// Starts the message of each refusal.
    const NAME: &str;

    /// Returns `None` until the server has its certificate.
    fn acceptor(&self) -> Option<TlsAcceptor>;

    fn authenticate(
        &self,
        request: &Parts,
        caller: &Caller,
    ) -> impl Future<Output = Result<(), Refusal>> + Send;

    /// Gets only an authenticated GET that is within the limits.
    fn answer(
        self: Arc<Self>,
        request: &Parts,
        caller: Arc<Caller>,
    ) -> impl Future<Output = Result<Response<Streamed>, Refusal>> + Send;

    /// `request` is `None` for one that was not authenticated.
    fn count(&self, request: Option<&Parts>, code: u16);
}

/// The other end of one connection.
pub struct Caller {
    pub address: IpAddr,
    showed_token: CancellationToken,
    dismissed: CancellationToken,
}

impl Caller {
    /// Takes no more requests on the connection. Those that came with a good token go on to their end.
    pub fn dismiss(&self) {
        self.dismissed.cancel();
    }
}

pub async fn serve(listener: TcpListener, handler: Arc<impl Handler>) {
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
        let (place, connections, handler) =
            (unauthenticated.add(peer.ip()), connections.clone(), handler.clone());
        let (showed_token, dismissed) = Default::default();
        let caller = Arc::new(Caller { address: peer.ip(), showed_token, dismissed });
        tokio::spawn(async move {
            tokio::select! {
                () = exchange::run(converse(stream, handler, caller.clone())) => {}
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
async fn converse(stream: TcpStream, handler: Arc<impl Handler>, caller: Arc<Caller>) {
    let Some(acceptor) = handler.acceptor() else { return };
    let _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await else { return };
    let service = service_fn(|request: Request<Incoming>| {
        let (handler, caller) = (handler.clone(), caller.clone());
        async move {
            answer(handler, &request.into_parts().0, caller).await.ok_or("the connection is being closed")
        }
    });
    let builder = builder();
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = &mut connection => return,
        () = caller.dismissed.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    // A service proxy carries all readers on one connection, so one reader's bad token must not end the others' watches.
    if timeout(FAREWELL, &mut connection).await.is_err() && caller.showed_token.is_cancelled() {
        let _ = connection.await;
    }
}

/// Only the first request without a good token is answered, since answers that nobody reads take memory.
async fn answer<H: Handler>(
    handler: Arc<H>,
    request: &Parts,
    caller: Arc<Caller>,
) -> Option<Response<Streamed>> {
    let authenticated = handler.authenticate(request, &caller).await;
    match authenticated {
        Ok(()) => caller.showed_token.cancel(),
        Err(_) if caller.dismissed.is_cancelled() => return None,
        Err(_) => caller.dismiss(),
    }
    let counted = authenticated.is_ok().then_some(request);
    let result = match authenticated.and_then(|()| check(request)) {
        Ok(()) => handler.clone().answer(request, caller.clone()).await,
        Err(refusal) => Err(refusal),
    };
    let mut response = result.unwrap_or_else(|refusal| refusal.to_response(H::NAME));
    if caller.dismissed.is_cancelled() && request.version < Version::HTTP_2 {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    handler.count(counted, response.status().as_u16());
    Some(response)
}

fn check(request: &Parts) -> Result<(), Refusal> {
    let header_bytes: usize =
        request.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if request.uri.path_and_query().is_some_and(|uri| uri.as_str().len() > MAX_URI) {
        Err(Refusal::new(StatusCode::URI_TOO_LONG, "the URI is too long"))
    } else if header_bytes > MAX_HEADERS {
        Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers are too large"))
    } else if request.method != Method::GET {
        Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "only GET is answered"))
    } else {
        Ok(())
    }
}

fn builder() -> Builder<Streams> {
    let mut builder = Builder::new(Streams);
    builder.http1().timer(TokioTimer::new()).max_buf_size(MAX_BUFFER);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_header_list_size(MAX_BUFFER as u32)
        .max_send_buf_size(SEND_BUFFER)
        .max_concurrent_streams(MAX_STREAMS);
    builder
}
