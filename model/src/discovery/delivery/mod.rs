//! How each member gets to its sources: its namespace, its direct secrets or its link agent and links, its
//! publisher, and the conditions `PeersDelivered` and `LinksHealthy`.

mod advice;
mod details;
mod direct;
mod gateways;
mod health;
mod links;
mod local_istio;
#[cfg(test)]
mod observed_tests;
mod reader;
mod shared;
mod source;
#[cfg(test)]
mod tests;
mod unpublished;

use super::{
    agent::{self, WantedPods},
    mode_change::ReaderPhase,
    revocation::{gate, phase::is_waited_for},
};
use crate::base::{Entries, Live, SecretData, Work, check_applied};
use crate::members::{Member, Pass};
use crate::status::{Gauge, Report};
use crate::work::{Works, namespace};
use health::Health;
use mesh_api::records::DiscoveryRecord;
use mesh_api::{ClusterName, ConditionType, Finding, Mode, Reason};
use reader::Reader;
use shared::Shared;
use source::Source;
use std::collections::BTreeMap;
use unpublished::Unpublished;

pub struct Delivered {
    pub report: Report,
    /// By cluster, why calls fail in a way that a change of its Istio may have caused.
    pub broken_calls: BTreeMap<ClusterName, Finding>,
    pub images: agent::AgentImages,
}

pub fn plan(
    pass: &Pass,
    staged: &Entries<SecretData>,
    live: &Live<Work>,
    wanted: &WantedPods,
    works: &mut Works,
) -> Delivered {
    let sources = source::all(pass, staged, &live.objects);
    let shared = Shared::new(pass, live, &sources);
    let readers: Vec<_> =
        pass.members().iter().map(|member| Reader::new(pass, member, live, wanted)).collect();
    let health = Health::of(pass, &readers, &sources);
    let mut report = Report::default();
    report.problem = health.problem();
    health.gateways.measure(&mut report);
    let mut broken_calls = health.gateways.faults.clone();
    shared.bursts.timers.iter().for_each(|time| report.requeue_at(*time));

    let with_agent = readers.iter().filter(|reader| reader.wants_agent(&sources));
    let agents: Vec<_> = with_agent.map(|reader| (reader.member, &reader.agent)).collect();
    let as_source = |member: &Member| {
        sources.get(sources.binary_search_by(|source| source.member.name.cmp(&member.name)).ok()?)
    };
    let publisher_health =
        |member: &Member| as_source(member).map_or(Ok(()), |source| source.publisher.health());
    let (images, rollout) = agent::images::choose(pass, &agents, wanted, &live.objects, publisher_health);
    let has_agents = readers.iter().any(|reader| reader.phase != ReaderPhase::Direct);
    let mut proved_publishers = Vec::new();
    report.merge(rollout);

    for reader in &readers {
        let member = reader.member;
        // The namespace goes first, or the work agent's first try at everything else would fail.
        let mut problems =
            Vec::from_iter(check_applied(&works.apply(namespace::work(pass.mesh, member))).err());
        problems.extend(reader.deliver_direct_secrets(&shared, works, &mut report));
        let (own, image) = (as_source(member), images.get(&member.name).map(|image| &image.pod));
        let mut published = Ok(());
        match own {
            Some(source) if pass.mode() == Mode::Relayed => {
                let unpublished = Unpublished::of(pass, source, &readers);
                published = unpublished.judge(source.publisher.deliver(&reader.agent, wanted, image, works));
                proved_publishers.extend(unpublished.is_proved().then(|| member.name.clone()));
                report.measure(Gauge::PublisherAvailable, Some(&member.name), !source.publisher.is_down());
            }
            // On the way back to Direct, a reader needs it until that reader's link agent has handed the link over.
            Some(source) if has_agents => source.publisher.keep(works),
            _ => {}
        }
        if reader.wants_agent(&sources) {
            let deployed =
                agent::deliver(pass, member, &reader.agent, wanted, image, reader.has_direct_works(), works);
            problems.extend(reader.deliver_links(&shared, works, &mut report));
            report.set_worst(
                &member.name,
                ConditionType::LinksHealthy,
                health.findings(reader, deployed, published),
            );
            broken_calls
                .extend(health.check_istiod_watches(reader).err().map(|cause| (member.name.clone(), cause)));
            health.measure(reader, &mut report);
        } else if reader.phase != ReaderPhase::Direct {
            problems.push(Reason::Pending.because("waiting for its link agent to be removed"));
        }
        problems.extend(own.and_then(|source| check_own_secret(source, pass).err()));
        *report.member(&member.name) = details::of(reader, own, &sources, &health.gateways);
        let finding = Finding::worst(problems).unwrap_or(Reason::Delivered.into());
        report.set(&member.name, ConditionType::PeersDelivered, member.unless_offline(finding));
    }
    record_progress(pass, &readers, &sources, &mut report);
    let moving = readers.iter().filter(|reader| reader.phase == ReaderPhase::Moving);
    report.records.discovery = Some(DiscoveryRecord {
        mode: pass.mode(),
        direct_readers: moving.map(|reader| reader.member.name.clone()).collect(),
        proved_publishers,
        has_agents: has_agents && pass.mode() == Mode::Direct,
        agent_configs: wanted.records.clone(),
        exposed_cas: Default::default(),
    });
    Delivered { report, broken_calls, images }
}

/// What the other controllers need to know for a revocation.
fn record_progress(pass: &Pass, readers: &[Reader], sources: &[Source], report: &mut Report) {
    for reader in readers.iter().filter(|reader| is_waited_for(pass, reader.member)) {
        report.requeue_at(pass.identity(reader.member).and_then(|identity| identity.secure_by));
    }
    for source in sources {
        let Ok(secret) = &source.secret else { continue };
        report.requeue_at(secret.not_after);
        report.requeue_at(gate::sending_ends(pass, source.member));
        let its_readers = readers.iter().filter(|reader| reader.member.discovers(source.member));
        let progress = its_readers.map(|reader| (reader.member, reader.progress(source, secret)));
        report.records_of(&source.member.name).delivery =
            gate::progress(pass, source.member, secret.serial, progress);
    }
}

/// A missing or expired secret counts against its source, not against the healthy clusters that read it.
fn check_own_secret(source: &Source, pass: &Pass) -> Result<(), Finding> {
    let secret = source.secret.as_ref().map_err(Finding::clone)?;
    if pass.mode() == Mode::Relayed {
        secret.link()?;
    }
    match secret.not_after {
        Some(expiry) if expiry <= pass.now => {
            Err(Reason::TokenExpired.because(format!("the token that its peers hold expired at {expiry}")))
        }
        _ => Ok(()),
    }
}
