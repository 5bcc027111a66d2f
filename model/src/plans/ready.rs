//! `Ready`: every member has everything, from each controller that is switched on.

use crate::members::{Member, Pass};
use crate::status::{Gauge, Report, kstatus, member_list, summarize, verdict_on};
use mesh_api::{ClusterName, conditions::Severity, status::Condition};
use mesh_api::{ConditionType, Controller, Finding, Reason};
use std::collections::HashMap;

/// Completes a report that already has this controller's own findings.
pub fn derive(pass: &Pass, report: &mut Report) {
    let others: Vec<_> = pass
        .memberships
        .enabled
        .iter()
        .filter(|controller| *controller != Controller::Manifestwork)
        .collect();
    let examples = examples(pass);
    let mut verdicts = Vec::new();
    for member in pass.members() {
        let theirs = others.iter().flat_map(|controller| findings(pass, *controller, member, &examples));
        let own_types = Controller::Manifestwork.cluster_conditions().iter();
        let ours = own_types.filter_map(|type_| report.finding(&member.name, *type_).cloned());
        let mut findings: Vec<_> = theirs.chain(ours).collect();
        let verdict = verdict_on(Some(member), findings.clone());
        findings.extend(report.clusters.get(&member.name).into_iter().flat_map(|it| &it.outranked).cloned());
        note(report, &member.name, &verdict, &findings);
        report.measure(Gauge::ClusterDrained, Some(&member.name), member.terms.drained);
        verdicts.push((&member.name, verdict));
    }
    for (name, finding) in &pass.membership.excluded {
        note(report, name, finding, &[]);
    }
    // The membership's own warning, which each controller repeats, comes after any other.
    let summaries = others.iter().filter_map(|controller| pass.mesh.status.condition(controller.summary()));
    let of_membership = pass.membership.warning.as_ref().map(|warning| warning.reason);
    let warning = summaries
        .map(Finding::from)
        .find(|summary| summary.is_warning() && Some(summary.reason) != of_membership);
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

fn note(report: &mut Report, cluster: &ClusterName, verdict: &Finding, findings: &[Finding]) {
    report.measure(Gauge::ClusterReady, Some(cluster), verdict.is_ok());
    member_list::note_verdict(report.member(cluster), verdict, findings);
}

/// For each type and reason of a condition, the first cluster that has a message, and that message.
type Examples<'a> = HashMap<(&'a str, &'a str), (&'a ClusterName, &'a str)>;

fn examples<'a>(pass: &Pass<'a>) -> Examples<'a> {
    let mut examples = Examples::new();
    for status in &pass.mesh.status.cluster_status {
        for condition in status.conditions.iter().filter(|condition| !condition.message.is_empty()) {
            examples
                .entry((&condition.type_, &condition.reason))
                .or_insert((&status.cluster_name, &condition.message));
        }
    }
    examples
}

/// The mesh's status has room for the first clusters' messages only.
fn with_a_message(condition: &Condition, examples: &Examples) -> Finding {
    let finding = Finding::from(condition);
    match examples.get(&(&*condition.type_, &*condition.reason)) {
        Some((other, message)) if finding.message.is_empty() && finding.reason.severity() != Severity::Ok => {
            finding.reason.because(format!("as on {other}: {message}"))
        }
        _ => finding,
    }
}

/// What another controller says of a member, if that is about the mesh's current generation and links.
fn findings(pass: &Pass, controller: Controller, member: &Member, examples: &Examples) -> Vec<Finding> {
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
            types
                .filter_map(|type_| status.condition(*type_))
                .map(|it| with_a_message(it, examples))
                .collect()
        }
        _ => vec![Reason::Pending.because(format!("waiting for {}", controller.name()))],
    }
}
