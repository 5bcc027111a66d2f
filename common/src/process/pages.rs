//! The servers of `/healthz`, `/readyz` and `/metrics`.

use super::flags::{Address, Telemetry};
use anyhow::Context;
use axum::{Router, http::StatusCode, routing::get};
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};
use tokio::{net::TcpListener, task::JoinSet};

type Page<T> = Arc<dyn Fn() -> T + Send + Sync>;

pub struct Pages {
    pub healthz: Page<(StatusCode, &'static str)>,
    pub readyz: Page<(StatusCode, &'static str)>,
    pub metrics: Page<String>,
}

impl Pages {
    pub async fn serve(self, flags: &Telemetry, tasks: &mut JoinSet<()>) -> anyhow::Result<()> {
        let Self { healthz, readyz, metrics } = self;
        let health = Router::new()
            .route("/healthz", get(async move || healthz()))
            .route("/readyz", get(async move || readyz()));
        let content_type = [("content-type", "application/openmetrics-text; version=1.0.0; charset=utf-8")];
        let metrics = Router::new().route("/metrics", get(async move || (content_type, metrics())));
        for (flag, address, router) in [
            ("--health-probe-addr", &flags.health_probe_addr, health),
            ("--metrics-addr", &flags.metrics_addr, metrics),
        ] {
            if let Some(listener) = listen(flag, address).await? {
                tasks.spawn(async move { drop(axum::serve(listener, router).await) });
            }
        }
        Ok(())
    }
}

/// Returns `None` for [`Address::Nowhere`].
pub async fn listen(flag: &str, address: &Address) -> anyhow::Result<Option<TcpListener>> {
    let listener = match address {
        Address::Nowhere => return Ok(None),
        Address::Host(host) => TcpListener::bind(host).await,
        // The IPv6 address takes IPv4 too, but does not exist on a node without IPv6.
        Address::EveryInterface(port) => {
            let both = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
            TcpListener::bind(&both.map(|ip| SocketAddr::new(ip, *port))[..]).await
        }
    };
    listener.map(Some).with_context(|| format!("cannot listen on {flag}"))
}
