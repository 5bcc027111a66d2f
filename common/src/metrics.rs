//! Prometheus metrics. Labels are fixed words or the names of live meshes and their members.

use crate::client::RequestError;
use mesh_api::MeshKey;
use mesh_model::status::{Gauge, Sample};
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    metrics::{
        MetricType,
        counter::Counter,
        family::Family,
        gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};
use strum::{EnumMessage, IntoEnumIterator};

type Counters<const N: usize> = Family<[(&'static str, Cow<'static, str>); N], Counter>;
type PerWatch = Family<[(&'static str, String); 1], gauge::Gauge>;

#[derive(Clone)]
pub struct Metrics {
    registry: Arc<Registry>,
    passes: Counters<1>,
    durations: Histogram,
    errors: Counters<1>,
    applies: Counters<2>,
    leader: gauge::Gauge,
    caches_filled: gauge::Gauge,
    cache_objects: PerWatch,
    cache_versions: PerWatch,
    queue_depth: gauge::Gauge,
    samples: Samples,
}

impl Default for Metrics {
    fn default() -> Self {
        let (passes, errors, applies) = (Counters::default(), Counters::default(), Counters::default());
        let (leader, caches_filled) = (gauge::Gauge::default(), gauge::Gauge::default());
        let (cache_objects, cache_versions) = (PerWatch::default(), PerWatch::default());
        let queue_depth = gauge::Gauge::default();
        let samples = Samples::default();
        let durations = Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let mut registry = Registry::with_prefix("multicluster_mesh");
        registry.register("passes", "Passes over a mesh, by result", passes.clone());
        registry.register("pass_duration_seconds", "How long a pass takes", durations.clone());
        registry.register("errors", "Failed writes, by reason", errors.clone());
        registry.register(
            "applies",
            "Objects that the applier handled, by kind and outcome",
            applies.clone(),
        );
        registry.register("leader", "Whether this replica is the one that writes", leader.clone());
        registry.register(
            "caches_filled",
            "Whether every watch works. No pass runs otherwise",
            caches_filled.clone(),
        );
        registry.register("cache_objects", "Objects in the cache of each watch", cache_objects.clone());
        registry.register(
            "cache_resource_version",
            "The highest resourceVersion among them",
            cache_versions.clone(),
        );
        registry.register("queue_depth", "Meshes whose pass is running or about to", queue_depth.clone());
        registry.register_collector(Box::new(samples.clone()));
        Self {
            registry: Arc::new(registry),
            passes,
            durations,
            errors,
            applies,
            leader,
            caches_filled,
            cache_objects,
            cache_versions,
            queue_depth,
            samples,
        }
    }
}

impl Metrics {
    pub(crate) fn passed(&self, failed: bool, took: Duration) {
        self.passes.get_or_create(&[("result", if failed { "retry" } else { "ok" }.into())]).inc();
        self.durations.observe(took.as_secs_f64());
    }

    pub(crate) fn applied(&self, kind: Cow<'static, str>, outcome: &'static str, count: usize) {
        self.applies.get_or_create(&[("kind", kind), ("outcome", outcome.into())]).inc_by(count as u64);
    }

    pub(crate) fn failed(&self, reason: &'static str) {
        self.errors.get_or_create(&[("reason", reason.into())]).inc();
    }

    pub(crate) fn request_failed(&self, error: &RequestError) {
        self.failed(match error {
            RequestError::Refused { code: 401 | 403, .. } => "forbidden",
            RequestError::Refused { code: 409, .. } => "conflict",
            RequestError::Refused { code: 429, .. } => "throttled",
            RequestError::Refused { code: 500.., .. } => "server",
            RequestError::Refused { .. } => "refused",
            RequestError::Timeout | RequestError::TimeoutAfterRefusal(_) => "timeout",
            _ => "transport",
        });
    }

    pub(crate) fn cached(&self, watch: &str, objects: usize, version: u64) {
        let labels = [("watch", watch.to_owned())];
        self.cache_objects.get_or_create(&labels).set(objects.try_into().unwrap_or(i64::MAX));
        self.cache_versions.get_or_create(&labels).set(version.try_into().unwrap_or(i64::MAX));
    }

    pub(crate) fn leading(&self) {
        self.leader.set(1);
    }

    /// Replaces the mesh's samples, so that those of a cluster that left go too.
    pub(crate) fn set_samples(&self, mesh: &MeshKey, samples: Vec<Sample>) {
        let mut meshes = self.samples.0.lock();
        match samples.is_empty() {
            true => meshes.remove(mesh),
            false => meshes.insert(mesh.clone(), samples),
        };
    }

    pub(crate) fn encode(&self, caches_filled: bool, queue_depth: usize) -> String {
        self.queue_depth.set(queue_depth.try_into().unwrap_or(i64::MAX));
        self.caches_filled.set(caches_filled.into());
        let mut page = String::new();
        // Writing to a String cannot fail.
        let _ = text::encode(&mut page, &self.registry);
        page
    }
}

#[derive(Clone, Debug, Default)]
struct Samples(Arc<Mutex<BTreeMap<MeshKey, Vec<Sample>>>>);

impl Collector for Samples {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let meshes = self.0.lock();
        for gauge in Gauge::iter() {
            let all =
                meshes.iter().flat_map(|(mesh, samples)| samples.iter().map(move |sample| (mesh, sample)));
            let mut samples = all.filter(|(_, sample)| sample.gauge == gauge).peekable();
            if samples.peek().is_none() {
                continue;
            }
            let help = gauge.get_documentation().unwrap_or_default();
            let mut family = encoder.encode_descriptor(gauge.as_ref(), help, None, MetricType::Gauge)?;
            for (mesh, sample) in samples {
                let mut labels =
                    vec![("mesh_namespace", mesh.namespace.as_str()), ("mesh", mesh.name.as_str())];
                labels.extend(sample.cluster.as_deref().map(|cluster| ("managed_cluster", cluster)));
                family.encode_family(&labels)?.encode_gauge(&sample.value)?;
            }
        }
        Ok(())
    }
}
