//! The floor: how long the same API server takes to store the finished works from 8 plain writers.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use mesh_common::{hub::Kind, ocm::work::ManifestWork};
use mesh_e2e::{Sandbox, kinds::WORK, objects::name};
use serde_json::json;
use std::time::Instant;

const WRITERS: usize = 8;

/// Stops the controllers, and creates a copy of each work. Stand-ins that reported on the originals
/// report on the copies too, so the server is under the same load.
pub async fn seconds(sandbox: &Sandbox, clusters: &[String]) -> Result<f64> {
    sandbox.kill_all();
    let mut copies = Vec::new();
    for cluster in clusters {
        for work in sandbox.hub.within(WORK, cluster).list("").await? {
            let metadata =
                json!({"name": format!("copy-{}", name(&work)), "labels": work["metadata"]["labels"]});
            let copy = json!({"apiVersion": WORK.api_version, "kind": WORK.name, "metadata": metadata, "spec": work["spec"]});
            copies.push(
                ManifestWork::at(Some(cluster)).create(&Default::default(), serde_json::to_vec(&copy)?)?,
            );
        }
    }
    let began = Instant::now();
    let answers = stream::iter(copies).map(|request| sandbox.hub.client.request_text(request));
    answers.buffer_unordered(WRITERS).try_for_each(async |_| Ok(())).await?;
    Ok(began.elapsed().as_secs_f64())
}
