//! Prometheus metrics. Every label is a fixed word.

use crate::collection::Collection;
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use std::sync::Arc;

pub struct Metrics {
    pub requests: Family<[(&'static str, u16); 1], Counter>,
    pub open_requests: Gauge,
    pub sent_bytes: Counter,
    pub reviews: Counter,
    ready: Gauge,
    objects: Family<[(&'static str, &'static str); 1], Gauge>,
    registry: Registry,
}

impl Metrics {
    pub fn new(reviews: Counter) -> Self {
        let (requests, open_requests, sent_bytes, ready, objects) = Default::default();
        let mut registry = Registry::with_prefix("multicluster_mesh_publisher");
        let metrics = Self {
            requests,
            open_requests,
            sent_bytes,
            reviews,
            ready,
            objects,
            registry: Registry::default(),
        };
        registry.register(
            "ready",
            "Whether this replica is in touch with its API server",
            metrics.ready.clone(),
        );
        registry.register("objects", "Objects that are served, by resource", metrics.objects.clone());
        registry.register(
            "requests",
            "Requests that were answered, by status code",
            metrics.requests.clone(),
        );
        registry.register("open_requests", "Lists and watches that are open", metrics.open_requests.clone());
        registry.register(
            "sent_bytes",
            "Bytes of lists and watches, after compression",
            metrics.sent_bytes.clone(),
        );
        registry.register("reviews", "Tokens that the API server was asked about", metrics.reviews.clone());
        Self { registry, ..metrics }
    }

    pub fn page(&self, collections: &[Arc<Collection>], is_ready: bool) -> String {
        self.ready.set(is_ready.into());
        for collection in collections {
            let count = collection.count().try_into().unwrap_or(i64::MAX);
            self.objects.get_or_create(&[("resource", collection.kind.resource)]).set(count);
        }
        let mut page = String::new();
        // Writing to a String cannot fail.
        let _ = text::encode(&mut page, &self.registry);
        page
    }
}
