//! Watches our add-on in OCM, and keeps each cluster's up to date. [`addon`] has the decisions.
//!
//! The applier is not used, since an add-on belongs to no one mesh, and someone else may have made it.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Resource, core::Request};
use mesh_api::ocm::addon::{DeploymentConfig, ManagedClusterAddOn, NAME};
use mesh_api::{Controller, ObjectKey, labels};
use mesh_common::{
    client::{Client, RequestError, requests},
    queue::{Next, Queue},
    runtime::Runtime,
    watch::{AnyCache, Cache, CacheState, Filter, Watch},
};
use mesh_model::base::ocm::addon::{Addons, ClusterAddon, HubAddon};
use mesh_model::base::{Cluster, Entry};
use mesh_model::status::addon::{self, Seen, Step};
use mesh_model::status::member_list::ListedMember;
use serde_json::json;
use std::{collections::HashMap, sync::Arc, time::Duration};

/// Lets many members' changes share a look at all clusters.
const GATHER: Duration = Duration::from_millis(500);
/// A cluster can go offline and come back without a change of its MeshMembers.
const LOOK_AGAIN: Duration = Duration::from_secs(30);
/// The rest of the process's requests are left to the works.
const MAX_IN_FLIGHT: usize = 2;

#[derive(Clone)]
pub struct AddonCaches {
    on_hub: Arc<Cache<HubAddon>>,
    of_clusters: Arc<Cache<ClusterAddon>>,
    configs: Arc<Cache<DeploymentConfig>>,
    /// Has one key, which stands for all clusters.
    pub changed: Arc<Queue<()>>,
}

impl AddonCaches {
    pub fn watch(runtime: &mut Runtime) -> Self {
        let changed = Arc::new(Queue::default());
        changed.wake(());
        let (meshes, addons) = (runtime.queue(), changed.clone());
        let on_hub = Watch::new(Filter::named(NAME), move |_, _| {
            meshes.wake_all();
            addons.wake(());
        });
        let (wake_its_meshes, addons) = (runtime.wake_on_its_cluster(), changed.clone());
        let of_clusters = Watch::<ClusterAddon>::new(Filter::named(NAME), move |old, new| {
            if named_configs(old) != named_configs(new) {
                wake_its_meshes(old, new);
            }
            addons.wake(());
        });
        let meshes = runtime.queue();
        let configs = Watch::new(Filter::default(), move |_, _| meshes.wake_all());
        Self {
            on_hub: runtime.start(on_hub.dispensable()),
            of_clusters: runtime.start(of_clusters.dispensable()),
            configs: runtime.start(configs.dispensable()),
            changed,
        }
    }

    pub fn snapshot(&self) -> Addons {
        let on_hub = self.on_hub.is_installed().then(|| self.on_hub.get(&ObjectKey::global(NAME))).flatten();
        let of_clusters =
            if self.of_clusters.is_installed() { self.of_clusters.all() } else { Default::default() };
        // A hub that lacks the kind is asked for it again only while something names one.
        let is_named =
            on_hub.as_ref().and_then(|it| it.view.as_ref()).is_some_and(|it| it.default_config.is_some())
                || of_clusters.iter().any(|addon| named_configs(Some(addon)) != [None, None]);
        let has_configs = !is_named || self.configs.is_installed();
        Addons {
            on_hub,
            of_clusters,
            configs: if has_configs { self.configs.all() } else { Default::default() },
        }
    }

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
                step => writes.push(self.write(client, name.clone(), live, step)),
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
        step: Step,
    ) -> bool {
        let is_deletion = step == Step::Delete;
        let call = call(requests::<ManagedClusterAddOn>(Some(&cluster)), live.as_deref(), step);
        match client.call(call).await {
            Ok(_) if is_deletion => live.iter().for_each(|live| self.of_clusters.record_delete(live)),
            Ok(stored) => {
                drop(self.of_clusters.decode(&stored).map(|entry| self.of_clusters.record_write(entry)))
            }
            Err(error) => {
                let has_changed_meanwhile = matches!(error.code(), Some(404 | 409));
                if !has_changed_meanwhile && error != RequestError::Stopping {
                    tracing::warn!(%error, cluster, "cannot write the ManagedClusterAddOn");
                }
                return true;
            }
        }
        false
    }
}

fn named_configs(addon: Option<&Entry<ClusterAddon>>) -> [Option<&ObjectKey>; 2] {
    let addon = addon.and_then(|addon| addon.view.as_deref());
    addon.map_or([None, None], |addon| [addon.config.as_ref(), addon.reported_config.as_ref()])
}

/// Each write holds only for the version that was judged.
fn call(addons: Request, live: Option<&Entry<ClusterAddon>>, step: Step) -> mesh_common::client::Call {
    let field_manager = Some(Controller::Manifestwork.manager());
    let resource_version = live.map(|live| live.version.to_string());
    match step {
        Step::SetStatus(status) => {
            let patch = json!({"metadata": {"resourceVersion": resource_version}, "status": status});
            let params = PatchParams { field_manager, ..PatchParams::default() };
            addons.patch_subresource("status", NAME, &params, &Patch::Merge(patch))
        }
        Step::Delete => addons.delete(
            NAME,
            &DeleteParams::default().preconditions(Preconditions { resource_version, uid: None }),
        ),
        _ => {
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
