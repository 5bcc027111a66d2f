//! The process, from its start to a stop that drops no request.

use crate::caches::Caches;
use crate::flags::Flags;
use crate::leader::Leader;
use crate::metrics::Metrics;
use crate::relay::Relay;
use crate::traffic::Account;
use anyhow::{Context, bail};
use http::StatusCode;
use mesh_api::link;
use mesh_common::https;
use mesh_common::https::{dialer::Dialer, verifier::Verifier};
use mesh_common::process::{self, Election, Pages, StopSignals};
use mesh_common::watch::{AnyCache, CacheState, filled};
use std::{sync::Arc, time::Duration};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// The deadline of each request to the cluster's own API server.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a stopping process waits for its writes to be answered.
const DRAIN: Duration = Duration::from_secs(5);
/// A Service sends a stopping pod new connections until every node has heard of it.
const LINGER: Duration = Duration::from_secs(3);

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let mut signals = StopSignals::listen()?;
    let client = process::connect("the cluster", REQUEST_TIMEOUT).await?;
    let dialer = Dialer::from_env(proxy_verifier()?.into_config()?)?;
    let metrics = Metrics::default();
    let stopping = CancellationToken::new();
    // None of these tasks ever ends.
    let mut tasks = JoinSet::new();

    let caches = Caches::watch(&client, &flags.namespace, &mut tasks);
    let relay = Arc::new(Relay::new(&flags.namespace, flags.watch_silence, dialer.clone(), metrics.clone()));
    let listener = process::listen("--listen", &flags.listen).await?.context("--listen needs an address")?;
    tasks.spawn(https::serve(listener, relay.clone()));
    tasks.spawn(keep_loaded(relay.clone(), caches.clone()));
    let pages = pages(relay.clone(), metrics.clone(), stopping.clone());
    pages.serve(&flags.telemetry, &mut tasks).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");

    let pod = std::env::var("POD_NAME").unwrap_or_else(|_| link::COMPONENT.into());
    let account = Account::new(&client, &caches, &flags.namespace, &pod);
    tasks.spawn(account.clone().keep(relay.clone(), flags.pace(), stopping.clone()));
    let mut election =
        Election::new(client.clone(), &flags.namespace, link::AGENT, &pod, flags.lease_duration);
    let lead = async {
        loop {
            election.acquire().await;
            metrics.set_leading(true);
            let leader = Leader::new(&flags, &client, &caches, &relay, &dialer, &metrics);
            tokio::select! {
                // The Lease comes first, so that a process that was paused past its lease writes nothing more.
                biased;
                () = election.keep() => {}
                () = leader.lead() => {}
            }
            metrics.set_leading(false);
            tracing::warn!("lost the Lease; still relaying");
        }
    };
    let stop = async {
        signals.received().await;
        stopping.cancel();
        let _ = timeout(DRAIN, account.close()).await;
        timeout(DRAIN, client.drain()).await.is_ok()
    };
    let drained = tokio::select! {
        never = lead => never,
        _ = tasks.join_next() => bail!("a watch or a server ended unexpectedly"),
        drained = stop => drained,
    };
    metrics.set_leading(false);
    // With a write still unanswered, the next leader has to wait the lease out.
    if drained {
        let _ = timeout(DRAIN, election.release()).await;
    }
    sleep(LINGER).await;
    Ok(())
}

/// A cache that is cut off keeps what it has, and so does the relay.
async fn keep_loaded(relay: Arc<Relay>, caches: Caches) {
    let mut changes = caches.changes.subscribe();
    let mut state = caches.secrets.state();
    filled(&*caches.secrets).await;
    loop {
        relay.load(&caches.secrets.all(), *state.borrow_and_update() != CacheState::Behind);
        tokio::select! {
            Ok(()) = changes.changed() => {}
            Ok(()) = state.changed() => {}
            else => return,
        }
    }
}

fn pages(relay: Arc<Relay>, metrics: Metrics, stopping: CancellationToken) -> Pages {
    let readyz = move || {
        if stopping.is_cancelled() {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
        } else if relay.is_loaded() {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "the relay's identity and links are not loaded yet\n")
        }
    };
    Pages {
        // The one thread that relays also answers this, so a blocked process fails it.
        healthz: Arc::new(|| (StatusCode::OK, "ok\n")),
        readyz: Arc::new(readyz),
        metrics: Arc::new(move || metrics.page()),
    }
}

fn proxy_verifier() -> anyhow::Result<Verifier> {
    let Ok(pem) = std::env::var(mesh_api::link::PROXY_CA) else { return Ok(Verifier::public()) };
    let bundle = mesh_model::base::Certificates::from_pem(pem.as_bytes());
    let verifier = bundle.and_then(|bundle| Verifier::of_bundle(&bundle.to_der()));
    verifier.ok_or_else(|| anyhow::anyhow!("PROXY_CA must hold certificates in PEM"))
}
