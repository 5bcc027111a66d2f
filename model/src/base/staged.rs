//! Reads and writes the Secrets whose format is in [`mesh_api::staged`].

use super::{
    certificates::Certificates,
    kubeconfig,
    object::{Body, Entries, Entry, Managed, Meta, View},
};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use mesh_api::link::Credential;
use mesh_api::names::is_dns_label;
use mesh_api::serial::SERIAL;
use mesh_api::staged::{Content, MAX_KUBECONFIG, NOT_AFTER, NOT_BEFORE, SLOT};
use mesh_api::{ClusterName, Digest, MeshKey, Serial, labels};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::OnceLock};

pub type Data = BTreeMap<String, ByteString>;

/// A Secret's data. It has no `Debug`, so that it cannot end up in a log.
pub struct SecretData {
    pub data: Data,
    /// The credential is parsed on first use, once for all passes.
    credential: OnceLock<Result<Credential, &'static str>>,
}

impl PartialEq for SecretData {
    fn eq(&self, other: &Self) -> bool {
        self.data == other.data
    }
}

impl SecretData {
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.data.get(key).map(|value| value.0.as_slice())
    }
}

impl View for SecretData {
    type Object = Secret;
    const PAGE: u32 = 100;

    fn of(secret: Secret) -> Self {
        Self { data: secret.data.unwrap_or_default(), credential: OnceLock::new() }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretBody {
    #[serde(rename = "type")]
    pub type_: String,
    pub data: Data,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub immutable: bool,
}

impl SecretBody {
    pub fn opaque(data: Data) -> Self {
        Self { type_: "Opaque".into(), data, immutable: false }
    }
}

impl Body for SecretBody {
    const HAS_IMMUTABLE_FIELDS: bool = true;

    fn immutable(&self) -> Option<Digest> {
        Some(Digest::of(&(&self.type_, self.immutable)))
    }

    fn holds_credentials(&self) -> bool {
        true
    }
}

impl Managed for SecretData {
    type Body = SecretBody;

    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool {
        meta.key.name == mesh.name_for(Content::Root.as_ref()) || Self::proves_member(meta, mesh).is_some()
    }

    fn proves_member<'m>(meta: &'m Meta, mesh: &MeshKey) -> Option<&'m str> {
        let cluster = meta.label(labels::CLUSTER_NAME)?;
        meta.key.name.starts_with(&mesh.name_for_cluster(&cluster.into(), "")).then_some(cluster)
    }

    fn holds_credentials(&self) -> bool {
        true
    }
}

/// A mesh's staged Secrets of one kind, by cluster. Of two for one cluster, the newer counts.
pub fn by_cluster(
    secrets: &Entries<SecretData>,
    content: Content,
) -> BTreeMap<ClusterName, &Entry<SecretData>> {
    let mut secrets: Vec<_> = secrets
        .iter()
        .filter(|secret| secret.meta.label(labels::CONTENT) == Some(content.as_ref()))
        .collect();
    secrets.sort_by_key(|secret| secret.meta.created);
    secrets
        .into_iter()
        .filter_map(|secret| Some((secret.meta.label(labels::CLUSTER_NAME)?.into(), secret.as_ref())))
        .collect()
}

pub fn not_before(secret: &Entry<SecretData>) -> Option<Timestamp> {
    secret.meta.annotation(NOT_BEFORE)?.parse().ok()
}

pub fn not_after(secret: &Entry<SecretData>) -> Option<Timestamp> {
    secret.meta.annotation(NOT_AFTER)?.parse().ok()
}

/// When the Secret's token or CA was issued, and when that expires.
pub fn life(secret: &Entry<SecretData>) -> Option<(Timestamp, Timestamp)> {
    not_before(secret).zip(not_after(secret))
}

pub fn certificates(secret: &Entry<SecretData>, key: &str) -> Option<Certificates> {
    Certificates::from_pem(secret.view.as_ref()?.get(key)?)
}

/// The identity whose token the Secret holds.
pub fn serial(secret: &Entry<SecretData>) -> Serial {
    Serial::parse(secret.meta.annotation(SERIAL))
}

pub fn slot(secret: &Entry<SecretData>) -> Option<u16> {
    secret.meta.annotation(SLOT)?.parse().ok()
}

pub struct RemoteSecret<'a> {
    /// Istio's name for the cluster.
    pub id: &'a str,
    pub kubeconfig: &'a ByteString,
}

impl<'a> RemoteSecret<'a> {
    pub fn read(secret: &'a Entry<SecretData>) -> Result<Self, &'static str> {
        let data = &secret.view.as_ref().ok_or("it cannot be decoded")?.data;
        // istiod takes every key for a cluster, so one that someone added must not be passed on.
        let entry = match secret.meta.annotation(labels::CLUSTER_ID) {
            Some(id) => data.get_key_value(id),
            None if data.len() == 1 => data.first_key_value(),
            None => None,
        };
        let (id, kubeconfig) = entry.ok_or("it must have one data key, the cluster's ID")?;
        if !is_dns_label(id) {
            return Err("its data key must be a DNS label");
        }
        if kubeconfig.0.is_empty() || kubeconfig.0.len() > MAX_KUBECONFIG {
            return Err("its kubeconfig must have 1 to 30,720 bytes");
        }
        Ok(Self { id, kubeconfig })
    }
}

/// What a link agent is sent of a staged remote secret.
pub fn credential(secret: &Entry<SecretData>) -> Result<&Credential, &'static str> {
    let RemoteSecret { id, kubeconfig } = RemoteSecret::read(secret)?;
    let read = || {
        let mut credential = kubeconfig::credential(&kubeconfig.0, id, serial(secret))?;
        kubeconfig::add_fallbacks(&mut credential, &secret.meta);
        Ok(credential)
    };
    let view = secret.view.as_ref().ok_or("it cannot be decoded")?;
    view.credential.get_or_init(read).as_ref().map_err(|rule| *rule)
}
