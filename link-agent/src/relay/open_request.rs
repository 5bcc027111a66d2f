//! A request counts against the limits, and in the account of the source's traffic, until it is dropped.

use super::{
    lane::Lane,
    routes::{Relay, Route},
};
use crate::upstream::Upstream;
use mesh_api::link::Failure;
use mesh_model::link_agent::outage::Attempt;
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};
use tokio::sync::OwnedSemaphorePermit;

pub struct OpenRequest {
    pub relay: Arc<Relay>,
    pub route: Arc<Route>,
    pub is_watch: bool,
    /// A watch flows from its first byte on.
    pub is_flowing: bool,
    collection: String,
    lane: Arc<Lane>,
    client: Option<Arc<Upstream>>,
    last_heard: Instant,
    _of_lane: OwnedSemaphorePermit,
}

impl OpenRequest {
    pub fn admit(relay: &Arc<Relay>, route: &Arc<Route>, collection: &str, is_watch: bool) -> Option<Self> {
        let with_room =
            |lane: &Arc<Lane>| Some((lane.clone(), lane.permits.clone().try_acquire_owned().ok()?));
        let (lane, permit) = route.lanes.iter().find_map(with_room)?;
        let others = relay.open_requests.fetch_add(1, Relaxed);
        route.open_requests.inc();
        let open = Self {
            relay: relay.clone(),
            route: route.clone(),
            is_watch,
            is_flowing: false,
            collection: collection.into(),
            lane,
            client: None,
            last_heard: Instant::now(),
            _of_lane: permit,
        };
        (others < relay.max_requests()).then_some(open)
    }

    pub fn client(&mut self) -> Result<Arc<Upstream>, Failure> {
        let client =
            self.lane.client(&self.route.access.endpoint, &self.relay.namespace, &self.relay.dialer)?;
        Ok(self.client.insert(client).clone())
    }

    pub fn hears(&mut self) {
        self.last_heard = Instant::now();
        if self.is_watch && !std::mem::replace(&mut self.is_flowing, true) {
            self.route.traffic.lock().watch_flows(&self.collection);
        }
    }

    /// The source was there until now, however long ago it last sent something.
    pub fn note_reset(&mut self) {
        self.last_heard = Instant::now();
    }

    /// A connection that hangs, or that leads to a broken backend of a load balancer, is not used again.
    pub fn fails(&self, failure: Failure) {
        let attempt = Attempt { began: self.last_heard, ended: Instant::now() };
        self.route.traffic.lock().fails(&self.collection, failure, attempt);
        if let (Some(client), Failure::Timeout | Failure::Stalled | Failure::ServerError) =
            (&self.client, failure)
        {
            self.lane.discard(client);
        }
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.relay.open_requests.fetch_sub(1, Relaxed);
        self.route.open_requests.dec();
        if self.is_flowing {
            self.route.traffic.lock().flowing_watch_ends(Instant::now());
        }
    }
}
