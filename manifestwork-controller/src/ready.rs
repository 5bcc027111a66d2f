//! `Ready`: every member has everything, from each controller that is switched on.

use mesh_common::{
    controllers::Controller,
    membership::Member,
    runtime::{Gauge, Pass},
    status::{Finding, Reason, Report, summarize},
};

/// Completes a report that already has this controller's own findings.
pub fn derive(pass: &Pass, report: &mut Report) {
    let others: Vec<_> = pass.enabled.iter().filter(|it| *it != Controller::Manifestwork).collect();
    let clusters = pass.members().iter().map(|member| {
        let theirs = others.iter().flat_map(|controller| findings(pass, *controller, member));
        let ours = report.clusters.get(&member.name).into_iter().flat_map(|it| it.findings.values().cloned());
        (&member.name, theirs.chain(ours).collect())
    });
    let summaries = others.iter().filter_map(|controller| pass.mesh.status.condition(controller.summary()));
    let warning = summaries
        .map(Finding::from)
        .filter(Finding::is_warning)
        .min_by_key(|it| it.reason == Reason::EmptyLink);
    let readiness = summarize(pass.membership, clusters, report.warning.as_ref().or(warning.as_ref()));

    report.measure(Gauge::Ready, None, readiness.finding.is_ok());
    report.measure(Gauge::Clusters, None, readiness.total);
    report.measure(Gauge::ClustersReady, None, readiness.ready);
    report.readiness = Some(readiness);
}

fn findings(pass: &Pass, controller: Controller, member: &Member) -> Vec<Finding> {
    let summary = pass.mesh.status.condition(controller.summary());
    let is_current = summary.is_some_and(|summary| summary.observed_generation == Some(pass.mesh.generation));
    match member
        .status(pass.mesh)
        .filter(|it| is_current && it.condition(controller.lead_condition()).is_some())
    {
        Some(status) => controller
            .cluster_conditions()
            .iter()
            .filter_map(|it| status.condition(*it))
            .map(Finding::from)
            .collect(),
        None => vec![Reason::Pending.because(format!("waiting for {}", controller.name()))],
    }
}
