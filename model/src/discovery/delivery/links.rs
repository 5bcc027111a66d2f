//! Splits a reader's links over works, each with one Secret for its link agent.
//!
//! The link agent keeps the last token that worked, so a source that we have nothing to send for is only listed. It
//! drops a source at once only if the source is listed as having left.

use super::{
    shared::Shared,
    source::{Deliverable, Source},
};
use crate::base::{
    Desired, Entry, Obstacle, Progress, Work,
    ocm::links_summary::{LinksSummary, Listed},
};
use crate::discovery::{
    agent::AgentState,
    pacing::{Delay, LIST_AFTER},
    revocation::gate::Gate,
};
use crate::members::{Member, Pass};
use crate::work::{WorkContent, namespace};
use jiff::Timestamp;
use mesh_api::link::{Link, LinkGroup, Recipient};
use mesh_api::ocm::work::{DataPart, Manifest, WorkSpec};
use mesh_api::staged::SLOTS_PER_WORK;
use mesh_api::{ClusterName, MeshKey, ObjectKey};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

#[derive(Default)]
pub struct LinkWorks {
    pub write: Vec<Desired<Work>>,
    /// These works have nothing to gain from a write now.
    pub keep: Vec<ObjectKey>,
    pub delays: BTreeSet<Delay>,
    /// The times at which the answer changes by itself.
    pub timers: Vec<Timestamp>,
}

pub struct Links<'a> {
    pub shared: &'a Shared<'a>,
    pub reader: &'a Member,
    pub agent: &'a AgentState,
    pub gate: &'a Gate<'a>,
}

/// One work, as it is to be.
#[derive(Default)]
struct Group<'a> {
    live: Option<&'a LinksSummary>,
    recipient: Option<Recipient>,
    /// The hub or the cluster has refused the work, so a write of it waits for no burst of rotations.
    is_failing: bool,
    parts: Vec<DataPart>,
    /// The reader should get something that the live work lacks.
    has_news: bool,
    delays: BTreeSet<Delay>,
}

pub fn work_key(mesh: &MeshKey, reader: &Member, group: u16) -> ObjectKey {
    ObjectKey::namespaced(&reader.name, format!("{}{group}", prefix(mesh)))
}

fn prefix(mesh: &MeshKey) -> String {
    mesh.name_for("links-")
}

impl<'a> Links<'a> {
    pub fn plan(&self) -> LinkWorks {
        let Shared { pass, sources, .. } = *self.shared;
        let mut works = LinkWorks::default();
        for (number, group) in self.groups(&mut works.timers) {
            let key = work_key(&pass.mesh.key, self.reader, number);
            let left = group.departures(pass, self.reader, sources);
            let has_new_departure =
                left.keys().any(|source| group.live.is_none_or(|live| !live.left.contains_key(source)));
            if group.parts.is_empty() {
                // A work with nothing but departures goes once the link agent would have dropped those anyway.
                let forget_at = left.values().max().map(|last| pass.memberships.delays.grace_ends(*last));
                if !has_new_departure && forget_at.is_none_or(|time| time <= pass.now) {
                    continue;
                }
                works.timers.extend(forget_at);
            }
            works.delays.extend(&group.delays);
            // A departure waits for nothing, since the link agent must drop that source now.
            if has_new_departure || !group.must_wait() {
                let spec = group.into_spec(self.shared.links_secret(number), left);
                works.write.push(WorkContent::Links.work(&self.reader.name, key.name, spec));
            } else if group.live.is_some() {
                works.keep.push(key);
            }
        }
        works
    }

