//! TCP connections to sources, through `HTTPS_PROXY` unless `NO_PROXY` exempts them.

use anyhow::{anyhow, ensure};
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http::Uri;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};
use tokio::net::TcpStream;
use tower_service::Service;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// HTTP/1.1 has no pings, so only this finds a dead source behind a quiet watch.
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Dialer {
    proxies: Arc<Matcher>,
    tcp: HttpConnector,
}

impl Dialer {
    pub fn from_env() -> anyhow::Result<Self> {
        let variable = |name: &str| {
            std::env::var(name).or_else(|_| std::env::var(name.to_lowercase())).unwrap_or_default()
        };
        Self::new(&variable("HTTPS_PROXY"), &variable("NO_PROXY"))
    }

    /// No error shows the proxy's URL, which may contain a password.
    pub fn new(proxy: &str, exempt: &str) -> anyhow::Result<Self> {
        let mut proxies = Matcher::builder().no(exempt);
        if !proxy.is_empty() {
            ensure!(
                proxy.starts_with("http://") || !proxy.contains("://"),
                "HTTPS_PROXY must be an http:// URL"
            );
            proxies = proxies.https(proxy);
        }
        let proxies = proxies.build_strict().map_err(|_| anyhow!("HTTPS_PROXY is not a valid URL"))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_keepalive_interval(Some(TCP_KEEPALIVE));
        tcp.set_keepalive_retries(Some(2));
        Ok(Self { proxies: Arc::new(proxies), tcp })
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, source: Uri) -> Self::Future {
        let Some(proxy) = self.proxies.intercept(&source) else {
            return self.tcp.call(source).err_into().boxed();
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.tcp.clone());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        tunnel.call(source).err_into().boxed()
    }
}
