//! One member as a reader: what it is sent in its phase, and how far it has come with each source.

use super::{
    direct::{self, Wanted},
    links::{self, Links},
    shared::Shared,
    source::{Deliverable, Source},
};
use crate::base::{Entry, Live, Obstacle, Progress, Work, Written, check_applied};
use crate::discovery::{
    agent::{self, AgentState, CheckedReport, WantedPods},
    mode_change::{AgentWork, ReaderPhase, ReaderWorks},
    pacing::Delay,
    revocation::gate::{Gate, TokenProgress},
};
use crate::members::{Member, Pass};
use crate::status::{
    Report,
    renewal::{self, Renewal},
};
use crate::work::{WorkContent, Works, namespace};
use mesh_api::link::AGENT;
use mesh_api::records::Access;
use mesh_api::{ConditionType, Finding, ObjectKey, Reason};
use std::sync::Arc;

pub struct Reader<'a> {
    pub member: &'a Member,
    pub phase: ReaderPhase,
    pub agent: AgentState,
    pass: &'a Pass<'a>,
    live: &'a Live<Work>,
    gate: Gate<'a>,
    /// The reader has a link agent's work, or can be sent one.
    gets_agent: bool,
}

impl<'a> Reader<'a> {
    pub fn new(pass: &'a Pass<'a>, member: &'a Member, live: &'a Live<Work>, wanted: &WantedPods) -> Self {
        let agent = live.objects.get(&agent::work_key(pass.mesh, member));
        let works = ReaderWorks {
            has_direct_secrets: direct_works(live, member).any(|work| !work.meta.deleting),
            agent: match agent {
                None => AgentWork::Absent,
                Some(work) if work.meta.deleting => AgentWork::Terminating,
                Some(_) => AgentWork::Live,
            },
        };
        // The namespace's work goes only with the membership, and shows that before rbac-controller has said so.
        let namespace = live.objects.get(&namespace::work_key(pass.mesh, member));
        Self {
            member,
            phase: ReaderPhase::of(pass, member, &works),
            agent: AgentState::of(agent.map(AsRef::as_ref)),
            pass,
            live,
            gate: Gate::of(pass, member, namespace.is_some_and(|work| work.meta.deleting)),
            gets_agent: works.agent == AgentWork::Live || wanted.of(member).is_ok(),
        }
    }

    /// Whether the reader is to have a link agent now. On the way back, the link agent first hands every link over.
    pub fn wants_agent(&self, sources: &[Source]) -> bool {
        match (self.phase, &self.agent) {
            (ReaderPhase::Direct | ReaderPhase::Returned, _) => false,
            (ReaderPhase::Moving | ReaderPhase::Relayed, _)
            | (ReaderPhase::Returning, AgentState::Unknown) => true,
            (ReaderPhase::Returning, AgentState::Running(report)) => {
                let mut its_sources = sources.iter().filter(|source| self.member.discovers(source.member));
                its_sources.any(|source| self.depends_on_agent(source, report))
            }
            (ReaderPhase::Returning, AgentState::Unavailable | AgentState::InvalidReport) => false,
        }
    }

    /// A report can be older than the link agent's remote secret, so the direct secret has to be there too.
    fn depends_on_agent(&self, source: &Source, report: &CheckedReport) -> bool {
        let lacks_direct_secret = |secret| self.direct_progress(source, secret) != TokenProgress::Applied;
        source.slot.is_some_and(|slot| report.has_remote_secret(slot))
            || source.secret.as_ref().is_ok_and(lacks_direct_secret)
    }

    /// Whether the hub has direct secrets for the reader, which its work agent would write back.
    pub fn has_direct_works(&self) -> bool {
        direct_works(self.live, self.member).next().is_some()
    }

