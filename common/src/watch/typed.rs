//! A watch that keeps a [`Cache`] of one kind filled.

use super::ration::Ration;
use super::{
    cache::{ByKey, Cache, CacheState, filled},
    follow::{Filter, Follower, Sink},
};
use crate::{
    client::{Client, requests},
    json,
};
use kube::Resource;
use mesh_api::Controller;
use mesh_api::ObjectKey;
use mesh_model::base::{Entry, Managed, View, object::Applied};
use serde::Deserialize;
use serde_json::Value;
use std::{sync::Arc, time::Duration};

pub struct Watch<V> {
    filter: Filter,
    /// The HTTP statuses that mean that the hub has no such objects for us.
    absent_on: &'static [u16],
    ration: Option<Ration>,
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
        Self {
            filter,
            absent_on: &[],
            ration: None,
            cache: Arc::new(Cache::new(Some(inspect), Box::new(on_change))),
        }
    }
}

impl<V: View> Watch<V> {
    /// `on_change` gets the old and the new state. It runs under the cache's lock, so it must not read this cache.
    pub fn new(
        filter: Filter,
        on_change: impl Fn(Option<&Entry<V>>, Option<&Entry<V>>) + Send + Sync + 'static,
    ) -> Self {
        Self { filter, absent_on: &[], ration: None, cache: Arc::new(Cache::new(None, Box::new(on_change))) }
    }

    /// Lets the passes run even if the kind's CRD is not installed.
    pub fn optional(self) -> Self {
        Self { absent_on: &[404], ..self }
    }

    /// Lets the passes run even without the right to watch, so nothing may depend on the kind.
    pub fn dispensable(self) -> Self {
        Self { absent_on: &[403, 404], ..self }
    }

    /// For a kind of which a cluster can make any number. Those with the key of one of `requests` are always kept.
    pub fn rationed<Request: View>(self, requests: Arc<Cache<Request>>) -> Self {
        Self { ration: Some(Ration::new(requests)), ..self }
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
        if let Some(ration) = &self.ration {
            filled(&*ration.requests).await;
        }
        loop {
            let error = self.follower().follow(client, period, self).await;
            if error.code() == Some(403) && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(kind = %V::Object::plural(&()), %error, "cannot watch; going on without it");
            }
            self.cache.replace_all(ByKey::new(), 0);
            self.set_state(CacheState::Absent);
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

/// What tells an object from others, which is far cheaper to read than its labels.
#[derive(Deserialize)]
struct Head {
    metadata: HeadMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadMetadata {
    namespace: Option<String>,
    name: String,
    uid: String,
    resource_version: String,
}

impl<V: View> Watch<V> {
    /// Also returns whether the object is to be kept. One that is not has nothing but its key, UID and version.
    fn read(&self, object: &str) -> Option<(Entry<V>, bool)> {
        if let Some(ration) = &self.ration {
            let HeadMetadata { namespace, name, uid, resource_version } =
                serde_json::from_str::<Head>(object).ok()?.metadata;
            let mut entry = Entry::placeholder(ObjectKey { namespace, name });
            if !ration.admits(&entry.meta.key, object.len()) {
                (entry.meta.uid, entry.version) = (uid, resource_version.parse().ok()?);
                return Some((entry, false));
            }
        }
        Some((self.cache.decode(&json::object(object)?)?, true))
    }
}

impl<V: View> Sink for Watch<V> {
    type List = ByKey<V>;

    fn begin_list(&self) -> ByKey<V> {
        self.ration.iter().for_each(Ration::forget_all);
        self.cache.note_list_began();
        ByKey::new()
    }

    fn add_listed(&self, list: &mut ByKey<V>, object: &str) -> Option<()> {
        if let (entry, true) = self.read(object)? {
            let entry = self.cache.listed(entry);
            list.insert(entry.meta.key.clone(), entry);
        }
        Some(())
    }

    fn finish_list(&self, list: ByKey<V>, version: u64) {
        self.cache.replace_all(list, version);
    }

    fn change(&self, object: &str, is_deleted: bool) -> Option<u64> {
        let (entry, is_kept) = self.read(object)?;
        let version = entry.version;
        if is_kept && !is_deleted {
            self.cache.watched_change(entry);
        } else {
            self.ration.iter().for_each(|ration| ration.forget(&entry.meta.key));
            self.cache.watched_delete(&entry);
        }
        Some(version)
    }

    fn set_state(&self, state: CacheState) {
        self.cache.state.send_replace(state);
    }
}
