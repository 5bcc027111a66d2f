//! Connections to sources, through `HTTPS_PROXY` unless `NO_PROXY` exempts them. Both are read as Go reads them.

use crate::verifier::Verifier;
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
use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};
use tokio::net::TcpStream;
use tower_service::Service;

/// A name's addresses share this time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// HTTP/1.1 has no pings, so only this finds a dead source behind an idle connection.
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// It has no source, since the proxy's own error might quote a password.
#[derive(Debug, thiserror::Error)]
#[error("the proxy gives no tunnel")]
pub struct NoTunnel;

#[derive(Clone)]
pub struct Dialer {
    proxy: Arc<Matcher>,
    exceptions: Arc<NoProxy>,
    tcp: HttpConnector,
    to_proxy: HttpsConnector<HttpConnector>,
}

impl Dialer {
    pub fn from_env() -> anyhow::Result<Self> {
        let variable = |name: &str| {
            let mut values = [name.to_owned(), name.to_lowercase()].into_iter().flat_map(std::env::var);
            values.find(|value| !value.is_empty()).unwrap_or_default()
        };
        Self::new(&variable("HTTPS_PROXY"), &variable("NO_PROXY"))
    }

    /// No error shows the proxy's URL, which may contain a password.
    pub fn new(proxy: &str, exempt: &str) -> anyhow::Result<Self> {
        let mut matcher = Matcher::builder();
        if !proxy.trim().is_empty() {
            matcher = matcher.https(proxy.trim());
        }
        let invalid = |_| anyhow!("HTTPS_PROXY must be an http://, https:// or socks5:// URL");
        let tcp = tuned(HttpConnector::new());
        Ok(Self {
            proxy: matcher.build_strict().map_err(invalid)?.into(),
            exceptions: NoProxy::parse(exempt).into(),
            to_proxy: (tcp.clone(), Verifier::public().into_config()?).into(),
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

    fn call(&mut self, source: Uri) -> Self::Future {
        let is_exempt =
            self.exceptions.exempts(source.host().unwrap_or_default(), source.port_u16().unwrap_or(443));
        let Some(proxy) = self.proxy.intercept(&source).filter(|_| !is_exempt) else {
            return self.tcp.call(source).map_ok(MaybeHttpsStream::Http).err_into().boxed();
        };
        if proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
            let mut socks = SocksV5::new(proxy.uri().clone(), self.tcp.clone());
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return socks.call(source).map_ok(MaybeHttpsStream::Http).map_err(|_| NoTunnel.into()).boxed();
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.to_proxy.clone());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        tunnel.call(source).map_err(|_| NoTunnel.into()).boxed()
    }
}
