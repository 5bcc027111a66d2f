//! An object as a controller wants it.

use super::{
    applied::{Body, fingerprint},
    entry::{Entry, Meta, View},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Resource, core::TypeMeta};
use mesh_api::{ClusterName, Controller, Digest, Labels, MeshKey, ObjectKey, labels};
use serde::Serialize;

/// A kind that we write.
pub trait Managed: View {
    type Body: Body;

    /// Whether a message that quotes the live object must not be shown.
    fn holds_credentials(&self) -> bool {
        false
    }

    /// Whether the object has a name that we derive from this mesh's. Others can copy our labels, but not that.
    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool;

    /// The cluster that the object shows to have been a member, for a kind that only we can create.
    fn proves_member<'m>(_meta: &'m Meta, _mesh: &MeshKey) -> Option<&'m str> {
        None
    }
}

impl<V: Managed> Entry<V> {
    /// Our field manager shows whose an object is. After a restore without managers, its labels and name do.
    pub fn is_made_for(&self, mesh: &MeshKey) -> bool {
        let is_restored = || {
            let has_our_label = self.meta.label(labels::MANAGED_BY) == Some(labels::PRODUCT);
            !self.applied.managed && has_our_label && V::is_named_for(&self.meta, mesh)
        };
        self.meta.mesh().as_ref() == Some(mesh) && (self.applied.labelled || is_restored())
    }
}

/// The controller and the mesh that an object is written for.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub controller: Controller,
    pub mesh: MeshKey,
}

pub struct Desired<V: Managed> {
    pub key: ObjectKey,
    pub body: V::Body,
    pub cluster: Option<ClusterName>,
    shared: bool,
    labels: Vec<(&'static str, String)>,
    annotations: Labels,
}

/// What is sent to the server.
#[derive(Serialize)]
pub struct Document<'a, B> {
    #[serde(flatten)]
    types: TypeMeta,
    metadata: ObjectMeta,
    #[serde(flatten)]
    body: Option<&'a B>,
    #[serde(flatten)]
    sealed_body: Option<B>,
}

impl<B> std::fmt::Debug for Document<'_, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Document").finish_non_exhaustive()
    }
}

impl<V: Managed> Desired<V> {
    /// The labels that say whose the object is are added when it is written.
    pub fn new(key: ObjectKey, cluster: Option<&ClusterName>, body: V::Body) -> Self {
        Self {
            key,
            body,
            cluster: cluster.cloned(),
            shared: false,
            labels: Vec::new(),
            annotations: Labels::new(),
        }
    }

    /// An object in the cluster's namespace on the hub.
    pub fn on(cluster: &ClusterName, name: String, body: V::Body) -> Self {
        Self::new(ObjectKey::namespaced(cluster, name), Some(cluster), body)
    }

    pub fn label(mut self, key: &'static str, value: impl ToString) -> Self {
        self.labels.push((key, value.to_string()));
        self
    }

    pub fn annotation(mut self, key: &str, value: impl ToString) -> Self {
        self.annotations.insert(key.into(), value.to_string());
        self
    }

    /// Labels the object for backup, which anything that cannot be made again needs.
    pub fn backed_up(self) -> Self {
        self.label(labels::BACKUP, labels::PRODUCT)
    }

    /// Lets this mesh or controller take the object over from another one.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// See [`Body::completed_from`].
    pub fn completed_from(self, live: V::Body) -> Option<Self> {
        Some(Self { body: self.body.completed_from(live)?, ..self })
    }

    pub fn fingerprint(&self, owner: &Owner) -> Digest {
        fingerprint(&self.all_labels(owner), &self.annotations, &[], self.body.digest())
    }

    /// Our field manager shows that an object is ours when its labels were edited, and our labels
    /// when it was restored from a backup without its managers.
    pub fn may_overwrite(&self, live: &Entry<V>, owner: &Owner) -> bool {
        if live.applied.labelled {
            return self.shared || live.meta.mesh().as_ref() == Some(&owner.mesh);
        }
        let has_our_label = live.meta.label(labels::MANAGED_BY) == Some(labels::PRODUCT);
        if self.shared && has_our_label && live.meta.mesh().as_ref() == Some(&owner.mesh) {
            return true;
        }
        let ours = labels::ownership(owner.controller, &owner.mesh, self.cluster.as_ref());
        live.applied.managed || ours.iter().all(|(key, value)| live.meta.label(key) == Some(value))
    }

    /// Tokens and keys are sealed here, once per write. With `uid`, the server refuses to write a replaced object.
    pub fn document(&self, owner: &Owner, uid: Option<&str>) -> Document<'_, V::Body> {
        let sealed_body = self.body.sealed();
        Document {
            types: TypeMeta {
                api_version: V::Object::api_version(&()).into(),
                kind: V::Object::kind(&()).into(),
            },
            metadata: ObjectMeta {
                name: Some(self.key.name.clone()),
                namespace: self.key.namespace.clone(),
                uid: uid.map(Into::into),
                labels: Some(self.all_labels(owner)),
                annotations: Some(self.annotations.clone()).filter(|annotations| !annotations.is_empty()),
                ..ObjectMeta::default()
            },
            body: sealed_body.is_none().then_some(&self.body),
            sealed_body,
        }
    }

    fn all_labels(&self, owner: &Owner) -> Labels {
        let mut all = labels::ownership(owner.controller, &owner.mesh, self.cluster.as_ref());
        all.extend(self.labels.iter().map(|(key, value)| ((*key).to_owned(), value.clone())));
        all
    }
}
