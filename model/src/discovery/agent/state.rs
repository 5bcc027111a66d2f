//! What the hub knows of a cluster's link agent, from the feedback on its work.

use crate::base::{Entry, Observed, Presence, Work};
use crate::members::{Member, Pass};
use crate::work::replicas;
use jiff::Timestamp;
use mesh_api::Serial;
use mesh_api::link::{
    self, AgentReport, CaRefusal, Failure, GatewayFault, LocalIstio, MAX_REPORT, Recipient, Slot,
};
use mesh_api::names::is_dns_subdomain;
use std::collections::HashMap;

pub const REPORT: &str = "report";

pub enum AgentState {
    /// The work agent has not said, or the link agent has yet to write its first report.
    Unknown,
    /// No replica is available, so a report counts for nothing.
    Unavailable,
    InvalidReport,
    Running(Box<CheckedReport>),
}

pub struct CheckedReport {
    report: AgentReport,
    serials: HashMap<Slot, Serial>,
}

impl AgentState {
    pub fn of(work: Option<&Entry<Work>>) -> Self {
        let Some(work) = work.filter(|work| !work.meta.deleting).and_then(|work| work.view.as_ref()) else {
            return Self::Unknown;
        };
        let observed = |resource: &str, name: &str| {
            work.observed.iter().find(|object| object.id.resource == resource && object.id.name == name)
        };
        let is_rolling = match observed("deployments", link::AGENT) {
            None | Some(Observed { presence: Presence::Unknown, .. }) => return Self::Unknown,
            Some(deployment) if replicas::available(deployment) == 0 => return Self::Unavailable,
            Some(deployment) => replicas::is_rolling(deployment),
        };
        match observed("configmaps", link::REPORT).and_then(|report| report.value(REPORT)) {
            None => Self::Unknown,
            Some(text) => CheckedReport::parse(text, is_rolling)
                .map_or(Self::InvalidReport, |report| Self::Running(Box::new(report))),
        }
    }

    pub fn report(&self) -> Option<&CheckedReport> {
        match self {
            Self::Running(report) => Some(report),
            _ => None,
        }
    }

    /// The key to seal the work's tokens or CA to: the reported one, or without a report the work's own.
    /// Returns `None` for a key that the cluster's peers could read.
    pub fn recipient(&self, pass: &Pass, member: &Member, work: Option<&Entry<Work>>) -> Option<Recipient> {
        let reported = self.report().and_then(|report| report.report.sealing_key);
        let recipient = reported.or_else(|| work?.view.as_ref()?.sealed_to.as_deref().copied())?;
        recipient.is_fresh(renew_key_after(pass, member)).then_some(recipient)
    }

    /// Whether the relay forwards to this source with a token of this identity.
    pub fn uses(&self, slot: Slot, serial: Serial) -> bool {
        self.report().is_some_and(|report| report.serials.get(&slot) == Some(&serial))
    }

    /// Whether the relay uses this identity for the source, and the link works.
    pub fn has_proved(&self, slot: Slot, serial: Serial) -> bool {
        self.uses(slot, serial) && self.report().is_some_and(|report| report.failure(slot).is_none())
    }
}

impl CheckedReport {
    fn parse(text: &str, is_rolling: bool) -> Option<Self> {
        if text.len() > MAX_REPORT {
            return None;
        }
        let mut report: AgentReport = serde_json::from_str(text).ok()?;
        // istiod may still be on a pod of format 2, which gives no account of its traffic.
        report.failing.retain(|failure, _| !(is_rolling && *failure == Failure::Unwatched));
        if !report.istio.as_ref().is_none_or(is_within_limits) {
            return None;
        }
        let serials = report
            .using
            .iter()
            .flat_map(|(serial, slots)| slots.iter().map(|slot| (*slot, *serial)))
            .collect();
        Some(Self { report, serials })
    }

    pub fn failure(&self, slot: Slot) -> Option<Failure> {
        self.report.failing.iter().find(|(_, slots)| slots.contains(&slot)).map(|(failure, _)| *failure)
    }

    /// Whether the link agent has links, and every one of them fails.
    pub fn reaches_nothing(&self) -> bool {
        !self.report.failing.is_empty() && self.serials.keys().all(|slot| self.failure(*slot).is_some())
    }

    pub fn has_link(&self, slot: Slot) -> bool {
        self.serials.contains_key(&slot)
    }

    /// Whether the link still lists the source's API server, as all do under a link agent of format 2.
    pub fn lists_api_server(&self, slot: Slot) -> bool {
        self.report.unpublished.as_ref().is_none_or(|slots| slots.contains(&slot))
    }

    pub fn knows_publishers(&self) -> bool {
        self.report.unpublished.is_some()
    }

    pub fn publisher_failure(&self, slot: Slot) -> Option<Failure> {
        self.report.publisher_failures.get(&slot).copied()
    }

    pub fn has_remote_secret(&self, slot: Slot) -> bool {
        self.has_link(slot) && !self.report.without_secret.contains(&slot)
    }

    /// The name of the other Secret that has this source's ID.
    pub fn duplicate(&self, slot: Slot) -> Option<&str> {
        self.report.duplicates.get(&slot).map(String::as_str).filter(|name| is_dns_subdomain(name))
    }

    pub fn gateway_fault(&self, slot: Slot) -> Option<GatewayFault> {
        self.report.gateways.iter().find(|(_, slots)| slots.contains(&slot)).map(|(fault, _)| *fault)
    }

    pub fn has_reached_a_gateway(&self) -> bool {
        self.report.has_reached_a_gateway
    }

    pub fn tokens_last_until(&self) -> Option<Timestamp> {
        self.report.tokens_last_until
    }

    /// Returns `None` until the link agent has looked at the selected nodes.
    pub fn nodes_have_addresses(&self, selector: &str) -> Option<bool> {
        self.report.gateway_nodes.as_ref()?.have_address(selector)
    }

    /// Why the link agent has refused the CA with this digest, if it has.
    pub fn ca_refusal(&self, digest: &str) -> Option<CaRefusal> {
        self.report.refused_ca.as_ref().filter(|refused| refused.digest == digest).map(|refused| refused.why)
    }

    pub fn istio(&self) -> Option<&LocalIstio> {
        self.report.istio.as_ref()
    }
}

pub fn renew_key_after(pass: &Pass, member: &Member) -> Option<Timestamp> {
    pass.grant(member)?.narrowed
}

fn is_within_limits(istio: &LocalIstio) -> bool {
    let LocalIstio {
        version,
        cluster_id,
        network,
        trust_domain,
        trust_domain_aliases,
        roots,
        priority_class,
    } = istio;
    let mut texts = [version, cluster_id, network, trust_domain, priority_class]
        .into_iter()
        .chain(trust_domain_aliases)
        .chain(roots);
    trust_domain_aliases.len().max(roots.len()) <= LocalIstio::MAX_ITEMS
        && texts.all(|text| text.len() <= LocalIstio::MAX_TEXT)
}
