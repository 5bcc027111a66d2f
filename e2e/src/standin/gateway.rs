//! Stands in for the address of an east-west gateway, as far as a link agent's dial can tell.

use anyhow::Result;
use parking_lot::Mutex;
use std::{collections::BTreeMap, net::Ipv4Addr};
use tokio::{net::TcpListener, task::JoinSet};

pub const PORT: u16 = 15443;

pub struct GatewayAddress {
    /// On loopback, and this stand-in's own, so that each can have the usual port.
    pub ip: Ipv4Addr,
    listeners: Mutex<BTreeMap<u16, JoinSet<()>>>,
}

impl Default for GatewayAddress {
    fn default() -> Self {
        let ip = Ipv4Addr::new(127, fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255));
        Self { ip, listeners: Mutex::default() }
    }
}

impl GatewayAddress {
    pub async fn open(&self, port: u16) -> Result<()> {
        if self.listeners.lock().contains_key(&port) {
            return Ok(());
        }
        let (listener, mut task) = (TcpListener::bind((self.ip, port)).await?, JoinSet::new());
        task.spawn(async move {
            // Like Envoy, it waits for its caller to speak.
            let mut callers = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                callers.spawn(async move { stream.peek(&mut [0]).await });
                while callers.try_join_next().is_some() {}
            }
        });
        self.listeners.lock().insert(port, task);
        Ok(())
    }

    pub fn close(&self) {
        self.listeners.lock().clear();
    }
}
