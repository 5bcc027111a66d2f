//! The process, from its start to a stop after which no reader has to list again.

use crate::{Flags, identity, review::Reviewer, server::Publisher, source};
use anyhow::{Context, bail};
use http::StatusCode;
use mesh_common::{
    https,
    process::{self, Pages, StopSignals},
};
use std::{sync::Arc, time::Duration};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

/// The deadline of each request to the cluster's API server.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A Service sends a stopping pod new connections until every node has heard of it.
const LINGER: Duration = Duration::from_secs(3);
/// How long the watches get to come to a clean end.
const DRAIN: Duration = Duration::from_millis(500);

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let mut signals = StopSignals::listen()?;
    let client = process::connect("the cluster", REQUEST_TIMEOUT).await?;
    let publisher = Arc::new(Publisher::new(Reviewer::asking(client.clone(), flags.namespace.clone())));
    let stopping = CancellationToken::new();

    // None of these tasks ever ends.
    let mut tasks = JoinSet::new();
    source::follow(&client, &flags.namespace, &publisher.collections, &mut tasks);
    tasks.spawn(identity::keep(client, flags.namespace, publisher.clone()));
    tasks.spawn(give_signs_of_life(publisher.clone(), flags.sign_of_life));
    let listener = process::listen("--listen", &flags.listen).await?.context("--listen needs an address")?;
    tasks.spawn(https::serve(listener, publisher.clone()));
    pages(publisher.clone(), stopping.clone()).serve(&flags.telemetry, &mut tasks).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");

    tokio::select! {
        _ = tasks.join_next() => bail!("a watch or a server ended unexpectedly"),
        () = signals.received() => stopping.cancel(),
    }
    sleep(LINGER).await;
    publisher.closing.cancel();
    sleep(DRAIN).await;
    Ok(())
}

async fn give_signs_of_life(publisher: Arc<Publisher>, period: Duration) {
    loop {
        sleep(period).await;
        publisher.collections.iter().for_each(|collection| collection.add_bookmark());
    }
}

fn pages(publisher: Arc<Publisher>, stopping: CancellationToken) -> Pages {
    let measured = publisher.clone();
    let readyz = move || match publisher.check_ready() {
        _ if stopping.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause),
    };
    Pages {
        // The one thread that serves also answers this, so a blocked process fails it.
        healthz: Arc::new(|| (StatusCode::OK, "ok\n")),
        readyz: Arc::new(readyz),
        metrics: Arc::new(move || {
            measured.metrics.page(&measured.collections, measured.check_ready().is_ok())
        }),
    }
}
