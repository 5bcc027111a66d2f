//! The floor: how long the same API server takes to store the finished works from 8 plain writers.

use crate::meter::patiently;
use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use mesh_api::ocm::work::ManifestWork;
use mesh_common::client::requests;
use mesh_e2e::{Sandbox, kinds::WORK, objects::name};
use serde_json::json;
use std::time::{Duration, Instant};

const WRITERS: usize = 8;

/// Stops the controllers, puts the server back to having no works, and creates them all again. Stand-ins
/// that reported on the originals report on these too, so the server is under the same load.
pub async fn seconds(sandbox: &Sandbox, clusters: &[String]) -> Result<f64> {
    sandbox.kill_all();
    let mut copies = Vec::new();
    for cluster in clusters {
        for work in sandbox.hub.within(WORK, cluster).list("").await? {
            let metadata = json!({"name": name(&work), "labels": work["metadata"]["labels"]});
            let copy = json!({"apiVersion": WORK.api_version, "kind": WORK.name, "metadata": metadata, "spec": work["spec"]});
            copies.push(
                requests::<ManifestWork>(Some(cluster))
                    .create(&Default::default(), serde_json::to_vec(&copy)?)?,
            );
        }
    }
    // Deleting them one by one would take as long as the mesh did.
    sandbox.hub.kill();
    sandbox.etcd.erase("/hub/work.open-cluster-management.io/manifestworks").await?;
    sandbox.hub.restart().await?;
    patiently("the stand-ins catch up", async || Ok(sandbox.agents.tally().works == 0)).await?;
    tokio::time::sleep(Duration::from_secs(6)).await;

    let began = Instant::now();
    let answers = stream::iter(copies).map(|request| sandbox.hub.client.request_text(request));
    answers.buffer_unordered(WRITERS).try_for_each(async |_| Ok(())).await?;
    Ok(began.elapsed().as_secs_f64())
}
