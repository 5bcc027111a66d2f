//! The east-west gateway of a cluster that has a reader on another network.
//!
//! The gateway's Service draws traffic as soon as it has an address. So the Service has a work of its own, which comes
//! once a pod is ready and is gone before the pods go.

use super::{
    IstioSettings,
    gateway_manifests::{self, Inputs, NAME, REVISION_FEEDBACK, TYPE_FEEDBACK},
    installation::Istiod,
};
use crate::base::{
    Entries, Entry, Observed, Progress, Work, Written, check_applied, refusal::RefusalKind, waiting_for_agent,
};
use crate::discovery::agent::{self, AgentState};
use crate::members::{Member, Pass};
use crate::work::{WorkContent, Works, load_balancer, replicas, rollout};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
use mesh_api::istio::Gateway;
use mesh_api::ocm::work::ResourceId;
use mesh_api::spec::ServiceType;
use mesh_api::{ClusterName, Finding, Kind, MeshKey, Mode, ObjectKey, Reason, labels};
use std::collections::BTreeMap;

/// Marks the Service's work once the Service tells the readers' link agents that `meshNetworks` has its address.
const ANNOUNCED: &str = "mesh.open-cluster-management.io/address-announced";
/// A digest of what the Gateway in the work of the pods passes, unless that is everything.
const SHARE: &str = "mesh.open-cluster-management.io/share";

/// For each online cluster that has an Istio of ours.
pub type Revisions<'a> = BTreeMap<&'a ClusterName, Revision>;

pub struct Revision {
    /// `None` during a change.
    pub has: Option<String>,
    pub wanted: String,
}

pub struct EastWest<'a> {
    pass: &'a Pass<'a>,
    member: &'a Member,
    namespace: &'a str,
    is_wanted: bool,
    pods: ObjectKey,
    service: ObjectKey,
    live: &'a Entries<Work>,
}

/// Keeps the unwanted work of the pods until the Service's work is gone.
pub fn withdraw(mesh: &MeshKey, pods: &Entry<Work>, works: &mut Works) {
    if works.live().get(&service_key(mesh, pods.meta.key.namespace())).is_some() {
        let _ = works.keep(&pods.meta.key);
    }
}

fn is_refused_by_a_silent_webhook(work: &Entry<Work>) -> bool {
    let progress = work.view.as_ref().map(|work| &work.progress);
    matches!(progress, Some(Progress::Failed(refusal)) if refusal.cause == RefusalKind::WebhookDown)
}

fn service_key(mesh: &MeshKey, cluster: &str) -> ObjectKey {
    ObjectKey::namespaced(cluster, mesh.name_for("gateway-service"))
}

impl<'a> EastWest<'a> {
    pub fn of(pass: &'a Pass<'a>, member: &'a Member, live: &'a Entries<Work>) -> Self {
        let pods = ObjectKey::namespaced(&member.name, pass.mesh.key.name_for("gateway"));
        // After a restore, the readers that need it may be yet to come back.
        let awaits_readers =
            live.get(&pods).is_some() && pass.roster().clusters.values().any(|cluster| cluster.uid.is_none());
        Self {
            pass,
            member,
            namespace: &pass.mesh.spec.control_plane.namespace,
            is_wanted: awaits_readers || pass.roster().gateway_users(&member.name).next().is_some(),
            pods,
            service: service_key(&pass.mesh.key, &member.name),
            live,
        }
    }

    /// Only a withdrawal takes a gateway away, and never what a cluster reports.
    pub fn keep(&self, works: &mut Works) {
        if self.is_wanted {
            let _ = (works.keep(&self.pods), works.keep(&self.service));
        }
    }

