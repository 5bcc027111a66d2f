//! The report to the hub. Where the probes have no verdict yet, the previous report's stands, so that a
//! restart changes nothing.

use super::{
    admission::Admission,
    gateway::Gateway,
    inventory::{Inventory, is_read_by_istiod},
    proof::Findings,
};
use mesh_api::link::{AgentReport, Failure, GatewayNodes, LocalIstio, MAX_REPORT, Slot, Via};
use mesh_api::{ClusterName, Mode};
use std::collections::{BTreeMap, BTreeSet};

/// What the link agent has seen of its own cluster.
#[derive(Default)]
pub struct LocalFacts {
    pub istio: Option<LocalIstio>,
    pub hop_obstacle: Option<Failure>,
    pub gateway_nodes: Option<GatewayNodes>,
}

/// Unlisted sources are left out, since their slots may be another's by now.
pub fn compose(
    inventory: &Inventory,
    findings: &BTreeMap<ClusterName, Findings>,
    admission: &Admission,
    LocalFacts { istio, hop_obstacle, gateway_nodes }: LocalFacts,
    previous: &AgentReport,
) -> AgentReport {
    let sealing_key = inventory.sealing_key.map(|key| key.recipient);
    let mut report = AgentReport {
        istio,
        sealing_key,
        gateway_nodes,
        unpublished: Some(BTreeSet::new()),
        ..AgentReport::default()
    };
    for (source, link) in &inventory.listed {
        add_secrets(&mut report, inventory, admission, source, link.slot);
        if let Some(failure) = hop_obstacle {
            report.failing.entry(failure).or_default().insert(link.slot);
        }
        if let Some(findings) = findings.get(*source) {
            add_findings(&mut report, findings, previous, link.slot);
        }
    }
    report.duplicates = report.duplicates.into_iter().take(AgentReport::MAX_NAMED).collect();
    report.without_gateway = report.without_gateway.into_iter().take(AgentReport::MAX_NAMED).collect();
    report.publisher_failures = report.publisher_failures.into_iter().take(AgentReport::MAX_NAMED).collect();
    while to_text(&report).len() > MAX_REPORT && drop_last_slot(&mut report) {}
    report
}

pub fn to_text(report: &AgentReport) -> String {
    serde_json::to_string(report).unwrap_or_default()
}

/// Whether the link works as the hub describes it.
pub fn is_up(report: &AgentReport, slot: Slot) -> bool {
    let is_used = report.using.values().any(|slots| slots.contains(&slot));
    is_used && !report.failing.values().any(|slots| slots.contains(&slot))
}

fn add_secrets(
    report: &mut AgentReport,
    inventory: &Inventory,
    admission: &Admission,
    source: &ClusterName,
    slot: Slot,
) {
    let Some(id) = inventory.id_of(source) else { return };
    if let Some(duplicate) = inventory.duplicate(source, id) {
        report.failing.entry(Failure::Duplicate).or_default().insert(slot);
        report.duplicates.insert(slot, duplicate.meta.key.name.clone());
    }
    if admission.refused.contains(source) {
        report.failing.entry(Failure::Unwritable).or_default().insert(slot);
    }

    let Some(access) = inventory.access(source) else { return };
    // The hub removes the direct secret on this word, so the cluster must be known to take ours.
    if inventory.awaits_hub(id) && !admission.passed_dry_run.contains(source) {
        return;
    }
    report.using.entry(access.serial).or_default().insert(slot);
    if access.endpoint.via == Via::ApiServer {
        report.unpublished.get_or_insert_default().insert(slot);
    }
    let has_ours = inventory.remotes_of(source).iter().any(|remote| remote.data.contains_key(id));
    // The hub may withdraw the link agent on this word, so the label must be on by then.
    let is_being_handed_back = inventory.settings.mode == Mode::Direct
        && inventory.direct_secret(id).is_some_and(|direct| !is_read_by_istiod(direct));
    if !has_ours && !is_being_handed_back {
        report.without_secret.insert(slot);
    }
}

fn add_findings(report: &mut AgentReport, findings: &Findings, previous: &AgentReport, slot: Slot) {
    let failure = match findings.verdict {
        Some(verdict) => verdict.err(),
        None => previous_failure(previous, slot),
    };
    if let Some(failure) = failure {
        report.failing.entry(failure).or_default().insert(slot);
    }
    if report.unpublished.as_ref().is_some_and(|slots| slots.contains(&slot)) {
        let failure = findings.publisher_failure.or(previous.publisher_failures.get(&slot).copied());
        report.publisher_failures.extend(failure.map(|failure| (slot, failure)));
    }

    // To Istio, a cluster without a network is on every network.
    let Some(istio) = report.istio.as_ref().filter(|istio| !istio.network.is_empty()) else { return };
    let lacks_gateway = match &findings.gateway {
        Some(Gateway::MissingOn { network }) => *network != istio.network,
        Some(Gateway::Found | Gateway::NoNetwork) => false,
        None => previous.without_gateway.contains(&slot),
    };
    if lacks_gateway {
        report.without_gateway.insert(slot);
    }
}

fn previous_failure(previous: &AgentReport, slot: Slot) -> Option<Failure> {
    let mut probed = previous.failing.iter().filter(|(failure, _)| !failure.is_local());
    probed.find(|(_, slots)| slots.contains(&slot)).map(|(failure, _)| *failure)
}

/// Forgets a link whole, so that it looks unproved and never better than it is. False if there is none.
fn drop_last_slot(report: &mut AgentReport) -> bool {
    let slots = report.using.values().chain(report.failing.values()).flatten();
    let Some(last) = slots.max().copied() else { return false };
    for slots in report.using.values_mut().chain(report.failing.values_mut()).chain(&mut report.unpublished) {
        slots.remove(&last);
    }
    report.using.retain(|_, slots| !slots.is_empty());
    report.failing.retain(|_, slots| !slots.is_empty());
    report.without_secret.remove(&last);
    report.without_gateway.remove(&last);
    report.duplicates.remove(&last);
    report.publisher_failures.remove(&last);
    true
}