    /// Each live work, and each that a source needs, with what it is to say of its sources.
    fn groups(&self, timers: &mut Vec<Timestamp>) -> BTreeMap<u16, Group<'a>> {
        let mut groups = self.live_groups();
        let recipient = self.agent.recipient(self.shared.pass, self.reader, None);
        let all_listed = groups.values().filter_map(|group| group.live).flat_map(LinksSummary::listed);
        let all_listed: HashMap<&str, Listed> = all_listed.map(|link| (link.source, link)).collect();
        for source in self.shared.sources.iter().filter(|source| self.reader.discovers(source.member)) {
            let listed = all_listed.get(&*source.member.name);
            // An absent source's links are a guess, so no reader learns of it now.
            if source.member.is_absent && listed.is_none() {
                continue;
            }
            let Some(slot) = source.slot.or(listed.map(|link| link.slot)) else { continue };
            let group = groups
                .entry(slot / SLOTS_PER_WORK)
                .or_insert_with(|| Group { recipient, ..Group::default() });
            if let Err(delay) = self.add_token(group, source, listed) {
                group.delays.insert(delay);
                group.parts.push(DataPart::new(Link::new(slot, None).to_data(&source.member.name)));
                if let (None, Some(due)) = (listed, self.listing_due(source)) {
                    group.has_news |= due <= self.shared.pass.now;
                    timers.push(due);
                }
            }
        }
        groups
    }

    fn live_groups(&self) -> BTreeMap<u16, Group<'a>> {
        let Shared { pass, live, .. } = *self.shared;
        let prefix = prefix(&pass.mesh.key);
        let group_of = |entry: &'a Entry<Work>| {
            let (number, work) =
                (entry.meta.key.name.strip_prefix(&prefix)?.parse().ok()?, entry.view.as_ref()?);
            let recipient = self.agent.recipient(pass, self.reader, Some(entry));
            let is_failing = matches!(live.obstacles.get(&entry.meta.key), Some(Obstacle::Refused(_)))
                || matches!(work.progress, Progress::Failed(_) | Progress::Incomplete(_));
            let has_news = work.sealed_to.as_deref() != recipient.as_ref();
            Some((
                number,
                Group { live: work.links.as_deref(), recipient, is_failing, has_news, ..Group::default() },
            ))
        };
        let works = live.objects.in_namespace(&self.reader.name).iter();
        works.filter(|entry| !entry.meta.deleting).filter_map(|entry| group_of(entry)).collect()
    }

    /// Fails if the source has no token that this reader may be sent.
    fn add_token(&self, group: &mut Group, source: &Source, listed: Option<&Listed>) -> Result<(), Delay> {
        let secret = source.secret.as_ref().map_err(|_| Delay::SourceWithoutToken)?;
        let part = secret.link().map_err(|_| Delay::SourceWithoutToken)?;
        group.recipient.ok_or(Delay::NoSealingKey)?;
        if listed.is_none_or(|link| link.digest != part.digest()) {
            self.gate.admits(source.identity, secret.serial)?;
            self.note_change(group, secret, listed.is_some());
        }
        group.parts.push(part.clone());
        Ok(())
    }

    fn note_change(&self, group: &mut Group, secret: &Deliverable, is_listed: bool) {
        let bursts = &self.shared.bursts;
        // A token that may mend a link waits for no other.
        let link_works = is_listed && !group.is_failing && self.agent.has_proved(secret.slot, secret.serial);
        match bursts.delays_renewal(&secret.arrival) {
            Some(delay) if link_works => _ = group.delays.insert(delay),
            _ => group.has_news = true,
        }
        group.delays.extend(bursts.delays_successor(&secret.arrival));
        if !is_listed {
            group.delays.extend(bursts.delays_first(&secret.arrival));
        }
    }

    /// When a source that still has no token is worth a write. Its namespace's work shows when it joined.
    fn listing_due(&self, source: &Source) -> Option<Timestamp> {
        let work =
            self.shared.live.objects.get(&namespace::work_key(self.shared.pass.mesh, source.member))?;
        Some(work.meta.created + LIST_AFTER)
    }
}

impl Group<'_> {
    fn must_wait(&self) -> bool {
        self.recipient.is_none()
            || self.delays.iter().any(|delay| delay.blocks_whole_work() || !self.has_news)
    }

    /// The newest departures: sources that the live work lists, as present or gone, and that the reader does not read.
    fn departures(
        &self,
        pass: &Pass,
        reader: &Member,
        sources: &[Source],
    ) -> BTreeMap<ClusterName, Timestamp> {
        let Some(live) = self.live else { return BTreeMap::new() };
        let is_gone = |name: &str| match pass.membership.member(name) {
            Some(source) => !reader.discovers(source),
            None => pass.membership.has_left(name),
        };
        let now = Timestamp::from_second(pass.now.as_second()).unwrap_or(pass.now);
        let new = live.listed().filter(|link| is_gone(link.source)).map(|link| (link.source.into(), now));
        // Taking a returning source off this list is no news until it can be listed.
        let awaits_slot = |name: &ClusterName| {
            sources.iter().any(|source| source.member.name == *name && source.slot.is_none())
        };
        let earlier = live
            .left
            .iter()
            .filter(|(source, _)| is_gone(source) || awaits_slot(source))
            .map(|(source, time)| (source.clone(), *time));
        let mut all: Vec<(ClusterName, Timestamp)> = new.chain(earlier).collect();
        all.sort_by_key(|(_, time)| Reverse(*time));
        all.into_iter().take(SLOTS_PER_WORK.into()).collect()
    }

    fn into_spec(mut self, secret: Manifest, left: BTreeMap<ClusterName, Timestamp>) -> WorkSpec {
        if !left.is_empty() {
            self.parts.push(DataPart::new(LinkGroup { links: BTreeMap::new(), left }.to_data()));
        }
        WorkSpec::owning(vec![match self.recipient {
            Some(recipient) => secret.with_sealed_data(self.parts, recipient),
            None => secret.with_data(self.parts),
        }])
    }
}
