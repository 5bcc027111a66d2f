//! The report to the hub. Where the probes have no verdict yet, the previous report's stands, so that a
//! restart changes nothing.

use super::{
    admission::Admission,
    gateway::GatewayFindings,
    inventory::{Inventory, is_read_by_istiod},
    proof::Findings,
    traffic::{Flow, Flows},
};
use crate::base::jwt::Claims;
use jiff::Timestamp;
use mesh_api::link::{AgentReport, Failure, GatewayNodes, LocalIstio, MAX_REPORT, Slot, Via};
use mesh_api::{ClusterName, Mode};
use std::collections::{BTreeMap, BTreeSet};

/// What the link agent has seen, apart from its Secrets.
#[derive(Default)]
pub struct Observations {
    pub findings: BTreeMap<ClusterName, Findings>,
    /// A source whose gateway this cluster has no use for is left out.
    pub gateways: BTreeMap<ClusterName, GatewayFindings>,
    pub flows: Flows,
    /// The sources that a running istiod is to watch and does not, each with whether that has lasted.
    pub unwatched: BTreeMap<ClusterName, bool>,
    pub istio: Option<LocalIstio>,
    pub hop_obstacle: Option<Failure>,
    pub gateway_nodes: Option<GatewayNodes>,
}

/// Unlisted sources are left out, since their slots may be another's by now.
pub fn compose(
    inventory: &Inventory,
    admission: &Admission,
    seen: &Observations,
    previous: &AgentReport,
    now: Timestamp,
) -> AgentReport {
    let mut report = AgentReport {
        istio: seen.istio.clone(),
        sealing_key: inventory.sealing_key.map(|key| key.recipient),
        gateway_nodes: seen.gateway_nodes.clone(),
        refused_ca: super::cacerts::refused(inventory, now),
        unpublished: Some(BTreeSet::new()),
        has_reached_a_gateway: previous.has_reached_a_gateway
            || seen.gateways.values().any(|it| it.was_reached),
        ..AgentReport::default()
    };
    for (source, link) in &inventory.listed {
        let slot = link.slot;
        add_secrets(&mut report, inventory, admission, source, slot);
        let findings = seen.findings.get(*source);
        let probed = findings.and_then(|findings| probed_failure(findings, previous, slot));
        let has_remote_secret = !inventory.remotes_of(source).is_empty();
        let failure = match has_remote_secret {
            true => probed.or_else(|| seen.failure_of_istiod(source, previous, slot)),
            false => probed.or(seen.hop_obstacle),
        };
        if let Some(failure) = failure {
            report.failing.entry(failure).or_default().insert(slot);
        }
        if report.unpublished.as_ref().is_some_and(|slots| slots.contains(&slot)) {
            let failure = findings.and_then(|findings| findings.publisher_failure);
            let failure = failure.or(previous.publisher_failures.get(&slot).copied());
            report.publisher_failures.extend(failure.map(|failure| (slot, failure)));
        }
        let fault = seen.gateways.get(*source).and_then(|gateway| match gateway.verdict {
            Some(verdict) => verdict.err(),
            None => keys_with(&previous.gateways, slot).next(),
        });
        if let Some(fault) = fault {
            report.gateways.entry(fault).or_default().insert(slot);
        }
    }
    let working = inventory.listed.iter().filter(|(_, link)| is_up(&report, link.slot));
    let tokens = working.filter_map(|(source, _)| Some(Claims::of(&inventory.access(source)?.token)));
    report.tokens_last_until = tokens_last_until(tokens, previous.tokens_last_until, now);
    report.duplicates = report.duplicates.into_iter().take(AgentReport::MAX_NAMED).collect();
    report.publisher_failures = report.publisher_failures.into_iter().take(AgentReport::MAX_NAMED).collect();
    while to_text(&report).len() > MAX_REPORT && drop_last_slot(&mut report) {}
    report
}

impl Observations {
    fn failure_of_istiod(&self, source: &ClusterName, previous: &AgentReport, slot: Slot) -> Option<Failure> {
        // What is wrong with a Secret is known anew in each pass.
        let before = keys_with(&previous.failing, slot).find(|failure| !failure.is_about_a_secret());
        match (self.flows.get(source), self.unwatched.get(source)) {
            (Some(Flow::Failing(failure)), _) => Some(*failure),
            (Some(Flow::Faltering), _) | (None, Some(false)) => before,
            (None, Some(true)) => self.hop_obstacle.or(Some(Failure::Unwatched)),
            (Some(Flow::Flowing), _) | (None, None) => None,
        }
    }
}

fn probed_failure(findings: &Findings, previous: &AgentReport, slot: Slot) -> Option<Failure> {
    match findings.verdict {
        Some(verdict) => verdict.err(),
        None => keys_with(&previous.failing, slot).find(|failure| !failure.is_local()),
    }
}

fn keys_with<K: Copy>(map: &BTreeMap<K, BTreeSet<Slot>>, slot: Slot) -> impl Iterator<Item = K> {
    map.iter().filter(move |(_, slots)| slots.contains(&slot)).map(|(key, _)| *key)
}

/// The reported time stays while it is true and far off, so that most rotations change no report. It moves on with a
/// sixth of a token's life left. Tokens are rotated at a fifth, and the hub takes the agent for stuck at a twentieth.
fn tokens_last_until(
    in_use: impl Iterator<Item = Claims>,
    reported: Option<Timestamp>,
    now: Timestamp,
) -> Option<Timestamp> {
    let (expiry, issued) = in_use.filter_map(|claims| claims.not_after().zip(claims.not_before())).min()?;
    let margin = expiry.duration_since(issued) / 6;
    reported.filter(|reported| *reported <= expiry && reported.duration_since(now) > margin).or(Some(expiry))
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
    if let Some((duplicate, failure)) = inventory.duplicate(source, id) {
        report.failing.entry(failure).or_default().insert(slot);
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
    report.gateways.values_mut().for_each(|slots| _ = slots.remove(&last));
    report.gateways.retain(|_, slots| !slots.is_empty());
    report.duplicates.remove(&last);
    report.publisher_failures.remove(&last);
    true
}