    /// The cluster's istiod must already run with these settings. Returns the gateway's health.
    pub fn deliver(
        &self,
        settings: &IstioSettings,
        istiod: &Istiod,
        revisions: &Revisions,
        works: &mut Works,
    ) -> Result<(), Finding> {
        if !self.is_wanted {
            return Ok(());
        }
        let revision = &rollout::revision(settings);
        let inputs = Inputs {
            namespace: self.namespace,
            network: self.member.network(),
            settings,
            revision,
            istio_digest: istiod.spec_digest,
            proxy: istiod.proxy(settings)?,
            share: self.member.settings.share.as_ref(),
        };
        let work = |content: WorkContent, key: &ObjectKey, spec| {
            content.work(&self.member.name, key.name.clone(), spec).annotation(labels::REVISION, revision)
        };
        let mut pods = work(WorkContent::Gateway, &self.pods, gateway_manifests::pods(&inputs));
        if let Some(share) = inputs.share {
            pods = pods.annotation(SHARE, rollout::revision(share));
        }
        self.check_pods(&works.apply(pods))?;
        // A Service that works stays as it is, unless the new one is known to work too.
        self.check_usable(settings)?;
        if self.awaits_nodes(settings) && self.work_at(&self.service, Some(revision)).is_err() {
            return Err(Reason::Pending.because("waiting for its link agent to look at its nodes' addresses"));
        }
        // A reader links as soon as it sees the address, so its istiod must have that by then.
        let may_announce = self.is_announced() || self.readers_have(revision, revisions);
        let address =
            if may_announce { gateway_manifests::configured_address(inputs.network, settings) } else { None };
        let mut service =
            work(WorkContent::GatewayService, &self.service, gateway_manifests::service(&inputs, address));
        if address.is_some() {
            service = service.annotation(ANNOUNCED, true);
        }
        check_applied(&works.apply(service))?;
        self.check_address()
    }

    /// For a gateway that keeps what it has, whether it passes just what is shared now.
    pub fn check_share(&self) -> Result<(), Finding> {
        let wanted = self.member.settings.share.as_ref().map(rollout::revision);
        if self.live.get(&self.pods).is_some_and(|work| work.meta.annotation(SHARE) != wanted.as_deref()) {
            return Err(Reason::ShareNotEnforced.because(
                "its gateway follows spec.share with its turn in the rollout of Istio; see Progressing",
            ));
        }
        Ok(())
    }

    fn is_announced(&self) -> bool {
        self.live.get(&self.service).is_some_and(|work| work.meta.annotation(ANNOUNCED).is_some())
    }

    fn readers_have(&self, revision: &str, revisions: &Revisions) -> bool {
        let readers = self.pass.roster().gateway_users(&self.member.name);
        // Overrides give clusters other revisions for the same `meshNetworks`.
        let is_wanted = revisions.get(&self.member.name).is_some_and(|own| own.wanted == revision);
        readers.filter_map(|reader| revisions.get(reader)).all(|reader| {
            reader.has.as_ref().is_some_and(|has| has == revision || (is_wanted && *has == reader.wanted))
        })
    }

    /// Fails if these settings take from the readers the only address that the gateway has. No canary would notice.
    pub fn check_address_stays(&self, settings: &IstioSettings) -> Result<(), String> {
        let network = self.member.network();
        if !self.is_wanted
            || !self.is_announced()
            || gateway_manifests::configured_address(network, settings).is_some()
        {
            return Ok(());
        }
        let has_own_address =
            self.observed::<Service>(&self.service).is_ok_and(|service| match service.value(TYPE_FEEDBACK) {
                Some("NodePort") => self.nodes_have_addresses(settings) != Some(false),
                _ => load_balancer::host(service).is_some(),
            });
        if has_own_address {
            return Ok(());
        }
        Err(format!(
            "values.global.meshNetworks.{network}.gateways has lost the only address of the gateway of {}; put it \
             back, and remove it once that gateway has an address of its own",
            self.member.name
        ))
    }

    /// Whether the gateway runs with the settings of this revision.
    pub fn health(&self, revision: Option<&str>) -> Result<(), Finding> {
        if !self.is_wanted {
            return Ok(());
        }
        self.check_pods(&self.work_at(&self.pods, revision)?)?;
        check_applied(&self.work_at(&self.service, revision)?)?;
        self.check_address()
    }

