//! Has the hub default and validate a mesh without storing it.

use crate::hub::{Hub, JSON, JSON_PATCH, code, mesh_path};
use anyhow::{Result, anyhow};
use http::Method;
use kube::Resource;
use mesh_api::MeshKey;
use mesh_api::spec::MultiClusterMesh;
use serde_json::{Value, json};

/// A misspelt field is refused, as kubectl has it.
const DRY_RUN: &str = "dryRun=All&fieldValidation=Strict";

/// Returns the mesh as it would be stored. `has_namespace` says that the file creates its namespace too.
pub async fn apply(
    hub: &Hub,
    key: &MeshKey,
    exists: bool,
    mesh: &Value,
    has_namespace: bool,
) -> Result<Value> {
    let accepted = match exists {
        true => replace(hub, key, mesh).await?,
        false => match create(hub, &key.namespace, mesh).await {
            Err(error) if has_namespace && code(&error) == Some(404) => {
                // The hub refuses even a dry run in a namespace that is not there yet.
                let mut accepted = create(hub, "default", mesh).await?;
                accepted["metadata"]["namespace"] = key.namespace.as_str().into();
                accepted
            }
            answer => answer?,
        },
    };
    crate::members::decode(&accepted)?;
    Ok(accepted)
}

/// Whether RBAC has refused the dry run. An admission policy's refusal has the same status, and is about the mesh.
pub fn lacks_the_right(error: &anyhow::Error) -> bool {
    code(error) == Some(403) && error.to_string().contains("resource \"multiclustermeshes\" in API group")
}

async fn create(hub: &Hub, namespace: &str, mesh: &Value) -> Result<Value> {
    let mut mesh = mesh.clone();
    mesh["metadata"]["namespace"] = namespace.into();
    // A file that was saved from `kubectl get` has a resourceVersion, and a new object must not.
    mesh["metadata"]["resourceVersion"] = "".into();
    let path = format!("{}?{DRY_RUN}", MultiClusterMesh::url_path(&(), Some(namespace)));
    hub.send(Method::POST, &path, JSON, Some(&mesh)).await
}

/// The whole spec is replaced. A server-side apply under our own name would keep each field that the file
/// has dropped, and those are the ones that withdraw something.
async fn replace(hub: &Hub, key: &MeshKey, mesh: &Value) -> Result<Value> {
    let patch = json!([
        {"op": "add", "path": "/spec", "value": mesh["spec"]},
        {"op": "add", "path": "/metadata/annotations", "value": mesh["metadata"]["annotations"]},
    ]);
    let path = format!("{}?{DRY_RUN}", mesh_path(key));
    hub.send(Method::PATCH, &path, JSON_PATCH, Some(&patch)).await.map_err(|error| {
        // The hub quotes the whole mesh before it names an unknown field, and that can be a megabyte.
        match error.to_string().rsplit_once("strict decoding error: ") {
            Some((_, fields)) => anyhow!("{fields}"),
            None => error,
        }
    })
}
