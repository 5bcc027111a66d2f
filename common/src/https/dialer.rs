//! Connections to servers, through `HTTPS_PROXY` unless `NO_PROXY` exempts them. Both are read as Go reads them.

use anyhow::anyhow;
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use mesh_model::link_agent::no_proxy::NoProxy;
use rustls::ClientConfig;
use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};
use tokio::net::TcpStream;
use tower_service::Service;

/// A name's addresses share this time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// HTTP/1.1 has no pings, so only this finds a dead server behind an idle connection.
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// It has no source, since the proxy's own error might quote a password.
#[derive(Debug, thiserror::Error)]
#[error("the proxy gives no tunnel")]
pub struct NoTunnel;

#[derive(Clone)]
pub struct Dialer {
    proxy: Arc<Matcher>,
    /// `None` for a proxy that was named for this very server.
    exceptions: Option<Arc<NoProxy>>,
    tcp: HttpConnector,
    to_proxy: HttpsConnector<HttpConnector>,
}

impl Dialer {
    /// `tls` is for an `https` proxy.
    pub fn from_env(tls: ClientConfig) -> anyhow::Result<Self> {
        let variable = |name: &str| {
            let mut values = [name.to_owned(), name.to_lowercase()].into_iter().flat_map(std::env::var);
            values.find(|value| !value.is_empty()).unwrap_or_default()
        };
        Self::through(&variable("HTTPS_PROXY"), Some(&variable("NO_PROXY")), tls)
    }

    /// No error shows the proxy's URL, which may contain a password.
    pub fn through(proxy: &str, exempt: Option<&str>, tls: ClientConfig) -> anyhow::Result<Self> {
        let matcher = match (proxy.trim(), exempt) {
            ("", _) => Matcher::builder(),
            (proxy, Some(_)) => Matcher::builder().https(proxy),
            (proxy, None) => Matcher::builder().all(proxy),
        };
        let invalid =
            |_| anyhow!("a proxy, as in HTTPS_PROXY, must be an http://, https:// or socks5:// URL");
        let tcp = tuned(HttpConnector::new());
        Ok(Self {
            proxy: matcher.build_strict().map_err(invalid)?.into(),
            exceptions: exempt.map(|exempt| NoProxy::parse(exempt).into()),
            to_proxy: (tcp.clone(), tls).into(),
            tcp,
        })
    }
}

pub fn tuned<Resolver>(mut tcp: HttpConnector<Resolver>) -> HttpConnector<Resolver> {
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    tcp.set_keepalive_interval(Some(TCP_KEEPALIVE));
    tcp.set_keepalive_retries(Some(2));
    tcp
}

impl Service<Uri> for Dialer {
    type Response = MaybeHttpsStream<TokioIo<TcpStream>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let (host, port) = (server.host().unwrap_or_default(), server.port_u16().unwrap_or(443));
        let is_exempt = self.exceptions.as_ref().is_some_and(|exceptions| exceptions.exempts(host, port));
        let Some(proxy) = self.proxy.intercept(&server).filter(|_| !is_exempt) else {
            return self.tcp.call(server).map_ok(MaybeHttpsStream::Http).err_into().boxed();
        };
        if proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
            let mut socks = SocksV5::new(proxy.uri().clone(), self.tcp.clone());
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return socks.call(server).map_ok(MaybeHttpsStream::Http).map_err(|_| NoTunnel.into()).boxed();
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.to_proxy.clone());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        tunnel.call(server).map_err(|_| NoTunnel.into()).boxed()
    }
}
