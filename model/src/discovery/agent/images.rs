//! Which image and configuration each cluster's link agent and publisher have now, while new ones are rolled out.

use super::{AgentPod, AgentState, WantedPods, check_admitted, observed_deployment, work_key};
use crate::base::{Entries, Entry, Work, check_applied, ocm::work::is_polled, waiting_for_agent};
use crate::members::{Member, Pass};
use crate::status::Report;
use crate::work::{
    replicas,
    rollout::{Candidate, Component, Rollout},
};
use mesh_api::link::AGENT;
use mesh_api::{ClusterName, Finding, Reason, labels};
use std::{collections::HashMap, sync::Arc};

/// A cluster that is not listed keeps the Deployment that it has.
pub type AgentImages = HashMap<ClusterName, AgentImage>;

pub struct AgentImage {
    pub pod: AgentPod,
    /// The cluster's link agent is seen to run with it.
    pub is_running: bool,
}

pub fn choose(
    pass: &Pass,
    readers: &[(&Member, &AgentState)],
    wanted: &WantedPods,
    live: &Entries<Work>,
    publisher_health: impl Fn(&Member) -> Result<(), Finding>,
) -> (AgentImages, Report) {
    let (mut candidates, mut pods) = (Vec::new(), Vec::new());
    // The last good image may be of format 2, which has no publisher. A cluster that still runs it can tell.
    let mut last_good_has_publisher = false;
    for (member, agent) in readers {
        let Ok(pod) = wanted.of(member) else { continue };
        let work = live.get(&work_key(pass.mesh, member)).filter(|work| !work.meta.deleting);
        let has: Option<String> =
            work.map(|work| work.meta.annotation(labels::REVISION).unwrap_or_default().into());
        let is_behind = has.as_ref().is_some_and(|has| *has != pod.revision());
        last_good_has_publisher |=
            is_behind && agent.report().is_some_and(|report| report.knows_publishers());
        candidates.push(Candidate {
            member,
            wanted: pod.revision(),
            has,
            is_reported: work
                .and_then(|work| work.view.as_ref())
                .is_some_and(|work| !work.observed.is_empty()),
            is_polled: is_polled(work),
            health: health(pass, work, agent).and(publisher_health(member)),
        });
        pods.push(pod);
    }
    let hub_image = wanted.settings.image.clone().unwrap_or_default();
    let (rollout, report) = Rollout::plan(pass, Component::Agent, Some(&hub_image), &candidates);
    let chosen = candidates.iter().zip(pods).filter_map(|(candidate, pod)| {
        let pod = match candidate.has {
            // The last good image is the hub's, which a cluster with a mirror cannot pull.
            None if pod.image != hub_image || !last_good_has_publisher => pod.clone(),
            None => {
                AgentPod { image: rollout.settings_for(candidate, &pod.image)?.into_owned(), ..pod.clone() }
            }
            // A release may change the rest of the pod too, so a cluster that waits gets none of it.
            Some(_) => rollout.is_due(candidate).then(|| pod.clone())?,
        };
        let is_running = candidate.has == Some(pod.revision()) && candidate.health.is_ok();
        Some((candidate.member.name.clone(), AgentImage { pod, is_running }))
    });
    (chosen.collect(), report)
}

fn health(pass: &Pass, work: Option<&Arc<Entry<Work>>>, agent: &AgentState) -> Result<(), Finding> {
    let work = work.ok_or_else(waiting_for_agent)?;
    check_applied(&Ok(work.clone()))?;
    let namespace = &pass.mesh.spec.control_plane.namespace;
    check_admitted(pass, work)?;
    let is_rolling = replicas::is_rolling(observed_deployment(pass, work).ok_or_else(waiting_for_agent)?);
    match agent {
        AgentState::Running(report) if !is_rolling && !report.reaches_nothing() => Ok(()),
        AgentState::Running(_) if !is_rolling => {
            Err(Reason::AgentUnavailable.because("none of its links works"))
        }
        _ => Err(Reason::AgentUnavailable.because(format!(
            "its new pods are not running; see `kubectl -n {namespace} describe deployment {AGENT}` there"
        ))),
    }
}
