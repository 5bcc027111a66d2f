//! Staged Secrets: what secret-controller leaves in the controllers' namespace for
//! manifestwork-controller to deliver. Users may supply them too, so this format is public.

use crate::{
    apply::{Body, Managed},
    digest::Digest,
    identity::{SERIAL, Serial},
    labels,
    names::{ClusterName, is_dns_label},
    watch::{Entry, Filter, View},
};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

pub const SLOT: &str = "mesh.open-cluster-management.io/slot";
pub const NOT_BEFORE: &str = "mesh.open-cluster-management.io/not-before";
pub const NOT_AFTER: &str = "mesh.open-cluster-management.io/not-after";

/// Twelve kubeconfigs of this size, in base64, fit in the 512,000 bytes that OCM allows a work.
pub const MAX_KUBECONFIG: usize = 30 * 1024;
pub const SLOTS_PER_WORK: u16 = 12;

/// The values of the `content` label.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::AsRefStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Content {
    RemoteSecret,
    /// One cluster's CA.
    Cacerts,
    /// The root that the mesh keeps. It is delivered only as part of each CA.
    Root,
}

/// The data keys of a CA, in the layout that istiod calls TLS.
pub const CA_CHAIN: &str = "tls.crt";
pub const CA_KEY: &str = "tls.key";
pub const CA_ROOT: &str = "ca.crt";
/// The limit for each of those.
pub const MAX_CA_PART: usize = 32 * 1024;

pub type Data = BTreeMap<String, ByteString>;

/// A Secret's data. It has no `Debug`, so that it cannot end up in a log.
#[derive(PartialEq)]
pub struct SecretData(pub Data);

impl SecretData {
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.0.get(key).map(|value| value.0.as_slice())
    }
}

impl View for SecretData {
    type Object = Secret;
    const PAGE: u32 = 100;

    fn of(secret: Secret) -> Self {
        Self(secret.data.unwrap_or_default())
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
}

impl Managed for SecretData {
    type Body = SecretBody;
}

pub fn filter(namespace: &str) -> Filter {
    Filter::labels(format!("{},{}", labels::MESH_NAME, labels::CONTENT)).within(namespace)
}

/// A mesh's staged Secrets of one kind, by cluster. Of two for one cluster, the newer counts.
pub fn by_cluster(
    secrets: &[Arc<Entry<SecretData>>],
    content: Content,
) -> BTreeMap<ClusterName, &Entry<SecretData>> {
    let mut secrets: Vec<_> = secrets
        .iter()
        .filter(|secret| secret.meta.label(labels::CONTENT) == Some(content.as_ref()))
        .collect();
    secrets.sort_by_key(|secret| secret.meta.created);
    secrets
        .into_iter()
        .filter_map(|it| Some((it.meta.label(labels::CLUSTER_NAME)?.into(), it.as_ref())))
        .collect()
}

pub fn not_before(secret: &Entry<SecretData>) -> Option<Timestamp> {
    secret.meta.annotation(NOT_BEFORE)?.parse().ok()
}

pub fn not_after(secret: &Entry<SecretData>) -> Option<Timestamp> {
    secret.meta.annotation(NOT_AFTER)?.parse().ok()
}

/// The identity whose token it holds.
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
        let data = &secret.view.as_ref().ok_or("it cannot be decoded")?.0;
        // istiod takes every key for a cluster, so one that someone added must not be passed on.
        let (id, kubeconfig) = match secret.meta.annotation(labels::CLUSTER_ID) {
            Some(id) => data.get_key_value(id),
            None => data.first_key_value().filter(|_| data.len() == 1),
        }
        .ok_or("it must have one data key, the cluster's ID")?;
        if !is_dns_label(id) {
            return Err("its data key must be a DNS label");
        }
        if kubeconfig.0.is_empty() || kubeconfig.0.len() > MAX_KUBECONFIG {
            return Err("its kubeconfig must have 1 to 30,720 bytes");
        }
        Ok(Self { id, kubeconfig })
    }
}
