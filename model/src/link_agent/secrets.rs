//! The control-plane namespace's Secrets, as the link agent sees them. Other people's credentials are not kept.

use super::{
    local_ca::{LocalCa, ca_in},
    proof::Access,
    sealed::Sealed,
};
use crate::base::{View, kubeconfig};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use mesh_api::link::{self, LinkGroup, SealingKey};
use mesh_api::{ClusterName, Labels, labels};

// The values of the label `content`.
pub const REMOTE_SECRET: &str = "remote-secret";
pub const LAST_GOOD: &str = "last-good";
pub const RELAY_IDENTITY: &str = "relay-identity";
pub const SEALING_KEY: &str = "sealing-key";

pub const SEALING_KEY_NAME: &str = "multicluster-mesh-sealing-key";
pub const IDENTITY_NAME: &str = "multicluster-mesh-relay-identity";

pub fn last_good_name(source: &str) -> String {
    format!("multicluster-mesh-last-good-{source}")
}

pub use crate::base::staged::Data;

#[derive(PartialEq)]
pub enum LocalSecret {
    Links(Sealed<LinkGroup>),
    SealedCa(Sealed<Option<Data>>),
    Cacerts(LocalCa),
    /// `None` where the key cannot be read.
    SealingKey(Option<SealingKey>),
    /// `None` where a part is missing.
    Identity(Option<RelayIdentity>),
    /// `access` is `None` where the Secret cannot be read.
    LastGood {
        source: ClusterName,
        access: Option<Access>,
    },
    Remote {
        source: ClusterName,
        data: Data,
    },
    /// A Secret of the hub's or anyone else's. In a remote secret, each key is a cluster ID.
    Other {
        keys: Vec<String>,
        /// The API server that a remote secret with one key points at.
        server: Option<String>,
    },
}

/// How istiod and the relay know each other. The certificate and the key are in PEM.
#[derive(Clone, PartialEq)]
pub struct RelayIdentity {
    pub certificate: String,
    pub key: String,
    pub token: String,
}

impl RelayIdentity {
    fn from_data(data: &Data) -> Option<Self> {
        let text = |key| String::from_utf8(data.get(key)?.0.clone()).ok().filter(|text| !text.is_empty());
        Some(Self { certificate: text("tls.crt")?, key: text("tls.key")?, token: text("token")? })
    }

    pub fn to_data(&self) -> Data {
        [("tls.crt", &self.certificate), ("tls.key", &self.key), ("token", &self.token)]
            .map(|(key, text)| (key.to_owned(), ByteString(text.clone().into_bytes())))
            .into()
    }
}

pub fn is_made_by(component: &str, labels: &Labels) -> bool {
    let has = |key, value| labels.get(key).is_some_and(|found| found == value);
    has(labels::MANAGED_BY, labels::PRODUCT) && has(labels::COMPONENT, component)
}

impl View for LocalSecret {
    type Object = Secret;
    const PAGE: u32 = 50;

    fn of(secret: Secret) -> Self {
        let name = secret.metadata.name.clone().unwrap_or_default();
        let labels = secret.metadata.labels.clone().unwrap_or_default();
        let data = secret.data.unwrap_or_default();
        let is_ours = is_made_by(link::COMPONENT, &labels);
        let source = ClusterName::from(labels.get(labels::CLUSTER_NAME).map_or("", String::as_str));
        match labels.get(labels::CONTENT).map(String::as_str) {
            _ if name == link::CACERTS => Self::Cacerts(LocalCa::new(&data, secret.metadata)),
            Some(link::LINKS) => Self::Links(Sealed::new(data, LinkGroup::from_data)),
            Some(link::SEALED_CA) if name == link::SEALED_CA => Self::SealedCa(Sealed::new(data, ca_in)),
            Some(SEALING_KEY) if is_ours && name == SEALING_KEY_NAME => {
                Self::SealingKey(SealingKey::from_data(&data))
            }
            Some(RELAY_IDENTITY) if is_ours && name == IDENTITY_NAME => {
                Self::Identity(RelayIdentity::from_data(&data))
            }
            Some(LAST_GOOD) if is_ours && name == last_good_name(&source) => {
                Self::LastGood { access: read_access(&source, &data), source }
            }
            Some(REMOTE_SECRET) if is_ours => Self::Remote { source, data },
            _ => {
                let is_remote_secret = labels.contains_key(labels::ISTIO_MULTICLUSTER) && data.len() == 1;
                let config = if is_remote_secret { data.values().next() } else { None };
                let server = config.and_then(|config| kubeconfig::server(&config.0));
                Self::Other { keys: data.into_keys().collect(), server }
            }
        }
    }
}

/// A last-good Secret is a group of one link with one URL.
fn read_access(source: &ClusterName, data: &Data) -> Option<Access> {
    let credential = LinkGroup::from_data(data).links.remove(source)?.credential?;
    Some(Access::new(&credential, credential.urls.first()?, credential.via))
}
