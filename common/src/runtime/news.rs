//! News about clusters waits here to become passes, since a watch has locked a cache that is needed for that.

use mesh_model::members::affected::ClusterNews;
use parking_lot::Mutex;
use std::collections::BTreeSet;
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

    /// Waits until there is news.
    pub async fn take(&self) -> BTreeSet<ClusterNews> {
        self.added.notified().await;
        std::mem::take(&mut *self.unread.lock())
    }
}
