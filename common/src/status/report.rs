//! What a pass hands back to the runtime.

use super::{ConditionType, Finding};
use crate::{
    api::{ClusterStatus, MeshStatus},
    names::ClusterName,
    runtime::{Gauge, Sample},
};
use jiff::Timestamp;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Report {
    pub clusters: BTreeMap<ClusterName, ClusterReport>,
    /// The controller's records for the mesh as a whole.
    pub records: MeshStatus,
    /// Something to say even when all is well.
    pub warning: Option<Finding>,
    pub readiness: Option<Readiness>,
    pub revocation: Option<Finding>,
    pub samples: Vec<Sample>,
    /// When the next pass is due even if nothing changes.
    pub wake_at: Option<Timestamp>,
    /// Something has to be tried again, after a backoff.
    pub failed: bool,
}

#[derive(Default)]
pub struct ClusterReport {
    pub findings: BTreeMap<ConditionType, Finding>,
    pub records: ClusterStatus,
}

pub struct Readiness {
    pub finding: Finding,
    pub ready: usize,
    pub total: usize,
}

impl Report {
    pub fn set(&mut self, cluster: &ClusterName, type_: ConditionType, finding: Finding) {
        self.clusters.entry(cluster.clone()).or_default().findings.insert(type_, finding);
    }

    pub fn records_of(&mut self, cluster: &ClusterName) -> &mut ClusterStatus {
        &mut self.clusters.entry(cluster.clone()).or_default().records
    }

    pub fn wake_by(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `time` is still to come. If so, a pass is due then, with no event to prompt it.
    pub fn awaits(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if now < time {
            self.wake_by(time);
        }
        now < time
    }

    pub fn measure(&mut self, gauge: Gauge, cluster: Option<&ClusterName>, value: impl TryInto<i64>) {
        self.samples.push(Sample {
            gauge,
            cluster: cluster.cloned(),
            value: value.try_into().unwrap_or(i64::MAX),
        });
    }
}
