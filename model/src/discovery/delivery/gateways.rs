//! Whether calls can pass each source's east-west gateway, by the word of the readers on other networks.
//!
//! A gateway that fails for all of them is named once, on its own cluster. Otherwise each reader that fails names it.

use super::source::Source;
use crate::base::wording::GATEWAY_OF;
use crate::discovery::agent::CheckedReport;
use crate::members::{Member, Pass};
use crate::status::{Gauge, Report};
use mesh_api::link::{AGENT, GatewayFault};
use mesh_api::{ClusterName, ConditionType, Finding, Reason, labels};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A member that is online, with its link agent's report.
pub type Witness<'a> = (&'a Member, &'a CheckedReport);

#[derive(Default)]
pub struct Gateways<'a> {
    /// By the cluster that each is said of.
    findings: HashMap<&'a ClusterName, Vec<Finding>>,
    /// Each reader and source between which calls fail.
    blocked: HashSet<(&'a ClusterName, &'a ClusterName)>,
    /// For each source that has any, its readers on other networks, and how many of those fail.
    readers: BTreeMap<&'a ClusterName, (usize, usize)>,
    /// By source, why calls fail for some reader.
    pub faults: BTreeMap<ClusterName, Finding>,
}

impl<'a> Gateways<'a> {
    pub fn of(pass: &Pass, witnesses: &[Witness<'a>], sources: &[Source<'a>]) -> Self {
        let networks: HashMap<_, _> = witnesses
            .iter()
            .filter_map(|(member, report)| Some((&member.name, &*report.istio()?.network)))
            .collect();
        let mut gateways = Self::default();
        for source in sources {
            let network = networks.get(&source.member.name).copied().unwrap_or(source.member.network());
            gateways.add(pass, source, network, witnesses);
        }
        gateways
    }

    fn add(&mut self, pass: &Pass, source: &Source<'a>, network: &str, witnesses: &[Witness<'a>]) {
        let Some(slot) = source.slot else { return };
        let (mut users, mut failing) = (0, Vec::new());
        for (reader, report) in witnesses.iter().filter(|(reader, _)| reader.discovers(source.member)) {
            // Without a working link, a reader sends no call there, or has not seen the gateway lately.
            let is_linked = report.has_remote_secret(slot) && report.failure(slot).is_none();
            let Some(istio) = report.istio().filter(|_| is_linked) else { continue };
            match report.gateway_fault(slot) {
                Some(GatewayFault::Unreachable) if !report.has_reached_a_gateway() => {
                    self.name_once(&reader.name, unchecked(source.member));
                }
                Some(fault) => {
                    users += 1;
                    failing.push((&reader.name, fault));
                }
                None if network.is_empty() || [network, ""].contains(&&*istio.network) => {}
                // An agent that has reached no gateway yet has nothing to say for this one.
                None => users += usize::from(report.has_reached_a_gateway()),
            }
        }

        let (name, fails_for_all) = (&source.member.name, failing.len() == users);
        let mut blocked = 0;
        for (reader, fault) in failing {
            let subject =
                if fails_for_all { "its east-west gateway".into() } else { format!("{GATEWAY_OF} {name}") };
            let from = match users {
                _ if !fails_for_all => "here, though other readers reach it".into(),
                1 => format!("{reader}, its only reader on another network"),
                _ => format!("any of its {users} readers on other networks"),
            };
            let finding = explain(fault, pass, source.member, &subject, &from);
            if !finding.is_ok() {
                blocked += 1;
                self.blocked.insert((reader, name));
                self.faults.entry(name.clone()).or_insert_with(|| match fails_for_all {
                    true => finding.clone(),
                    false => finding.reason.because(format!("{reader} cannot use its east-west gateway")),
                });
            }
            self.name_once(if fails_for_all { name } else { reader }, finding);
        }
        if users > 0 {
            self.readers.insert(name, (users, blocked));
        }
    }

    fn name_once(&mut self, cluster: &'a ClusterName, finding: Finding) {
        let findings = self.findings.entry(cluster).or_default();
        if findings.iter().all(|known| known.reason != finding.reason) {
            findings.push(finding);
        }
    }

    pub fn findings_of(&self, member: &Member) -> impl Iterator<Item = Finding> {
        self.findings.get(&member.name).into_iter().flatten().cloned()
    }

    pub fn blocks(&self, reader: &Member, source: &Member) -> bool {
        self.blocked.contains(&(&reader.name, &source.name))
    }

    pub fn measure(&self, report: &mut Report) {
        for (source, (readers, failing)) in &self.readers {
            report.measure(Gauge::GatewayReaders, Some(source), *readers);
            report.measure(Gauge::GatewayReadersFailing, Some(source), *failing);
        }
    }
}

fn explain(fault: GatewayFault, pass: &Pass, source: &Member, subject: &str, from: &str) -> Finding {
    let name = &source.name;
    match fault {
        GatewayFault::Unreachable => Reason::GatewayUnreachable.because(format!(
            "{subject} cannot be reached from {from}, so calls fail; open its port, usually 15443, in the firewall, \
             the load balancer's source ranges and any egress policy"
        )),
        GatewayFault::NoReadyPods => Reason::GatewayNotReady.because(format!(
            "{subject} has no ready pod, so calls fail; describe the gateway's Deployment and pods on {name}"
        )),
        GatewayFault::NoAddress if source.gateway_network(&pass.mesh.spec).is_none() => {
            Reason::GatewayMissing.because(format!(
                "{subject} is missing or has no address, so calls from other networks fail unless pod addresses are \
                 routable; add one on {name}, or give the ManagedClusters one value for label {}",
                labels::ISTIO_NETWORK
            ))
        }
        GatewayFault::NoAddress if is_being_installed(pass, source) => Reason::GatewayAwaited
            .because(format!("{subject} has no address yet; see ControlPlaneReady of {name}")),
        GatewayFault::NoAddress => Reason::GatewayUnreachable.because(format!(
            "{subject} has no address that resolves from {from}, so calls fail; check its Service on {name}, and \
             the DNS name of its load balancer"
        )),
    }
}

fn is_being_installed(pass: &Pass, source: &Member) -> bool {
    let status = pass.mesh.status.cluster(&source.name);
    let condition = status.and_then(|status| status.condition(ConditionType::ControlPlaneReady));
    condition.is_none_or(|condition| !Finding::from(condition).is_ok())
}

/// The link agent's dial is not the sidecars' path, so an egress policy may stop it alone.
fn unchecked(source: &Member) -> Finding {
    Reason::GatewayUnchecked.because(format!(
        "its link agent has never reached an east-west gateway, such as that of {}, so calls may fail; allow the \
         pods of Deployment {AGENT} egress to the gateways' port, usually 15443, and check the firewall",
        source.name
    ))
}
