//! `/healthz`, `/readyz` and `/metrics`.
//!
//! The one thread that does all the work also serves these pages, so a blocked process answers nothing.

use super::flags::Flags;
use crate::metrics::Metrics;
use crate::process::Pages;
use crate::queue::Queue;
use crate::watch::{AnyCache, CacheState};
use http::StatusCode;
use mesh_api::MeshKey;
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{sync::watch, task::JoinSet, time::Instant};

/// Every call has a deadline and every pass a time budget, so a pass this old waits for nothing real.
const STUCK_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Probes {
    /// Each cache comes with the name of its watch.
    caches: Mutex<Vec<(String, Arc<dyn AnyCache>)>>,
    passes: Mutex<HashMap<MeshKey, Instant>>,
}

pub struct WatchedPass<'a>(&'a Probes, &'a MeshKey);

impl Drop for WatchedPass<'_> {
    fn drop(&mut self) {
        self.0.passes.lock().remove(self.1);
    }
}

impl Probes {
    pub fn require(&self, watch: String, cache: Arc<dyn AnyCache>) {
        self.caches.lock().push((watch, cache));
    }

    pub fn relist_all(&self) {
        self.caches.lock().iter().for_each(|(_, cache)| cache.relist());
    }

    pub async fn filled(&self) {
        while let Some(mut cache) = self.cache_behind() {
            if cache.wait_for(|state| *state != CacheState::Behind).await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    pub fn watch_pass<'a>(&'a self, mesh: &'a MeshKey) -> WatchedPass<'a> {
        self.passes.lock().insert(mesh.clone(), Instant::now());
        WatchedPass(self, mesh)
    }

    fn cache_behind(&self) -> Option<watch::Receiver<CacheState>> {
        self.caches
            .lock()
            .iter()
            .map(|(_, cache)| cache.state())
            .find(|state| *state.borrow() == CacheState::Behind)
    }

    fn metrics_page(&self, metrics: &Metrics, queue: &Queue<MeshKey>) -> String {
        for (watch, cache) in self.caches.lock().iter() {
            let (objects, version) = cache.extent();
            metrics.cached(watch, objects, version);
        }
        metrics.encode(self.cache_behind().is_none(), queue.depth())
    }

    fn readyz(&self) -> (StatusCode, &'static str) {
        match self.cache_behind() {
            Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "a cache is not filled; the log says which\n"),
            None => (StatusCode::OK, "ok\n"),
        }
    }

    fn healthz(&self) -> (StatusCode, &'static str) {
        match self.passes.lock().values().any(|began| began.elapsed() > STUCK_AFTER) {
            true => (StatusCode::INTERNAL_SERVER_ERROR, "a pass is stuck\n"),
            false => (StatusCode::OK, "ok\n"),
        }
    }
}

pub async fn serve(
    flags: &Flags,
    probes: &Arc<Probes>,
    metrics: &Metrics,
    queue: &Arc<Queue<MeshKey>>,
    tasks: &mut JoinSet<()>,
) -> anyhow::Result<()> {
    let (live, ready, scraped, metrics) = (probes.clone(), probes.clone(), probes.clone(), metrics.clone());
    let queue = queue.clone();
    let pages = Pages {
        healthz: Arc::new(move || live.healthz()),
        readyz: Arc::new(move || ready.readyz()),
        metrics: Arc::new(move || scraped.metrics_page(&metrics, &queue)),
    };
    pages.serve(&flags.telemetry, tasks).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn health_fails_while_a_pass_is_stuck() {
        let (probes, mesh) = (Probes::default(), MeshKey::new("team", "prod"));
        let pass = probes.watch_pass(&mesh);
        assert_eq!(probes.healthz().0, StatusCode::OK);
        tokio::time::advance(STUCK_AFTER * 2).await;
        assert_eq!(probes.healthz().0, StatusCode::INTERNAL_SERVER_ERROR);
        drop(pass);
        assert_eq!(probes.healthz().0, StatusCode::OK);
    }
}
