//! Remote secrets: one kubeconfig per source, staged once and delivered to each of its readers.
//!
//! A source whose inputs are missing or bad keeps its last good secret.

mod claims;
mod endpoint;
mod kubeconfig;
mod throttle;
mod token;

pub use throttle::Throttle;
pub use token::TokenSecret;

use endpoint::Endpoint;
use k8s_openapi::ByteString;
use mesh_common::{
    api::StagedRecord,
    apply::{Body, Converged, Desired},
    controllers::Controller,
    labels,
    membership::Member,
    names::ObjectKey,
    ocm::msa::Msa,
    runtime::{Gauge, Pass},
    staged::{self, Content, SecretBody, SecretData},
    status::{ConditionType, Finding, Reason, Report},
    watch::Entry,
};
use std::sync::Arc;
use token::Token;

/// On a staged Secret: the endpoint that it holds, so that the incumbent of a URL is known.
const ADDRESS: &str = "mesh.open-cluster-management.io/address";

/// A member that others read, with all that the caches hold about it.
pub struct Source<'a> {
    member: &'a Member,
    key: ObjectKey,
    staged: Option<&'a Entry<SecretData>>,
    record: Option<&'a StagedRecord>,
    endpoint: Result<Endpoint, Finding>,
    credential: Result<Credential, Finding>,
}

pub struct Credential {
    pub account: Arc<Entry<Msa>>,
    pub secret: Option<Arc<TokenSecret>>,
}

/// What became of one source in this pass.
pub struct Staging<'a> {
    source: Source<'a>,
    /// The namespace of the staged token's ServiceAccount, or why the last good secret stays.
    outcome: Result<Option<String>, Finding>,
}

impl<'a> Source<'a> {
    pub fn new(
        pass: &Pass<'a>,
        member: &'a Member,
        namespace: &str,
        staged: &'a [Arc<Entry<SecretData>>],
        credential: Result<Credential, Finding>,
    ) -> Self {
        let key =
            ObjectKey::namespaced(namespace, pass.mesh.key.name_for_cluster(&member.name, "remote-secret"));
        Self {
            member,
            staged: Entry::find(staged, &key),
            key,
            record: member.status(pass.mesh).and_then(|status| status.staged.as_ref()),
            endpoint: Endpoint::of(member),
            credential,
        }
    }

    fn secret(&self, pass: &Pass, slot: u16) -> Result<(Desired<SecretData>, Option<String>), Finding> {
        let endpoint = self.endpoint.as_ref().map_err(Finding::clone)?;
        let credential = self.credential.as_ref().map_err(Finding::clone)?;
        let token = Token::read(&credential.account, credential.secret.as_deref(), pass.now)?;
        let kubeconfig = kubeconfig::build(endpoint, &token)?;
        if self.record.is_none_or(|record| record.slot != slot) {
            return Err(Reason::Pending.because("recording its slot"));
        }
        let body = SecretBody::opaque([(endpoint.id.clone(), ByteString(kubeconfig.into_bytes()))].into());
        let mut secret = Desired::new(self.key.clone(), Some(&self.member.name), body)
            .label(labels::CONTENT, Content::RemoteSecret)
            .label(labels::ISTIO_MULTICLUSTER, "true")
            .annotation(labels::ISTIO_CLUSTER, &endpoint.id)
            .annotation(labels::CLUSTER_ID, &endpoint.id)
            .annotation(ADDRESS, &endpoint.address)
            .annotation(staged::SLOT, slot);
        for (key, time) in [(staged::NOT_BEFORE, token.not_before), (staged::NOT_AFTER, token.not_after)] {
            if let Some(time) = time {
                secret = secret.annotation(key, time);
            }
        }
        Ok((secret, token.namespace))
    }
}

/// Decides which secrets to stage, and puts each source's record in the report.
pub fn plan<'a>(
    pass: &Pass,
    mut sources: Vec<Source<'a>>,
    throttle: &mut Throttle,
    report: &mut Report,
) -> (Vec<Desired<SecretData>>, Vec<Staging<'a>>) {
    throttle.retain(|cluster| pass.membership.member(cluster).is_some());
    claims::refuse_duplicates(pass.mesh, &mut sources);
    let slots = claims::slots(&sources);
    let mut desired = Vec::new();
    let stagings = sources.into_iter().zip(slots).map(|(source, slot)| {
        let name = &source.member.name;
        report.records_of(name).staged = Some(StagedRecord { slot });
        let outcome = source.secret(pass, slot).and_then(|(secret, namespace)| {
            throttle.admit(name, secret.body.digest(), pass.now).map_err(|due| {
                report.wake_by(due);
                Reason::Pending.because("its secret changes very often, so changes are sent together")
            })?;
            desired.push(secret);
            Ok(namespace)
        });
        Staging { source, outcome }
    });
    let stagings = stagings.collect();
    (desired, stagings)
}

impl Staging<'_> {
    pub fn key(&self) -> &ObjectKey {
        &self.source.key
    }

    pub fn report(self, pass: &Pass, secrets: &Converged<SecretData>, report: &mut Report) {
        let member = self.source.member;
        let written = secrets.get(&self.source.key);
        let staged = written.as_deref().ok().or(self.source.staged);
        let time = |key| staged?.meta.annotation(key)?.parse::<jiff::Timestamp>().ok();
        if let Some(issued) = time(staged::NOT_BEFORE) {
            report.measure(Gauge::TokenIssuedTimestampSeconds, Some(&member.name), issued.as_second());
        }
        if let Some(expiry) = time(staged::NOT_AFTER) {
            report.measure(Gauge::TokenExpiryTimestampSeconds, Some(&member.name), expiry.as_second());
            if expiry > pass.now {
                report.wake_by(expiry);
            }
        }
        let checked = self.outcome.and_then(|namespace| {
            written.as_ref()?;
            check_granted(pass, member, namespace)
        });
        let finding = checked.map_or_else(|why| member.unless_offline(why), |()| Reason::Staged.into());
        report.set(&member.name, ConditionType::RemoteSecretReady, finding);
    }
}

/// After the add-on moves, the old token is still valid but has lost its rights.
fn check_granted(pass: &Pass, member: &Member, token_namespace: Option<String>) -> Result<(), Finding> {
    let grant = member
        .status(pass.mesh)
        .and_then(|it| it.grant.as_ref())
        .filter(|_| pass.enabled.has(Controller::Rbac));
    match grant.zip(token_namespace) {
        Some((grant, namespace)) if grant.namespace != namespace => Err(Reason::AddonMoved.because(format!(
            "the add-on reports namespace {}, and the token is from another; check that its agent runs there",
            grant.namespace
        ))),
        _ => Ok(()),
    }
}
