//! Turns a report into one controller's part of the status.

use super::{
    gauge::{Gauge, Sample},
    kstatus,
    report::Report,
    summary::{not_found, summarize, verdict_on},
};
use crate::members::Pass;
use jiff::Timestamp;
use mesh_api::status::{ClusterStatus, Condition, ConditionStatus, MeshStatus, find_condition};
use mesh_api::{ConditionType, Controller, Enabled, Finding};

/// An event's note may be no longer.
const MESH_MESSAGE: usize = 1024;
const CLUSTER_MESSAGE: usize = 400;
/// The bytes of messages that one condition type may have over all clusters. Later clusters keep
/// only their reason, so that the object fits in etcd when all 500 fail.
const MESSAGES_PER_TYPE: usize = 16 * 1024;
/// Past this many clusters, the conditions themselves leave room for only a quarter of that.
const CROWDED: usize = 400;

/// The conditions that are about one process, and only there once that has begun.
const OCCASIONAL: [ConditionType; 3] =
    [ConditionType::Revoked, ConditionType::RootRotating, ConditionType::Progressing];

pub fn render(controller: Controller, pass: &Pass, report: &Report) -> MeshStatus {
    let mut cluster_status = members(controller, pass, report);
    for (name, finding) in &pass.membership.excluded {
        let before = conditions_before(pass, name);
        cluster_status.push(ClusterStatus {
            cluster_name: name.clone(),
            conditions: vec![condition(
                controller.lead_condition(),
                finding,
                CLUSTER_MESSAGE,
                before,
                pass.now,
            )],
            ..ClusterStatus::default()
        });
    }
    cluster_status.sort_by(|a, b| a.cluster_name.cmp(&b.cluster_name));
    for type_ in controller.cluster_conditions() {
        ration_messages(&mut cluster_status, *type_);
    }
    MeshStatus {
        conditions: mesh_conditions(controller, pass, report),
        cluster_status,
        ..report.records.clone()
    }
}

/// The conditions that say why a mesh's members are unknown. All else stays as it was.
pub fn conditions_while_unknown(
    controller: Controller,
    cause: &Finding,
    generation: i64,
    before: &[Condition],
    now: Timestamp,
) -> Vec<Condition> {
    // Whatever keeps the members unknown needs a person.
    let applies =
        |type_: &&ConditionType| !OCCASIONAL.contains(type_) && **type_ != ConditionType::Reconciling;
    let types = controller.mesh_conditions().iter().filter(applies);
    types.map(|type_| mesh_condition(*type_, cause, generation, before, now)).collect()
}

/// The metrics of a mesh whose members are unknown.
pub fn samples_while_unknown(controller: Controller) -> Vec<Sample> {
    match controller.mesh_conditions().contains(&ConditionType::Ready) {
        true => vec![Sample { gauge: Gauge::Ready, cluster: None, value: 0 }],
        false => Vec::new(),
    }
}

/// The conditions whose changes get an event. `Ready` takes in the summaries, so they get none on a hub that has it.
pub fn verdicts<'a>(
    conditions: &'a [Condition],
    enabled: &Enabled,
) -> impl Iterator<Item = &'a Condition> + use<'a> {
    let main = match enabled.has(Controller::Manifestwork) {
        true => find_condition(conditions, ConditionType::Ready),
        false => conditions.first(),
    };
    main.into_iter().chain(OCCASIONAL.into_iter().filter_map(|type_| find_condition(conditions, type_)))
}

fn mesh_conditions(controller: Controller, pass: &Pass, report: &Report) -> Vec<Condition> {
    let findings = report.clusters.keys().map(|name| {
        let findings =
            controller.cluster_conditions().iter().filter_map(|type_| report.finding(name, *type_));
        (name, verdict_on(pass.membership.member(name), findings.cloned().collect()))
    });
    let summary =
        summarize(pass.membership, findings, report.problem.as_ref(), report.warning.as_ref()).finding;
    let mut conditions = Vec::new();
    for type_ in controller.mesh_conditions() {
        let finding =
            if *type_ == controller.summary() { Some(&summary) } else { report.conditions.get(type_) };
        if let Some(finding) = finding {
            let before = &pass.mesh.status.conditions;
            conditions.push(mesh_condition(*type_, finding, pass.mesh.generation, before, pass.now));
        }
    }
    conditions
}

fn members(controller: Controller, pass: &Pass, report: &Report) -> Vec<ClusterStatus> {
    let statuses = report.clusters.iter().map(|(name, cluster)| {
        let before = conditions_before(pass, name);
        let absence = pass.membership.member(name).filter(|member| member.is_absent).map(|_| not_found());
        let conditions = controller.cluster_conditions().iter().filter_map(|type_| {
            let finding = cluster.findings.get(type_)?;
            Some(condition(*type_, absence.as_ref().unwrap_or(finding), CLUSTER_MESSAGE, before, pass.now))
        });
        ClusterStatus {
            cluster_name: name.clone(),
            conditions: conditions.collect(),
            ..cluster.records.clone()
        }
    });
    statuses.collect()
}

fn conditions_before<'a>(pass: &Pass<'a>, cluster: &str) -> &'a [Condition] {
    pass.mesh.status.cluster(cluster).map_or(&[], |status| &status.conditions)
}

pub fn mesh_condition(
    type_: ConditionType,
    finding: &Finding,
    generation: i64,
    before: &[Condition],
    now: Timestamp,
) -> Condition {
    Condition {
        observed_generation: Some(generation),
        ..condition(type_, finding, MESH_MESSAGE, before, now)
    }
}

fn condition(
    type_: ConditionType,
    finding: &Finding,
    max_message: usize,
    before: &[Condition],
    now: Timestamp,
) -> Condition {
    let is_true = finding.is_ok() || kstatus::TYPES.contains(&type_);
    let status = if is_true { ConditionStatus::True } else { ConditionStatus::False };
    let unchanged = find_condition(before, type_).filter(|before| before.status == status);
    // Kubernetes keeps times to the second.
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    Condition {
        type_: type_.to_string(),
        status,
        reason: finding.reason.to_string(),
        message: printable(&finding.message, max_message),
        last_transition_time: unchanged.map_or(now, |before| before.last_transition_time),
        observed_generation: None,
    }
}

/// Parts of a message come from clusters, and it is printed to terminals.
pub fn printable(text: &str, max_bytes: usize) -> String {
    let mut text = text.replace(char::is_control, " ");
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes - 3));
        text.push_str("...");
    }
    text
}

fn ration_messages(clusters: &mut [ClusterStatus], type_: ConditionType) {
    let budget = if clusters.len() > CROWDED { MESSAGES_PER_TYPE / 4 } else { MESSAGES_PER_TYPE };
    let mut conditions: Vec<_> = clusters
        .iter_mut()
        .flat_map(|cluster| &mut cluster.conditions)
        .filter(|condition| condition.type_ == type_.as_ref())
        .collect();
    conditions.sort_by_cached_key(|condition| !Finding::from(&**condition).is_fault());
    let mut spent = 0;
    for condition in conditions {
        spent += condition.message.len();
        if spent > budget {
            condition.message.clear();
        }
    }
}
