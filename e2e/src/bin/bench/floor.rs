//! The floor: how long the same API server takes to store a mesh's objects, and the agents' answers to them, from plain
//! writers and with nothing else running.

use crate::table::Table;
use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, io, stream};
use kube::api::PatchParams;
use mesh_e2e::{
    Sandbox,
    kinds::{CERTIFICATE, Kind, MEMBER, MSA, SECRET, WORK},
    objects::{name, namespace},
};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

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

/// What a replay takes over from a real creation.
#[derive(Clone, Copy, Default)]
struct Extras {
    /// Objects are looked for and then applied, as our controllers must do it.
    applies: bool,
    /// The works are watched twice, as by their agents and by a controller.
    watches: bool,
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
        let floor = self.replay(sandbox, Extras::default()).await?;
        table.measure("floor", floor, None, " s");
        let watched = self.replay(sandbox, Extras { applies: false, watches: true }).await?;
        table.measure("the same, with the works watched", watched, None, " s");
        let applied = self.replay(sandbox, Extras { applies: true, watches: true }).await?;
        table.measure("and with applies in place of creates", applied, None, " s");
        Ok(floor)
    }

    async fn replay(&self, sandbox: &Sandbox, extras: Extras) -> Result<f64> {
        empty_the_hub(sandbox).await?;
        let mut watches = JoinSet::new();
        for _ in 0..if extras.watches { 2 } else { 0 } {
            let uri = format!("/apis/{}/manifestworks?watch=true", WORK.resource().api_version);
            let events = sandbox.hub.client.request_stream(http::Request::get(uri).body(Vec::new())?).await?;
            watches.spawn(async { io::copy_buf(Box::pin(events), &mut io::sink()).await });
        }
        let began = Instant::now();
        let writes = stream::iter(&self.0).map(|object| object.store(sandbox, extras));
        writes.buffer_unordered(WRITERS).try_collect::<()>().await?;
        ensure!(watches.try_join_next().is_none(), "a watch has ended");
        Ok(began.elapsed().as_secs_f64())
    }
}

impl Object {
    /// OCM's agent answers a work with two patches: its finalizer, and the status.
    async fn store(&self, sandbox: &Sandbox, extras: Extras) -> Result<()> {
        let (api, name) = (sandbox.hub.within(self.kind, namespace(&self.body)), name(&self.body));
        let mut new = self.body.clone();
        let finalizers = new["metadata"]["finalizers"].take();
        let status =
            new.as_object_mut().filter(|_| self.has_status).and_then(|fields| fields.remove("status"));
        if extras.applies {
            api.find(name).await?;
            api.apply_as(&PatchParams::apply("floor").force().validation_ignore(), &new).await?;
        } else {
            api.create(&new).await?;
        }
        if !finalizers.is_null() {
            api.patch(name, json!({"metadata": {"finalizers": finalizers}})).await?;
        }
        if let Some(status) = status {
            api.patch_status(name, status).await?;
        }
        Ok(())
    }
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
