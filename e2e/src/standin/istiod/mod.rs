//! Stands in for the multicluster part of istiod on one spoke.
//!
//! The first Secret for a cluster ID wins, and a loser is not taken up until it changes. Any change of a
//! kubeconfig's bytes rebuilds the peer, with nothing known.

mod authority;
mod connection;
mod informer;
mod installation;
mod peer;

pub use authority::{Authority, Roots};
pub use connection::Connection;
pub use installation::Installation;
pub use peer::{Denial, PeerView};

use crate::{
    check,
    objects::{decode, name},
    server::ApiServer,
    until,
};
use anyhow::{Context, Result, ensure};
use informer::{Collection, Event, Informer};
use parking_lot::Mutex;
use peer::{Peer, Reader};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::Arc,
};
use tokio::task::JoinSet;

/// A moment at which a real istiod has no endpoints of the peer with this ID.
#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    Lost(String),
    Rebuilt(String),
}

/// It stops when dropped.
pub struct Istiod {
    registry: Arc<Mutex<Registry>>,
    _task: JoinSet<()>,
}

#[derive(Default)]
struct Registry {
    own_id: String,
    control_plane: String,
    relay_port: Option<u16>,
    /// The version of each Secret that was last seen.
    versions: BTreeMap<String, Value>,
    peers: BTreeMap<String, Peer>,
    gaps: Vec<Gap>,
    denials: Arc<Mutex<BTreeSet<Denial>>>,
}

impl Istiod {
    /// Its own cluster ID is the spoke's name.
    pub async fn start(spoke: &ApiServer, control_plane: &str) -> Result<Self> {
        Self::start_at(spoke, control_plane, None).await
    }

    /// With `relay_port`, it goes to that one replica of the link agent, past their Service.
    pub async fn start_at(spoke: &ApiServer, control_plane: &str, relay_port: Option<u16>) -> Result<Self> {
        let connection = Connection::new(&fs::read_to_string(&spoke.kubeconfig)?).await?;
        let collection = Collection {
            path: format!("/api/v1/namespaces/{control_plane}/secrets"),
            selector: Some(("labelSelector", "istio/multiCluster=true")),
            is_metadata_only: false,
        };
        let registry = Arc::new(Mutex::new(Registry {
            own_id: spoke.name.clone(),
            control_plane: control_plane.into(),
            relay_port,
            ..Registry::default()
        }));
        let followed = registry.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let tell = |event| followed.lock().handle(event);
            Informer { connection: &connection, collection: &collection, tell }.run().await;
        });
        Ok(Self { registry, _task: task })
    }

    /// By cluster ID.
    pub fn peers(&self) -> BTreeMap<String, PeerView> {
        self.registry.lock().peers.iter().map(|(id, peer)| (id.clone(), peer.view.borrow().clone())).collect()
    }

    /// Waits until it has exactly these peers, all synced.
    pub async fn synced(&self, ids: &[&str]) -> Result<()> {
        until(&format!("istiod synced with exactly {ids:?}"), async || {
            let peers = self.peers();
            ensure!(peers.len() == ids.len(), "it has {:?}", peers.keys());
            for id in ids {
                let peer = peers.get(*id).with_context(|| format!("it has {:?}", peers.keys()))?;
                ensure!(peer.is_synced(), "{id} is not synced: {:?}", peer.last_error);
            }
            Ok(())
        })
        .await
    }

    /// Waits until it knows this EndpointSlice of the peer, given as `namespace/name`.
    pub async fn sees(&self, id: &str, slice: &str) -> Result<()> {
        until(&format!("istiod know {slice} of {id}"), async || {
            let peer = self.peers().remove(id).context("it has no such peer")?;
            check!(peer.endpoint_slices().contains(slice), "{:?}", peer.last_error)
        })
        .await
    }

    /// Every 401 and 403 so far, also from peers that it no longer has.
    pub fn denials(&self) -> Vec<Denial> {
        self.registry.lock().denials.lock().iter().cloned().collect()
    }

    /// In the order in which they happened.
    pub fn gaps(&self) -> Vec<Gap> {
        self.registry.lock().gaps.clone()
    }
}

impl Registry {
    fn handle(&mut self, event: Event) {
        match event {
            Event::Listed(secrets) => {
                let mut gone: Vec<_> = self.versions.keys().cloned().collect();
                gone.retain(|known| secrets.iter().all(|secret| name(secret) != known));
                gone.iter().for_each(|secret| self.delete(secret));
                secrets.iter().for_each(|secret| self.apply(secret));
            }
            Event::Applied(secret) => self.apply(&secret),
            Event::Deleted(secret) => self.delete(name(&secret)),
            Event::Failed(..) => {}
        }
    }

    fn apply(&mut self, secret: &Value) {
        let version = &secret["metadata"]["resourceVersion"];
        if self.versions.insert(name(secret).into(), version.clone()).as_ref() == Some(version) {
            return;
        }
        self.lose(|id, peer| peer.secret == name(secret) && secret["data"][id].is_null());
        for (id, encoded) in secret["data"].as_object().into_iter().flatten() {
            let kubeconfig = decode(encoded).unwrap_or_default();
            match self.peers.get(id) {
                Some(peer) if peer.secret != name(secret) || peer.kubeconfig == kubeconfig => continue,
                Some(_) => self.gaps.push(Gap::Rebuilt(id.clone())),
                None if *id == self.own_id => continue,
                None => {}
            }
            let reader = Reader {
                id: id.clone(),
                control_plane: self.control_plane.clone(),
                denials: self.denials.clone(),
                relay_port: self.relay_port,
            };
            self.peers.insert(id.clone(), reader.start(name(secret), &kubeconfig));
        }
    }

    fn delete(&mut self, secret: &str) {
        self.versions.remove(secret);
        self.lose(|_, peer| peer.secret == secret);
    }

    fn lose(&mut self, is_lost: impl Fn(&str, &Peer) -> bool) {
        let lost = self.peers.extract_if(.., |id, peer| is_lost(id, peer));
        self.gaps.extend(lost.map(|(id, _)| Gap::Lost(id)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::encode;
    use serde_json::json;

    fn secret(name: &str, version: &str, kubeconfig: &str) -> Value {
        json!({"metadata": {"name": name, "resourceVersion": version}, "data": {"east": encode(kubeconfig)}})
    }

    #[tokio::test]
    async fn the_first_secret_wins_and_only_new_bytes_rebuild_a_peer() {
        let mut registry = Registry::default();
        registry.handle(Event::Listed(vec![secret("first", "1", "a"), secret("loser", "2", "b")]));
        registry.handle(Event::Applied(secret("first", "3", "a")));
        assert_eq!(registry.gaps, []);

        registry.handle(Event::Applied(secret("first", "4", "c")));
        registry.handle(Event::Listed(vec![secret("loser", "2", "b")]));
        assert_eq!(registry.gaps, [Gap::Rebuilt("east".into()), Gap::Lost("east".into())]);
        assert!(registry.peers.is_empty());

        registry.handle(Event::Applied(secret("loser", "5", "b")));
        assert_eq!(registry.peers["east"].secret, "loser");
    }
}
