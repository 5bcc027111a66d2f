//! The kinds of work that a cluster gets. They are kept apart because the work agent stops pruning a whole work over
//! one kind that it cannot read.

use crate::base::{Desired, Entry, Work, ocm::work::WorkBody};
use mesh_api::ocm::work::WorkSpec;
use mesh_api::{ClusterName, labels};

/// The values of a work's `content` label.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum WorkContent {
    Namespace,
    /// Direct secrets.
    Peers,
    Links,
    Agent,
    Publisher,
    Cacerts,
    /// The CronJob that moves a cluster to a root of its own, once its CA is no longer renewed.
    OwnRoot,
    /// Looks at a cluster that gets no CA from us, during a root rotation.
    Roots,
    Operator,
    Istio,
    /// The east-west gateway, without its Service.
    Gateway,
    GatewayService,
}

impl WorkContent {
    pub fn of(work: &Entry<Work>) -> Option<Self> {
        work.meta.label(labels::CONTENT)?.parse().ok()
    }

    pub fn work(self, cluster: &ClusterName, name: String, spec: WorkSpec) -> Desired<Work> {
        Desired::on(cluster, name, WorkBody { spec }).label(labels::CONTENT, self)
    }
}
