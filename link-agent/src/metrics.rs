//! Prometheus metrics. Only a source that the link agent knows has series, and they go with the source.

use mesh_api::ClusterName;
use mesh_api::link::Failure;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, text},
    metrics::{MetricType, gauge::Gauge},
    registry::Registry,
};
use std::{collections::BTreeMap, fmt, sync::Arc};

#[derive(Clone, Debug, Default)]
pub struct Metrics(Arc<Mutex<Series>>);

#[derive(Debug, Default)]
struct Series {
    leading: bool,
    links: BTreeMap<ClusterName, LinkSeries>,
    relayed: BTreeMap<ClusterName, RelaySeries>,
    /// The answers to requests without the token or for no known source, by code.
    unattributed: BTreeMap<u16, u64>,
}

#[derive(Debug, Default)]
struct LinkSeries {
    up: bool,
    failures: BTreeMap<Failure, u64>,
}

#[derive(Debug, Default)]
struct RelaySeries {
    answers: BTreeMap<u16, u64>,
    open: Gauge,
}

impl Metrics {
    pub fn set_leading(&self, leading: bool) {
        let mut series = self.0.lock();
        series.leading = leading;
        series.links.clear();
    }

    /// Says of each link whether it is up, and forgets all others.
    pub fn set_links(&self, links: BTreeMap<&ClusterName, bool>) {
        let mut series = self.0.lock();
        series.links.retain(|source, _| links.contains_key(source));
        for (source, up) in links {
            series.links.entry(source.clone()).or_default().up = up;
        }
    }

    pub fn probe_failed(&self, source: &str, failure: Failure) {
        if let Some(link) = self.0.lock().links.get_mut(source) {
            *link.failures.entry(failure).or_default() += 1;
        }
    }

    /// Returns the gauge of the source's open requests.
    pub fn add_route(&self, source: &ClusterName) -> Gauge {
        self.0.lock().relayed.entry(source.clone()).or_default().open.clone()
    }

    pub fn remove_route(&self, source: &str) {
        self.0.lock().relayed.remove(source);
    }

    pub fn answered(&self, source: Option<&str>, code: u16) {
        let series = &mut *self.0.lock();
        let answers = match source.and_then(|source| series.relayed.get_mut(source)) {
            Some(route) => &mut route.answers,
            None => &mut series.unattributed,
        };
        *answers.entry(code).or_default() += 1;
    }

    pub fn page(&self) -> String {
        let mut registry = Registry::with_prefix("multicluster_mesh");
        registry.register_collector(Box::new(self.clone()));
        let mut page = String::new();
        // Writing to a String cannot fail.
        let _ = text::encode(&mut page, &registry);
        page
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let series = self.0.lock();
        let help = "Whether this replica is the one that writes";
        encoder
            .encode_descriptor("leader", help, None, MetricType::Gauge)?
            .encode_gauge(&i64::from(series.leading))?;
        series.encode_links(&mut encoder)?;
        series.encode_relay(&mut encoder)
    }
}

impl Series {
    fn encode_links(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let help = "Whether the link works as the hub describes it. Only the leader says";
        let mut family = encoder.encode_descriptor("link_up", help, None, MetricType::Gauge)?;
        for (source, link) in &self.links {
            family.encode_family(&[("source", &**source)])?.encode_gauge(&i64::from(link.up))?;
        }
        let help = "Failed probes, by cause";
        let mut family = encoder.encode_descriptor("link_failures", help, None, MetricType::Counter)?;
        for (source, link) in &self.links {
            for (failure, count) in &link.failures {
                let labels = [("source", &**source), ("cause", failure.into())];
                family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(count, None)?;
            }
        }
        Ok(())
    }

    fn encode_relay(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let help = "Requests that the relay answered, by status code";
        let mut family = encoder.encode_descriptor("relay_requests", help, None, MetricType::Counter)?;
        let known = self.relayed.iter().map(|(source, route)| (&**source, &route.answers));
        for (source, answers) in known.chain([("", &self.unattributed)]) {
            for (code, count) in answers {
                let labels = [("source", source), ("code", &code.to_string())];
                family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(count, None)?;
            }
        }
        let help = "Lists and watches that the relay has open";
        let mut family = encoder.encode_descriptor("relay_open_requests", help, None, MetricType::Gauge)?;
        for (source, route) in &self.relayed {
            family.encode_family(&[("source", &**source)])?.encode_gauge(&route.open.get())?;
        }
        Ok(())
    }
}
