//! What a feature has found, and what a plan says of its mesh once it has merged those findings.

use super::gauge::{Gauge, Sample};
use jiff::Timestamp;
use mesh_api::member::MemberStatus;
use mesh_api::records::PlatformRecord;
use mesh_api::status::{ClusterStatus, MeshStatus};
use mesh_api::{ClusterName, ConditionType, Finding};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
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
    /// When a decision changes with no event to prompt it.
    timers: BTreeSet<Timestamp>,
}

#[derive(Default)]
pub struct ClusterReport {
    pub findings: BTreeMap<ConditionType, Finding>,
    /// What was found too, and lost its place in a condition to a worse finding.
    pub outranked: Vec<Finding>,
    pub records: ClusterStatus,
}

impl Report {
    /// Adds what a later feature has found. An earlier problem or warning outranks a later one.
    pub fn merge(&mut self, later: Self) {
        for (cluster, theirs) in later.clusters {
            let ours = self.clusters.entry(cluster).or_default();
            ours.findings.extend(theirs.findings);
            ours.outranked.extend(theirs.outranked);
            ours.records.add_records(theirs.records);
        }
        for (type_, finding) in later.conditions {
            // The rollouts share one condition, in which a fault comes first.
            let merged = match self.conditions.remove(&type_) {
                Some(earlier) if finding.is_fault() => finding.and(&earlier),
                Some(earlier) => earlier.and(&finding),
                None => finding,
            };
            self.conditions.insert(type_, merged);
        }
        self.records.add_records(later.records);
        self.problem = self.problem.take().or(later.problem);
        self.warning = self.warning.take().or(later.warning);
        self.members.extend(later.members);
        self.samples.extend(later.samples);
        self.events.extend(later.events);
        self.timers.extend(later.timers);
    }

    pub fn set(&mut self, cluster: &ClusterName, type_: ConditionType, finding: Finding) {
        self.clusters.entry(cluster.clone()).or_default().findings.insert(type_, finding);
    }

    /// The condition gets the worst problem, or else the first finding.
    pub fn set_worst(&mut self, cluster: &ClusterName, type_: ConditionType, findings: Vec<Finding>) {
        let problems = findings.iter().filter(|finding| !finding.is_ok()).cloned();
        let Some(worst) = Finding::worst(problems).or(findings.first().cloned()) else { return };
        let report = self.clusters.entry(cluster.clone()).or_default();
        report.outranked.extend(findings.into_iter().filter(|finding| *finding != worst));
        report.findings.insert(type_, worst);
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

    /// Asks for a pass at a time when a decision changes with no event to prompt it.
    pub fn requeue_at(&mut self, time: impl Into<Option<Timestamp>>) {
        self.timers.extend(time.into());
    }

    /// When the next pass is due even if nothing changes.
    pub fn requeue(&self, now: Timestamp) -> Option<Timestamp> {
        self.timers.iter().copied().find(|time| now < *time)
    }

    pub fn measure(&mut self, gauge: Gauge, cluster: Option<&ClusterName>, value: impl TryInto<i64>) {
        self.samples.push(Sample {
            gauge,
            cluster: cluster.cloned(),
            value: value.try_into().unwrap_or(i64::MAX),
        });
    }
}
