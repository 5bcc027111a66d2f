//! Splits a reader's links over works, each with one Secret for its link agent.
//!
//! The agent keeps the last token that worked, so a source that we have nothing to send for is only listed. It
//! drops a source at once only if that is listed as having left.

use super::{
    gather::GATHERING,
    source::{Deliverable, Source},
};
use crate::{
    base::{
        object::{Desired, Entry},
        ocm::{
            links_summary::{LinksSummary, Listed},
            work::Work,
        },
    },
    discovery::{agent::AgentState, revocation::gate::Gate},
    members::{Member, Pass},
    status::renewal,
    work::content::WorkContent,
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use mesh_api::{
    conditions::ConditionType,
    controllers::Controller,
    labels,
    link::{LINKS, Link, LinkGroup, Recipient},
    names::{ClusterName, MeshKey, ObjectKey},
    ocm::work::{DataPart, Manifest, WorkSpec},
    staged::SLOTS_PER_WORK,
};
use std::{
    cell::RefCell,
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// A source that has just joined has its token in a moment. Listing it before would cost each reader a write.
const LIST_AFTER: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct LinkWorks {
    pub write: Vec<Desired<Work>>,
    /// These have nothing to gain from a write now.
    pub keep: Vec<ObjectKey>,
    /// Why a token that exists is not being sent yet.
    pub withheld: Option<&'static str>,
    /// Some tokens are not sent for want of a key to seal them to.
    pub lacks_key: bool,
    /// The times at which the answer changes by itself.
    pub timers: Vec<Timestamp>,
}

/// What all readers' works have in common in one pass.
pub struct Shared<'a> {
    pass: &'a Pass<'a>,
    /// After this the agent drops an unlisted source anyway.
    grace: SignedDuration,
    /// Each group's Secret without its data. A new mesh of 500 has 21,000 of them waiting to be written.
    secrets: RefCell<HashMap<u16, Manifest>>,
}

/// One work, as it is to be.
#[derive(Default)]
struct Group<'a> {
    live: Option<&'a LinksSummary>,
    recipient: Option<Recipient>,
    parts: Vec<DataPart>,
    /// It has something that the reader should get.
    has_news: bool,
    /// Some source in it has no token to send.
    is_incomplete: bool,
    /// Some source in it has a routine rotation that can wait.
    has_waiting_renewal: bool,
    /// More news is about to come.
    is_gathering: bool,
}

pub fn work_key(mesh: &MeshKey, reader: &Member, group: u16) -> ObjectKey {
    ObjectKey::namespaced(&reader.name, format!("{}{group}", prefix(mesh)))
}

fn prefix(mesh: &MeshKey) -> String {
    mesh.name_for("links-")
}

/// `live` is the reader's works.
pub fn plan(
    shared: &Shared,
    reader: &Member,
    agent: &AgentState,
    gate: &Gate,
    sources: &[Source],
    live: &[Arc<Entry<Work>>],
) -> LinkWorks {
    let Shared { pass, grace, .. } = *shared;
    let prefix = prefix(&pass.mesh.key);
    let mut works = LinkWorks::default();
    let mut groups = live_groups(&prefix, live, |work| agent.recipient(pass, reader, Some(work)));
    let recipient = agent.recipient(pass, reader, None);
    // A token that may mend a link waits for no other, and neither does a write that has been failing.
    let is_served =
        reader.is_offline() || renewal::served_since(pass, reader, ConditionType::PeersDelivered).is_some();
    let is_routine = |secret: &Deliverable| is_served && agent.has_proved(secret.slot, secret.serial);
    let listed: HashMap<&str, Listed> = groups
        .values()
        .filter_map(|group| group.live)
        .flat_map(LinksSummary::listed)
        .map(|link| (link.source, link))
        .collect();
    for source in sources.iter().filter(|source| reader.discovers(source.member)) {
        let listed = listed.get(&*source.member.name);
        // An absent source's links are a guess, so no reader learns of it now.
        if source.member.is_absent && listed.is_none() {
            continue;
        }
        if let Some(slot) = source.slot.or(listed.map(|link| link.slot)) {
            let group = groups
                .entry(slot / SLOTS_PER_WORK)
                .or_insert_with(|| Group { recipient, ..Group::default() });
            if !group.add_token(gate, source, listed, is_routine, &mut works) {
                group.add_listing(pass, source, slot, listed, &mut works);
            }
        }
    }

    for (number, group) in groups {
        let key = ObjectKey::namespaced(&reader.name, format!("{prefix}{number}"));
        let left = group.departures(pass, reader, sources);
        let has_new_departure =
            left.keys().any(|source| group.live.is_none_or(|live| !live.left.contains_key(source)));
        let can_wait = group.recipient.is_none()
            || group.is_gathering
            || ((group.is_incomplete || group.has_waiting_renewal) && !group.has_news);
        let forget_at = left.values().max().and_then(|last| last.checked_add(grace).ok());
        if group.parts.is_empty() {
            if !has_new_departure && forget_at.is_none_or(|time| time <= pass.now) {
                continue;
            }
            works.timers.extend(forget_at);
        }
        if group.is_gathering {
            works.withheld.get_or_insert(GATHERING);
        }
        if has_new_departure || !can_wait {
            works.write.push(WorkContent::Links.work(
                &reader.name,
                key.name,
                group.into_spec(shared.secret(number), left),
            ));
        } else if group.live.is_some() {
            works.keep.push(key);
        }
    }
    works
}

