//! The remote secrets that a mesh has to deliver, each built once and shared by all its readers.

use crate::base::{
    Entries, Entry, Mesh, SecretData, Work,
    staged::{self, RemoteSecret},
};
use crate::discovery::{
    pacing::{Arrival, Bursts, SUCCESSORS_APART},
    publisher::Publisher,
};
use crate::members::{Member, Pass};
use crate::status::renewal::{self, Renewal};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use mesh_api::link::{Credential, Link, PublisherAddress, Slot, direct_secret_name};
use mesh_api::ocm::work::{DataPart, Manifest};
use mesh_api::records::IdentityRecord;
use mesh_api::staged::{Content, SLOTS_PER_WORK};
use mesh_api::{ConditionType, Controller, Digest, Finding, Reason, Serial, labels};
use std::{cell::OnceCell, collections::HashSet};
use url::Url;

pub struct Source<'a> {
    pub member: &'a Member,
    /// How a cached work refers to the source.
    pub digest: Digest,
    pub identity: Option<&'a IdentityRecord>,
    /// The slot is known before the source has a secret, unless the user stages the secrets.
    pub slot: Option<Slot>,
    pub secret: Result<Deliverable<'a>, Finding>,
    /// The source's token has just been rotated, outside a revocation.
    pub renewal: Option<Renewal>,
    pub publisher: Publisher<'a>,
}

pub struct Deliverable<'a> {
    /// Istio's name for the source.
    pub id: &'a str,
    pub slot: Slot,
    pub not_after: Option<Timestamp>,
    /// When the token was issued, and when it expires.
    pub life: Option<(Timestamp, Timestamp)>,
    /// The identity whose token the secret contains.
    pub serial: Serial,
    pub arrival: Arrival,
    own_address: Option<PublisherAddress>,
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

    /// The direct secret without Istio's label, which istiod ignores until the link agent adds the label.
    pub fn unlabelled_secret(&self) -> &Manifest {
        self.unlabelled.get_or_init(|| self.secret(false))
    }

    /// The source's keys in a Secret of links.
    pub fn link(&self) -> Result<&DataPart, Finding> {
        let build = || {
            let credential = staged::credential(self.staged).map_err(|rule| invalid(self.staged, rule))?;
            let gateway_network = self.member.gateway_network(&self.mesh.spec).map(Into::into);
            let credential = Credential { publisher: self.own_address.clone(), ..credential.clone() };
            let link = Link { slot: self.slot, credential: Some(credential), gateway_network };
            Ok(DataPart::sealing(link.to_data(&self.member.name), &Link::token_key(&self.member.name)))
        };
        self.link.get_or_init(build).as_ref().map_err(Finding::clone)
    }

    pub fn has_own_address(&self) -> bool {
        self.own_address.is_some()
    }

    /// Such a kubeconfig is of no use as a direct secret.
    pub fn lacks_api_server(&self) -> bool {
        staged::credential(self.staged).is_ok_and(|credential| credential.urls.is_empty())
    }

    /// The URL leaves out any password or query, which a user's kubeconfig may have.
    pub fn url(&self) -> Option<String> {
        let api_server = staged::credential(self.staged).ok()?.urls.first();
        let url = Url::parse(self.own_address.as_ref().map(|address| &address.url).or(api_server)?).ok()?;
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

/// Returns the sources sorted by name.
pub fn all<'a>(
    pass: &'a Pass<'a>,
    staged: &'a Entries<SecretData>,
    works: &'a Entries<Work>,
) -> Vec<Source<'a>> {
    let staged = staged::by_cluster(staged, Content::RemoteSecret);
    let mut members: Vec<_> = (pass.members().iter().filter(|member| member.is_source))
        .map(|member| (member, staged.get(&member.name).copied()))
        .collect();
    // The oldest Secret goes first, so that the incumbent keeps an ID or a slot that two Secrets ask for.
    members.sort_by_key(|(_, secret)| secret.map(|secret| secret.meta.created));

    let (mut ids, mut slots) = (HashSet::new(), HashSet::new());
    let mut sources = Vec::new();
    for (member, secret) in members {
        let recorded_slot = pass.staged(member).map(|record| record.slot);
        let life = secret.and_then(|secret| routine_life(pass, member, secret));
        let renewal = Renewal::of(pass, member, ConditionType::PeersDelivered, life);
        let publisher = Publisher::of(pass, member, works);
        let secret = match secret {
            _ if member.is_absent => Err(Reason::ClusterNotFound.into()),
            None => Err(Reason::RemoteSecretMissing
                .because("it has no staged remote secret; peers keep what they have")),
            Some(secret) => deliverable(pass, member, secret, recorded_slot, &mut ids, &mut slots)
                .map(|secret| Deliverable { own_address: publisher.own_address(), ..secret })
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
            publisher,
        });
    }
    sources.sort_by_key(|source| &source.member.name);

    sources
}

fn deliverable<'a>(
    pass: &Pass<'a>,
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
        not_after: staged::not_after(staged),
        life: staged::life(staged),
        serial: staged::serial(staged),
        arrival: arrival(pass, member, staged, slot),
        own_address: None,
        mesh: pass.mesh,
        member,
        staged,
        kubeconfig,
        direct: OnceCell::new(),
        unlabelled: OnceCell::new(),
        link: OnceCell::new(),
    })
}

/// When the token was issued and when it expires, unless its source is being revoked.
fn routine_life(pass: &Pass, source: &Member, staged: &Entry<SecretData>) -> Option<(Timestamp, Timestamp)> {
    let is_revoked = pass.identity(source).is_some_and(|identity| !identity.retiring.is_empty());
    if is_revoked { None } else { staged::life(staged) }
}

fn arrival(pass: &Pass, source: &Member, staged: &Entry<SecretData>, slot: Slot) -> Arrival {
    let awaited = pass.staged(source).filter(|record| record.serial > Some(staged::serial(staged)));
    // A token that is older than its staged Secret is the source's first.
    let renewed = routine_life(pass, source, staged).filter(|(issued, _)| staged.meta.created < *issued);
    Arrival {
        group: slot / SLOTS_PER_WORK,
        first_seen: staged.first_seen,
        changed: staged.version_seen,
        renewal_due: renewed.and_then(|life| renewal::must_go_out(life, pass.now)),
        successor_due: awaited.and_then(|record| Some(record.handover?.moved? + SUCCESSORS_APART)),
    }
}

pub fn bursts(sources: &[Source], now: Timestamp) -> Bursts {
    let arrivals: Vec<_> =
        sources.iter().filter_map(|source| Some(source.secret.as_ref().ok()?.arrival)).collect();
    let is_missing = |source: &&Source| {
        source.secret.as_ref().is_err_and(|cause| cause.reason == Reason::RemoteSecretMissing)
    };
    let incomplete =
        sources.iter().filter(is_missing).filter_map(|source| Some(source.slot? / SLOTS_PER_WORK));
    Bursts::of(&arrivals, incomplete.collect(), now)
}

fn invalid(staged: &Entry<SecretData>, rule: &str) -> Finding {
    Reason::InvalidStagedSecret.because(format!("Secret {} is not delivered: {rule}", staged.meta.key))
}
