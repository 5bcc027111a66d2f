//! A source's answer on its way to the caller. It is read only as fast as the caller reads, and dropping it
//! closes the request to the source.

use super::routes::{Relay, Route};
use crate::proxy::BoxError;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use prometheus_client::metrics::gauge::Gauge;
use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::WaitForCancellationFutureOwned;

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

pub struct RelayedBody {
    answer: Incoming,
    source_dropped: Pin<Box<WaitForCancellationFutureOwned>>,
    _request: OpenRequest,
}

impl RelayedBody {
    pub fn new(answer: Incoming, route: &Route, request: OpenRequest) -> Self {
        Self { answer, source_dropped: Box::pin(route.dropped.clone().cancelled_owned()), _request: request }
    }
}

impl Body for RelayedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        // The body fails rather than ends, so that half a list cannot pass for a whole one.
        if self.source_dropped.as_mut().poll(context).is_ready() {
            return Poll::Ready(Some(Err("the link was withdrawn".into())));
        }
        // The source's own error is not passed on, since hyper would repeat its HTTP/2 code to the caller.
        Pin::new(&mut self.answer).poll_frame(context).map_err(|_| "the source broke off".into())
    }

    fn is_end_stream(&self) -> bool {
        self.answer.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.answer.size_hint()
    }
}
