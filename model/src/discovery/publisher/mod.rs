//! Each source's publisher, as the hub delivers it and hears from it.

mod address;
mod manifests;
#[cfg(test)]
mod tests;

pub use address::has_own_address;

use super::agent::{self, AgentPod, AgentState, WantedPods};
use crate::base::{Entries, Entry, Observed, Work, check_applied, waiting_for_agent};
use crate::members::{Member, Pass};
use crate::work::{WorkContent, Works, replicas};
use address::Address;
use k8s_openapi::api::apps::v1::Deployment;
use mesh_api::link::PublisherAddress;
use mesh_api::ocm::work::ResourceId;
use mesh_api::publisher::NAME;
use mesh_api::{Finding, ObjectKey, Reason, labels};
use std::sync::Arc;

pub struct Publisher<'a> {
    pass: &'a Pass<'a>,
    source: &'a Member,
    key: ObjectKey,
    work: Option<&'a Arc<Entry<Work>>>,
    /// `None` where readers come through the API server.
    address: Option<Address>,
}

impl<'a> Publisher<'a> {
    pub fn of(pass: &'a Pass<'a>, source: &'a Member, live: &'a Entries<Work>) -> Self {
        let key = ObjectKey::namespaced(&source.name, pass.mesh.key.name_for("publisher"));
        let work = live.get(&key).filter(|work| !work.meta.deleting);
        let address = Address::of(source, work.map(AsRef::as_ref));
        Self { pass, source, key, work, address }
    }

    /// Where readers dial the publisher itself.
    pub fn own_address(&self) -> Option<PublisherAddress> {
        self.address.as_ref()?.for_readers()
    }

    pub fn keep(&self, works: &mut Works) {
        let _ = works.keep(&self.key);
    }

    /// Returns whether the work is applied, and readers can be told how to get there. Without `chosen`, a publisher
    /// that is there keeps its Deployment.
    pub fn deliver(
        &self,
        agent: &AgentState,
        wanted: &WantedPods,
        chosen: Option<&AgentPod>,
        works: &mut Works,
    ) -> Result<(), Finding> {
        let agent_work = works.live().get(&agent::work_key(self.pass.mesh, self.source));
        let priority = agent::istiod_priority(agent, agent_work.map(AsRef::as_ref));
        let Some((pods, revision)) = wanted.settings.pods(chosen, priority, self.work.map(AsRef::as_ref))
        else {
            self.keep(works);
            wanted.of(self.source)?;
            return Err(Reason::Pending
                .because("its publisher comes with its turn in the rollout of the agents' image"));
        };
        let spec = manifests::spec(
            self.namespace(),
            &self.source.settings,
            wanted.settings.publisher_port,
            self.address.is_some(),
            pods,
        );
        let mut work = WorkContent::Publisher
            .work(&self.source.name, self.key.name.clone(), spec)
            .annotation(labels::REVISION, revision);
        for (key, value) in self.address.iter().flat_map(Address::annotations) {
            work = work.annotation(key, value);
        }
        check_applied(&works.apply(work))?;
        self.check_available()?;
        self.address.as_ref().map_or(Ok(()), |address| address.check(self.namespace()))
    }

    /// Whether the work agent has seen that no replica is available.
    pub fn is_down(&self) -> bool {
        self.deployment().is_some_and(|deployment| replicas::available(deployment) == 0)
    }

    /// For a rollout, whether the pods of the live work run. A cluster that has no publisher passes.
    pub fn health(&self) -> Result<(), Finding> {
        let Some(work) = self.work else { return Ok(()) };
        check_applied(&Ok(work.clone()))?;
        self.check_available()?;
        match self.deployment().is_some_and(replicas::is_rolling) {
            true => Err(self.unavailable("its publisher's new pods are not running")),
            false => Ok(()),
        }
    }

    fn check_available(&self) -> Result<(), Finding> {
        let deployment = self.deployment().ok_or_else(waiting_for_agent)?;
        replicas::check_admitted(deployment, "its publisher", "the chart's values under agent")?;
        if self.is_down() {
            Err(self.unavailable("no replica of its publisher is available"))
        } else {
            Ok(())
        }
    }

    fn unavailable(&self, cause: &str) -> Finding {
        Reason::PublisherUnavailable.because(format!(
            "{cause}; if this lasts, see `kubectl -n {} describe deployment {NAME}` on the cluster, and check that it \
             can pull the image",
            self.namespace()
        ))
    }

    fn deployment(&self) -> Option<&'a Observed> {
        self.work?.view.as_ref()?.observed(&ResourceId::of::<Deployment>(self.namespace(), NAME))
    }

    fn namespace(&self) -> &'a str {
        &self.pass.mesh.spec.control_plane.namespace
    }
}
