//! One of the relay's clients for a source. Over HTTP/2 it is one connection.

use super::limits::MAX_REQUESTS_PER_LANE;
use crate::upstream::Upstream;
use mesh_api::link::Failure;
use mesh_common::https::dialer::Dialer;
use mesh_model::link_agent::proof::Endpoint;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::Semaphore;

pub struct Lane {
    pub permits: Arc<Semaphore>,
    client: Mutex<Option<Arc<Upstream>>>,
}

impl Lane {
    pub fn new() -> Self {
        Self { permits: Semaphore::new(MAX_REQUESTS_PER_LANE).into(), client: Mutex::default() }
    }

    /// The same permits, for another endpoint.
    pub fn moved(&self) -> Self {
        Self { permits: self.permits.clone(), client: Mutex::default() }
    }

    pub fn client(
        &self,
        endpoint: &Endpoint,
        namespace: &str,
        dialer: &Dialer,
    ) -> Result<Arc<Upstream>, Failure> {
        let mut client = self.client.lock();
        match &*client {
            Some(client) => Ok(client.clone()),
            None => Ok(client.insert(Upstream::new(endpoint, namespace, dialer)?.into()).clone()),
        }
    }

    /// Later requests make a new connection, unless that has happened since this client was in use.
    pub fn discard(&self, failed: &Arc<Upstream>) {
        self.client.lock().take_if(|client| Arc::ptr_eq(client, failed));
    }
}
