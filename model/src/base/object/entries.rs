//! Objects of one kind, sorted by key.

use super::entry::Entry;
use mesh_api::ObjectKey;
use std::{ops::Deref, sync::Arc};

pub struct Entries<V>(Vec<Arc<Entry<V>>>);

impl<V> Entries<V> {
    pub fn get(&self, key: &ObjectKey) -> Option<&Arc<Entry<V>>> {
        self.0.get(self.0.binary_search_by(|entry| entry.meta.key.cmp(key)).ok()?)
    }

    pub fn in_namespace(&self, namespace: &str) -> &[Arc<Entry<V>>] {
        let start = self.0.partition_point(|entry| entry.meta.key.namespace() < namespace);
        let end = self.0.partition_point(|entry| entry.meta.key.namespace() <= namespace);
        &self.0[start..end]
    }
}

impl<V> FromIterator<Arc<Entry<V>>> for Entries<V> {
    /// Of two entries with one key, the first stays.
    fn from_iter<I: IntoIterator<Item = Arc<Entry<V>>>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by(|a, b| a.meta.key.cmp(&b.meta.key));
        entries.dedup_by(|a, b| a.meta.key == b.meta.key);
        Self(entries)
    }
}

impl<V> Deref for Entries<V> {
    type Target = [Arc<Entry<V>>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<V> Default for Entries<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
