//! Stand-ins for other people's agents. They keep the real ones' awkward habits, and are only quicker.

pub mod gateway;
mod hub_only_link_agent;
mod hub_only_work_agent;
mod issuer;
pub mod istiod;
pub mod kubelet;
mod olm;
pub mod sail;
mod token_agent;
pub mod work_agent;
mod work_summary;

use crate::{fleet::ADDON_NAMESPACE, pki::Pair, server::ApiServer};
use anyhow::Result;
use futures::{StreamExt, TryFutureExt, stream};
use hub_only_link_agent::HubOnlyLinkAgent;
use mesh_api::{link::SealingKey, names::ObjectKey};
use mesh_common::{
    client::Client,
    queue::{Next, Queue},
    watch::{Cache, Filter, Watch},
};
use mesh_model::base::{Entry, View};
use parking_lot::Mutex;
use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock, atomic::AtomicBool},
    time::Duration,
};
use tokio::{sync::RwLock, task::JoinSet};
use work_summary::WorkSummary;

pub use work_summary::{Tally, Withdrawal};

const PASSES_AT_ONCE: usize = 8;
const RETRY: Duration = Duration::from_millis(300);

/// How one cluster's agents behave.
#[derive(Clone)]
pub struct Behaviour {
    pub token_agent: bool,
    pub work_agent: bool,
    /// Where the token agent runs.
    pub namespace: String,
    /// What the token agent reports as `ca.crt`.
    pub ca: String,
    /// The longest life that the cluster grants a token.
    pub token_cap: Option<Duration>,
    /// Raising this rotates the cluster's tokens.
    pub rotations: u32,
    /// Raising this is the work agent's five-minute cycle, which alone repairs drift.
    pub resyncs: u32,
    /// The error with which a hub-only cluster refuses every manifest.
    pub refusal: Option<String>,
    /// The text that a hub-only cluster sends in place of its link agent's report.
    pub link_report: Option<String>,
    /// False for a hub-only cluster on which no replica of the link agent runs.
    pub link_agent_available: bool,
    /// How often the garbage collector deletes the orphaned `CreateOnly` object of each name, just
    /// after the work agent has created it.
    pub races_to_lose: HashMap<String, u32>,
    /// False for a work agent whose next poll is further off than any test waits. It then reports only what it
    /// watches.
    pub polls: bool,
    /// True for a work agent before OCM 1.1.
    pub applies_after_status_write: bool,
    /// False for a work agent before OCM 1.0.
    pub knows_condition_rules: bool,
    /// False for a token agent before 0.7, which rotates only when something else wakes it.
    pub has_rotation_timer: bool,
    /// False for a token agent before 0.9, which keeps the old token when `namespace` changes.
    pub mints_after_move: bool,
}

struct Cluster {
    spoke: Option<Arc<ApiServer>>,
    /// Read for the length of a pass, so that a change returns only when no older pass is left.
    behaviour: RwLock<Behaviour>,
    races_lost: Mutex<HashMap<String, u32>>,
    watches: work_agent::Watches,
    /// By namespace. A spoke runs the real ones instead.
    link_agents: Mutex<HashMap<String, Arc<Mutex<HubOnlyLinkAgent>>>>,
}

impl Cluster {
    /// The one in the namespace that this work delivers to.
    fn link_agent(&self, work: &Entry<WorkSummary>) -> Arc<Mutex<HubOnlyLinkAgent>> {
        let manifest = work.view.as_ref().and_then(|summary| summary.manifests.last());
        let namespace = manifest.map(|header| header.namespace.clone()).unwrap_or_default();
        self.link_agents.lock().entry(namespace).or_default().clone()
    }
}

/// What the stand-ins share.
struct World {
    hub: Arc<ApiServer>,
    clusters: Mutex<HashMap<String, Arc<Cluster>>>,
    credentials: Mutex<Vec<String>>,
    refusals: Mutex<Vec<String>>,
    withdrawals: Mutex<Vec<Withdrawal>>,
    errors: Mutex<BTreeMap<ObjectKey, String>>,
    refuses_issuance: AtomicBool,
}

impl World {
    fn cluster(&self, name: &str) -> Option<Arc<Cluster>> {
        self.clusters.lock().get(name).cloned()
    }
}

pub struct Agents {
    world: Arc<World>,
    works: Arc<Cache<WorkSummary>>,
    work_queue: Arc<Queue<ObjectKey>>,
    token_queue: Arc<Queue<ObjectKey>>,
    tasks: Mutex<JoinSet<()>>,
}

impl Agents {
    pub fn start(hub: &Arc<ApiServer>) -> Self {
        let world = Arc::new(World {
            hub: hub.clone(),
            clusters: Mutex::default(),
            credentials: Mutex::default(),
            refusals: Mutex::default(),
            withdrawals: Mutex::default(),
            errors: Mutex::default(),
            refuses_issuance: AtomicBool::new(false),
        });
        let work_queue = Arc::<Queue<ObjectKey>>::default();
        let works = work_summary::watch(&world, &work_queue);
        let agents = Self {
            works: works.cache.clone(),
            world,
            work_queue,
            token_queue: Arc::default(),
            tasks: Mutex::default(),
        };
        agents.follow(works);
        work_agent::start(&agents);
        token_agent::start(&agents);
        agents
    }

