//! What a plan says about its mesh.

use super::gauge::{Gauge, Sample};
use jiff::Timestamp;
use mesh_api::{
    conditions::{ConditionType, Finding},
    member::MemberStatus,
    names::ClusterName,
    records::PlatformRecord,
    status::{ClusterStatus, MeshStatus},
};
use std::collections::BTreeMap;

pub struct Report {
    pub clusters: BTreeMap<ClusterName, ClusterReport>,
    /// The controller's conditions on the mesh, apart from its summary, which follows from the clusters.
    pub conditions: BTreeMap<ConditionType, Finding>,
    /// The controller's other fields for the mesh as a whole.
    pub records: MeshStatus,
    /// What is wrong with the mesh, and cannot be laid to any one cluster.
    pub problem: Option<Finding>,
    /// Something to say even when all is well.
    pub warning: Option<Finding>,
    /// What the MeshMembers are to say.
    pub members: BTreeMap<ClusterName, MemberStatus>,
    pub samples: Vec<Sample>,
    /// What has happened, and shows in no condition.
    pub events: Vec<Finding>,
    /// When the next pass is due even if nothing changes.
    pub requeue: Option<Timestamp>,
    now: Timestamp,
}

#[derive(Default)]
pub struct ClusterReport {
    pub findings: BTreeMap<ConditionType, Finding>,
    pub records: ClusterStatus,
}

impl Report {
    pub fn new(now: Timestamp) -> Self {
        Self {
            clusters: BTreeMap::new(),
            conditions: BTreeMap::new(),
            records: MeshStatus::default(),
            problem: None,
            warning: None,
            members: BTreeMap::new(),
            samples: Vec::new(),
            events: Vec::new(),
            requeue: None,
            now,
        }
    }

    pub fn set(&mut self, cluster: &ClusterName, type_: ConditionType, finding: Finding) {
        self.clusters.entry(cluster.clone()).or_default().findings.insert(type_, finding);
    }

    pub fn finding(&self, cluster: &str, type_: ConditionType) -> Option<&Finding> {
        self.clusters.get(cluster)?.findings.get(&type_)
    }

    pub fn records_of(&mut self, cluster: &ClusterName) -> &mut ClusterStatus {
        &mut self.clusters.entry(cluster.clone()).or_default().records
    }

    /// Call this only with something to record, since an empty record takes room too.
    pub fn platform_of(&mut self, cluster: &ClusterName) -> &mut PlatformRecord {
        self.records_of(cluster).platform.get_or_insert_default()
    }

    pub fn member(&mut self, cluster: &ClusterName) -> &mut MemberStatus {
        self.members.entry(cluster.clone()).or_default()
    }

    /// Asks for a pass at a time when a decision changes with no event to prompt it. A time that has
    /// passed is ignored.
    pub fn requeue_at(&mut self, time: impl Into<Option<Timestamp>>) {
        if let Some(time) = time.into()
            && self.now < time
        {
            self.requeue = Some(self.requeue.map_or(time, |earlier| earlier.min(time)));
        }
    }

    pub fn measure(&mut self, gauge: Gauge, cluster: Option<&ClusterName>, value: impl TryInto<i64>) {
        self.samples.push(Sample {
            gauge,
            cluster: cluster.cloned(),
            value: value.try_into().unwrap_or(i64::MAX),
        });
    }
}
