//! Watches our add-on in OCM, and the configurations that it names.

mod writes;

use mesh_api::ObjectKey;
use mesh_api::ocm::addon::NAME;
use mesh_common::{
    queue::Queue,
    runtime::Runtime,
    watch::{Cache, Filter, Watch},
};
use mesh_model::base::Entry;
use mesh_model::base::ocm::addon::{AddonConfig, Addons, ClusterAddon, HubAddon};
use std::sync::Arc;

#[derive(Clone)]
pub struct AddonCaches {
    on_hub: Arc<Cache<HubAddon>>,
    of_clusters: Arc<Cache<ClusterAddon>>,
    configs: Arc<Cache<AddonConfig>>,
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
}

fn named_configs(addon: Option<&Entry<ClusterAddon>>) -> [Option<&ObjectKey>; 2] {
    let addon = addon.and_then(|addon| addon.view.as_deref());
    addon.map_or([None, None], |addon| [addon.config.as_ref(), addon.reported_config.as_ref()])
}