fn live_groups<'a>(
    prefix: &str,
    live: &'a [Arc<Entry<Work>>],
    recipient_for: impl Fn(&Entry<Work>) -> Option<Recipient>,
) -> BTreeMap<u16, Group<'a>> {
    let groups = live.iter().filter(|entry| !entry.meta.deleting).filter_map(|entry| {
        let number = entry.meta.key.name.strip_prefix(prefix)?.parse().ok()?;
        let (work, recipient) = (entry.view.as_ref()?, recipient_for(entry));
        let has_new_key = work.sealed_to.as_deref() != recipient.as_ref();
        Some((
            number,
            Group { live: work.links.as_deref(), recipient, has_news: has_new_key, ..Group::default() },
        ))
    });
    groups.collect()
}

impl Group<'_> {
    /// Returns whether the source has a token that this reader may be sent.
    fn add_token(
        &mut self,
        gate: &Gate,
        source: &Source,
        listed: Option<&Listed>,
        is_routine: impl Fn(&Deliverable) -> bool,
        works: &mut LinkWorks,
    ) -> bool {
        let Ok(secret) = &source.secret else { return false };
        let Ok(part) = secret.link() else { return false };
        if self.recipient.is_none() {
            works.lacks_key = true;
            return false;
        }
        if listed.is_none_or(|link| link.digest != part.digest()) {
            if let Err(cause) = gate.admits(source.identity, secret.serial) {
                works.withheld.get_or_insert(cause);
                return false;
            }
            match listed {
                Some(_) if secret.waits.for_renewals && is_routine(secret) => self.has_waiting_renewal = true,
                _ => self.has_news = true,
            }
            self.is_gathering |=
                secret.waits.for_successors || (secret.waits.for_first_secrets && listed.is_none());
        }
        self.parts.push(part.clone());
        true
    }

    fn add_listing(
        &mut self,
        pass: &Pass,
        source: &Source,
        slot: u16,
        listed: Option<&Listed>,
        works: &mut LinkWorks,
    ) {
        self.is_incomplete = true;
        self.parts.push(DataPart::new(Link::new(slot, None).to_data(&source.member.name)));
        let status = pass.mesh.status.cluster(&source.member.name);
        let condition = status.and_then(|status| status.condition(ConditionType::PeersDelivered));
        match condition.map(|condition| condition.last_transition_time + LIST_AFTER) {
            _ if listed.is_some() => {}
            Some(due) if due <= pass.now => self.has_news = true,
            due => works.timers.extend(due),
        }
    }

    /// The newest of those that the live work has or lists as having left, and that the reader does not read.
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

impl<'a> Shared<'a> {
    pub fn new(pass: &'a Pass<'a>, grace: SignedDuration) -> Self {
        Self { pass, grace, secrets: RefCell::default() }
    }

    fn secret(&self, group: u16) -> Manifest {
        self.secrets.borrow_mut().entry(group).or_insert_with(|| empty_secret(self.pass, group)).clone()
    }
}

fn empty_secret(pass: &Pass, group: u16) -> Manifest {
    // The agent ignores the links of another mesh, which may linger while a cluster changes meshes.
    let mut all_labels = labels::ownership(Controller::Manifestwork, &pass.mesh.key, None);
    all_labels.insert(labels::CONTENT.into(), LINKS.into());
    let metadata = ObjectMeta {
        name: Some(format!("multicluster-mesh-links-{group}")),
        namespace: Some(pass.mesh.spec.control_plane.namespace.clone()),
        labels: Some(all_labels),
        ..ObjectMeta::default()
    };
    Manifest::of(&Secret { metadata, type_: Some("Opaque".into()), ..Secret::default() })
}
