//! Bounds what a cluster can make a controller keep, by labelling Secrets in its hub namespace as ones that we watch.

use super::cache::AnyCache;
use mesh_api::ObjectKey;
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc};

/// Bytes of JSON in one namespace, of objects that nothing of ours has asked for.
const BUDGET: usize = 8 << 20;
/// So the budget has room for the 500 CAs of a mesh that was just deleted, and for few more objects than that.
const LEAST_COST: usize = 16 << 10;

pub struct Ration {
    /// Each of these objects asks for the watched object that has its key.
    pub requests: Arc<dyn AnyCache>,
    /// By namespace and name. Others are kept too, since an answer can be seen before its request, or after it has gone.
    costs: Mutex<HashMap<String, HashMap<String, usize>>>,
}

impl Ration {
    pub fn new(requests: Arc<dyn AnyCache>) -> Self {
        Self { requests, costs: Mutex::default() }
    }

    pub fn admits(&self, key: &ObjectKey, bytes: usize) -> bool {
        self.forget(key);
        if self.requests.has(key) {
            return true;
        }
        let (mut costs, cost) = (self.costs.lock(), bytes.max(LEAST_COST));
        let others = costs.entry(key.namespace().into()).or_default();
        let has_room = others.values().sum::<usize>() + cost <= BUDGET;
        if has_room {
            others.insert(key.name.clone(), cost);
        }
        has_room
    }

    pub fn forget(&self, key: &ObjectKey) {
        if let Some(others) = self.costs.lock().get_mut(key.namespace()) {
            others.remove(&key.name);
        }
    }

    pub fn forget_all(&self) {
        self.costs.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watch::{Filter, Watch};
    use mesh_model::base::{Account, Entry};

    #[test]
    fn one_namespace_has_a_budget_and_a_requested_object_needs_none() {
        let requests = Watch::<Account>::new(Filter::default(), |_, _| {}).cache;
        requests.watched_change(Entry::placeholder(ObjectKey::namespaced("a", "requested")));
        let ration = Ration::new(requests);
        let admits =
            |namespace, name: &str, bytes| ration.admits(&ObjectKey::namespaced(namespace, name), bytes);

        assert_eq!((0..1000).filter(|index| admits("a", &index.to_string(), 1)).count(), 512);
        assert!(admits("a", "requested", 1 << 20) && admits("b", "0", 1 << 20) && admits("a", "0", 1));
        assert!(!admits("a", "0", 1 << 20), "an object that grows is judged again");
        assert!(admits("a", "999", 1));
    }
}
