//! An object as a controller wants it.

use super::{Body, Managed, applied::fingerprint};
use crate::{
    controllers::Controller,
    digest::Digest,
    labels::{self, Labels},
    names::{ClusterName, MeshKey, ObjectKey},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Resource, core::TypeMeta};
use serde::Serialize;

pub struct Desired<V: Managed> {
    pub key: ObjectKey,
    pub body: V::Body,
    pub(super) cluster: Option<ClusterName>,
    pub(super) shared: bool,
    labels: Vec<(&'static str, String)>,
    annotations: Labels,
    owner: Option<Box<OwnerReference>>,
}

#[derive(Serialize)]
pub(super) struct Document<'a, B> {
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
    /// The applier adds the labels that say whose it is.
    pub fn new(key: ObjectKey, cluster: Option<&ClusterName>, body: V::Body) -> Self {
        let (labels, annotations) = Default::default();
        Self { key, body, cluster: cluster.cloned(), shared: false, labels, annotations, owner: None }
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

    pub fn owned_by(self, owner: OwnerReference) -> Self {
        Self { owner: Some(Box::new(owner)), ..self }
    }

    /// Lets this mesh take the object over from another one.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    pub(super) fn all_labels(&self, controller: Controller, mesh: &MeshKey) -> Labels {
        let mut all = labels::ownership(controller, mesh, self.cluster.as_ref());
        all.extend(self.labels.iter().map(|(key, value)| ((*key).to_owned(), value.clone())));
        all
    }

    pub(super) fn fingerprint(&self, controller: Controller, mesh: &MeshKey) -> Digest {
        let owners: Vec<&str> = self.owner.iter().map(|owner| owner.uid.as_str()).collect();
        fingerprint(&self.all_labels(controller, mesh), &self.annotations, &owners, self.body.digest())
    }

    /// With `uid`, the server refuses the write if the object was replaced since we looked.
    pub(super) fn document(
        &self,
        controller: Controller,
        mesh: &MeshKey,
        uid: Option<&str>,
    ) -> Document<'_, V::Body> {
        Document {
            types: TypeMeta {
                api_version: V::Object::api_version(&()).into(),
                kind: V::Object::kind(&()).into(),
            },
            metadata: ObjectMeta {
                name: Some(self.key.name.clone()),
                namespace: self.key.namespace.clone(),
                uid: uid.map(Into::into),
                labels: Some(self.all_labels(controller, mesh)),
                annotations: Some(self.annotations.clone()).filter(|it| !it.is_empty()),
                owner_references: self.owner.clone().map(|owner| vec![*owner]),
                ..ObjectMeta::default()
            },
            body: &self.body,
        }
    }
}
