//! The store behind a watch. Our own writes go into it too, ordered by resourceVersion, so that a
//! pass never acts on a view older than the last one's writes.

use jiff::Timestamp;
use kube::Resource;
use mesh_api::{MeshKey, ObjectKey};
use mesh_model::base::{Entries, Entry, View, object::Applied};
use parking_lot::Mutex;
use serde_json::Value;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};
use tokio::sync::{Notify, watch};

pub(super) type ByKey<V> = BTreeMap<ObjectKey, Arc<Entry<V>>>;
pub(super) type Inspector = Box<dyn Fn(&Value) -> Applied + Send + Sync>;
pub(super) type Listener<V> = Box<dyn Fn(Option<&Entry<V>>, Option<&Entry<V>>) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheState {
    /// The cache is not listed yet, or is cut off from the hub.
    Behind,
    Current,
    /// The kind is optional, and its CRD is not installed.
    Absent,
}

pub struct Cache<V> {
    store: Mutex<Store<V>>,
    inspect: Option<Inspector>,
    on_change: Listener<V>,
    pub(super) state: watch::Sender<CacheState>,
    /// Asks whether an absent kind has been installed.
    pub(super) recheck: Notify,
    pub(super) must_relist: Notify,
}

pub trait AnyCache: Send + Sync {
    fn state(&self) -> watch::Receiver<CacheState>;

    /// Counts the cache as behind until it has listed everything again. A watch can stall unnoticed for
    /// minutes, and only a list shows all that was written before it.
    fn relist(&self);

    fn has(&self, key: &ObjectKey) -> bool;

    /// The number of cached objects, and the highest resourceVersion among them.
    fn extent(&self) -> (usize, u64);
}

pub async fn filled(cache: &dyn AnyCache) {
    // This fails only once the cache is gone, and we have borrowed it.
    let _ = cache.state().wait_for(|state| *state != CacheState::Behind).await;
}

impl<V: View> AnyCache for Cache<V> {
    fn state(&self) -> watch::Receiver<CacheState> {
        self.state.subscribe()
    }

    fn relist(&self) {
        self.state.send_replace(CacheState::Behind);
        self.must_relist.notify_one();
    }

    fn has(&self, key: &ObjectKey) -> bool {
        self.store.lock().entries.contains_key(key)
    }

    fn extent(&self) -> (usize, u64) {
        let store = self.store.lock();
        (store.entries.len(), store.entries.values().map(|entry| entry.version).max().unwrap_or_default())
    }
}

struct Store<V> {
    entries: ByKey<V>,
    by_mesh: HashMap<MeshKey, HashMap<String, Arc<Entry<V>>>>,
    /// How far the watch has come. It has the last word on everything up to here.
    watched: u64,
    /// UIDs that we deleted, until the watch agrees.
    deleted: HashSet<String>,
    /// What we wrote since the running list began, which that list may not show.
    written_while_listing: Option<HashSet<ObjectKey>>,
}

