//! Istio and the east-west gateway on each member, through Sail, and the condition `ControlPlaneReady`.
//!
//! Each part waits for the one before it: Sail's CRDs, the CA, `Istio`, the gateway's pods, its Service. Workloads
//! depend on istiod, so no work ever owns `Istio` or `IstioCNI`, and both stay when their work goes.

mod claimed;
mod dropped;
mod gateway;
mod gateway_manifests;
mod health;
mod installation;
mod manifests;
mod proxy;
mod state;
mod values;

pub use gateway::withdraw as withdraw_gateway;

use crate::base::check_applied;
use crate::members::{Member, Pass};
use crate::status::Report;
use crate::work::{
    Works,
    rollout::{Candidate, Component, Rollout, revision},
};
use gateway::{EastWest, Revision, Revisions};
use installation::Installation;
use mesh_api::names::is_dns_label;
use mesh_api::spec::{Istio, ServiceType, Values};
use mesh_api::{ClusterName, ConditionType, Finding, Reason, labels};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A release that makes other objects from the same settings raises this, so that those are rolled out too.
const MANIFESTS_VERSION: u32 = 1;

/// What is rolled out.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct IstioSettings {
    #[serde(flatten)]
    istio: Istio,
    trust_domain: String,
    #[serde(default, skip_serializing_if = "is_zero")]
    manifests_version: u32,
}

impl IstioSettings {
    fn value(&self, path: &[&str]) -> Option<&str> {
        self.istio.values.as_ref()?.text(path)
    }

    /// What the API server checks of the spec, and cannot of a cluster's merged settings.
    fn check(&self) -> Result<(), String> {
        let gateway = &self.istio.gateway;
        let needs_load_balancer = !gateway.source_ranges.is_empty() || gateway.load_balancer_class.is_some();
        if needs_load_balancer && gateway.service_type != ServiceType::LoadBalancer {
            return Err(
                "gateway.sourceRanges and loadBalancerClass work only with serviceType LoadBalancer; set \
                        them to null there"
                    .into(),
            );
        }
        self.istio.values.as_ref().map_or(Ok(()), Values::check)
    }

    /// Each istiod must know the same address for a gateway.
    fn check_against(&self, base: &Self) -> Result<(), String> {
        let networks = |it: &Self| it.istio.values.as_ref()?.get(&["global", "meshNetworks"]).cloned();
        match networks(self) == networks(base) {
            true => self.check(),
            false => Err("values.global.meshNetworks must be the same on all clusters; set it only in \
                          spec.controlPlane.istio"
                .into()),
        }
    }
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// What the features before this one have found of a cluster.
#[derive(Clone, Copy)]
pub struct Prerequisites {
    pub awaits_operator: bool,
    pub has_mesh_ca: bool,
}

#[derive(Default)]
pub struct Installed {
    pub report: Report,
    /// The version of our Istio on each cluster where it runs.
    pub versions: BTreeMap<ClusterName, String>,
}

/// A cluster in `broken_calls` counts as unhealthy in the rollout, though all of its Istio may run.
pub fn plan(
    pass: &Pass,
    prerequisites: impl Fn(&Member) -> Prerequisites,
    broken_calls: &BTreeMap<ClusterName, Finding>,
    works: &mut Works,
) -> Installed {
    let control_plane = &pass.mesh.spec.control_plane;
    let Some(istio) = &control_plane.istio else { return Installed::default() };
    let (mut report, mut versions) = (Report::default(), BTreeMap::new());
    let (opted_out, members): (Vec<_>, Vec<_>) =
        pass.members().iter().partition(|member| member.terms.own_control_plane);
    for member in opted_out {
        report.set(&member.name, ConditionType::ControlPlaneReady, Reason::Disabled.into());
    }
    let settings_of = |istio: &Istio| IstioSettings {
        istio: istio.clone(),
        trust_domain: control_plane.trust_domain().into(),
        manifests_version: MANIFESTS_VERSION,
    };
    let base = settings_of(istio);
    let mut clusters: Vec<_> = (members.into_iter())
        .map(|member| Cluster {
            installation: Installation::of(pass, member, works.live()),
            gateway: EastWest::of(pass, member, works.live()),
            wanted: settings_of(member.settings.istio.as_deref().unwrap_or(istio)),
        })
        .collect();

    let keeps_its_address = |cluster: &Cluster| match cluster.wanted.check_against(&base) {
        Ok(()) => cluster.gateway.check_address_stays(&cluster.wanted),
        Err(_) => Ok(()),
    };
    let validity = base.check().and(pass.mesh.spec.check_overrides());
    if let Err(why) = validity.and_then(|()| clusters.iter().try_for_each(keeps_its_address)) {
        report.records.rollout.get_or_insert_default().istio =
            pass.mesh.status.rollout.as_ref().and_then(|records| records.istio.clone());
        clusters.iter().for_each(|cluster| cluster.refuse(&why, works, &mut report));
        return Installed { report, versions };
    }
    clusters.retain(|cluster| {
        let refuse = |why: &String| cluster.refuse(&format!("with its overrides, {why}"), works, &mut report);
        cluster.wanted.check_against(&base).inspect_err(refuse).is_ok()
    });

    let candidates: Vec<_> = clusters.iter().map(|cluster| cluster.candidate(broken_calls)).collect();
    let (rollout, progress) = Rollout::plan(pass, Component::Istio, Some(&base), &candidates);
    report.merge(progress);
    let revisions = revisions(&candidates);
    for (Cluster { installation, gateway, wanted }, candidate) in clusters.iter().zip(&candidates) {
        // A cluster with an earlier release's objects keeps those until its turn.
        let chosen = rollout.settings_for(candidate, wanted);
        let settings = chosen.as_deref().filter(|settings| {
            settings.manifests_version == MANIFESTS_VERSION
                || candidate.has.is_none()
                || installation.has_current_manifests()
        });
        // The last good overrides may have one that was refused for all its clusters.
        let settings = settings.filter(|settings| candidate.has.is_some() || settings.check().is_ok());
        let member = installation.member;
        let outcome = deliver(installation, gateway, settings, prerequisites(member), &revisions, works);
        let finding = outcome.unwrap_or_else(|cause| cause);
        if installation.is_not_installed() {
            report.platform_of(&member.name).lacks_istio = true;
        }
        let is_running = finding.is_ok();
        if is_running && let Some(settings) = settings {
            versions.insert(member.name.clone(), settings.istio.version.trim_start_matches('v').into());
        }
        report.set(&member.name, ConditionType::ControlPlaneReady, member.unless_offline(finding));
    }
    Installed { report, versions }
}

fn revisions<'a>(candidates: &[Candidate<'a>]) -> Revisions<'a> {
    let online =
        candidates.iter().filter(|candidate| candidate.has.is_some() && !candidate.member.is_offline());
    let revision_of = |candidate: &Candidate| match &candidate.health {
        Err(finding) if finding.reason == Reason::Pending => None,
        _ => candidate.has.clone(),
    };
    let pair =
        |candidate: &Candidate| Revision { has: revision_of(candidate), wanted: candidate.wanted.clone() };
    online.map(|candidate| (&candidate.member.name, pair(candidate))).collect()
}

