//! What the relay knows: its identity, and a route for each last-good Secret.

use super::{
    lane::Lane,
    limits::{MAX_REQUESTS_PER_LANE, MAX_REQUESTS_PER_SOURCE, max_requests},
};
use crate::identity;
use crate::metrics::Metrics;
use mesh_api::ClusterName;
use mesh_common::https::dialer::Dialer;
use mesh_common::https::tls::TlsAcceptor;
use mesh_model::base::Entries;
use mesh_model::link_agent::{
    outage::Pace,
    proof::Access,
    request::AllowedPaths,
    secrets::{IDENTITY_NAME, LocalSecret, RelayIdentity},
    traffic::{Flows, Traffic},
};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

pub struct Relay {
    pub(super) allowed: AllowedPaths,
    pub(super) open_requests: AtomicUsize,
    /// The answers that wait for their caller to read.
    pub(super) unread: AtomicUsize,
    /// Whether this replica hears of changes to the last-good Secrets.
    pub(super) is_current: AtomicBool,
    pub(super) watch_silence: Duration,
    pub(super) metrics: Metrics,
    pub(super) namespace: String,
    pub(super) dialer: Dialer,
    pub(super) identity: Mutex<Option<(RelayIdentity, TlsAcceptor)>>,
    routes: Mutex<BTreeMap<ClusterName, Arc<Route>>>,
}

#[derive(Clone)]
pub(super) struct Route {
    pub access: Access,
    /// A request takes the first that has room.
    pub lanes: [Arc<Lane>; MAX_REQUESTS_PER_SOURCE / MAX_REQUESTS_PER_LANE],
    pub traffic: Arc<Mutex<Traffic>>,
    pub open_requests: Gauge,
    /// Ends the open requests when the source goes or moves.
    pub dropped: CancellationToken,
}

impl Relay {
    pub fn new(namespace: &str, watch_silence: Duration, dialer: Dialer, metrics: Metrics) -> Self {
        Self {
            allowed: AllowedPaths::new(namespace),
            open_requests: 0.into(),
            unread: 0.into(),
            is_current: true.into(),
            watch_silence,
            metrics,
            namespace: namespace.into(),
            dialer,
            identity: Mutex::default(),
            routes: Mutex::default(),
        }
    }

    /// A relay that is loaded stays loaded.
    pub fn is_loaded(&self) -> bool {
        self.identity.lock().is_some()
    }

    /// The identity that it serves with, which is the last usable one.
    pub fn identity(&self) -> Option<RelayIdentity> {
        self.identity.lock().as_ref().map(|(identity, _)| identity.clone())
    }

    pub fn flows(&self, pace: Pace) -> Flows {
        let (routes, now) = (self.routes.lock(), Instant::now());
        routes
            .iter()
            .filter_map(|(source, route)| Some((source.clone(), route.traffic.lock().flow(now, pace)?)))
            .collect()
    }

    pub fn load(&self, secrets: &Entries<LocalSecret>, is_current: bool) {
        self.is_current.store(is_current, Relaxed);
        let mut sources = BTreeMap::new();
        let mut identity = None;
        for secret in secrets.iter().filter_map(|entry| entry.view.as_deref()) {
            match secret {
                LocalSecret::Identity(found) => identity = found.as_ref(),
                LocalSecret::LastGood { source, access: Some(access) } => {
                    sources.insert(source, access);
                }
                _ => {}
            }
        }
        self.set_routes(&sources);
        if let Some(identity) = identity {
            self.set_identity(identity);
        }
    }

    pub(super) fn set_identity(&self, identity: &RelayIdentity) {
        let mut current = self.identity.lock();
        if current.as_ref().is_some_and(|(loaded, _)| loaded == identity) {
            return;
        }
        match identity::acceptor(identity) {
            Some(acceptor) => *current = Some((identity.clone(), acceptor)),
            None => tracing::warn!(secret = IDENTITY_NAME, "its certificate or key is unusable"),
        }
    }

    pub(super) fn set_routes(&self, sources: &BTreeMap<&ClusterName, &Access>) {
        let mut routes = self.routes.lock();
        for (source, route) in routes.extract_if(.., |source, _| !sources.contains_key(source)) {
            route.dropped.cancel();
            self.metrics.remove_route(&source);
        }
        for (&source, &access) in sources {
            let route = match routes.get(source) {
                Some(route) if route.access == *access => continue,
                Some(route) => Self::changed_route(route, access),
                None => self.new_route(source, access),
            };
            routes.insert(source.clone(), Arc::new(route));
        }
    }

    fn new_route(&self, source: &ClusterName, access: &Access) -> Route {
        Route {
            access: access.clone(),
            lanes: std::array::from_fn(|_| Lane::new().into()),
            traffic: Arc::default(),
            open_requests: self.metrics.add_route(source),
            dropped: CancellationToken::new(),
        }
    }

    /// Open watches outlive a token, so istiod sees nothing of a rotation. They do not outlive their address, where
    /// they would go on reading a cluster that was replaced, or an API server in place of the publisher.
    fn changed_route(old: &Route, access: &Access) -> Route {
        let mut route = Route { access: access.clone(), ..old.clone() };
        if access.endpoint != old.access.endpoint {
            route.lanes = route.lanes.map(|lane| lane.moved().into());
        }
        if (&access.endpoint.url, access.endpoint.via) != (&old.access.endpoint.url, old.access.endpoint.via)
        {
            std::mem::take(&mut route.dropped).cancel();
        }
        route
    }

    pub(super) fn route(&self, source: &str) -> Option<Arc<Route>> {
        self.routes.lock().get(source).cloned()
    }

    pub(super) fn max_requests(&self) -> usize {
        max_requests(self.routes.lock().len())
    }

    pub(super) fn is_own_token(&self, token: &[u8]) -> bool {
        self.identity
            .lock()
            .as_ref()
            .is_some_and(|(identity, _)| identity.token.as_bytes().ct_eq(token).into())
    }
}
