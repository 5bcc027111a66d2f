//! Turns news about clusters into passes of the meshes concerned. A watch cannot do that itself, since it holds
//! the lock of a cache that the answer needs.

use super::fleet::FleetCaches;
use crate::queue::Queue;
use mesh_api::names::MeshKey;
use mesh_model::membership::{ClusterNews, meshes_concerned};
use parking_lot::Mutex;
use std::{collections::BTreeSet, sync::Arc};
use tokio::sync::Notify;

#[derive(Default)]
pub struct News {
    unread: Mutex<BTreeSet<ClusterNews>>,
    added: Notify,
}

impl News {
    pub fn add(&self, news: impl IntoIterator<Item = ClusterNews>) {
        self.unread.lock().extend(news);
        self.added.notify_one();
    }

    /// Runs for ever.
    pub async fn wake_meshes(self: Arc<Self>, fleet: FleetCaches, queue: Arc<Queue<MeshKey>>) {
        loop {
            self.added.notified().await;
            let news = std::mem::take(&mut *self.unread.lock());
            meshes_concerned(&fleet.snapshot(), &news).into_iter().for_each(|mesh| queue.wake(mesh));
        }
    }
}