    /// Returns what is not applied yet.
    pub fn deliver_direct_secrets(
        &self,
        shared: &Shared,
        works: &mut Works,
        report: &mut Report,
    ) -> Vec<Finding> {
        if self.phase == ReaderPhase::Relayed {
            return Vec::new();
        }
        let shards = direct::plan(shared, self.member, &self.gate, self.works(), |source, secret| {
            self.direct_secret(source, secret)
        });
        report.requeue_at(shards.timer);
        let written: Vec<_> = shards.works.into_iter().map(|work| works.apply(work)).collect();
        let mut problems = self.unapplied(&written, shared.sources, report);
        problems.extend(shards.withheld.map(Finding::from));
        problems
    }

    fn direct_secret<'s>(&self, source: &Source, secret: &'s Deliverable) -> Wanted<'s> {
        let access = self.pass.grant(source.member).map_or(Access::Direct, |grant| grant.access);
        // istiod cannot finish syncing a peer that still has the Relayed role.
        let is_ready_for_istiod = access.is_direct() || source.member.is_offline();
        match self.phase {
            ReaderPhase::Moving if self.agent.has_proved(secret.slot, secret.serial) => Wanted::Nothing,
            ReaderPhase::Relayed => Wanted::Nothing,
            _ if secret.lacks_api_server() => Wanted::Unchanged,
            ReaderPhase::Direct => Wanted::Secret(secret.direct_secret()),
            ReaderPhase::Moving => Wanted::Update(secret.direct_secret()),
            ReaderPhase::Returning if !is_ready_for_istiod => Wanted::Unchanged,
            ReaderPhase::Returning | ReaderPhase::Returned => Wanted::Secret(secret.unlabelled_secret()),
        }
    }

    /// Returns what is not applied yet. A cluster that gets no link agent gets no tokens for one.
    pub fn deliver_links(&self, shared: &Shared, works: &mut Works, report: &mut Report) -> Vec<Finding> {
        if !self.gets_agent {
            return Vec::new();
        }
        let plan = Links { shared, reader: self.member, agent: &self.agent, gate: &self.gate }.plan();
        plan.timers.into_iter().for_each(|time| report.requeue_at(time));
        let mut written: Vec<_> = plan.keep.iter().map(|key| works.keep(key)).collect();
        written.extend(plan.write.into_iter().map(|work| works.apply(work)));
        let mut problems = self.unapplied(&written, shared.sources, report);
        for delay in plan.delays.into_iter().filter(|delay| delay.is_reported()) {
            problems.push(match (delay, &self.agent) {
                (Delay::NoSealingKey, AgentState::Unavailable) => self.agent_unavailable(),
                _ => delay.into(),
            });
        }
        problems
    }

    fn unapplied(&self, works: &[Written<Work>], sources: &[Source], report: &mut Report) -> Vec<Finding> {
        let mut problems = Vec::new();
        for work in works {
            let Err(problem) = check_applied(work) else { continue };
            let key = work.as_ref().map_or_else(|unwritten| &unwritten.key, |work| &work.meta.key);
            if !self.renewal_in(key, sources).is_some_and(|renewal| renewal.is_under_way(&problem, report)) {
                problems.push(problem);
            }
        }
        problems
    }

    /// A token in this work that has just been rotated, for a reader that had everything before.
    fn renewal_in(&self, work: &ObjectKey, sources: &[Source]) -> Option<Renewal> {
        renewal::served_since(self.pass, self.member, ConditionType::PeersDelivered)?;
        let group: u16 = work.name.rsplit('-').next()?.parse().ok()?;
        let is_in_it = |source: &&Source| {
            source.secret.as_ref().is_ok_and(|secret| secret.arrival.group == group)
                && self.member.discovers(source.member)
        };
        sources.iter().filter(is_in_it).find_map(|source| source.renewal)
    }

    pub fn agent_unavailable(&self) -> Finding {
        let work = self.live.objects.get(&agent::work_key(self.pass.mesh, self.member));
        if let Some(Err(refusal)) = work.map(|work| agent::check_admitted(self.pass, work)) {
            return refusal;
        }
        let meanwhile = if self.phase == ReaderPhase::Moving { ", so its direct secrets stay" } else { "" };
        Reason::AgentUnavailable.because(format!(
            "no replica of its link agent is available{meanwhile}; if this lasts, see `kubectl -n {} describe \
             deployment {AGENT}` on the cluster, and check that it can pull the image",
            self.pass.mesh.spec.control_plane.namespace
        ))
    }

    /// How far the reader has come with the source's staged token, in every form in which it may be using an older one.
    pub fn progress(&self, source: &Source, secret: &Deliverable) -> TokenProgress {
        match self.phase {
            ReaderPhase::Direct | ReaderPhase::Returned => self.direct_progress(source, secret),
            ReaderPhase::Relayed => self.link_progress(source, secret),
            ReaderPhase::Moving if self.has_direct_secret(source) => self.direct_progress(source, secret),
            ReaderPhase::Moving => self.link_progress(source, secret),
            ReaderPhase::Returning if self.has_direct_secret(source) => {
                self.direct_progress(source, secret).min(self.link_progress(source, secret))
            }
            ReaderPhase::Returning => self.link_progress(source, secret),
        }
    }

    fn has_direct_secret(&self, source: &Source) -> bool {
        let mut secrets = direct_works(self.live, self.member)
            .filter_map(|work| work.view.as_ref())
            .flat_map(|work| &work.remote_secrets);
        secrets.any(|secret| secret.source == source.digest)
    }

    fn direct_progress(&self, source: &Source, secret: &Deliverable) -> TokenProgress {
        let digest = match self.phase {
            ReaderPhase::Returning | ReaderPhase::Returned => secret.unlabelled_secret().digest(),
            _ => secret.direct_secret().digest(),
        };
        let key =
            direct::work_key(&self.pass.mesh.key, self.member, source, secret.arrival.group, self.works());
        self.progress_from(&key, |work| {
            let has_it = work
                .remote_secrets
                .iter()
                .any(|sent| sent.source == source.digest && sent.manifest == digest);
            has_it.then_some(work.progress == Progress::Applied)
        })
    }

    fn link_progress(&self, source: &Source, secret: &Deliverable) -> TokenProgress {
        if !self.gets_agent {
            return TokenProgress::Applied;
        }
        let Ok(link) = secret.link() else { return TokenProgress::Unsent };
        let key = links::work_key(&self.pass.mesh.key, self.member, secret.arrival.group);
        let progress = self.progress_from(&key, |work| {
            let mut listed = work.links.as_ref()?.listed();
            let has_it =
                listed.any(|sent| sent.digest == link.digest() && sent.source == &*source.member.name);
            has_it.then(|| self.agent.uses(secret.slot, secret.serial))
        });
        let work = self.live.objects.get(&key).map(AsRef::as_ref);
        match progress {
            TokenProgress::Unsent if self.agent.recipient(self.pass, self.member, work).is_none() => {
                TokenProgress::Blocked
            }
            progress => progress,
        }
    }

    /// `is_in_use` answers `None` for a work that does not have the token.
    fn progress_from(&self, key: &ObjectKey, is_in_use: impl Fn(&Work) -> Option<bool>) -> TokenProgress {
        let entry = self.live.objects.get(key);
        let is_foreign = matches!(self.live.obstacles.get(key), Some(Obstacle::Foreign));
        if is_foreign || entry.is_some_and(|entry| entry.meta.deleting) {
            return TokenProgress::Blocked;
        }
        match entry.and_then(|entry| entry.view.as_deref()).and_then(is_in_use) {
            Some(true) => TokenProgress::Applied,
            Some(false) => TokenProgress::Sent,
            None if self.gate.is_shut() => TokenProgress::Blocked,
            None => TokenProgress::Unsent,
        }
    }

    fn works(&self) -> &'a [Arc<Entry<Work>>] {
        self.live.objects.in_namespace(&self.member.name)
    }
}

fn direct_works<'a>(
    live: &'a Live<Work>,
    reader: &Member,
) -> impl Iterator<Item = &'a Arc<Entry<Work>>> + use<'a> {
    live.objects
        .in_namespace(&reader.name)
        .iter()
        .filter(|work| WorkContent::of(work) == Some(WorkContent::Peers))
}