    /// Fails if the readers' istiod would get no address from a Service with these settings.
    pub fn check_usable(&self, settings: &IstioSettings) -> Result<(), Finding> {
        let network = self.member.network();
        if !self.is_wanted || gateway_manifests::configured_address(network, settings).is_some() {
            return Ok(());
        }
        match settings.istio.gateway.service_type {
            ServiceType::ClusterIP => Err(Reason::GatewayUnusable.because(format!(
                "a gateway of serviceType ClusterIP has no address; give one in \
                 values.global.meshNetworks.{network}.gateways, or use LoadBalancer"
            ))),
            ServiceType::NodePort if self.nodes_have_addresses(settings) == Some(false) => {
                Err(Reason::GatewayUnusable.because(format!(
                    "istiod reaches a NodePort only at an ExternalIP, and none of its selected nodes has one; use \
                     LoadBalancer, or give an address and the node port in values.global.meshNetworks.{network}.gateways"
                )))
            }
            ServiceType::NodePort | ServiceType::LoadBalancer => Ok(()),
        }
    }

    /// Only a link agent can list nodes, and it is asked about those that the mesh's spec selects.
    fn awaits_nodes(&self, settings: &IstioSettings) -> bool {
        let nodes = settings.istio.gateway.advertised_nodes();
        let is_asked = nodes.is_some() && nodes == agent::gateway_nodes(self.member);
        is_asked && self.pass.mode() == Mode::Relayed && self.nodes_have_addresses(settings).is_none()
    }

    fn nodes_have_addresses(&self, settings: &IstioSettings) -> Option<bool> {
        let selector = settings.istio.gateway.advertised_nodes()?;
        let work = self.live.get(&agent::work_key(self.pass.mesh, self.member));
        AgentState::of(work.map(AsRef::as_ref)).report()?.nodes_have_addresses(&selector)
    }

    fn work_at(&self, key: &ObjectKey, revision: Option<&str>) -> Result<Written<Work>, Finding> {
        let work = self.live.get(key).filter(|work| work.meta.annotation(labels::REVISION) == revision);
        Ok(Ok(work.ok_or(Reason::Pending.because("waiting for its gateway"))?.clone()))
    }

    fn check_pods(&self, work: &Written<Work>) -> Result<(), Finding> {
        match work {
            Ok(work) if is_refused_by_a_silent_webhook(work) => self.check_objects_are_current(work)?,
            _ => check_applied(work)?,
        }
        let deployment = self.observed::<Deployment>(&self.pods)?;
        replicas::check_admitted(deployment, "its gateway", "spec.controlPlane.istio.gateway")?;
        if replicas::available(deployment) > 0 && !replicas::is_rolling(deployment) {
            return Ok(());
        }
        Err(Reason::GatewayNotReady.because(format!(
            "its gateway's pods are not ready; if this lasts, see `kubectl -n {} describe deployments,pods -l \
             istio={NAME}` there",
            self.namespace
        )))
    }

    /// The work agent applies everything again every few minutes. That fails while istiod's webhook restarts,
    /// which is of no concern if there was nothing to change.
    fn check_objects_are_current(&self, work: &Entry<Work>) -> Result<(), Finding> {
        let objects = [self.observed::<Gateway>(&self.pods)?, self.observed::<Deployment>(&self.pods)?];
        match objects.iter().all(|object| object.value(REVISION_FEEDBACK) == work.meta.annotation(labels::REVISION)) {
            true => Ok(()),
            false => Err(Reason::GatewayNotReady.because(format!(
                "its gateway waits for an admission webhook; if this lasts, see `kubectl -n {} describe manifestwork {}`",
                self.member.name, self.pods.name
            ))),
        }
    }

    fn check_address(&self) -> Result<(), Finding> {
        let service = self.observed::<Service>(&self.service)?;
        if load_balancer::host(service).is_some()
            || service.value(TYPE_FEEDBACK).is_some_and(|type_| type_ != "LoadBalancer")
        {
            return Ok(());
        }
        Err(Reason::GatewayNotReady.because(format!(
            "its gateway's load balancer has no address; if this lasts, see `kubectl -n {} describe service {NAME}` \
             there, and install a load balancer, or if its nodes have an ExternalIP, set \
             spec.controlPlane.istio.gateway.serviceType to NodePort",
            self.namespace
        )))
    }

    fn observed<K: Kind>(&self, work: &ObjectKey) -> Result<&'a Observed, Finding> {
        let work = self.live.get(work).and_then(|work| work.view.as_ref());
        work.and_then(|work| work.observed(&ResourceId::of::<K>(self.namespace, NAME)))
            .ok_or_else(waiting_for_agent)
    }
}
