//! `LinksHealthy`: what the link agents' reports say, once checked against what the hub has sent.
//!
//! A report is one cluster's word, so by itself it counts against that cluster alone. Only a gateway that
//! has a single reader is judged by one word.

use super::{advice::explain, gateways::Gateways, local_istio::Istios, reader::Reader, source::Source};
use crate::base::waiting_for_agent;
use crate::base::wording::{AWAITING_LINK_TO, ITS_LINK_TO};
use crate::discovery::{
    agent::{AgentState, CheckedReport},
    mode_change::ReaderPhase,
};
use crate::members::Pass;
use crate::status::{Gauge, Report};
use jiff::Timestamp;
use mesh_api::link::{AGENT, Failure};
use mesh_api::{ClusterName, Finding, Reason};
use std::collections::HashMap;

/// One reader's word would let it mark a healthy source as broken.
const MIN_WITNESSES: usize = 2;

pub struct Health<'a> {
    pass: &'a Pass<'a>,
    sources: &'a [Source<'a>],
    /// The sources that all their readers fail to reach.
    unreachable: HashMap<&'a ClusterName, Finding>,
    istios: Istios<'a>,
    pub gateways: Gateways<'a>,
}

impl<'a> Health<'a> {
    pub fn of(pass: &'a Pass<'a>, readers: &'a [Reader<'a>], sources: &'a [Source<'a>]) -> Self {
        let reports: Vec<_> = (readers.iter().filter(|reader| !reader.member.is_offline()))
            .filter_map(|reader| Some((reader.member, reader.agent.report()?)))
            .collect();
        let mut unreachable = HashMap::new();
        // A publisher that is down is named as the cause by itself.
        for source in sources.iter().filter(|source| !source.publisher.is_down()) {
            let its_readers = reports.iter().filter(|(reader, _)| reader.discovers(source.member));
            let failures: Option<Vec<_>> = its_readers
                .map(|(_, report)| report.failure(source.slot?).filter(|failure| !failure.is_local()))
                .collect();
            if let Some(failures) = failures.filter(|failures| failures.len() >= MIN_WITNESSES) {
                let (cause, fix) = explain(failures[0], pass, source);
                let message = format!("none of its {} readers can use it: {cause}; {fix}", failures.len());
                unreachable.insert(&source.member.name, Reason::SourceUnreachable.because(message));
            }
        }
        Self {
            pass,
            sources,
            unreachable,
            istios: Istios::of(pass, &reports, sources),
            gateways: Gateways::of(pass, &reports, sources),
        }
    }

    pub fn problem(&self) -> Option<Finding> {
        self.istios.even_split()
    }

    /// `deployed` says whether the link agent's work is applied, and `published` whether the cluster's publisher serves.
    pub fn findings(
        &self,
        reader: &Reader,
        deployed: Result<(), Finding>,
        published: Result<(), Finding>,
    ) -> Vec<Finding> {
        let member = reader.member;
        let mut findings = Vec::from_iter(self.unreachable.get(&member.name).cloned());
        findings.extend(deployed.err());
        findings.extend(self.gateways.findings_of(member));
        match &reader.agent {
            _ if member.is_offline() => {}
            AgentState::Unknown => findings.push(waiting_for_agent()),
            AgentState::Unavailable => findings.push(reader.agent_unavailable()),
            AgentState::InvalidReport => findings.push(Reason::InvalidReport.because(
                "its link agent's report is too large or cannot be read; check that the agent's image is of this release",
            )),
            AgentState::Running(report) => {
                findings.extend(published.err());
                findings.extend(self.check_links(reader, report));
                findings.extend(self.istios.check(member));
                let due = self.report_due(reader, report);
                findings.extend(due.filter(|due| *due <= self.pass.now).map(|_| self.stuck()));
            }
        }
        if reader.phase == ReaderPhase::Returning {
            findings.push(Reason::Pending.because("waiting for its link agent to hand its links back"));
        }
        findings.push(Reason::Linked.into());
        findings.into_iter().map(|finding| member.unless_offline(finding)).collect()
    }

    /// Whether the reader's istiod watches through the link agent, which a change of Istio can break.
    pub fn check_istiod_watches(&self, reader: &Reader) -> Result<(), Finding> {
        let mut failing = reader.agent.report().into_iter().flat_map(|report| self.failing(reader, report));
        match failing.find(|(_, failure)| failure.keeps_istiod_from_relay()) {
            Some((source, failure)) => {
                Err(Reason::LinkFailing.because(explain(failure, self.pass, source).0))
            }
            None => Ok(()),
        }
    }

    /// When the link agent has to have reported newer tokens. It cannot while a source has none.
    fn report_due(&self, reader: &Reader, report: &CheckedReport) -> Option<Timestamp> {
        let reported = report.tokens_last_until()?;
        let works = |slot| report.has_link(slot) && report.failure(slot).is_none();
        let mut shortest_life = None;
        for source in self.sources_of(reader).filter(|source| source.slot.is_some_and(works)) {
            let (issued, expires) =
                source.secret.as_ref().ok()?.life.filter(|(_, expires)| reported < *expires)?;
            shortest_life = shortest_life.into_iter().chain([expires.duration_since(issued)]).min();
        }
        reported.checked_sub(shortest_life? / 20).ok()
    }

    fn stuck(&self) -> Finding {
        Reason::AgentStuck.because(format!(
            "its link agent has not reported the newest tokens, and its links fail when the old ones expire; see \
             `kubectl -n {} logs deployment/{AGENT}` there, and check that it reaches its own API server",
            self.pass.mesh.spec.control_plane.namespace
        ))
    }

    pub fn measure(&self, reader: &Reader, report: &mut Report) {
        let cluster = Some(&reader.member.name);
        report.requeue_at(reader.agent.report().and_then(|agent| self.report_due(reader, agent)));
        let is_available = matches!(reader.agent, AgentState::Running(_) | AgentState::InvalidReport);
        report.measure(Gauge::AgentAvailable, cluster, is_available);
        report.measure(
            Gauge::LinksFailing,
            cluster,
            reader.agent.report().map_or(0, |agent| self.failing(reader, agent).count()),
        );
    }

    fn sources_of(&self, reader: &Reader) -> impl Iterator<Item = &Source<'a>> {
        self.sources.iter().filter(|source| reader.member.discovers(source.member))
    }

    fn failing(
        &self,
        reader: &Reader,
        report: &CheckedReport,
    ) -> impl Iterator<Item = (&Source<'a>, Failure)> {
        self.sources_of(reader).filter_map(|source| Some((source, report.failure(source.slot?)?)))
    }

    fn check_links(&self, reader: &Reader, report: &CheckedReport) -> Option<Finding> {
        // A source that no reader reaches is named as the cause once, and not by each reader.
        let is_own_fault = |source: &Source| !self.unreachable.contains_key(&source.member.name);
        let counts = |(source, failure): &(&Source, Failure)| {
            is_own_fault(source) && (failure.is_local() || !source.publisher.is_down())
        };
        let failing: Vec<_> = self.failing(reader, report).filter(counts).collect();
        if let Some((source, failure)) = failing.first() {
            let name = &source.member.name;
            let (mut cause, fix) = explain(*failure, self.pass, source);
            if let Some(secret) = source.slot.and_then(|slot| report.duplicate(slot)) {
                cause = format!("Secret {secret} there has its cluster ID");
            }
            let others =
                if failing.len() > 1 { format!(", as do {} more", failing.len() - 1) } else { String::new() };
            return Some(
                Reason::LinkFailing.because(format!("{ITS_LINK_TO} {name} fails{others}: {cause}; {fix}")),
            );
        }
        // A source without a secret says so itself.
        let is_waiting = |source: &&Source| {
            source.secret.as_ref().is_ok_and(|secret| {
                let is_up =
                    reader.agent.uses(secret.slot, secret.serial) && report.has_remote_secret(secret.slot);
                !is_up && is_own_fault(source) && secret.link().is_ok()
            })
        };
        let source = self.sources_of(reader).find(is_waiting)?;
        if source.publisher.is_down() {
            return Some(Reason::PublisherUnavailable.because(format!(
                "{ITS_LINK_TO} {} waits for that cluster's publisher",
                source.member.name
            )));
        }
        let gateway_network = source.member.gateway_network(&self.pass.mesh.spec);
        let is_proved =
            source.secret.as_ref().is_ok_and(|secret| reader.agent.uses(secret.slot, secret.serial));
        if is_proved && gateway_network.is_some_and(|network| network != reader.member.network()) {
            return Some(Reason::GatewayAwaited.because(format!(
                "{ITS_LINK_TO} {} waits until that cluster's gateway has an address that resolves",
                source.member.name
            )));
        }
        Some(Reason::Pending.because(format!("{AWAITING_LINK_TO} {}", source.member.name)))
    }
}
