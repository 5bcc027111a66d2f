//! The link agent, as the hub delivers it and hears from it.

mod deployment;
pub mod images;
mod manifests;
mod state;
#[cfg(test)]
mod tests;
mod wanted;
pub mod workload;

pub use deployment::{PodSettings, Pods};
pub use images::AgentImages;
pub use state::{AgentState, CheckedReport};
pub use wanted::{AgentPod, WantedPods};

use crate::base::{Entry, Mesh, Observed, Work, check_applied};
use crate::members::{Member, Pass};
use crate::work::{WorkContent, Works, replicas};
use k8s_openapi::api::apps::v1::Deployment;
use mesh_api::link::{AGENT, AgentConfig};
use mesh_api::names::is_dns_subdomain;
use mesh_api::ocm::work::ResourceId;
use mesh_api::{Finding, ObjectKey, labels};

/// This annotation of the link agent's work keeps the priority class that was last reported for istiod.
const ISTIOD_PRIORITY: &str = "mesh.open-cluster-management.io/istiod-priority";

/// A hub admin's choices for every link agent and publisher.
#[derive(Clone, Default)]
pub struct AgentSettings {
    pub image: Option<String>,
    pub pod: PodSettings,
    /// The port of each publisher's pods.
    pub publisher_port: u16,
}

impl AgentSettings {
    /// The pods for a work, and their revision. Without `chosen` they stay as in the live work, if that has any.
    pub fn pods<'a>(
        &'a self,
        chosen: Option<&'a AgentPod>,
        istiod_priority: Option<&'a str>,
        live: Option<&Entry<Work>>,
    ) -> Option<(Pods<'a>, String)> {
        if let Some(pod) = chosen {
            return Some((Pods::Running { pod, settings: &self.pod, istiod_priority }, pod.revision()));
        }
        let revision = live?.meta.annotation(labels::REVISION).unwrap_or_default();
        Some((Pods::Unchanged(live?.view.as_ref()?.deployment?), revision.into()))
    }

    pub fn parse_port(text: &str) -> Result<u16, &'static str> {
        let is_free =
            |port: &u16| *port >= 1024 && ![workload::METRICS_PORT, workload::HEALTH_PORT].contains(port);
        text.parse().ok().filter(is_free).ok_or("write a port from 1024 to 65535, other than 8080 and 8081")
    }

    pub fn parse_image(text: &str) -> Result<String, &'static str> {
        match is_image(text.trim()) {
            true => Ok(text.trim().into()),
            false => Err("write an image, such as registry.example.com/multicluster-mesh:0.3.0"),
        }
    }
}

pub fn is_image(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:@".contains(&byte);
    (1..=512).contains(&text.len()) && text.bytes().all(is_allowed) && !text.contains("//")
}

pub fn work_key(mesh: &Mesh, member: &Member) -> ObjectKey {
    ObjectKey::namespaced(&member.name, mesh.key.name_for("agent"))
}

/// The nodes whose addresses the member's link agent is to look at, as a label selector.
pub fn gateway_nodes(member: &Member) -> Option<String> {
    let istio = member.settings.istio.as_ref()?;
    if member.terms.own_control_plane { None } else { istio.gateway.advertised_nodes() }
}

fn observed_deployment<'a>(pass: &Pass, work: &'a Entry<Work>) -> Option<&'a Observed> {
    work.view
        .as_ref()?
        .observed(&ResourceId::of::<Deployment>(&pass.mesh.spec.control_plane.namespace, AGENT))
}

/// Fails with the cluster's reason if it refuses the link agent's pods.
pub fn check_admitted(pass: &Pass, work: &Entry<Work>) -> Result<(), Finding> {
    let Some(deployment) = observed_deployment(pass, work) else { return Ok(()) };
    replicas::check_admitted(deployment, "its link agent", "the chart's values under agent")
}

/// istiod needs the link agent, so only a pod that could displace istiod may displace the link agent.
pub fn istiod_priority<'a>(state: &'a AgentState, work: Option<&'a Entry<Work>>) -> Option<&'a str> {
    let class = match state.report() {
        Some(report) => &report.istio()?.priority_class,
        None => work?.meta.annotation(ISTIOD_PRIORITY)?,
    };
    is_dns_subdomain(class).then_some(class)
}

/// Returns whether the work is applied. Without `chosen`, a link agent that is there keeps its Deployment. It still
/// gets its settings, since a change of mode waits for it to follow them.
pub fn deliver(
    pass: &Pass,
    member: &Member,
    state: &AgentState,
    wanted: &WantedPods,
    chosen: Option<&AgentPod>,
    direct_secrets: bool,
    works: &mut Works,
) -> Result<(), Finding> {
    let key = work_key(pass.mesh, member);
    let (settings, has_an_image) = (wanted.settings, wanted.of(member).map(drop));
    let live = works.live().get(&key);
    let istiod_priority = istiod_priority(state, live.map(AsRef::as_ref));
    let Some((pods, revision)) = settings.pods(chosen, istiod_priority, live.map(AsRef::as_ref)) else {
        return has_an_image.and(check_applied(&works.keep(&key)));
    };
    let config = AgentConfig {
        mesh: pass.mesh.key.to_string(),
        cluster: member.name.to_string(),
        network: member.network().into(),
        gateway_nodes: gateway_nodes(member),
        mode: pass.mode(),
        direct_secrets,
        restore_grace_seconds: pass.memberships.delays.restore_grace.as_secs(),
        renew_key_after: state::renew_key_after(pass, member),
    };
    let spec = manifests::spec(&pass.mesh.spec.control_plane.namespace, &config, pods);
    let mut work =
        WorkContent::Agent.work(&member.name, key.name, spec).annotation(labels::REVISION, revision);
    if let Some(class) = istiod_priority {
        work = work.annotation(ISTIOD_PRIORITY, class);
    }
    let written = works.apply(work);
    has_an_image.and(check_applied(&written))?;
    check_admitted(pass, written.as_deref()?)
}
