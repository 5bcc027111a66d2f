//! One member, with all that the hub knows about its remote secret.

use super::{
    endpoint::Endpoint,
    kubeconfig,
    token::{Token, TokenSecret},
};
use crate::base::{
    Account, Body, Certificates, Desired, Entries, Entry, SecretData,
    staged::{self, SecretBody},
};
use crate::discovery::publisher;
use crate::discovery::revocation::handover::Successor;
use crate::members::{Member, Pass};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use mesh_api::records::StagedRecord;
use mesh_api::serial::SERIAL;
use mesh_api::staged::{Content, MAX_KUBECONFIG, NOT_AFTER, NOT_BEFORE, OTHER_CAS, OTHER_URLS, SLOT};
use mesh_api::{Digest, Finding, Mode, ObjectKey, Reason, Serial, labels};

/// This annotation names a staged Secret's endpoint, so that the incumbent of a URL is known.
pub const ADDRESS: &str = "mesh.open-cluster-management.io/address";

/// What the clusters' managed-serviceaccount agents have reported for the mesh.
pub struct Credentials<'a> {
    pub accounts: &'a Entries<Account>,
    pub tokens: &'a Entries<TokenSecret>,
}

pub struct Source<'a> {
    pub member: &'a Member,
    /// The key of the member's staged Secret.
    pub key: ObjectKey,
    pub staged: Option<&'a Entry<SecretData>>,
    pub endpoint: Result<Endpoint, Finding>,
    /// Its readers dial its publisher itself.
    pub has_own_address: bool,
    pub recorded: Option<&'a StagedRecord>,
    /// The newest of the member's identities whose token may have been staged.
    pub in_use: Option<Serial>,
    pass: &'a Pass<'a>,
    credentials: &'a Credentials<'a>,
}

pub struct RemoteSecret {
    pub desired: Desired<SecretData>,
    /// The digest of all that is sent on to the readers.
    pub content: Digest,
    pub token_namespace: Option<String>,
    /// When the token was issued, and when it expires.
    pub life: Option<(Timestamp, Timestamp)>,
}

impl<'a> Source<'a> {
    pub fn new(
        pass: &'a Pass<'a>,
        member: &'a Member,
        namespace: &str,
        staged: &'a Entries<SecretData>,
        credentials: &'a Credentials<'a>,
    ) -> Self {
        let key =
            ObjectKey::namespaced(namespace, pass.mesh.key.name_for_cluster(&member.name, "remote-secret"));
        let staged = staged.get(&key).map(AsRef::as_ref);
        let recorded = pass.staged(member);
        let has_own_address = pass.mode() == Mode::Relayed && publisher::has_own_address(member);
        let still_exists = |serial: &Serial| {
            pass.identity(member)
                .is_none_or(|identity| identity.serial == *serial || identity.retiring.contains(serial))
        };
        let mentioned = [recorded.and_then(|record| record.serial), staged.map(staged::serial)];
        Self {
            member,
            key,
            staged,
            endpoint: if member.is_source {
                Endpoint::of(member, has_own_address)
            } else {
                Err(Reason::NotRead.into())
            },
            has_own_address,
            recorded,
            in_use: mentioned.into_iter().flatten().filter(still_exists).max(),
            pass,
            credentials,
        }
    }

    /// The identity whose token this pass stages. `None` while msa-controller has not recorded any.
    pub fn serial(&self) -> Option<Serial> {
        let newest = self.pass.identity(self.member)?.serial;
        Some(self.in_use.unwrap_or(newest))
    }

    /// The newest identity, while the staged one is a retiring one.
    pub fn successor(&self) -> Option<Successor<'a>> {
        let newest = self.pass.identity(self.member)?.serial;
        if !self.member.is_source || self.serial() == Some(newest) {
            return None;
        }
        let account = self.pass.account(self.credentials.accounts, self.member, Some(newest));
        Some(Successor {
            account: account.map(|account| &account.meta),
            usable: self.kubeconfig(Some(newest)).map(drop),
        })
    }

    pub fn remote_secret(&self, slot: u16) -> Result<RemoteSecret, Finding> {
        let (endpoint, token, kubeconfig) = self.kubeconfig(self.serial())?;
        if self.recorded.is_none_or(|recorded| recorded.slot != slot) {
            return Err(Reason::Pending.because("recording its slot"));
        }
        let body = SecretBody::opaque([(endpoint.id.clone(), ByteString(kubeconfig.into_bytes()))].into());
        let fallbacks = self.fallback_annotations(endpoint);
        let content = Digest::of(&(body.digest(), &fallbacks));
        let mut desired = Desired::new(self.key.clone(), Some(&self.member.name), body)
            .label(labels::CONTENT, Content::RemoteSecret)
            .label(labels::ISTIO_MULTICLUSTER, "true")
            .annotation(labels::ISTIO_CLUSTER, &endpoint.id)
            .annotation(labels::CLUSTER_ID, &endpoint.id)
            .annotation(ADDRESS, &endpoint.address)
            .annotation(SLOT, slot)
            .annotation(SERIAL, self.serial().unwrap_or_default());
        for (key, time) in [(NOT_BEFORE, token.not_before), (NOT_AFTER, token.not_after)] {
            if let Some(time) = time {
                desired = desired.annotation(key, time);
            }
        }
        for (key, value) in fallbacks {
            desired = desired.annotation(key, value);
        }
        Ok(RemoteSecret {
            desired,
            content,
            token_namespace: token.namespace,
            life: token.not_before.zip(token.not_after),
        })
    }

    fn fallback_annotations(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)> {
        let mut cas = Certificates::default();
        endpoint.fallbacks.iter().for_each(|fallback| cas.merge(&fallback.ca));
        let (urls, cas): (Vec<_>, _) =
            (endpoint.fallbacks.iter().map(|fallback| fallback.server.as_str()).collect(), cas.to_pem());
        if self.pass.mode() == Mode::Direct || urls.is_empty() || cas.len() > MAX_KUBECONFIG {
            return Vec::new();
        }
        vec![(OTHER_URLS, urls.join(" ")), (OTHER_CAS, cas)]
    }

    fn kubeconfig(&self, serial: Option<Serial>) -> Result<(&Endpoint, Token<'a>, String), Finding> {
        let endpoint = self.endpoint.as_ref().map_err(Finding::clone)?;
        let account = self.pass.account(self.credentials.accounts, self.member, serial)?;
        let secret = self.credentials.tokens.get(&account.meta.key).and_then(|secret| secret.view.as_deref());
        let token = Token::read(account, secret, self.pass.now)?;
        let kubeconfig = kubeconfig::build(endpoint, &token)?;
        Ok((endpoint, token, kubeconfig))
    }
}
