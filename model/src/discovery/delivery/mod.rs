//! How each member gets to its sources: its namespace, its direct secrets or its link agent and links, and the
//! conditions `PeersDelivered` and `LinksHealthy`.

mod details;
mod direct;
mod health;
mod links;
mod local_istio;
mod reader;
mod shared;
mod source;
#[cfg(test)]
mod tests;

use super::{
    agent::{self, AgentSettings},
    mode_change::ReaderPhase,
    revocation::{gate, phase::is_waited_for},
};
use crate::base::{Entries, Live, SecretData, Work, check_applied};
use crate::members::Pass;
use crate::status::Report;
use crate::work::{Works, namespace};
use health::Health;
use mesh_api::records::DiscoveryRecord;
use mesh_api::{ConditionType, Finding, Mode, Reason};
use reader::Reader;
use shared::Shared;
use source::Source;

pub fn plan(
    pass: &Pass,
    staged: &Entries<SecretData>,
    live: &Live<Work>,
    settings: &AgentSettings,
    works: &mut Works,
) -> Report {
    let sources = source::all(pass, staged);
    let shared = Shared::new(pass, live, &sources, settings.grace());
    let readers: Vec<_> =
        pass.members().iter().map(|member| Reader::new(pass, member, live, settings)).collect();
    let health = Health::of(pass, &readers, &sources);
    let mut report = Report::default();
    report.problem = health.problem();
    shared.bursts.timers.iter().for_each(|time| report.requeue_at(*time));

    let with_agent = readers.iter().filter(|reader| reader.wants_agent(&sources));
    let agents: Vec<_> = with_agent.map(|reader| (reader.member, &reader.agent)).collect();
    let (images, rollout) = agent::images::choose(pass, &agents, settings, &live.objects);
    report.merge(rollout);

    for reader in &readers {
        let member = reader.member;
        // The namespace goes first, or the work agent's first try at everything else would fail.
        let mut problems =
            Vec::from_iter(check_applied(&works.apply(namespace::work(pass.mesh, member))).err());
        problems.extend(reader.deliver_direct_secrets(&shared, works, &mut report));
        if reader.wants_agent(&sources) {
            let image = images.get(&member.name).map(String::as_str);
            let deployed = agent::deliver(
                pass,
                member,
                &reader.agent,
                settings,
                image,
                reader.has_direct_works(),
                works,
            );
            problems.extend(reader.deliver_links(&shared, works, &mut report));
            report.set(&member.name, ConditionType::LinksHealthy, health.finding(reader, deployed));
            health.measure(reader, &mut report);
        } else if reader.phase != ReaderPhase::Direct {
            problems.push(Reason::Pending.because("waiting for its link agent to be removed"));
        }
        let own = sources.binary_search_by(|source| source.member.name.cmp(&member.name)).ok();
        let own = own.map(|index| &sources[index]);
        problems.extend(own.and_then(|source| check_own_secret(source, pass).err()));
        *report.member(&member.name) = details::of(reader, own, &sources);
        let finding = Finding::worst(problems).unwrap_or(Reason::Delivered.into());
        report.set(&member.name, ConditionType::PeersDelivered, member.unless_offline(finding));
    }
    record_progress(pass, &readers, &sources, &mut report);
    report
}

/// What the other controllers need to know for a revocation, and for a change of mode.
fn record_progress(pass: &Pass, readers: &[Reader], sources: &[Source], report: &mut Report) {
    let awaited: Vec<_> = readers.iter().filter(|reader| is_waited_for(pass, reader.member)).collect();
    for reader in &awaited {
        report.requeue_at(pass.identity(reader.member).and_then(|identity| identity.secure_by));
    }
    for source in sources {
        let Ok(secret) = &source.secret else { continue };
        report.requeue_at(secret.not_after);
        let its_readers = awaited.iter().filter(|reader| reader.member.discovers(source.member));
        let readers_progress = its_readers.map(|reader| reader.progress(source, secret));
        report.records_of(&source.member.name).delivery =
            gate::progress(pass, source.member, secret.serial, readers_progress);
    }
    let moving = readers.iter().filter(|reader| reader.phase == ReaderPhase::Moving);
    let direct_readers = moving.map(|reader| reader.member.name.clone()).collect();
    report.records.discovery =
        Some(DiscoveryRecord { mode: pass.mode(), direct_readers, exposed_cas: Default::default() });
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
