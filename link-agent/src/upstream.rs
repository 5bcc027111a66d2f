//! A client for one source. It follows no redirect, and its errors are fixed words.

use http::{
    HeaderMap, HeaderValue, Request, Response,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::Empty;
use hyper::body::{Bytes, Incoming};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use mesh_api::link::{Failure, Via};
use mesh_api::publisher::{TOKEN_HEADER, proxy_path};
use mesh_common::https::dialer::{Dialer, NoTunnel};
use mesh_common::https::verifier::Verifier;
use mesh_model::link_agent::proof::{self, Endpoint};
use rustls::{ClientConfig, pki_types::ServerName};
use std::{
    error::Error,
    io::{self, ErrorKind},
    time::Duration,
};

/// The most that a source can send ahead of a caller that does not read.
const STREAM_WINDOW: u32 = 64 * 1024;
/// This is far more than the windows of all streams together, so that stalled ones never use it up.
const CONNECTION_WINDOW: u32 = 1 << 30;
const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_IDLE_CONNECTIONS: usize = 4;

#[derive(Clone)]
pub struct Upstream {
    client: Client<HttpsConnector<Dialer>, Empty<Bytes>>,
    url: String,
    via: Via,
    /// What comes between the URL and a collection's path.
    prefix: String,
}

impl Upstream {
    /// `namespace` is the control plane's, where the source has its publisher.
    pub fn new(endpoint: &Endpoint, namespace: &str, dialer: &Dialer) -> Result<Self, Failure> {
        let tls = tls_config(endpoint).ok_or(Failure::X509)?;
        let mut connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_only();
        if let Some(name) = endpoint.server_name.clone() {
            let name = ServerName::try_from(name).map_err(|_| Failure::X509)?;
            connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let client = Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            // The pool takes a connection that carries only old watches for idle, and would open another.
            .pool_idle_timeout(None)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            .http1_max_buf_size(STREAM_WINDOW as usize)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            .http2_keep_alive_while_idle(true)
            .build(connector.enable_all_versions().wrap_connector(dialer.clone()));
        let prefix = if endpoint.via == Via::ServiceProxy { proxy_path(namespace) } else { String::new() };
        Ok(Self { client, url: endpoint.url.trim_end_matches('/').into(), via: endpoint.via, prefix })
    }

    /// Returns with the head of the answer. The caller sets the deadline.
    pub async fn get(
        &self,
        path_and_query: &str,
        token: &str,
        mut headers: HeaderMap,
    ) -> Result<Response<Incoming>, Failure> {
        let sensitive = |text: &str| {
            let mut value = HeaderValue::try_from(text).map_err(|_| Failure::Unauthorized)?;
            value.set_sensitive(true);
            Ok::<_, Failure>(value)
        };
        if self.via != Via::OwnAddress {
            headers.insert(AUTHORIZATION, sensitive(&format!("Bearer {token}"))?);
        }
        if self.via != Via::ApiServer {
            headers.insert(TOKEN_HEADER, sensitive(token)?);
        }
        let request = Request::get(format!("{}{}{path_and_query}", self.url, self.prefix));
        let mut request = request.body(Empty::new()).map_err(|_| Failure::Other)?;
        *request.headers_mut() = headers;
        self.client.request(request).await.map_err(|error| classify(&error))
    }
}

pub fn tls_config(endpoint: &Endpoint) -> Option<ClientConfig> {
    let verifier = match endpoint.via {
        Via::OwnAddress => Verifier::Pinned(endpoint.ca.clone()),
        Via::ServiceProxy | Via::ApiServer => Verifier::of_bundle(&endpoint.ca)?,
    };
    verifier.into_config().ok()
}

pub fn check_status(answer: &Response<Incoming>) -> Result<(), Failure> {
    let content_type = answer.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    proof::check_status(answer.status().as_u16(), content_type.unwrap_or_default())
}

fn classify(error: &(dyn Error + 'static)) -> Failure {
    if error.is::<NoTunnel>() {
        return Failure::Tunnel;
    }
    if let Some(rustls::Error::InvalidCertificate(_)) = error.downcast_ref() {
        return Failure::X509;
    }
    // hyper-util does not export the type of this error.
    if error.to_string() == "dns error" {
        return Failure::Dns;
    }
    let Some(error) = error.downcast_ref::<io::Error>() else {
        return error.source().map_or(Failure::Other, classify);
    };
    match error.kind() {
        ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
            Failure::Refused
        }
        ErrorKind::TimedOut => Failure::Timeout,
        // The `source` of an I/O error skips the error that it wraps.
        _ => error.get_ref().map_or(Failure::Other, |inner| classify(inner)),
    }
}
