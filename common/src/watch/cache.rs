//! The store behind a watch. Our own writes go into it too, ordered by resourceVersion, so that a
//! pass never acts on a view older than the last one's writes.

use super::{Entry, View};
use crate::{
    apply::Applied,
    names::{MeshKey, ObjectKey},
};
use kube::Resource;
use parking_lot::Mutex;
use serde_json::Value;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};
use tokio::sync::{Notify, watch};

pub(super) type Entries<V> = BTreeMap<ObjectKey, Arc<Entry<V>>>;
pub(super) type Inspector = Box<dyn Fn(&Value) -> Applied + Send + Sync>;
pub(super) type Listener<V> = Box<dyn Fn(Option<&Entry<V>>, Option<&Entry<V>>) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// Not listed yet, or cut off from the hub.
    Behind,
    Current,
    /// An optional kind whose CRD is not installed.
    Absent,
}

pub struct Cache<V> {
    state: Mutex<State<V>>,
    inspect: Option<Inspector>,
    on_change: Listener<V>,
    pub(super) fill: watch::Sender<Fill>,
    pub(super) recheck: Notify,
}

struct State<V> {
    entries: Entries<V>,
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
        let state = State {
            entries: Entries::new(),
            by_mesh: HashMap::new(),
            watched: 0,
            deleted: HashSet::new(),
            written_while_listing: None,
        };
        let fill = watch::Sender::new(Fill::Behind);
        Self { state: Mutex::new(state), inspect, on_change, fill, recheck: Notify::new() }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Arc<Entry<V>>> {
        self.state.lock().entries.get(key).cloned()
    }

