//! The objects that the link agent writes. Its settings own them all, so they go with its work.

use super::{
    proof::Access,
    secrets::{self, Data, RelayIdentity},
};
use crate::base::Meta;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use mesh_api::link::{self, AgentConfig, Link, SealingKey};
use mesh_api::{Labels, Mode, labels};

const MESH: &str = "mesh.open-cluster-management.io/mesh";
const UNLISTED_SINCE: &str = "mesh.open-cluster-management.io/unlisted-since";
const CONTESTED: &str = "mesh.open-cluster-management.io/contested";
const MADE_AFTER: &str = "mesh.open-cluster-management.io/made-after";
const HAS_GATEWAY: &str = "mesh.open-cluster-management.io/has-gateway";

/// What must be remembered of a source across restarts, as annotations of its last-good Secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    pub mesh: String,
    pub unlisted_since: Option<Timestamp>,
    /// The name of our remote secret, if another Secret has had the same ID beside it.
    pub contested: Option<String>,
    /// The hub's list said that calls to the source go through a gateway that the mesh installs.
    pub has_gateway: bool,
}

impl Notes {
    pub fn read(meta: &Meta) -> Self {
        Self {
            mesh: meta.annotation(MESH).unwrap_or_default().into(),
            unlisted_since: meta.annotation(UNLISTED_SINCE).and_then(|time| time.parse().ok()),
            contested: meta.annotation(CONTESTED).map(Into::into),
            has_gateway: meta.annotation(HAS_GATEWAY).is_some(),
        }
    }

    fn to_annotations(&self) -> Labels {
        let mut annotations = labels::from_pairs([(MESH, &self.mesh)]);
        annotations.extend(self.unlisted_since.map(|time| (UNLISTED_SINCE.into(), time.to_string())));
        annotations.extend(self.contested.clone().map(|name| (CONTESTED.into(), name)));
        annotations.extend(self.has_gateway.then(|| (HAS_GATEWAY.into(), "true".into())));
        annotations
    }
}

/// The Secret notes when the cluster's role was last narrowed. A later narrowing means that peers could read it meanwhile.
pub fn identity(settings_uid: &str, identity: &RelayIdentity, settings: &AgentConfig) -> Secret {
    let metadata = ObjectMeta {
        annotations: Some(labels::from_pairs([(MADE_AFTER, &last_narrowing(settings))])),
        name: Some(secrets::IDENTITY_NAME.into()),
        ..owned(settings_uid, [(labels::CONTENT, secrets::RELAY_IDENTITY)])
    };
    Secret { metadata, data: Some(identity.to_data()), ..Secret::default() }
}

/// Whether peers could read the relay's identity, and no longer can.
pub fn must_renew_identity(identity: &Meta, settings: &AgentConfig) -> bool {
    let is_closed_now =
        settings.mode == Mode::Relayed && !settings.direct_secrets && settings.renew_key_after.is_some();
    is_closed_now && identity.annotation(MADE_AFTER).is_some_and(|before| before != last_narrowing(settings))
}

fn last_narrowing(settings: &AgentConfig) -> String {
    settings.renew_key_after.map_or("never".into(), |time| time.to_string())
}

pub fn sealing_key(settings_uid: &str, key: &SealingKey) -> Secret {
    let metadata = ObjectMeta {
        name: Some(secrets::SEALING_KEY_NAME.into()),
        ..owned(settings_uid, [(labels::CONTENT, secrets::SEALING_KEY)])
    };
    Secret { metadata, data: Some(key.to_data()), ..Secret::default() }
}

pub fn last_good(settings_uid: &str, source: &str, access: &Access, notes: &Notes) -> Secret {
    let metadata = ObjectMeta {
        name: Some(secrets::last_good_name(source)),
        annotations: Some(notes.to_annotations()),
        ..owned(settings_uid, [(labels::CONTENT, secrets::LAST_GOOD), (labels::CLUSTER_NAME, source)])
    };
    // The slot is the hub's to change, so it is always taken from the hub's list.
    let link = Link::new(0, Some(access.to_credential()));
    Secret { metadata, data: Some(link.to_data(source)), ..Secret::default() }
}

/// The server picks the name, since Istio 1.30 can lose a peer whose Secret comes back under the same one.
pub fn remote_secret(settings_uid: &str, source: &str, id: &str, data: Data) -> Secret {
    let own_labels = [
        (labels::CONTENT, secrets::REMOTE_SECRET),
        (labels::CLUSTER_NAME, source),
        (labels::ISTIO_MULTICLUSTER, "true"),
    ];
    let metadata = ObjectMeta {
        generate_name: Some(format!("multicluster-mesh-remote-{source}-")),
        annotations: Some(labels::from_pairs([(labels::ISTIO_CLUSTER, id)])),
        ..owned(settings_uid, own_labels)
    };
    Secret { metadata, data: Some(data), ..Secret::default() }
}

pub fn config_map(settings_uid: &str, name: &str, key: &str, text: &str) -> ConfigMap {
    ConfigMap {
        metadata: ObjectMeta { name: Some(name.into()), ..owned(settings_uid, []) },
        data: Some(labels::from_pairs([(key, text)])),
        ..ConfigMap::default()
    }
}

fn owned<const N: usize>(settings_uid: &str, own_labels: [(&str, &str); N]) -> ObjectMeta {
    let mut all =
        labels::from_pairs([(labels::MANAGED_BY, labels::PRODUCT), (labels::COMPONENT, link::COMPONENT)]);
    all.extend(labels::from_pairs(own_labels));
    ObjectMeta {
        labels: Some(all),
        owner_references: Some(vec![owner(settings_uid)]),
        ..ObjectMeta::default()
    }
}

pub fn owner(settings_uid: &str) -> OwnerReference {
    OwnerReference {
        api_version: "v1".into(),
        kind: "ConfigMap".into(),
        name: link::AGENT.into(),
        uid: settings_uid.into(),
        ..OwnerReference::default()
    }
}
