//! A relay, its sources and its callers, all on loopback.

use crate::identity;
use crate::metrics::Metrics;
use crate::relay::Relay;
use futures::FutureExt;
use http::{Request, Response, request::Parts};
use http_body_util::{Empty, StreamBody};
use hyper::{
    body::{Bytes, Frame, Incoming},
    client::conn::{http1, http2},
    service::service_fn,
};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use mesh_api::{ClusterName, Serial, link::Via};
use mesh_common::https::dialer::{BoxError, Dialer};
use mesh_common::https::verifier::Verifier;
use mesh_common::https::{serve, tls::TlsAcceptor};
use mesh_model::base::Certificates;
use mesh_model::link_agent::{
    RELAY_SERVER_NAME,
    proof::{Access, Endpoint},
};
use std::{net::SocketAddr, sync::Arc, time::Duration};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::timeout,
};
use tower_service::Service;

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(30), future).await.expect("it did not happen in time")
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn der(pem: &str) -> Vec<u8> {
    Certificates::from_pem(pem.as_bytes()).unwrap().to_der()
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Http1,
    Http2,
}

pub const PROTOCOLS: [Protocol; 2] = [Protocol::Http1, Protocol::Http2];

/// Feeds the body of an answer. Dropping it ends that body.
pub type Feed = mpsc::Sender<Result<Frame<Bytes>, BoxError>>;

/// A request that reached a source, and hangs until the test answers it.
pub struct Asked {
    pub request: Parts,
    /// Tells the connections apart.
    pub from: SocketAddr,
    pub head: oneshot::Sender<Response<()>>,
    feed: Feed,
}

impl Asked {
    pub fn answer(self, head: Response<()>) -> Feed {
        self.head.send(head).unwrap();
        self.feed
    }
}

pub struct Source {
    pub access: Access,
    pub asked: mpsc::UnboundedReceiver<Asked>,
}

impl Source {
    pub async fn start(token: &str, protocol: Protocol) -> Self {
        let identity = identity::generate().unwrap();
        let mut tls = identity::acceptor(&identity).unwrap().config().as_ref().clone();
        if let Protocol::Http1 = protocol {
            tls.alpn_protocols.clear();
        }
        let (listener, address) = listen().await;
        let (requests, asked) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let acceptor = TlsAcceptor::from(Arc::new(tls));
            while let Ok((stream, from)) = listener.accept().await {
                let (handshake, requests) = (acceptor.accept(stream), requests.clone());
                tokio::spawn(async move {
                    let service = service_fn(|request| hand_to_test(request, from, requests.clone()));
                    // This is an API server's default.
                    Builder::new(TokioExecutor::new())
                        .http2()
                        .max_concurrent_streams(100)
                        .serve_connection(TokioIo::new(handshake.await?), service)
                        .await
                });
            }
        });
        let endpoint = Endpoint {
            url: format!("https://{address}/prefix/"),
            server_name: Some(RELAY_SERVER_NAME.into()),
            ca: der(&identity.certificate),
            via: Via::ServiceProxy,
        };
        Self {
            access: Access { serial: Serial::default(), id: "id".into(), endpoint, token: token.into() },
            asked,
        }
    }

    pub async fn next(&mut self) -> Asked {
        soon(self.asked.recv()).await.unwrap()
    }
}

type FedBody = StreamBody<futures::stream::BoxStream<'static, Result<Frame<Bytes>, BoxError>>>;

async fn hand_to_test(
    request: Request<Incoming>,
    from: SocketAddr,
    test: mpsc::UnboundedSender<Asked>,
) -> Result<Response<FedBody>, BoxError> {
    let (head, answered) = oneshot::channel();
    let (feed, mut frames) = mpsc::channel(1);
    test.send(Asked { request: request.into_parts().0, from, head, feed }).map_err(|_| "the test is over")?;
    let body: FedBody =
        StreamBody::new(Box::pin(futures::stream::poll_fn(move |context| frames.poll_recv(context))));
    Ok(answered.await?.map(|()| body))
}