    /// Sorted by key.
    pub fn all(&self) -> Vec<Arc<Entry<V>>> {
        self.state.lock().entries.values().cloned().collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<Entry<V>>> {
        let state = self.state.lock();
        let from = state.entries.range(ObjectKey::namespaced(namespace, "")..);
        from.take_while(|(key, _)| key.namespace() == namespace).map(|(_, entry)| entry.clone()).collect()
    }

    /// The objects that are labelled with this mesh, sorted by key.
    pub fn of_mesh(&self, mesh: &MeshKey) -> Vec<Arc<Entry<V>>> {
        let state = self.state.lock();
        let mut entries: Vec<_> =
            state.by_mesh.get(mesh).into_iter().flat_map(HashMap::values).cloned().collect();
        entries.sort_unstable_by(|a, b| a.meta.key.cmp(&b.meta.key));
        entries
    }

    pub fn fill(&self) -> watch::Receiver<Fill> {
        self.fill.subscribe()
    }

    /// Whether an optional kind is installed. If not, asking makes the watch look again, so a hub
    /// that has no use for the kind is never polled for it.
    pub fn is_installed(&self) -> bool {
        let absent = *self.fill.borrow() == Fill::Absent;
        if absent {
            self.recheck.notify_one();
        }
        !absent
    }

    pub fn decode(&self, object: &Value) -> Option<Entry<V>> {
        let mut entry = Entry::decode(object)?;
        if let Some(inspect) = &self.inspect {
            entry.applied = inspect(object);
        }
        Some(entry)
    }

    /// Takes the server's answer to one of our writes, and returns the newest state known.
    pub fn record_write(&self, entry: Entry<V>) -> Arc<Entry<V>> {
        let mut state = self.state.lock();
        if entry.version <= state.watched {
            drop(state);
            return self.get(&entry.meta.key).unwrap_or_else(|| Arc::new(entry));
        }
        if let Some(written) = &mut state.written_while_listing {
            written.insert(entry.meta.key.clone());
        }
        self.put(&mut state, entry)
    }

    pub fn record_delete(&self, entry: &Entry<V>) {
        let mut state = self.state.lock();
        if state.entries.get(&entry.meta.key).is_some_and(|held| held.meta.uid == entry.meta.uid) {
            state.deleted.insert(entry.meta.uid.clone());
            self.set(&mut state, &entry.meta.key, None);
        }
    }

    pub(super) fn watched_change(&self, entry: Entry<V>) {
        let mut state = self.state.lock();
        state.watched = state.watched.max(entry.version);
        if !state.deleted.contains(&entry.meta.uid) {
            self.put(&mut state, entry);
        }
    }

    pub(super) fn watched_delete(&self, entry: &Entry<V>) {
        let mut state = self.state.lock();
        state.watched = state.watched.max(entry.version);
        state.deleted.remove(&entry.meta.uid);
        if state.entries.get(&entry.meta.key).is_some_and(|held| held.version <= entry.version) {
            self.set(&mut state, &entry.meta.key, None);
        }
    }

    pub(super) fn begin_list(&self) {
        self.state.lock().written_while_listing = Some(HashSet::new());
    }

    /// Shares the cached entry where the list agrees with it, so that a relist does not double memory.
    pub(super) fn listed(&self, mut entry: Entry<V>) -> Arc<Entry<V>> {
        match self.get(&entry.meta.key).filter(|held| held.meta.uid == entry.meta.uid) {
            Some(held) if held.version == entry.version => return held,
            Some(held) => entry.first_seen = held.first_seen,
            None => {}
        }
        Arc::new(entry)
    }

    /// Swaps a whole list in, and reports each difference, also what vanished during a gap.
    pub(super) fn finish_list(&self, mut listed: Entries<V>, version: u64) {
        let mut state = self.state.lock();
        for key in state.written_while_listing.take().unwrap_or_default() {
            if let Some(newer) = state.entries.get(&key).filter(|held| held.version > version) {
                listed.insert(key, newer.clone());
            }
        }
        let deleted = std::mem::take(&mut state.deleted);
        listed.retain(|_, entry| {
            !(deleted.contains(&entry.meta.uid) && state.deleted.insert(entry.meta.uid.clone()))
        });
        let vanished: Vec<_> =
            state.entries.keys().filter(|key| !listed.contains_key(key)).cloned().collect();
        for key in vanished {
            self.set(&mut state, &key, None);
        }
        for (key, entry) in listed {
            self.set(&mut state, &key, Some(entry));
        }
        state.watched = version;
    }

    fn put(&self, state: &mut State<V>, mut entry: Entry<V>) -> Arc<Entry<V>> {
        match state.entries.get(&entry.meta.key) {
            Some(held) if held.version >= entry.version => return held.clone(),
            Some(held) if held.meta.uid == entry.meta.uid => entry.first_seen = held.first_seen,
            _ => {}
        }
        let entry = Arc::new(entry);
        self.set(state, &entry.meta.key, Some(entry.clone()));
        entry
    }

    fn set(&self, state: &mut State<V>, key: &ObjectKey, new: Option<Arc<Entry<V>>>) {
        let old = match &new {
            Some(new) => state.entries.insert(key.clone(), new.clone()),
            None => state.entries.remove(key),
        };
        if let Some(old) = &old
            && let Some(mesh) = old.meta.mesh()
            && let Some(index) = state.by_mesh.get_mut(&mesh)
        {
            index.remove(&old.meta.uid);
            if index.is_empty() {
                state.by_mesh.remove(&mesh);
            }
        }
        if let Some(new) = &new
            && let Some(mesh) = new.meta.mesh()
        {
            state.by_mesh.entry(mesh).or_default().insert(new.meta.uid.clone(), new.clone());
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
    use crate::ocm::cluster::Binding;
    use serde_json::json;

    type Changes = Arc<Mutex<Vec<(Option<u64>, Option<u64>)>>>;

    fn cache() -> (Cache<Binding>, Changes) {
        let changes = Changes::default();
        let seen = changes.clone();
        let listener: Listener<Binding> =
            Box::new(move |old, new| seen.lock().push((old.map(|it| it.version), new.map(|it| it.version))));
        (Cache::new(None, listener), changes)
    }

    fn entry(name: &str, version: u64, set: &str) -> Entry<Binding> {
        let metadata = json!({"name": name, "uid": name, "resourceVersion": version.to_string()});
        Entry::decode(&json!({"metadata": metadata, "spec": {"clusterSet": set}})).unwrap()
    }

    fn versions(cache: &Cache<Binding>) -> Vec<u64> {
        cache.all().iter().map(|entry| entry.version).collect()
    }

    fn list(entries: Vec<Entry<Binding>>) -> Entries<Binding> {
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
        cache.finish_list(list(vec![entry("a", 1, "x"), entry("b", 2, "x")]), 2);
        cache.begin_list();
        cache.record_write(entry("c", 9, "x"));
        changes.lock().clear();
        cache.finish_list(list(vec![entry("a", 1, "x")]), 8);
        assert_eq!(versions(&cache), [1, 9]);
        assert_eq!(*changes.lock(), [(Some(2), None)]);
    }

    #[test]
    fn a_relist_after_a_restore_goes_back_in_time() {
        let (cache, _) = cache();
        cache.record_write(entry("a", 90, "x"));
        cache.begin_list();
        cache.finish_list(list(vec![entry("a", 3, "y")]), 4);
        cache.watched_change(entry("a", 5, "z"));
        assert_eq!(versions(&cache), [5]);
    }
}
