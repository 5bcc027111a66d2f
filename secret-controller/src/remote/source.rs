//! One member, with all that the caches hold about its remote secret.

use super::{
    ADDRESS,
    endpoint::Endpoint,
    kubeconfig,
    token::{Token, TokenSecret},
};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use mesh_common::{
    api::{IdentityRecord, StagedRecord},
    apply::Desired,
    identity::{self, SERIAL, Serial},
    labels,
    membership::Member,
    names::ObjectKey,
    ocm::msa::Msa,
    runtime::Pass,
    staged::{self, Content, SecretBody, SecretData},
    status::{Finding, Reason},
    watch::Entry,
};
use std::sync::Arc;

pub struct Source<'a> {
    pub(super) member: &'a Member,
    pub(super) key: ObjectKey,
    pub(super) staged: Option<&'a Entry<SecretData>>,
    pub(super) endpoint: Result<Endpoint, Finding>,
    pub(super) ledger: Option<&'a IdentityRecord>,
    /// As the status has it, and as this pass will write it.
    pub(super) recorded: Option<&'a StagedRecord>,
    pub(super) record: StagedRecord,
    /// The identity whose token is staged in this pass.
    pub(super) serial: Option<Serial>,
    credential: Result<Credential, Finding>,
    /// Set while the staged identity is a retiring one.
    pub(super) successor: Option<Result<Credential, Finding>>,
    /// What keeps it from moving to that successor.
    pub(super) waits_for: Option<Finding>,
}

pub struct Credential {
    pub account: Arc<Entry<Msa>>,
    pub secret: Option<Arc<TokenSecret>>,
}

impl<'a> Source<'a> {
    pub fn new(
        pass: &Pass<'a>,
        member: &'a Member,
        namespace: &str,
        staged: &'a [Arc<Entry<SecretData>>],
        credential: impl Fn(Option<Serial>) -> Result<Credential, Finding>,
    ) -> Self {
        let key =
            ObjectKey::namespaced(namespace, pass.mesh.key.name_for_cluster(&member.name, "remote-secret"));
        let (staged, ledger) = (Entry::find(staged, &key), identity::ledger(pass, member));
        let recorded = member.staged(pass.mesh);
        let in_use = [recorded.and_then(|it| it.serial), staged.map(staged::serial)]
            .into_iter()
            .flatten()
            .filter(|serial| ledger.is_none_or(|it| it.serial == *serial || it.retiring.contains(serial)))
            .max();
        let newest = ledger.map(|ledger| ledger.serial);
        let serial = newest.map(|newest| in_use.unwrap_or(newest));
        Self {
            member,
            key,
            staged,
            endpoint: if member.is_source { Endpoint::of(member) } else { Err(Reason::NotRead.into()) },
            ledger,
            recorded,
            record: StagedRecord { serial: in_use, ..StagedRecord::default() },
            serial,
            credential: credential(serial),
            successor: (member.is_source && serial != newest).then(|| credential(newest)),
            waits_for: None,
        }
    }

    pub(super) fn kubeconfig<'c>(
        &self,
        credential: &'c Result<Credential, Finding>,
        now: Timestamp,
    ) -> Result<(&Endpoint, Token<'c>, String), Finding> {
        let endpoint = self.endpoint.as_ref().map_err(Finding::clone)?;
        let credential = credential.as_ref().map_err(Finding::clone)?;
        let token = Token::read(&credential.account, credential.secret.as_deref(), now)?;
        let kubeconfig = kubeconfig::build(endpoint, &token)?;
        Ok((endpoint, token, kubeconfig))
    }

    /// Also returns the namespace of the token's ServiceAccount.
    pub(super) fn secret(&self, now: Timestamp) -> Result<(Desired<SecretData>, Option<String>), Finding> {
        let (endpoint, token, kubeconfig) = self.kubeconfig(&self.credential, now)?;
        if self.recorded.is_none_or(|recorded| recorded.slot != self.record.slot) {
            return Err(Reason::Pending.because("recording its slot"));
        }
        let body = SecretBody::opaque([(endpoint.id.clone(), ByteString(kubeconfig.into_bytes()))].into());
        let mut secret = Desired::new(self.key.clone(), Some(&self.member.name), body)
            .label(labels::CONTENT, Content::RemoteSecret)
            .label(labels::ISTIO_MULTICLUSTER, "true")
            .annotation(labels::ISTIO_CLUSTER, &endpoint.id)
            .annotation(labels::CLUSTER_ID, &endpoint.id)
            .annotation(ADDRESS, &endpoint.address)
            .annotation(staged::SLOT, self.record.slot)
            .annotation(SERIAL, self.serial.unwrap_or_default());
        for (key, time) in [(staged::NOT_BEFORE, token.not_before), (staged::NOT_AFTER, token.not_after)] {
            if let Some(time) = time {
                secret = secret.annotation(key, time);
            }
        }
        Ok((secret, token.namespace))
    }
}
