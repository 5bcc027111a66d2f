//! The east-west gateway of a cluster that has a reader on another network.
//!
//! Its Service draws traffic as soon as it has an address. So that has a work of its own, which comes once a pod
//! is ready and is gone before the pods go.

use super::{
    Settings,
    gateway_manifests::{self, ADDRESS_FEEDBACK, NAME, TYPE_FEEDBACK},
};
use crate::{
    delivery::{content::WorkContent, replicas},
    membership::Member,
    object::{Entries, Entry},
    ocm::{
        work::{Observed, Work, check_applied, waiting_for_agent},
        works::Works,
    },
    pass::Pass,
    rollout,
};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
use mesh_api::{
    conditions::{Finding, Reason},
    labels,
    names::{Kind, MeshKey, ObjectKey},
    ocm::work::ResourceId,
};

pub struct EastWest<'a> {
    member: &'a Member,
    namespace: &'a str,
    is_wanted: bool,
    pods: ObjectKey,
    service: ObjectKey,
    live: &'a Entries<Work>,
}

/// For the work of the pods, when that is no longer wanted.
pub fn withdraw(mesh: &MeshKey, pods: &Entry<Work>, works: &mut Works) {
    if works.live().get(&service_key(mesh, pods.meta.key.namespace())).is_some() {
        let _ = works.keep(&pods.meta.key);
    }
}

fn service_key(mesh: &MeshKey, cluster: &str) -> ObjectKey {
    ObjectKey::namespaced(cluster, mesh.name_for("gateway-service"))
}

impl<'a> EastWest<'a> {
    pub fn of(pass: &Pass<'a>, member: &'a Member, live: &'a Entries<Work>) -> Self {
        let pods = ObjectKey::namespaced(&member.name, pass.mesh.key.name_for("gateway"));
        // After a restore, the readers that need it may be yet to come back.
        let awaits_readers =
            live.get(&pods).is_some() && pass.roster().clusters.values().any(|cluster| cluster.uid.is_none());
        Self {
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

    /// For a cluster whose istiod runs with these settings. Returns the gateway's health.
    pub fn deliver(&self, settings: &Settings, works: &mut Works) -> Result<(), Finding> {
        if !self.is_wanted {
            return Ok(());
        }
        let revision = rollout::revision(settings);
        let mut apply = |content: WorkContent, key: &ObjectKey, spec| {
            works.apply(
                content
                    .work(&self.member.name, key.name.clone(), spec)
                    .annotation(labels::REVISION, &revision),
            )
        };
        let network = self.member.network();
        check_applied(&apply(
            WorkContent::Gateway,
            &self.pods,
            gateway_manifests::pods(self.namespace, network, settings),
        ))?;
        self.check_pods()?;
        let service = gateway_manifests::service(self.namespace, network, &settings.istio.gateway);
        check_applied(&apply(WorkContent::GatewayService, &self.service, service))?;
        self.check_address()
    }

    /// Whether it runs with the settings of this revision.
    pub fn health(&self, revision: Option<&str>) -> Result<(), Finding> {
        if !self.is_wanted {
            return Ok(());
        }
        self.check_work(&self.pods, revision)?;
        self.check_pods()?;
        self.check_work(&self.service, revision)?;
        self.check_address()
    }

    fn check_work(&self, key: &ObjectKey, revision: Option<&str>) -> Result<(), Finding> {
        let work = self.live.get(key).filter(|work| work.meta.annotation(labels::REVISION) == revision);
        check_applied(&Ok(work.ok_or(Reason::Pending.because("waiting for its gateway"))?.clone()))
    }

    fn check_pods(&self) -> Result<(), Finding> {
        let deployment = self.observed::<Deployment>(&self.pods)?;
        if replicas::available(deployment) > 0 && !replicas::is_rolling(deployment) {
            return Ok(());
        }
        Err(Reason::GatewayNotReady.because(format!(
            "its gateway's pods are not ready; if this lasts, see `kubectl -n {} describe pods -l istio={NAME}` there; \
             a pod with the image auto was not injected, so delete it",
            self.namespace
        )))
    }

    fn check_address(&self) -> Result<(), Finding> {
        let service = self.observed::<Service>(&self.service)?;
        let has_address = ADDRESS_FEEDBACK.iter().any(|field| service.value(field).is_some());
        if has_address || service.value(TYPE_FEEDBACK).is_some_and(|type_| type_ != "LoadBalancer") {
            return Ok(());
        }
        Err(Reason::GatewayNotReady.because(format!(
            "its gateway's load balancer has no address; if this lasts, see `kubectl -n {} describe service {NAME}` \
             there, and install a load balancer or set spec.controlPlane.istio.gateway.serviceType to NodePort",
            self.namespace
        )))
    }

    fn observed<K: Kind>(&self, work: &ObjectKey) -> Result<&'a Observed, Finding> {
        let work = self.live.get(work).and_then(|work| work.view.as_ref());
        work.and_then(|work| work.observed(&ResourceId::of::<K>(self.namespace, NAME)))
            .ok_or_else(waiting_for_agent)
    }
}
