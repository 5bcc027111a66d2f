//! The remote secrets that a mesh has to deliver, each built once and shared by all its readers.

use crate::{
    membership::Member,
    mesh::Mesh,
    object::{Entries, Entry},
    ocm::work::RemoteSecretRef,
    pass::Pass,
    staged::{self, RemoteSecret, SecretData},
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use mesh_api::{
    conditions::{Finding, Reason},
    controllers::Controller,
    digest::Digest,
    labels,
    ocm::work::Manifest,
    records::IdentityRecord,
    serial::Serial,
    staged::{Content, SLOTS_PER_WORK},
};
use std::collections::HashSet;

/// First secrets that come this close together are one burst, and their work is written once.
const QUIET: SignedDuration = SignedDuration::from_secs(1);
/// No secret waits longer than this for the rest of its burst.
const MAX_GATHER: SignedDuration = SignedDuration::from_secs(10);

pub struct Source<'a> {
    pub member: &'a Member,
    /// How a cached work refers to it.
    pub digest: Digest,
    pub identity: Option<&'a IdentityRecord>,
    pub secret: Result<Deliverable, Finding>,
}

pub struct Deliverable {
    pub manifest: Manifest,
    /// Which of a reader's works carries it.
    pub group: u16,
    pub not_after: Option<Timestamp>,
    /// The identity whose token it holds.
    pub serial: Serial,
    /// It waits for others of its group that are about to be staged.
    pub gathering: bool,
    first_seen: Timestamp,
}

impl Source<'_> {
    /// How a cached work that holds this secret refers to it.
    pub fn reference(&self, secret: &Deliverable) -> RemoteSecretRef {
        RemoteSecretRef { source: self.digest, manifest: secret.manifest.digest() }
    }
}

/// Sorted by name. Also returns when a burst will be over, if one is going on.
pub fn all<'a>(pass: &Pass<'a>, staged: &Entries<SecretData>) -> (Vec<Source<'a>>, Option<Timestamp>) {
    let staged = staged::by_cluster(staged, Content::RemoteSecret);
    let recorded_slot = |member: &Member| Some(pass.staged(member)?.slot);

    // Oldest first, so that the incumbent keeps an ID or a slot that two Secrets ask for.
    let mut members: Vec<_> = pass
        .members()
        .iter()
        .filter(|member| member.is_source)
        .map(|member| (member, staged.get(&member.name).copied()))
        .collect();
    members.sort_by_key(|(_, secret)| secret.map(|secret| secret.meta.created));
    let mut ids = HashSet::new();
    let mut slots = HashSet::new();
    let mut awaited = HashSet::new();
    let mut sources = Vec::new();
    for (member, secret) in members {
        let secret = match secret {
            None => {
                awaited.extend(recorded_slot(member).map(|slot| slot / SLOTS_PER_WORK));
                Err(Reason::RemoteSecretMissing
                    .because("it has no staged remote secret; peers keep what they have"))
            }
            Some(secret) => {
                deliverable(pass.mesh, member, secret, recorded_slot(member), &mut ids, &mut slots).map_err(
                    |rule| {
                        Reason::InvalidStagedSecret
                            .because(format!("Secret {} is not delivered: {rule}", secret.meta.key))
                    },
                )
            }
        };
        sources.push(Source {
            member,
            digest: Digest::of(&member.name),
            identity: pass.identity(member),
            secret,
        });
    }
    sources.sort_by_key(|source| &source.member.name);

    let mut secrets: Vec<_> = sources.iter_mut().filter_map(|source| source.secret.as_mut().ok()).collect();
    let burst_ends = gather(&mut secrets, &awaited, pass.now);
    (sources, burst_ends)
}

/// Marks the secrets that wait for the `awaited` groups to fill, and returns when that is over.
fn gather(secrets: &mut [&mut Deliverable], awaited: &HashSet<u16>, now: Timestamp) -> Option<Timestamp> {
    let burst_ends = secrets.iter().map(|secret| secret.first_seen).max()? + QUIET;
    // A time far ahead means that the clock was set back.
    if awaited.is_empty() || burst_ends <= now || now + MAX_GATHER < burst_ends {
        return None;
    }
    for secret in secrets {
        secret.gathering = awaited.contains(&secret.group) && now < secret.first_seen + MAX_GATHER;
    }
    Some(burst_ends)
}

fn deliverable<'a>(
    mesh: &Mesh,
    member: &Member,
    staged: &'a Entry<SecretData>,
    recorded_slot: Option<u16>,
    ids: &mut HashSet<&'a str>,
    slots: &mut HashSet<u16>,
) -> Result<Deliverable, &'static str> {
    let secret = RemoteSecret::read(staged)?;
    let slot = recorded_slot
        .or(staged::slot(staged))
        .ok_or("its slot annotation must be a number from 0 to 65535")?;
    if ids.contains(secret.id) || slots.contains(&slot) {
        return Err("an older one has the same slot or data key");
    }
    ids.insert(secret.id);
    slots.insert(slot);
    let mut labels = labels::ownership(Controller::Manifestwork, &mesh.key, Some(&member.name));
    labels.insert(labels::ISTIO_MULTICLUSTER.into(), "true".into());
    // istiod takes one Secret per ID, so one that istioctl made is replaced under its own name.
    let metadata = ObjectMeta {
        name: Some(format!("istio-remote-secret-{}", secret.id)),
        namespace: Some(mesh.spec.control_plane.namespace.clone()),
        labels: Some(labels),
        annotations: Some(labels::from_pairs([(labels::ISTIO_CLUSTER, secret.id)])),
        ..ObjectMeta::default()
    };
    let data = Some([(secret.id.to_owned(), secret.kubeconfig.clone())].into());
    Ok(Deliverable {
        manifest: Manifest::of(&Secret { metadata, data, type_: Some("Opaque".into()), ..Secret::default() }),
        group: slot / SLOTS_PER_WORK,
        not_after: staged::not_after(staged),
        serial: staged::serial(staged),
        gathering: false,
        first_seen: staged.first_seen,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each secret is its group and its age in milliseconds.
    fn waiting<const N: usize>(secrets: [(u16, i64); N], awaited: &[u16]) -> ([bool; N], Option<i128>) {
        let now = Timestamp::UNIX_EPOCH;
        let mut secrets = secrets.map(|(group, age)| Deliverable {
            manifest: Manifest::of(&Secret::default()),
            group,
            not_after: None,
            serial: Serial::default(),
            gathering: false,
            first_seen: now - SignedDuration::from_millis(age),
        });
        let ends = gather(&mut secrets.each_mut(), &awaited.iter().copied().collect(), now);
        (secrets.map(|secret| secret.gathering), ends.map(|end| end.duration_since(now).as_millis()))
    }

    #[test]
    fn a_burst_waits_for_the_rest_of_its_work_and_not_for_long() {
        assert_eq!(waiting([(0, 5000), (0, 300), (1, 300)], &[0]), ([true, true, false], Some(700)));
        assert_eq!(waiting([(0, 300)], &[]), ([false], None), "nothing is missing");
        assert_eq!(waiting([(0, 1001)], &[0]), ([false], None), "the missing one is not coming");
        assert_eq!(waiting([(0, 10_000), (0, 300)], &[0]), ([false, true], Some(700)), "a trickle");
    }
}
