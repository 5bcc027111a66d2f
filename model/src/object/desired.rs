//! An object as a controller wants it.

use super::{
    applied::{Body, fingerprint},
    entry::{Entry, View},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Resource, core::TypeMeta};
use mesh_api::{
    controllers::Controller,
    digest::Digest,
    labels::{self, Labels},
    names::{ClusterName, MeshKey, ObjectKey},
};
use serde::Serialize;

/// A kind that we write.
pub trait Managed: View {
    type Body: Body;

    /// Whether a message that quotes the live object must not be shown.
    fn holds_credentials(&self) -> bool {
        false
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
    owner_reference: Option<Box<OwnerReference>>,
}

/// What is sent to the server.
#[derive(Serialize)]
pub struct Document<'a, B> {
    #[serde(flatten)]
    types: TypeMeta,
    metadata: ObjectMeta,
    #[serde(flatten)]
    body: &'a B,
}

impl<B> std::fmt::Debug for Document<'_, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Document").finish_non_exhaustive()
    }
}

impl<V: Managed> Desired<V> {
    /// The labels that say whose it is are added when it is written.
    pub fn new(key: ObjectKey, cluster: Option<&ClusterName>, body: V::Body) -> Self {
        Self {
            key,
            body,
            cluster: cluster.cloned(),
            shared: false,
            labels: Vec::new(),
            annotations: Labels::new(),
            owner_reference: None,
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

    pub fn owned_by(self, reference: OwnerReference) -> Self {
        Self { owner_reference: Some(Box::new(reference)), ..self }
    }

    /// Lets this mesh take the object over from another one.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// See [`Body::completed_from`].
    pub fn completed_from(self, live: V::Body) -> Option<Self> {
        Some(Self { body: self.body.completed_from(live)?, ..self })
    }

    pub fn fingerprint(&self, owner: &Owner) -> Digest {
        let references: Vec<&str> =
            self.owner_reference.iter().map(|reference| reference.uid.as_str()).collect();
        fingerprint(&self.all_labels(owner), &self.annotations, &references, self.body.digest())
    }

    /// Our field manager shows that an object is ours when its labels were edited, and our labels
    /// when it was restored from a backup without its managers.
    pub fn may_overwrite(&self, live: &Entry<V>, owner: &Owner) -> bool {
        if live.applied.labelled {
            return self.shared || live.meta.mesh().as_ref() == Some(&owner.mesh);
        }
        let ours = labels::ownership(owner.controller, &owner.mesh, self.cluster.as_ref());
        live.applied.managed || ours.iter().all(|(key, value)| live.meta.label(key) == Some(value))
    }

    /// With `uid`, the server refuses the write if the object was replaced since we looked.
    pub fn document(&self, owner: &Owner, uid: Option<&str>) -> Document<'_, V::Body> {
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
                owner_references: self.owner_reference.clone().map(|reference| vec![*reference]),
                ..ObjectMeta::default()
            },
            body: &self.body,
        }
    }

    fn all_labels(&self, owner: &Owner) -> Labels {
        let mut all = labels::ownership(owner.controller, &owner.mesh, self.cluster.as_ref());
        all.extend(self.labels.iter().map(|(key, value)| ((*key).to_owned(), value.clone())));
        all
    }
}
