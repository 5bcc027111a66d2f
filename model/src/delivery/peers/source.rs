//! The remote secrets that a mesh has to deliver, each built once and shared by all its readers.

use crate::{
    membership::Member,
    mesh::Mesh,
    object::{Entries, Entry},
    pass::Pass,
    revocation::handover::GATHER,
    staged::{self, RemoteSecret, SecretData},
    status::renewal::Renewal,
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{ByteString, api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    controllers::Controller,
    digest::Digest,
    labels,
    link::{Link, Slot, direct_secret_name},
    ocm::work::{DataPart, Manifest},
    records::IdentityRecord,
    serial::Serial,
    staged::{Content, SLOTS_PER_WORK},
};
use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};
use url::Url;

/// First secrets that come this close together are one burst, and their work is written once.
const QUIET: SignedDuration = SignedDuration::from_secs(1);
/// No secret waits longer than this for the rest of its burst.
const MAX_GATHER: SignedDuration = SignedDuration::from_secs(10);

pub const GATHERING: &str = "waiting for more of its peers' secrets";

pub struct Source<'a> {
    pub member: &'a Member,
    /// How a cached work refers to it.
    pub digest: Digest,
    pub identity: Option<&'a IdentityRecord>,
    /// Known before it has a secret, unless the user stages those.
    pub slot: Option<Slot>,
    pub secret: Result<Deliverable<'a>, Finding>,
    /// Its token has just been rotated, outside a revocation.
    pub renewal: Option<Renewal>,
}

pub struct Deliverable<'a> {
    /// Istio's name for the source.
    pub id: &'a str,
    pub slot: Slot,
    /// Which of a reader's works carries it.
    pub group: u16,
    pub not_after: Option<Timestamp>,
    /// The identity whose token it holds.
    pub serial: Serial,
    /// It waits for others of its group that are about to be staged for the first time.
    pub gathering: bool,
    /// The same, for the successors of a revocation.
    pub gathering_successors: bool,
    mesh: &'a Mesh,
    member: &'a Member,
    staged: &'a Entry<SecretData>,
    kubeconfig: &'a ByteString,
    // A mesh needs each form only in some phases.
    direct: OnceCell<Manifest>,
    unlabelled: OnceCell<Manifest>,
    link: OnceCell<Result<DataPart, Finding>>,
}

impl Deliverable<'_> {
    /// The remote secret that istiod reads in `Direct`.
    pub fn direct_secret(&self) -> &Manifest {
        self.direct.get_or_init(|| self.secret(true))
    }

    /// The same, hidden from istiod until the link agent adds Istio's label.
    pub fn unlabelled_secret(&self) -> &Manifest {
        self.unlabelled.get_or_init(|| self.secret(false))
    }

    /// Its keys in a Secret of links.
    pub fn link(&self) -> Result<&DataPart, Finding> {
        let build = || {
            let credential = staged::credential(self.staged).map_err(|rule| invalid(self.staged, rule))?;
            let link = Link { slot: self.slot, credential: Some(credential.clone()) };
            Ok(DataPart::sealing(link.to_data(&self.member.name), &Link::token_key(&self.member.name)))
        };
        self.link.get_or_init(build).as_ref().map_err(Finding::clone)
    }

    /// Without a password or a query, which the kubeconfig of a user may have.
    pub fn url(&self) -> Option<String> {
        let url = Url::parse(staged::credential(self.staged).ok()?.urls.first()?).ok()?;
        Some(format!("{}{:.512}", url.origin().ascii_serialization(), url.path().trim_end_matches('/')))
    }

    fn secret(&self, is_for_istiod: bool) -> Manifest {
        let mut labels = labels::ownership(Controller::Manifestwork, &self.mesh.key, Some(&self.member.name));
        if is_for_istiod {
            labels.insert(labels::ISTIO_MULTICLUSTER.into(), "true".into());
        }
        // istiod takes one Secret per ID, so one that istioctl made is replaced under its own name.
        let metadata = ObjectMeta {
            name: Some(direct_secret_name(self.id)),
            namespace: Some(self.mesh.spec.control_plane.namespace.clone()),
            labels: Some(labels),
            annotations: Some(labels::from_pairs([(labels::ISTIO_CLUSTER, self.id)])),
            ..ObjectMeta::default()
        };
        let data = Some([(self.id.to_owned(), self.kubeconfig.clone())].into());
        Manifest::of(&Secret { metadata, data, type_: Some("Opaque".into()), ..Secret::default() })
    }
}

