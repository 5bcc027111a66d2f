//! The process around a controller: flags, logs, probes, leader election, and the loop of passes.

mod flags;
mod fleet;
mod news;
mod own_caches;
mod passes;
mod probes;
mod roster;
mod setup;

pub use flags::Flags;
pub use passes::Reconciler;
pub use setup::Runtime;

use crate::process::{self, Election, StopSignals};
use crate::status::StatusWriter;
use anyhow::{bail, ensure};
use fleet::FleetCaches;
use futures::future::{join, join_all};
use mesh_api::{Controller, Enabled};
use mesh_model::members::withdrawal::Delays;
use passes::Passes;
use std::time::Duration;
use tokio::time::timeout;

/// How long a stopping process waits for its writes to be answered.
const DRAIN: Duration = Duration::from_secs(10);

/// Runs a controller until it is told to stop. `build` starts its watches.
pub fn run<R: Reconciler>(
    controller: Controller,
    flags: Flags,
    build: impl FnOnce(&mut Runtime) -> R,
) -> anyhow::Result<()> {
    process::init_logging(controller.name(), &flags.telemetry);
    ensure!(
        flags.controllers.contains(&controller),
        "--controllers must include this one, {}",
        controller.name()
    );
    // One thread is enough to keep an API server busy, and keeps the allocator's arenas few.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut runtime = Runtime::connect(controller, flags).await?;
        let reconciler = build(&mut runtime);
        serve(runtime, reconciler).await
    })
}

async fn serve(mut runtime: Runtime, reconciler: impl Reconciler) -> anyhow::Result<()> {
    let mut signals = StopSignals::listen()?;
    let enabled = Enabled(runtime.flags.controllers.clone());
    let fleet = FleetCaches::watch(&mut runtime, enabled.clone());
    let Runtime {
        controller,
        flags,
        client,
        metrics,
        queue,
        news,
        probes,
        own_objects,
        mut tasks,
        leader_tasks,
    } = runtime;
    tasks.spawn(fleet.clone().wake_meshes(news, queue.clone()));
    probes::serve(&flags, &probes, &metrics, &queue, &mut tasks).await?;
    tracing::info!(controller = controller.name(), version = env!("CARGO_PKG_VERSION"), "started");

    let status = StatusWriter::new(client.clone(), controller, enabled.clone(), fleet.meshes.clone());
    let leader_tasks: Vec<_> = leader_tasks.into_iter().map(|task| task(fleet.clusters.clone())).collect();
    let passes = Passes {
        controller,
        reconciler,
        fleet,
        status,
        enabled,
        metrics: metrics.clone(),
        own_objects,
        namespace: flags.namespace.clone(),
        delays: Delays { delay: flags.withdrawal_delay, restore_grace: flags.restore_grace },
        queue: queue.clone(),
        status_delayed: Default::default(),
        leftovers_found: Default::default(),
    };
    let work = async {
        metrics.leading();
        join(passes.run(&probes), join_all(leader_tasks)).await
    };
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| controller.name().into());
    let mut election = flags.leader_elect.then(|| {
        Election::new(client.clone(), &flags.namespace, &controller.manager(), &host, flags.lease_duration)
    });
    let lead = async {
        let Some(election) = &mut election else { return drop(work.await) };
        election.acquire().await;
        // A standby's watches may have stalled, and miss what its predecessor wrote last.
        probes.relist_all();
        tokio::select! {
            // The Lease comes first, so that a process that was paused past its lease writes nothing more.
            biased;
            () = election.keep() => {}
            _ = work => {}
        }
    };
    let stop = async {
        signals.received().await;
        timeout(DRAIN, client.drain()).await.is_ok()
    };
    let drained = tokio::select! {
        () = lead => bail!("lost the lease; exiting so that another replica can lead"),
        _ = tasks.join_next() => bail!("a watch or a server ended unexpectedly"),
        drained = stop => drained,
    };
    // With a write still unanswered, the next leader has to wait the lease out.
    if let Some(election) = election
        && drained
    {
        election.release().await;
    }
    Ok(())
}