/// A running relay, and a caller of it.
pub struct Rig {
    pub relay: Arc<Relay>,
    pub address: SocketAddr,
    token: String,
    connector: HttpsConnector<Dialer>,
    client: Client<HttpsConnector<Dialer>, Empty<Bytes>>,
}

impl Rig {
    pub async fn start(protocol: Protocol, sources: &[(&str, &Access)]) -> Self {
        Self::start_with(dialer_through(""), Duration::from_secs(55), protocol, sources).await
    }

    pub async fn start_with(
        dialer: Dialer,
        watch_silence: Duration,
        protocol: Protocol,
        sources: &[(&str, &Access)],
    ) -> Self {
        let identity = identity::generate().unwrap();
        let relay = Arc::new(Relay::new("mesh", watch_silence, dialer, Metrics::default()));
        relay.set_identity(&identity);
        let (listener, address) = listen().await;
        tokio::spawn(serve(listener, relay.clone()));

        let endpoint = Endpoint {
            url: String::new(),
            server_name: None,
            ca: der(&identity.certificate),
            via: Via::ApiServer,
        };
        let tls = crate::upstream::tls_config(&endpoint).unwrap();
        let name = FixedServerNameResolver::new(RELAY_SERVER_NAME.try_into().unwrap());
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_only().with_server_name_resolver(name);
        let direct = dialer_through("");
        let connector = match protocol {
            Protocol::Http1 => connector.enable_http1().wrap_connector(direct),
            Protocol::Http2 => connector.enable_http2().wrap_connector(direct),
        };
        // Go's client also has a connection window that one unread stream cannot fill.
        let client = Client::builder(TokioExecutor::new())
            .http2_initial_connection_window_size(1 << 30)
            .build(connector.clone());
        let rig = Self { relay, address, token: identity.token, connector, client };
        rig.route(sources);
        rig
    }

    pub fn route(&self, sources: &[(&str, &Access)]) {
        let named: Vec<_> =
            sources.iter().map(|(name, access)| (ClusterName::from(*name), *access)).collect();
        self.relay.set_routes(&named.iter().map(|(name, access)| (name, *access)).collect());
    }

    pub fn without_token(&self, path: &str) -> http::request::Builder {
        Request::get(format!("https://{}{path}", self.address))
    }

    pub fn get(&self, path: &str) -> http::request::Builder {
        self.without_token(path).header("authorization", format!("Bearer {}", self.token))
    }

    pub async fn send(&self, request: http::request::Builder) -> Response<Incoming> {
        soon(self.client.request(request.body(Empty::new()).unwrap())).await.unwrap()
    }

    /// Sends it on a connection of its own. The task ends when the relay closes that.
    pub async fn send_alone(
        &self,
        protocol: Protocol,
        request: http::request::Builder,
    ) -> (Response<Incoming>, JoinHandle<()>) {
        let request = request.body(Empty::<Bytes>::new()).unwrap();
        let stream = self.connector.clone().call(request.uri().clone()).await.unwrap();
        let (response, connection) = match protocol {
            Protocol::Http1 => {
                let (mut sender, connection) = http1::handshake(stream).await.unwrap();
                let response = sender.send_request(request).boxed();
                (response, tokio::spawn(connection.map(|_| drop(sender))))
            }
            Protocol::Http2 => {
                let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
                let response = sender.send_request(request).boxed();
                (response, tokio::spawn(connection.map(|_| drop(sender))))
            }
        };
        (soon(response).await.unwrap(), connection)
    }

    /// Opens a watch, and returns both its ends.
    pub async fn watch(&self, name: &str, source: &mut Source) -> (Incoming, Feed) {
        let request = self.get(&format!("/clusters/{name}/api/v1/pods?watch=true"));
        let (response, feed) =
            tokio::join!(self.send(request), async { source.next().await.answer(Response::new(())) });
        assert_eq!(response.status(), 200);
        (response.into_body(), feed)
    }
}

/// An empty `proxy` is none.
pub fn dialer_through(proxy: &str) -> Dialer {
    Dialer::through(proxy, Some("other.test"), Verifier::public().into_config().unwrap()).unwrap()
}
