//! One mesh of a sandbox: how its author makes and edits it, and its objects on the hub.

mod discovery;
mod object;
mod trust;

pub use discovery::{read, read_endpoints, unauthorized};
pub use object::MeshObject;

use crate::{
    Sandbox,
    install::NAMESPACE,
    kinds::{MESH, MSA, SECRET, WORK},
    objects::{name, namespace, text},
    until,
};
use anyhow::{Context, Result, ensure};
use mesh_api::{labels, names::MeshKey, spec::Mode};
use serde_json::{Value, json};
use std::ops::Deref;

pub struct Mesh<'a> {
    sandbox: &'a Sandbox,
    object: MeshObject,
    pub control_plane: String,
}

impl Deref for Mesh<'_> {
    type Target = MeshObject;

    fn deref(&self) -> &MeshObject {
        &self.object
    }
}

impl Sandbox {
    /// The mesh `team/prod` on the set `fleet`, with `spec` on top.
    pub async fn mesh(&self, spec: Value) -> Result<Mesh<'_>> {
        self.bind("team", "fleet").await?;
        self.mesh_named("team", "prod", spec).await
    }

    /// It binds nothing. Unless `spec` says otherwise, no withdrawal needs confirmation, and a rollout goes on
    /// as soon as a cluster is healthy.
    pub async fn mesh_named(&self, namespace: &str, name: &str, mut spec: Value) -> Result<Mesh<'_>> {
        spec["clusterSet"] = spec["clusterSet"].as_str().unwrap_or("fleet").into();
        spec["confirmBulkWithdrawal"] = spec["confirmBulkWithdrawal"].as_bool().unwrap_or(false).into();
        spec["rollout"]["minReady"] = spec["rollout"]["minReady"].as_str().unwrap_or("0s").into();
        // Relayed is left to the CRD's default.
        if self.mode == Mode::Direct && spec["security"]["discovery"]["mode"].is_null() {
            spec["security"]["discovery"]["mode"] = json!(Mode::Direct);
        }
        self.hub.within(MESH, namespace).create(&json!({"metadata": {"name": name}, "spec": spec})).await?;
        self.existing_mesh(namespace, name).await
    }

    pub async fn existing_mesh(&self, namespace: &str, name: &str) -> Result<Mesh<'_>> {
        let mesh = self.hub.within(MESH, namespace).get(name).await?;
        let control_plane = text(&mesh["spec"]["controlPlane"]["namespace"]).into();
        let object = MeshObject::new(self.hub.within(MESH, namespace), MeshKey::new(namespace, name));
        Ok(Mesh { sandbox: self, object, control_plane })
    }
}

impl Mesh<'_> {
    /// The sandbox's, once the mesh is gone.
    pub async fn mode(&self) -> Result<Mode> {
        let Some(mut mesh) = self.api().find(&self.key.name).await? else { return Ok(self.sandbox.mode) };
        Ok(serde_json::from_value(mesh["spec"]["security"]["discovery"]["mode"].take())?)
    }

    pub async fn accounts(&self, cluster: &str) -> Result<Vec<String>> {
        self.sandbox.hub.within(MSA, cluster).names(&self.selector()).await
    }

    pub async fn works(&self, cluster: &str, content: &str) -> Result<Vec<Value>> {
        let selector = format!("{},{}={content}", self.selector(), labels::CONTENT);
        self.sandbox.hub.within(WORK, cluster).list(&selector).await
    }

    pub async fn staged(&self, cluster: &str, content: &str) -> Result<Value> {
        let selector =
            format!("{},{}={cluster},{}={content}", self.selector(), labels::CLUSTER_NAME, labels::CONTENT);
        self.sandbox.hub.within(SECRET, NAMESPACE).list(&selector).await?.pop().context("nothing is staged")
    }

    /// Waits until the hub has objects of this mesh for these clusters only.
    pub async fn leaves_nothing_but_for(&self, clusters: &[&str]) -> Result<()> {
        until("the hub cleaned up", async || {
            for kind in [MSA, WORK, SECRET] {
                for object in self.sandbox.hub.all(kind).list(&self.selector()).await? {
                    let cluster = object["metadata"]["labels"][labels::CLUSTER_NAME].as_str();
                    let is_wanted =
                        cluster.map_or(!clusters.is_empty(), |cluster| clusters.contains(&cluster));
                    ensure!(is_wanted, "{} {}/{} is left", kind.name, namespace(&object), name(&object));
                }
            }
            Ok(())
        })
        .await
    }
}