    pub fn add(&self, name: &str, spoke: Option<Arc<ApiServer>>) {
        static HUB_ONLY_CA: LazyLock<String> =
            LazyLock::new(|| Pair::root("hub_only").map(|ca| ca.certificate).unwrap_or_default());
        let behaviour = Behaviour {
            token_agent: true,
            work_agent: true,
            namespace: ADDON_NAMESPACE.into(),
            ca: spoke.as_ref().map_or(&*HUB_ONLY_CA, |spoke| &spoke.ca).clone(),
            token_cap: None,
            rotations: 0,
            resyncs: 0,
            refusal: None,
            link_report: None,
            link_agent_available: true,
            races_to_lose: HashMap::new(),
            polls: true,
            applies_after_status_write: false,
            knows_condition_rules: true,
            has_rotation_timer: true,
            mints_after_move: true,
        };
        let cluster = || {
            Arc::new(Cluster {
                spoke,
                behaviour: RwLock::new(behaviour),
                races_lost: Mutex::default(),
                watches: Default::default(),
                link_agents: Mutex::default(),
            })
        };
        self.world.clusters.lock().entry(name.into()).or_insert_with(cluster);
    }

    /// The cluster's agents run on this spoke from now on, as when it is built anew under its name.
    pub async fn move_to(&self, name: &str, spoke: Arc<ApiServer>) {
        self.world.clusters.lock().remove(name);
        self.add(name, Some(spoke));
        self.change(name, |agents| (agents.rotations, agents.resyncs) = (1, 1)).await;
    }

    pub async fn change(&self, name: &str, change: impl FnOnce(&mut Behaviour)) {
        if let Some(cluster) = self.world.cluster(name) {
            change(&mut *cluster.behaviour.write().await);
        }
        self.token_queue.wake(ObjectKey::global(name));
        self.works.in_namespace(name).iter().for_each(|work| self.work_queue.wake(work.meta.key.clone()));
    }

    /// The key of a hub-only cluster's link agent in this namespace.
    pub fn sealing_key(&self, cluster: &str, namespace: &str) -> Option<SealingKey> {
        self.world.cluster(cluster)?.link_agents.lock().get(namespace)?.lock().key.clone()
    }

    /// Every token and key that was made so far.
    pub fn credentials(&self) -> Vec<String> {
        self.world.credentials.lock().clone()
    }

    /// What OCM's webhook or agents would not have accepted.
    pub fn refusals(&self) -> Vec<String> {
        self.world.refusals.lock().clone()
    }

    /// Every manifest and link that has left a work so far, and was so deleted on its cluster.
    pub fn withdrawals(&self) -> Vec<Withdrawal> {
        self.world.withdrawals.lock().clone()
    }

    /// How many objects the cluster's work agent has lost to the garbage collector so far.
    pub fn races_lost(&self, name: &str) -> u32 {
        self.world.cluster(name).map_or(0, |cluster| cluster.races_lost.lock().values().sum())
    }

    /// Ends every stand-in. The link agents that a kubelet has started run on.
    pub fn stop(&self) {
        self.tasks.lock().abort_all();
    }

    pub fn tally(&self) -> Tally {
        Tally::of(&self.works.all())
    }

    pub fn last_errors(&self) -> String {
        self.world.errors.lock().iter().take(10).map(|(key, error)| format!("{key}: {error}\n")).collect()
    }

    fn follow<V: View>(&self, watch: Watch<V>) -> Arc<Cache<V>> {
        let cache = watch.cache.clone();
        let hub = Client::new(self.world.hub.client.clone(), Duration::from_secs(60));
        self.tasks.lock().spawn(watch.follow(hub, Duration::from_secs(200)));
        cache
    }

    /// Wakes `queue` with `key` of each object that changes.
    fn watch<V: View>(
        &self,
        filter: Filter,
        queue: &Arc<Queue<ObjectKey>>,
        key: fn(&ObjectKey) -> ObjectKey,
    ) -> Arc<Cache<V>> {
        let queue = queue.clone();
        self.follow(Watch::new(filter, move |old, new| {
            new.or(old).into_iter().for_each(|entry| queue.wake(key(&entry.meta.key)));
        }))
    }

    /// Runs `look` again and again, for a stand-in with so few objects that it needs no watch.
    fn poll<F>(&self, name: &str, look: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send,
    {
        let queue = Arc::<Queue<ObjectKey>>::default();
        queue.wake(ObjectKey::global(name));
        self.serve(&queue, move |_| look().map_ok(|()| Some(RETRY)));
    }

    /// Runs `pass` for each woken key. It returns when it wants to run again.
    fn serve<F>(&self, queue: &Arc<Queue<ObjectKey>>, pass: impl Fn(ObjectKey) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Option<Duration>>> + Send,
    {
        let (queue, world) = (queue.clone(), self.world.clone());
        self.tasks.lock().spawn(async move {
            let keys = stream::repeat(()).then(|()| queue.next());
            keys.for_each_concurrent(PASSES_AT_ONCE, |key| async {
                let key = key;
                let after = pass(key.clone()).await.unwrap_or_else(|error| {
                    world.errors.lock().insert(key.clone(), format!("{error:#}"));
                    Some(RETRY)
                });
                queue.done(&key, Next { after, failed: false, forget: true });
            })
            .await;
        });
    }
}

/// The time as Kubernetes writes it.
fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