impl<V: View> Cache<V> {
    pub(super) fn new(inspect: Option<Inspector>, on_change: Listener<V>) -> Self {
        let store = Store {
            entries: ByKey::new(),
            by_mesh: HashMap::new(),
            watched: 0,
            deleted: HashSet::new(),
            written_while_listing: None,
        };
        let state = watch::Sender::new(CacheState::Behind);
        Self {
            store: Mutex::new(store),
            inspect,
            on_change,
            state,
            recheck: Notify::new(),
            must_relist: Notify::new(),
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Arc<Entry<V>>> {
        self.store.lock().entries.get(key).cloned()
    }

    pub fn all(&self) -> Entries<V> {
        self.store.lock().entries.values().cloned().collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<Entry<V>>> {
        let store = self.store.lock();
        let from = store.entries.range(ObjectKey::namespaced(namespace, "")..);
        from.take_while(|(key, _)| key.namespace() == namespace).map(|(_, entry)| entry.clone()).collect()
    }

    /// The objects that are labelled with this mesh.
    pub fn of_mesh(&self, mesh: &MeshKey) -> Entries<V> {
        self.store.lock().by_mesh.get(mesh).into_iter().flat_map(HashMap::values).cloned().collect()
    }

    /// The meshes that any object is labelled with.
    pub fn meshes(&self) -> Vec<MeshKey> {
        self.store.lock().by_mesh.keys().cloned().collect()
    }

    /// Whether an optional kind is installed. If not, asking makes the watch look again, so a hub
    /// that has no use for the kind is never polled for it.
    pub fn is_installed(&self) -> bool {
        let absent = *self.state.borrow() == CacheState::Absent;
        if absent {
            self.recheck.notify_one();
        }
        !absent
    }

    pub fn decode(&self, object: &Value) -> Option<Entry<V>> {
        let mut entry = Entry::decode(object, Timestamp::now())?;
        if let Some(inspect) = &self.inspect {
            entry.applied = inspect(object);
        }
        Some(entry)
    }

    /// Takes the server's answer to one of our writes, and returns the newest state known.
    pub fn record_write(&self, entry: Entry<V>) -> Arc<Entry<V>> {
        let mut store = self.store.lock();
        if entry.version <= store.watched {
            drop(store);
            return self.get(&entry.meta.key).unwrap_or_else(|| Arc::new(entry));
        }
        if let Some(written) = &mut store.written_while_listing {
            written.insert(entry.meta.key.clone());
        }
        self.put(&mut store, entry)
    }

    pub fn record_delete(&self, entry: &Entry<V>) {
        let mut store = self.store.lock();
        if store.entries.get(&entry.meta.key).is_some_and(|cached| cached.meta.uid == entry.meta.uid) {
            store.deleted.insert(entry.meta.uid.clone());
            self.set(&mut store, &entry.meta.key, None);
        }
    }

    pub(super) fn watched_change(&self, entry: Entry<V>) {
        let mut store = self.store.lock();
        store.watched = store.watched.max(entry.version);
        if !store.deleted.contains(&entry.meta.uid) {
            self.put(&mut store, entry);
        }
    }

    pub(super) fn watched_delete(&self, entry: &Entry<V>) {
        let mut store = self.store.lock();
        store.watched = store.watched.max(entry.version);
        store.deleted.remove(&entry.meta.uid);
        if store.entries.get(&entry.meta.key).is_some_and(|cached| cached.version <= entry.version) {
            self.set(&mut store, &entry.meta.key, None);
        }
    }

    pub(super) fn note_list_began(&self) {
        self.store.lock().written_while_listing = Some(HashSet::new());
    }

    /// Shares the cached entry where the list agrees with it, so that a relist does not double memory.
    pub(super) fn listed(&self, mut entry: Entry<V>) -> Arc<Entry<V>> {
        match self.get(&entry.meta.key).filter(|cached| cached.meta.uid == entry.meta.uid) {
            Some(cached) if cached.version == entry.version => return cached,
            Some(cached) => entry.first_seen = cached.first_seen,
            None => {}
        }
        Arc::new(entry)
    }

    /// Swaps a whole list in, and reports each difference, also what vanished during a gap.
    pub(super) fn replace_all(&self, mut listed: ByKey<V>, version: u64) {
        let mut store = self.store.lock();
        for key in store.written_while_listing.take().unwrap_or_default() {
            if let Some(newer) = store.entries.get(&key).filter(|cached| cached.version > version) {
                listed.insert(key, newer.clone());
            }
        }
        // The list may still show what we deleted since it began. The watch will bring those deletions.
        let deleted = std::mem::take(&mut store.deleted);
        for (_, entry) in listed.extract_if(.., |_, entry| deleted.contains(&entry.meta.uid)) {
            store.deleted.insert(entry.meta.uid.clone());
        }
        let vanished: Vec<_> =
            store.entries.keys().filter(|key| !listed.contains_key(key)).cloned().collect();
        for key in vanished {
            self.set(&mut store, &key, None);
        }
        for (key, entry) in listed {
            self.set(&mut store, &key, Some(entry));
        }
        store.watched = version;
    }

    fn put(&self, store: &mut Store<V>, mut entry: Entry<V>) -> Arc<Entry<V>> {
        match store.entries.get(&entry.meta.key) {
            Some(cached) if cached.version >= entry.version => return cached.clone(),
            Some(cached) if cached.meta.uid == entry.meta.uid => entry.first_seen = cached.first_seen,
            _ => {}
        }
        let entry = Arc::new(entry);
        self.set(store, &entry.meta.key, Some(entry.clone()));
        entry
    }

    fn set(&self, store: &mut Store<V>, key: &ObjectKey, new: Option<Arc<Entry<V>>>) {
        let old = match &new {
            Some(new) => store.entries.insert(key.clone(), new.clone()),
            None => store.entries.remove(key),
        };
        if let Some(old) = &old
            && let Some(mesh) = old.meta.mesh()
            && let Some(index) = store.by_mesh.get_mut(&mesh)
        {
            index.remove(&old.meta.uid);
            if index.is_empty() {
                store.by_mesh.remove(&mesh);
            }
        }
        if let Some(new) = &new
            && let Some(mesh) = new.meta.mesh()
        {
            store.by_mesh.entry(mesh).or_default().insert(new.meta.uid.clone(), new.clone());
        }
        if matches!((&old, &new), (Some(old), Some(new)) if old.reads_the_same_as(new)) {
            return;
        }
        if new.as_ref().is_some_and(|new| new.view.is_none()) {
            tracing::warn!(kind = %V::Object::kind(&()), object = %key, "cannot decode this object");
        }
        (self.on_change)(old.as_deref(), new.as_deref());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use mesh_api::ocm::cluster::Binding;
    use serde_json::json;

    type Changes = Arc<Mutex<Vec<(Option<u64>, Option<u64>)>>>;

    fn cache() -> (Cache<Binding>, Changes) {
        let changes = Changes::default();
        let seen = changes.clone();
        let listener: Listener<Binding> = Box::new(move |old, new| {
            seen.lock().push((old.map(|entry| entry.version), new.map(|entry| entry.version)))
        });
        (Cache::new(None, listener), changes)
    }

    fn entry(name: &str, version: u64, set: &str) -> Entry<Binding> {
        let metadata = json!({"name": name, "uid": name, "resourceVersion": version.to_string()});
        Entry::decode(&json!({"metadata": metadata, "spec": {"clusterSet": set}}), Timestamp::UNIX_EPOCH)
            .unwrap()
    }

    fn versions(cache: &Cache<Binding>) -> Vec<u64> {
        cache.all().iter().map(|entry| entry.version).collect()
    }

    fn list(entries: Vec<Entry<Binding>>) -> ByKey<Binding> {
        entries.into_iter().map(|entry| (entry.meta.key.clone(), Arc::new(entry))).collect()
    }

    #[test]
    fn only_changes_that_we_read_are_reported() {
        let (cache, changes) = cache();
        for (version, set) in [(1, "x"), (2, "x"), (3, "y")] {
            cache.watched_change(entry("a", version, set));
        }
        assert_eq!(*changes.lock(), [(None, Some(1)), (Some(2), Some(3))]);
    }

    #[test]
    fn a_late_event_does_not_undo_our_write_or_delete() {
        let (cache, _) = cache();
        cache.record_write(entry("a", 5, "new"));
        cache.watched_change(entry("a", 4, "old"));
        assert_eq!(versions(&cache), [5]);
        cache.record_delete(&entry("a", 5, "new"));
        cache.watched_change(entry("a", 5, "new"));
        assert!(versions(&cache).is_empty());
    }

    #[test]
    fn a_late_answer_does_not_undo_a_deletion() {
        let (cache, _) = cache();
        cache.watched_change(entry("a", 5, "x"));
        cache.watched_delete(&entry("a", 6, "x"));
        cache.record_write(entry("a", 5, "x"));
        assert!(versions(&cache).is_empty());
    }

    #[test]
    fn a_relist_reports_what_vanished_and_keeps_newer_writes() {
        let (cache, changes) = cache();
        cache.replace_all(list(vec![entry("a", 1, "x"), entry("b", 2, "x")]), 2);
        cache.note_list_began();
        cache.record_write(entry("c", 9, "x"));
        changes.lock().clear();
        cache.replace_all(list(vec![entry("a", 1, "x")]), 8);
        assert_eq!(versions(&cache), [1, 9]);
        assert_eq!(*changes.lock(), [(Some(2), None)]);
    }

    #[test]
    fn a_relist_after_a_restore_goes_back_in_time() {
        let (cache, _) = cache();
        cache.record_write(entry("a", 90, "x"));
        cache.note_list_began();
        cache.replace_all(list(vec![entry("a", 3, "y")]), 4);
        cache.watched_change(entry("a", 5, "z"));
        assert_eq!(versions(&cache), [5]);
    }
}
