//! A source's answer on its way to the caller. It is read only as fast as the caller reads, and dropping it
//! closes the request to the source.

use super::{
    limits::STALL_TIMEOUT,
    routes::{Relay, Route},
};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use mesh_common::https::{Broken, Feed, Streamed};
use prometheus_client::metrics::gauge::Gauge;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};
use tokio::sync::OwnedSemaphorePermit;

/// A request counts against the limits until it is dropped.
pub struct OpenRequest {
    _of_source: OwnedSemaphorePermit,
    all: Arc<AtomicUsize>,
    gauge: Gauge,
}

impl OpenRequest {
    pub fn admit(relay: &Relay, route: &Route) -> Option<Self> {
        let of_source = route.permits.clone().try_acquire_owned().ok()?;
        let others = relay.open_requests.fetch_add(1, Relaxed);
        route.open_requests.inc();
        let open = Self {
            _of_source: of_source,
            all: relay.open_requests.clone(),
            gauge: route.open_requests.clone(),
        };
        (others < relay.max_requests()).then_some(open)
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.all.fetch_sub(1, Relaxed);
        self.gauge.dec();
    }
}

pub fn pass_on(answer: Incoming, route: &Route, request: OpenRequest) -> Streamed {
    let dropped = route.dropped.clone();
    Streamed::spawn(STALL_TIMEOUT, |feed| async move {
        let _counted = request;
        dropped.run_until_cancelled(copy(answer, feed)).await.unwrap_or(Err(Broken::CutOff))
    })
}

async fn copy(mut answer: Incoming, feed: Feed) -> Result<(), Broken> {
    while let Some(frame) = answer.frame().await {
        if let Ok(data) = frame.map_err(|_| Broken::CutOff)?.into_data() {
            feed.send(data).await?;
        }
    }
    Ok(())
}
