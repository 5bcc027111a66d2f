//! The floor: how long the same API server takes to store a mesh's finished objects from plain writers, with
//! nothing else running.

use crate::table::Table;
use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use mesh_e2e::{
    Sandbox,
    kinds::{CERTIFICATE, Kind, MEMBER, MSA, SECRET, WORK},
    objects::{Objects, name, namespace},
};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const WRITERS: usize = 8;
/// Each with its folder in etcd, and whether its status takes a write of its own.
const KINDS: [(Kind, &str, bool); 5] = [
    (MSA, "authentication.open-cluster-management.io/managedserviceaccounts", true),
    (CERTIFICATE, "cert-manager.io/certificates", true),
    (SECRET, "secrets", false),
    (MEMBER, "mesh.open-cluster-management.io/meshmembers", false),
    (WORK, "work.open-cluster-management.io/manifestworks", true),
];

struct Object {
    kind: Kind,
    has_status: bool,
    body: Value,
}

pub struct Finished(Vec<Object>);

impl Finished {
    pub async fn read(sandbox: &Sandbox) -> Result<Self> {
        let mut objects = Vec::new();
        for (kind, _, has_status) in KINDS {
            for mut body in sandbox.hub.all(kind).list("").await? {
                let kept = ["name", "namespace", "labels", "annotations", "finalizers"];
                body["metadata"] =
                    kept.iter().map(|field| (*field, body["metadata"][field].clone())).collect();
                objects.push(Object { kind, has_status, body });
            }
        }
        Ok(Self(objects))
    }

    /// Ends the controllers and the stand-ins for good. Returns the floor, in seconds.
    pub async fn store_again(self, table: &Table, sandbox: &Sandbox) -> Result<f64> {
        sandbox.kill_all();
        sandbox.agents.stop();
        let create = async |object: &Object| {
            let created = object.api(sandbox).create(&object.body).await?;
            if object.has_status {
                let mut finished = object.body.clone();
                finished["metadata"]["resourceVersion"] = created["metadata"]["resourceVersion"].clone();
                object.api(sandbox).replace_status(&finished).await?;
            }
            Ok(())
        };
        empty_the_hub(sandbox).await?;
        let floor = seconds(self.0.iter(), create).await?;
        table.note("floor", format!("{floor:.1} s"));
        self.replay_answers(table, sandbox).await?;
        Ok(floor)
    }

    /// Times the two patches with which OCM's agent answers each work. No controller can save the hub those.
    async fn replay_answers(&self, table: &Table, sandbox: &Sandbox) -> Result<()> {
        let create = async |object: &Object| {
            let mut new = object.body.clone();
            new["metadata"]["finalizers"].take();
            object.api(sandbox).create(&new).await.map(drop)
        };
        let answer = async |work: &Object| {
            let (api, name) = (work.api(sandbox), name(&work.body));
            api.patch(name, json!({"metadata": {"finalizers": work.body["metadata"]["finalizers"]}})).await?;
            api.patch_status(name, work.body["status"].clone()).await.map(drop)
        };
        empty_the_hub(sandbox).await?;
        let creation = seconds(self.0.iter(), create).await?;
        table.note("plain writers: the objects without any status", format!("{creation:.1} s"));
        let answers = seconds(self.0.iter().filter(|object| object.kind.name == WORK.name), answer).await?;
        table.note("plain writers: then the work agents' two patches", format!("{answers:.1} s"));
        Ok(())
    }
}

impl Object {
    fn api(&self, sandbox: &Sandbox) -> Objects {
        sandbox.hub.within(self.kind, namespace(&self.body))
    }
}

async fn seconds<'a>(
    objects: impl Iterator<Item = &'a Object>,
    write: impl AsyncFn(&Object) -> Result<()>,
) -> Result<f64> {
    let began = Instant::now();
    stream::iter(objects).map(|object| write(object)).buffer_unordered(WRITERS).try_collect::<()>().await?;
    Ok(began.elapsed().as_secs_f64())
}

/// Deleting the objects one by one would take as long as the mesh did.
async fn empty_the_hub(sandbox: &Sandbox) -> Result<()> {
    sandbox.hub.kill();
    for (_, folder, _) in KINDS {
        sandbox.hub.etcd.erase(&format!("/hub/{folder}")).await?;
    }
    sandbox.hub.restart().await?;
    // The first request for a kind starts its cache.
    for (kind, ..) in KINDS {
        sandbox.hub.all(kind).list("").await?;
    }
    sleep(Duration::from_secs(3)).await;
    Ok(())
}
