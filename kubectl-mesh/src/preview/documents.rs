//! The objects in a file, as people and their editors write them.

use crate::{cli, yaml};
use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::Resource;
use mesh_api::MeshKey;
use mesh_api::ocm::cluster::{ManagedCluster, ManagedClusterSet, ManagedClusterSetBinding};
use mesh_api::spec::MultiClusterMesh;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Documents {
    pub meshes: BTreeMap<MeshKey, Value>,
    pub clusters: BTreeMap<String, Value>,
    pub sets: BTreeMap<String, Value>,
    pub bindings: Vec<Value>,
    pub namespaces: BTreeSet<String>,
    /// Other objects are named as in `Issuer/root`. They are never sent, since one may be a Secret.
    pub skipped: Vec<String>,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Value>> {
    let documents = yaml::documents(bytes)?;
    let objects = documents.into_iter().flat_map(|document| match document["items"].as_array() {
        Some(items) if document["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) => items.clone(),
        _ => vec![document],
    });
    Ok(objects.filter(|object| !object.is_null()).collect())
}

impl Documents {
    /// `namespace` is for the objects that name none.
    pub fn sort(objects: Vec<Value>, namespace: &str) -> Result<Self> {
        let mut sorted = Self::default();
        for mut object in objects {
            let kind = object["kind"].as_str().context("a document has no kind")?.to_owned();
            let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            let own = object["metadata"]["namespace"].as_str().filter(|own| !own.is_empty());
            let namespace = own.unwrap_or(namespace).to_owned();
            if kind == MultiClusterMesh::kind(&()) {
                let key = MeshKey::new(&namespace, &name);
                let valid = cli::name(&name).and(cli::name(&namespace));
                valid.map_err(|rule| anyhow!("mesh \"{key}\": {rule}"))?;
                let version = MultiClusterMesh::api_version(&());
                ensure!(is::<MultiClusterMesh>(&object), "mesh {key} needs apiVersion {version}");
                ensure!(object["spec"].is_object(), "mesh {key} has no spec");
                object["metadata"]["namespace"] = namespace.into();
                ensure!(sorted.meshes.insert(key.clone(), object).is_none(), "mesh {key} is given twice");
            } else if is::<ManagedClusterSetBinding>(&object) && !name.is_empty() {
                object["metadata"]["namespace"] = namespace.into();
                sorted.bindings.push(object);
            } else if is::<ManagedClusterSet>(&object) {
                cli::name(&name).map_err(|rule| anyhow!("set \"{name}\": {rule}"))?;
                object["metadata"]["namespace"] = Value::Null;
                sorted.sets.insert(name, object);
            } else if is::<ManagedCluster>(&object) {
                cli::name(&name).map_err(|rule| anyhow!("cluster \"{name}\": {rule}"))?;
                object["metadata"]["namespace"] = Value::Null;
                ensure!(
                    sorted.clusters.insert(name.clone(), object).is_none(),
                    "cluster {name} is given twice"
                );
            } else if is::<Namespace>(&object) {
                sorted.namespaces.insert(name);
            } else {
                sorted.skipped.push(format!("{kind}/{name}"));
            }
        }
        let count = sorted.meshes.len() + sorted.clusters.len() + sorted.sets.len() + sorted.bindings.len();
        ensure!(
            count > 0,
            "no document is a MultiClusterMesh, a ManagedCluster, a ManagedClusterSet or its binding"
        );
        Ok(sorted)
    }
}

fn is<K: Resource<DynamicType = ()>>(object: &Value) -> bool {
    object["kind"] == *K::kind(&()) && object["apiVersion"] == *K::api_version(&())
}
