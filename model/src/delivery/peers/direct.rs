//! Splits a reader's direct secrets over works.
//!
//! Dropping a manifest from a work deletes its Secret, and istiod then drops that peer at once. So a
//! source that is still a member stays where it is whenever we have nothing newer to send.

use super::source::{Deliverable, GATHERING, Source};
use crate::{
    delivery::content::WorkContent,
    membership::Member,
    object::{Desired, Entry},
    ocm::work::{RemoteSecretRef, Work},
    revocation::gate::Gate,
};
use mesh_api::{
    digest::Digest,
    names::{MeshKey, ObjectKey},
    ocm::work::{Manifest, WorkSpec},
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub struct Shards {
    pub works: Vec<Desired<Work>>,
    /// Why a secret that exists is not being sent yet.
    pub withheld: Option<&'static str>,
}

/// A remote secret that a live work has.
struct Delivered {
    group: u16,
    secret: RemoteSecretRef,
}

pub fn work_key(mesh: &MeshKey, reader: &Member, group: u16) -> ObjectKey {
    ObjectKey::namespaced(&reader.name, format!("{}{group}", prefix(mesh)))
}

/// The part of a work's name before its group.
fn prefix(mesh: &MeshKey) -> String {
    mesh.name_for("peers-")
}

/// What a reader is to have of one source.
pub enum Wanted<'a> {
    Nothing,
    /// Only what its work has already.
    Unchanged,
    Secret(&'a Manifest),
    /// This secret, but only if the reader has an earlier one.
    Update(&'a Manifest),
}

/// `live` is the reader's works.
pub fn plan<'s>(
    mesh: &MeshKey,
    reader: &Member,
    gate: &Gate,
    sources: &'s [Source],
    live: &[Arc<Entry<Work>>],
    wanted: impl Fn(&'s Source, &'s Deliverable) -> Wanted<'s>,
) -> Shards {
    let prefix = prefix(mesh);
    let delivered = delivered_by_source(&prefix, live);
    let mut withheld = None;
    let mut groups = BTreeMap::<u16, Vec<Manifest>>::new();
    for source in sources.iter().filter(|source| reader.reads(source.member)) {
        let delivered = delivered.get(&source.digest);
        if let Ok(secret) = &source.secret {
            match (wanted(source, secret), delivered) {
                (Wanted::Nothing, _) | (Wanted::Update(_), None) => continue,
                (Wanted::Unchanged, _) => {}
                (Wanted::Secret(manifest) | Wanted::Update(manifest), _) => {
                    match may_send(gate, source, secret, manifest, delivered) {
                        Ok(()) => {
                            groups.entry(secret.group).or_default().push(manifest.clone());
                            continue;
                        }
                        Err(cause) => withheld = withheld.or(Some(cause)),
                    }
                }
            }
        }
        if let Some(delivered) = delivered {
            groups.entry(delivered.group).or_default().push(Manifest::placeholder(delivered.secret.manifest));
        }
    }
    let works = groups.into_iter().map(|(group, manifests)| {
        WorkContent::Peers.work(&reader.name, format!("{prefix}{group}"), WorkSpec::owning(manifests))
    });
    Shards { works: works.collect(), withheld }
}

fn may_send(
    gate: &Gate,
    source: &Source,
    secret: &Deliverable,
    manifest: &Manifest,
    delivered: Option<&Delivered>,
) -> Result<(), &'static str> {
    match delivered {
        Some(delivered) if delivered.secret.manifest == manifest.digest() => Ok(()),
        None if secret.gathering => Err(GATHERING),
        Some(_) if secret.gathering_successors => Err(GATHERING),
        _ => gate.admits(source.identity, secret.serial),
    }
}

fn delivered_by_source(prefix: &str, live: &[Arc<Entry<Work>>]) -> HashMap<Digest, Delivered> {
    let mut delivered = HashMap::new();
    for entry in live.iter().filter(|entry| WorkContent::of(entry) == Some(WorkContent::Peers)) {
        let group = entry.meta.key.name.strip_prefix(prefix).and_then(|group| group.parse().ok());
        let (Some(group), Some(work)) = (group, &entry.view) else { continue };
        for secret in &work.remote_secrets {
            delivered.insert(secret.source, Delivered { group, secret: *secret });
        }
    }
    delivered
}
