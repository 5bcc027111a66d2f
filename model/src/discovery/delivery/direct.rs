//! Splits a reader's direct secrets over works.
//!
//! Dropping a manifest from a work deletes its Secret, and istiod then drops that peer at once. So a source that is
//! still a member stays in the work that has it, and stays as it is whenever we have nothing newer to send.

use super::{
    shared::Shared,
    source::{Deliverable, Source},
};
use crate::base::{Desired, Entry, Work, ocm::work::RemoteSecretRef};
use crate::discovery::{
    pacing::{Bursts, Delay},
    revocation::gate::Gate,
};
use crate::members::Member;
use crate::work::WorkContent;
use jiff::Timestamp;
use mesh_api::ocm::work::{Manifest, WorkSpec};
use mesh_api::{Digest, MeshKey, ObjectKey};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub struct Shards {
    pub works: Vec<Desired<Work>>,
    /// Why a secret that exists is not being sent yet.
    pub withheld: Option<Delay>,
    /// When the answer changes by itself.
    pub timer: Option<Timestamp>,
}

/// A remote secret that a live work has.
struct Delivered {
    group: u16,
    secret: RemoteSecretRef,
    /// When this process first saw the work.
    found: Timestamp,
}

/// The work that carries the source's secret, or is to. `live` is the reader's works.
pub fn work_key(
    mesh: &MeshKey,
    reader: &Member,
    source: &Source,
    group: u16,
    live: &[Arc<Entry<Work>>],
) -> ObjectKey {
    let has_it = |work: &&Arc<Entry<Work>>| {
        let mut secrets = work.view.iter().flat_map(|work| &work.remote_secrets);
        WorkContent::of(work) == Some(WorkContent::Peers)
            && secrets.any(|secret| secret.source == source.digest)
    };
    match live.iter().find(has_it) {
        Some(work) => work.meta.key.clone(),
        None => ObjectKey::namespaced(&reader.name, format!("{}{group}", prefix(mesh))),
    }
}

/// The part of a work's name before its group.
fn prefix(mesh: &MeshKey) -> String {
    mesh.name_for("peers-")
}

/// What a reader is to have of one source.
pub enum Wanted<'a> {
    Nothing,
    /// The reader keeps what its work has already.
    Unchanged,
    Secret(&'a Manifest),
    /// The reader gets this secret only if it has an earlier one.
    Update(&'a Manifest),
}

/// `live` is the reader's works.
pub fn plan<'s>(
    shared: &Shared<'s>,
    reader: &Member,
    gate: &Gate,
    live: &[Arc<Entry<Work>>],
    wanted: impl Fn(&'s Source, &'s Deliverable) -> Wanted<'s>,
) -> Shards {
    let Shared { pass, sources, bursts, known_sources, .. } = shared;
    let prefix = prefix(&pass.mesh.key);
    let delivered = delivered_by_source(&prefix, live);
    let mut withheld = None;
    let mut is_complete = true;
    let mut groups = BTreeMap::<u16, Vec<Manifest>>::new();
    for source in sources.iter().filter(|source| reader.discovers(source.member)) {
        let delivered = delivered.get(&source.digest);
        if let Ok(secret) = &source.secret {
            match (wanted(source, secret), delivered) {
                (Wanted::Nothing, _) | (Wanted::Update(_), None) => continue,
                (Wanted::Unchanged, _) => {}
                (Wanted::Secret(manifest) | Wanted::Update(manifest), _) => {
                    match may_send(gate, bursts, source, secret, manifest, delivered) {
                        Ok(()) => {
                            let group = delivered.map_or(secret.arrival.group, |delivered| delivered.group);
                            groups.entry(group).or_default().push(manifest.clone());
                            continue;
                        }
                        Err(cause) => withheld = withheld.or(Some(cause)),
                    }
                }
            }
        }
        match delivered {
            Some(delivered) => delivered.keep_in(&mut groups),
            None => is_complete = false,
        }
    }

    // The cluster may still have the secrets of works that were lost, and would delete those that new ones lack.
    let has_works = live.iter().any(|work| WorkContent::of(work) == Some(WorkContent::Peers));
    let may_delete_secrets = !has_works && !is_complete;
    if may_delete_secrets && let Some(until) = pass.restoring_until() {
        return Shards { works: Vec::new(), withheld: Some(Delay::Restoring), timer: Some(until) };
    }
    let mut unknown: Vec<_> =
        delivered.values().filter(|kept| !known_sources.contains(&kept.secret.source)).collect();
    unknown.sort_by_key(|delivered| delivered.secret.manifest.short());
    let mut timer = None;
    for delivered in unknown {
        if let Some(until) = pass.awaits_restore(delivered.found) {
            timer = Some(timer.unwrap_or(until).min(until));
            delivered.keep_in(&mut groups);
        }
    }
    let works = groups.into_iter().map(|(group, manifests)| {
        WorkContent::Peers.work(&reader.name, format!("{prefix}{group}"), WorkSpec::owning(manifests))
    });
    Shards { works: works.collect(), withheld, timer }
}

impl Delivered {
    fn keep_in(&self, groups: &mut BTreeMap<u16, Vec<Manifest>>) {
        groups.entry(self.group).or_default().push(Manifest::placeholder(self.secret.manifest));
    }
}

fn may_send(
    gate: &Gate,
    bursts: &Bursts,
    source: &Source,
    secret: &Deliverable,
    manifest: &Manifest,
    delivered: Option<&Delivered>,
) -> Result<(), Delay> {
    let burst = match delivered {
        Some(delivered) if delivered.secret.manifest == manifest.digest() => return Ok(()),
        Some(_) => bursts.delays_successor(&secret.arrival),
        None => bursts.delays_first(&secret.arrival),
    };
    burst.map_or_else(|| gate.admits(source.identity, secret.serial), Err)
}

fn delivered_by_source(prefix: &str, live: &[Arc<Entry<Work>>]) -> HashMap<Digest, Delivered> {
    let mut delivered = HashMap::new();
    for entry in live.iter().filter(|entry| WorkContent::of(entry) == Some(WorkContent::Peers)) {
        let group = entry.meta.key.name.strip_prefix(prefix).and_then(|group| group.parse().ok());
        let (Some(group), Some(work)) = (group, &entry.view) else { continue };
        for secret in &work.remote_secrets {
            delivered.insert(secret.source, Delivered { group, secret: *secret, found: entry.first_seen });
        }
    }
    delivered
}