struct Cluster<'a> {
    installation: Installation<'a>,
    gateway: EastWest<'a>,
    wanted: IstioSettings,
}

impl<'a> Cluster<'a> {
    fn candidate(&self, broken_calls: &BTreeMap<ClusterName, Finding>) -> Candidate<'a> {
        let Self { installation, gateway, .. } = self;
        let calls_cross = broken_calls.get(&installation.member.name).cloned().map_or(Ok(()), Err);
        let (has, wanted) = (installation.revision(), revision(&self.wanted));
        let is_usable =
            if has.as_ref() == Some(&wanted) { gateway.check_usable(&self.wanted) } else { Ok(()) };
        Candidate {
            member: installation.member,
            wanted,
            is_reported: installation.is_reported(),
            is_polled: installation.is_polled(),
            health: worst([is_usable, health(installation, gateway)]).and(calls_cross),
            has,
        }
    }

    /// Nothing is sent, and the cluster keeps what it has.
    fn refuse(&self, why: &str, works: &mut Works, report: &mut Report) {
        let _ = works.keep(&self.installation.key);
        self.gateway.keep(works);
        let finding = Reason::InvalidValues.because(match self.gateway.check_share() {
            Ok(()) => why.to_owned(),
            Err(_) => format!("{why}. Until then its gateway does not follow share"),
        });
        report.set(&self.installation.member.name, ConditionType::ControlPlaneReady, finding);
    }
}

/// Whether all runs as the live works have it.
fn health(installation: &Installation, gateway: &EastWest) -> Result<(), Finding> {
    let gateway_runs = installation.istiod().and_then(|_| gateway.health(installation.revision().as_deref()));
    worst([gateway_runs, installation.check_cni(), installation.check_values()])
}

fn worst<const N: usize>(checks: [Result<(), Finding>; N]) -> Result<(), Finding> {
    Finding::worst(checks.into_iter().filter_map(Result::err)).map_or(Ok(()), Err)
}

/// Without `settings`, the cluster keeps what it has.
fn deliver(
    installation: &Installation,
    gateway: &EastWest,
    settings: Option<&IstioSettings>,
    prerequisites: Prerequisites,
    revisions: &Revisions,
    works: &mut Works,
) -> Result<Finding, Finding> {
    gateway.keep(works);
    let has_usable_id = check_id(installation.member);
    let (Some(settings), Ok(())) = (settings, &has_usable_id) else {
        let written = works.keep(&installation.key);
        has_usable_id
            .and(check_applied(&written))
            .and(health(installation, gateway))
            .and(gateway.check_share())?;
        return Ok(Reason::Running.because("it waits for its turn in the rollout"));
    };
    let prerequisites = installation.check_prerequisites(prerequisites);
    let written = works.apply(installation.next_work(settings, prerequisites.is_ok()));
    written.as_ref()?;
    if installation.is_only_looking() {
        check_applied(&written)?;
        installation.check_istio_is_not_foreign()?;
        prerequisites?;
    }
    // The gateway's pods work only if istiod injects them.
    let gateway_runs =
        installation.istiod().and_then(|istiod| gateway.deliver(settings, &istiod, revisions, works));
    worst([gateway_runs, installation.check_cni(), installation.check_values()])?;
    installation.check_cni_is_not_foreign()?;
    let Istio { version, values, .. } = &settings.istio;
    if values.as_ref().is_some_and(|values| values.get(&["cni"]).is_some()) && !installation.has_cni() {
        return Ok(Reason::Running.because(format!("{version}, without the CNI that values.cni is for")));
    }
    Ok(Reason::Running.because(version))
}

fn check_id(member: &Member) -> Result<(), Finding> {
    match is_dns_label(member.cluster_id()) {
        true => Ok(()),
        false => Err(Reason::InvalidAnnotation
            .because(format!("annotation {} must be a DNS label", labels::CLUSTER_ID))),
    }
}

#[cfg(test)]
mod tests;
