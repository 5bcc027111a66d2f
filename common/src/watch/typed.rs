//! A watch that keeps a [`Cache`] of one kind filled.

use super::{
    cache::{ByKey, Cache, CacheState},
    follow::{Filter, Follower, Sink},
};
use crate::{
    client::{Client, requests},
    json,
};
use kube::Resource;
use mesh_api::Controller;
use mesh_model::base::{Entry, Managed, View, object::Applied};
use serde_json::Value;
use std::{sync::Arc, time::Duration};

pub struct Watch<V> {
    filter: Filter,
    /// The HTTP statuses that mean that the hub has no such objects for us.
    absent_on: &'static [u16],
    pub cache: Arc<Cache<V>>,
}

impl<V: Managed> Watch<V> {
    /// A watch whose entries also know what `controller` has applied to them.
    pub fn applied_by(
        controller: Controller,
        filter: Filter,
        on_change: impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + Send + Sync + 'static,
    ) -> Self {
        let manager = controller.manager();
        let inspect = Box::new(move |object: &Value| Applied::of::<V::Body>(object, &manager));
        Self { filter, absent_on: &[], cache: Arc::new(Cache::new(Some(inspect), Box::new(on_change))) }
    }
}

impl<V: View> Watch<V> {
    /// `on_change` gets the old and the new state. It runs under the cache's lock, so it must not read this cache.
    pub fn new(
        filter: Filter,
        on_change: impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + Send + Sync + 'static,
    ) -> Self {
        Self { filter, absent_on: &[], cache: Arc::new(Cache::new(None, Box::new(on_change))) }
    }

    /// Lets the passes run even if the kind's CRD is not installed.
    pub fn optional(self) -> Self {
        Self { absent_on: &[404], ..self }
    }

    /// Lets the passes run even without the right to watch, so nothing may depend on the kind.
    pub fn dispensable(self) -> Self {
        Self { absent_on: &[403, 404], ..self }
    }

    /// The request that lists the watched objects, which tells this watch from the process's other watches.
    pub fn name(&self) -> String {
        self.follower().list_call().map(|request| request.uri().to_string()).unwrap_or_default()
    }

    /// Runs for ever. The server ends each watch after `period`.
    pub async fn follow(self, client: Client, period: Duration) {
        loop {
            tokio::select! {
                // This branch comes first, so that a watch that is being replaced cannot call the cache current.
                biased;
                () = self.cache.must_relist.notified() => {}
                () = self.follow_from_a_list(&client, period) => {}
            }
        }
    }

    async fn follow_from_a_list(&self, client: &Client, period: Duration) {
        let mut has_warned = false;
        loop {
            let error = self.follower().follow(client, period, &*self.cache).await;
            if error.code() == Some(403) && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(kind = %V::Object::plural(&()), %error, "cannot watch; going on without it");
            }
            self.cache.replace_all(ByKey::new(), 0);
            self.cache.set_state(CacheState::Absent);
            self.cache.recheck.notified().await;
        }
    }

    fn follower(&self) -> Follower {
        Follower {
            requests: requests::<V::Object>(self.filter.namespace.as_deref()),
            filter: self.filter.clone(),
            page: V::PAGE,
            metadata_only: false,
            absent_on: self.absent_on,
        }
    }
}

impl<V: View> Sink for Cache<V> {
    type List = ByKey<V>;

    fn begin_list(&self) -> ByKey<V> {
        self.note_list_began();
        ByKey::new()
    }

    fn add_listed(&self, list: &mut ByKey<V>, object: &str) -> Option<()> {
        let entry = self.listed(self.decode(&json::object(object)?)?);
        list.insert(entry.meta.key.clone(), entry);
        Some(())
    }

    fn finish_list(&self, list: ByKey<V>, version: u64) {
        self.replace_all(list, version);
    }

    fn change(&self, object: &str, is_deleted: bool) -> Option<u64> {
        let entry = self.decode(&json::object(object)?)?;
        let version = entry.version;
        if is_deleted {
            self.watched_delete(&entry)
        } else {
            self.watched_change(entry)
        }
        Some(version)
    }

    fn set_state(&self, state: CacheState) {
        self.state.send_replace(state);
    }
}