/// Sorted by name. Also returns the times at which gathering ends.
pub fn all<'a>(pass: &Pass<'a>, staged: &'a Entries<SecretData>) -> (Vec<Source<'a>>, Vec<Timestamp>) {
    let staged = staged::by_cluster(staged, Content::RemoteSecret);
    let mut members: Vec<_> = (pass.members().iter().filter(|member| member.is_source))
        .map(|member| (member, staged.get(&member.name).copied()))
        .collect();
    // Oldest first, so that the incumbent keeps an ID or a slot that two Secrets ask for.
    members.sort_by_key(|(_, secret)| secret.map(|secret| secret.meta.created));

    let (mut ids, mut slots, mut awaited) = (HashSet::new(), HashSet::new(), HashSet::new());
    let mut sources = Vec::new();
    for (member, secret) in members {
        let recorded_slot = pass.staged(member).map(|record| record.slot);
        let is_revoked = pass.identity(member).is_some_and(|identity| !identity.retiring.is_empty());
        let life = secret.and_then(staged::life).filter(|_| !is_revoked);
        let renewal = Renewal::of(pass, member, ConditionType::PeersDelivered, life);
        let secret = match secret {
            _ if member.is_absent => Err(Reason::ClusterNotFound.into()),
            None => {
                awaited.extend(recorded_slot.map(|slot| slot / SLOTS_PER_WORK));
                Err(Reason::RemoteSecretMissing
                    .because("it has no staged remote secret; peers keep what they have"))
            }
            Some(secret) => deliverable(pass.mesh, member, secret, recorded_slot, &mut ids, &mut slots)
                .map_err(|rule| invalid(secret, rule)),
        };
        let slot = secret.as_ref().ok().map(|secret| secret.slot).or(recorded_slot);
        sources.push(Source {
            member,
            digest: Digest::of(&member.name),
            identity: pass.identity(member),
            slot,
            secret,
            renewal,
        });
    }
    sources.sort_by_key(|source| &source.member.name);

    let mut secrets: Vec<_> = sources.iter_mut().filter_map(|source| source.secret.as_mut().ok()).collect();
    let burst_ends = gather(&mut secrets, &awaited, pass.now);
    let ends = gather_successors(pass, &mut secrets).into_iter().chain(burst_ends).collect();
    (sources, ends)
}

/// Marks the secrets that wait for the `awaited` groups to fill, and returns when that is over.
fn gather(secrets: &mut [&mut Deliverable], awaited: &HashSet<u16>, now: Timestamp) -> Option<Timestamp> {
    let burst_ends = secrets.iter().map(|secret| secret.staged.first_seen).max()? + QUIET;
    // A time far ahead means that the clock was set back.
    if awaited.is_empty() || burst_ends <= now || now + MAX_GATHER < burst_ends {
        return None;
    }
    for secret in secrets {
        secret.gathering = awaited.contains(&secret.group) && now < secret.staged.first_seen + MAX_GATHER;
    }
    Some(burst_ends)
}

/// secret-controller records a whole batch at once, and then stages it one Secret at a time.
fn gather_successors(pass: &Pass, secrets: &mut [&mut Deliverable]) -> Vec<Timestamp> {
    let mut awaited = HashMap::new();
    for secret in secrets.iter() {
        let Some(record) = pass.staged(secret.member) else { continue };
        let ends = record.handover.and_then(|handover| handover.moved).map(|moved| moved + GATHER);
        if let Some(ends) = ends
            && pass.now < ends
            && record.serial.is_some_and(|recorded| secret.serial < recorded)
        {
            awaited.insert(secret.group, ends);
        }
    }
    secrets.iter_mut().for_each(|secret| secret.gathering_successors = awaited.contains_key(&secret.group));
    awaited.into_values().collect()
}

fn deliverable<'a>(
    mesh: &'a Mesh,
    member: &'a Member,
    staged: &'a Entry<SecretData>,
    recorded_slot: Option<Slot>,
    ids: &mut HashSet<&'a str>,
    slots: &mut HashSet<Slot>,
) -> Result<Deliverable<'a>, &'static str> {
    let RemoteSecret { id, kubeconfig } = RemoteSecret::read(staged)?;
    let slot = recorded_slot
        .or(staged::slot(staged))
        .ok_or("its slot annotation must be a number from 0 to 65535")?;
    if ids.contains(id) || slots.contains(&slot) {
        return Err("an older one has the same slot or data key");
    }
    ids.insert(id);
    slots.insert(slot);
    Ok(Deliverable {
        id,
        slot,
        group: slot / SLOTS_PER_WORK,
        not_after: staged::not_after(staged),
        serial: staged::serial(staged),
        gathering: false,
        gathering_successors: false,
        mesh,
        member,
        staged,
        kubeconfig,
        direct: OnceCell::new(),
        unlabelled: OnceCell::new(),
        link: OnceCell::new(),
    })
}

fn invalid(staged: &Entry<SecretData>, rule: &str) -> Finding {
    Reason::InvalidStagedSecret.because(format!("Secret {} is not delivered: {rule}", staged.meta.key))
}
