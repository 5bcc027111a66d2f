//! Istio and the east-west gateway on each member, through Sail, and the condition `ControlPlaneReady`.
//!
//! Each part waits for the one before it: Sail's CRDs, the CA, `Istio`, the gateway's pods, its Service. Workloads
//! depend on istiod, so no work ever owns `Istio` or `IstioCNI`, and both stay when their work goes.

mod gateway;
mod gateway_manifests;
mod health;
mod held;
mod installation;
mod manifests;

pub use gateway::withdraw as withdraw_gateway;

use crate::{
    membership::Member,
    ocm::{work::check_applied, works::Works},
    pass::Pass,
    rollout::{Candidate, Component, Rollout, revision},
    status::Report,
};
use gateway::EastWest;
use installation::Installation;
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    labels,
    names::is_dns_label,
    spec::{Istio, MAX_VALUES, Values},
};
use serde::{Deserialize, Serialize};

/// What is rolled out.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    #[serde(flatten)]
    istio: Istio,
    trust_domain: String,
}

pub fn plan(pass: &Pass, works: &mut Works, report: &mut Report) {
    let control_plane = &pass.mesh.spec.control_plane;
    let Some(istio) = &control_plane.istio else { return };
    let (opted_out, members): (Vec<_>, Vec<_>) =
        pass.members().iter().partition(|member| member.share.own_control_plane);
    for member in opted_out {
        report.set(&member.name, ConditionType::ControlPlaneReady, Reason::Disabled.into());
    }
    let clusters: Vec<_> = (members.into_iter())
        .map(|member| {
            (Installation::of(pass, member, works.live()), EastWest::of(pass, member, works.live()))
        })
        .collect();

    // Nothing is sent, and each cluster keeps what it has.
    if istio.values.as_ref().is_some_and(Values::is_too_large) {
        report.records.rollout.get_or_insert_default().istio =
            pass.mesh.status.rollout.as_ref().and_then(|records| records.istio.clone());
        let finding = Reason::InvalidValues.because(format!(
            "spec.controlPlane.istio.values has over {MAX_VALUES} bytes of JSON; shorten it"
        ));
        for (installation, gateway) in &clusters {
            let _ = works.keep(&installation.key);
            gateway.keep(works);
            report.set(&installation.member.name, ConditionType::ControlPlaneReady, finding.clone());
        }
        return;
    }

    let target = Settings { istio: istio.clone(), trust_domain: control_plane.trust_domain().into() };
    let wanted = revision(&target);
    let candidates: Vec<_> =
        clusters.iter().map(|(installation, gateway)| candidate(installation, gateway, &wanted)).collect();
    let rollout = Rollout::plan(pass, Component::Istio, &target, &candidates, report);
    for ((installation, gateway), candidate) in clusters.iter().zip(&candidates) {
        let settings = rollout.settings_for(candidate, &target);
        let finding = deliver(installation, gateway, settings, works, report).unwrap_or_else(|cause| cause);
        let member = installation.member;
        if let Some(settings) = settings.filter(|_| finding.is_ok()) {
            let version = settings.istio.version.trim_start_matches('v');
            report.member(&member.name).istio_version.get_or_insert_with(|| version.into());
        }
        report.set(&member.name, ConditionType::ControlPlaneReady, member.unless_offline(finding));
    }
}

fn candidate<'a>(installation: &Installation<'a>, gateway: &EastWest, wanted: &str) -> Candidate<'a> {
    let has = installation.revision();
    Candidate {
        member: installation.member,
        wanted: wanted.into(),
        is_reported: installation.is_reported(),
        is_polled: installation.is_polled(),
        health: installation.health().and_then(|()| gateway.health(has.as_deref())),
        has,
    }
}

/// Without `settings`, the cluster keeps what it has.
fn deliver(
    installation: &Installation,
    gateway: &EastWest,
    settings: Option<&Settings>,
    works: &mut Works,
    report: &Report,
) -> Result<Finding, Finding> {
    gateway.keep(works);
    let has_usable_id = check_id(installation.member);
    let Some(settings) = settings.filter(|_| has_usable_id.is_ok()) else {
        let written = works.keep(&installation.key);
        has_usable_id.and(check_applied(&written)).and(installation.health())?;
        gateway.health(installation.revision().as_deref())?;
        return Ok(Reason::Running.because("it waits for its turn in the rollout"));
    };
    let prerequisites = installation.check_prerequisites(report);
    let written = works.apply(installation.next_work(settings, prerequisites.is_ok()));
    written.as_ref()?;
    if installation.is_only_looking() {
        check_applied(&written)?;
        installation.check_istio_is_not_foreign()?;
        prerequisites?;
    }
    installation.health()?;
    // The gateway's pods work only if istiod injects them, and they get the proxy of the istiod that does.
    gateway.deliver(settings, works)?;
    installation.check_cni_is_not_foreign()?;
    Ok(Reason::Running.because(&settings.istio.version))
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
