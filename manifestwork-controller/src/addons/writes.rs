//! Keeps each cluster's add-on up to date. [`addon`] has the decisions.
//!
//! The applier is not used, since an add-on belongs to no one mesh, and someone else may have made it.

use super::AddonCaches;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Resource, core::Request};
use mesh_api::ocm::addon::{ManagedClusterAddOn, NAME};
use mesh_api::{Controller, ObjectKey, labels};
use mesh_common::{
    client::{Client, requests},
    queue::Next,
    watch::{AnyCache, Cache, CacheState},
};
use mesh_model::base::{Cluster, Entry, ocm::addon::ClusterAddon};
use mesh_model::status::addon::{self, Seen, Step, Write};
use mesh_model::status::member_list::ListedMember;
use serde_json::json;
use std::{collections::HashMap, sync::Arc, time::Duration};

/// Lets many members' changes share a look at all clusters.
const GATHER: Duration = Duration::from_millis(500);
/// A cluster can go offline and come back without a change of its MeshMembers.
const LOOK_AGAIN: Duration = Duration::from_secs(30);
/// The rest of the process's requests are left to the works.
const MAX_IN_FLIGHT: usize = 2;

impl AddonCaches {
    pub async fn maintain(
        self,
        client: Client,
        members: Arc<Cache<ListedMember>>,
        clusters: Arc<Cache<Cluster>>,
    ) {
        let caches: [Arc<dyn AnyCache>; 4] =
            [self.on_hub.clone(), self.of_clusters.clone(), members.clone(), clusters.clone()];
        loop {
            self.changed.next().await;
            tokio::time::sleep(GATHER).await;
            let mut next = Next { after: Some(LOOK_AGAIN), ..Next::default() };
            match caches.each_ref().map(|cache| *cache.state().borrow()) {
                states if states.contains(&CacheState::Absent) => {}
                states if states.contains(&CacheState::Behind) => next.run_within(GATHER),
                _ => next.include(self.update_all(&client, &members, &clusters).await),
            }
            self.changed.done(&(), next);
        }
    }

    async fn update_all(
        &self,
        client: &Client,
        members: &Cache<ListedMember>,
        clusters: &Cache<Cluster>,
    ) -> Next {
        let (members, on_hub) = (members.all(), self.on_hub.get(&ObjectKey::global(NAME)));
        let mut by_cluster: HashMap<_, Vec<_>> = HashMap::new();
        for member in members.iter() {
            by_cluster.entry(member.meta.label(labels::CLUSTER_NAME)).or_default().push(&**member);
        }
        let (mut next, mut writes) = (Next::default(), Vec::new());
        for cluster in clusters.all().iter() {
            let name = &cluster.meta.key.name;
            let live = self.of_clusters.get(&ObjectKey::namespaced(name, NAME));
            let seen = Seen {
                on_hub: on_hub.as_ref().filter(|it| !it.meta.deleting).and_then(|it| it.view.as_deref()),
                cluster,
                members: by_cluster.get(&Some(name.as_str())).map_or(&[], Vec::as_slice),
                addon: live.as_deref(),
            };
            match addon::next(&seen, Timestamp::now()) {
                Step::Rest => {}
                Step::WaitUntil(time) => next.run_at(Some(time)),
                Step::Write(write) => writes.push(self.write(client, name.clone(), live, write)),
            }
        }
        let failures: Vec<bool> = stream::iter(writes).buffer_unordered(MAX_IN_FLIGHT).collect().await;
        Next { failed: failures.contains(&true), ..next }
    }

    /// Returns whether the write failed.
    async fn write(
        &self,
        client: &Client,
        cluster: String,
        live: Option<Arc<Entry<ClusterAddon>>>,
        write: Write,
    ) -> bool {
        let is_deletion = write == Write::Delete;
        let call = call(requests::<ManagedClusterAddOn>(Some(&cluster)), live.as_deref(), write);
        match client.call(call).await {
            Ok(_) if is_deletion => live.iter().for_each(|live| self.of_clusters.record_delete(live)),
            Ok(stored) => {
                drop(self.of_clusters.decode(&stored).map(|entry| self.of_clusters.record_write(entry)))
            }
            Err(error) => {
                if !error.is_routine() {
                    tracing::warn!(%error, cluster, "cannot write the ManagedClusterAddOn");
                }
                return true;
            }
        }
        false
    }
}

/// Each write holds only for the version that was judged.
fn call(addons: Request, live: Option<&Entry<ClusterAddon>>, write: Write) -> mesh_common::client::Call {
    let field_manager = Some(Controller::Manifestwork.manager());
    let resource_version = live.map(|live| live.version.to_string());
    match write {
        Write::SetStatus(status) => {
            let patch = json!({"metadata": {"resourceVersion": resource_version}, "status": status});
            let params = PatchParams { field_manager, ..PatchParams::default() };
            addons.patch_subresource("status", NAME, &params, &Patch::Merge(patch))
        }
        Write::Delete => addons.delete(
            NAME,
            &DeleteParams::default().preconditions(Preconditions { resource_version, uid: None }),
        ),
        Write::Create => {
            let labels = json!({labels::MANAGED_BY: labels::PRODUCT, labels::COMPONENT: Controller::Manifestwork.name()});
            let addon = json!({
                "apiVersion": ManagedClusterAddOn::api_version(&()),
                "kind": ManagedClusterAddOn::kind(&()),
                "metadata": {"name": NAME, "labels": labels},
                "spec": {},
            });
            addons.create(&PostParams { dry_run: false, field_manager }, addon.to_string().into_bytes())
        }
    }
}
