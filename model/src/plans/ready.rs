//! `Ready`: every member has everything, from each controller that is switched on.

use crate::members::{Member, Pass};
use crate::status::{Gauge, Report, kstatus, member_list, summarize, verdict_on};
use mesh_api::{ConditionType, Controller, Finding, Reason};

/// Completes a report that already has this controller's own findings.
pub fn derive(pass: &Pass, report: &mut Report) {
    let others: Vec<_> = pass
        .memberships
        .enabled
        .iter()
        .filter(|controller| *controller != Controller::Manifestwork)
        .collect();
    let clusters = pass.members().iter().map(|member| {
        let theirs = others.iter().flat_map(|controller| findings(pass, *controller, member));
        let own_types = Controller::Manifestwork.cluster_conditions().iter();
        let ours = own_types.filter_map(|type_| report.finding(&member.name, *type_).cloned());
        (&member.name, verdict_on(Some(member), theirs.chain(ours).collect()))
    });
    let verdicts: Vec<_> = clusters.collect();
    let excluded = pass.membership.excluded.iter().map(|(name, finding)| (name, finding));
    for (name, verdict) in verdicts.iter().map(|(name, verdict)| (*name, verdict)).chain(excluded) {
        report.measure(Gauge::ClusterReady, Some(name), verdict.is_ok());
        member_list::note_verdict(report.member(name), verdict);
    }
    // The membership's own warning, which each controller repeats, comes after any other.
    let summaries = others.iter().filter_map(|controller| pass.mesh.status.condition(controller.summary()));
    let warning = summaries.map(Finding::from).find(|summary| {
        summary.is_warning() && !matches!(summary.reason, Reason::EmptyLink | Reason::SettingIgnored)
    });
    let readiness = summarize(
        pass.membership,
        verdicts.into_iter(),
        report.problem.as_ref(),
        report.warning.as_ref().or(warning.as_ref()),
    );

    report.measure(Gauge::Ready, None, readiness.finding.is_ok());
    report.measure(Gauge::Clusters, None, readiness.total);
    report.measure(Gauge::ClustersReady, None, readiness.ready);
    report.records.ready_clusters = Some(format!("{}/{}", readiness.ready, readiness.total));
    report.records.observed_generation = Some(pass.mesh.generation);
    let progressing = report.conditions.get(&ConditionType::Progressing);
    let unfinished =
        kstatus::condition(&readiness.finding, progressing, kstatus::withdrawal(&pass.membership.in_force));
    report.conditions.extend(unfinished);
    report.conditions.insert(ConditionType::Ready, readiness.finding);
}

/// What another controller says of a member, if that is about the mesh's current generation and links.
fn findings(pass: &Pass, controller: Controller, member: &Member) -> Vec<Finding> {
    let summary = pass.mesh.status.condition(controller.summary());
    let is_current = summary.is_some_and(|summary| summary.observed_generation == Some(pass.mesh.generation));
    // A link is withdrawn some time after its edit, and only then can msa-controller start the revocation.
    let has_other_links = controller == Controller::Msa
        && pass.identity(member).is_some_and(|identity| identity.links != member.terms.links);
    match pass.mesh.status.cluster(&member.name) {
        Some(status)
            if is_current && !has_other_links && status.condition(controller.lead_condition()).is_some() =>
        {
            let types = controller.cluster_conditions().iter();
            types.filter_map(|type_| status.condition(*type_)).map(Finding::from).collect()
        }
        _ => vec![Reason::Pending.because(format!("waiting for {}", controller.name()))],
    }
}
