//! Stands in for a Service: one port that stays, and passes each connection to the next ready pod.

use anyhow::Result;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

pub struct Service {
    pub port: u16,
    endpoints: Arc<Mutex<Vec<u16>>>,
    _task: JoinSet<()>,
}

impl Service {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let endpoints = Arc::<Mutex<Vec<u16>>>::default();
        let mut task = JoinSet::new();
        task.spawn(accept(listener, endpoints.clone()));
        Ok(Self { port, endpoints, _task: task })
    }

    /// Connections that are open stay with their pod.
    pub fn set_endpoints(&self, ports: Vec<u16>) {
        *self.endpoints.lock() = ports;
    }
}

async fn accept(listener: TcpListener, endpoints: Arc<Mutex<Vec<u16>>>) {
    let mut connections = JoinSet::new();
    for turn in 0.. {
        let Ok((client, _)) = listener.accept().await else { return };
        let ports = endpoints.lock().clone();
        if !ports.is_empty() {
            connections.spawn(forward(client, ports[turn % ports.len()]));
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn forward(mut client: TcpStream, port: u16) -> Result<()> {
    let mut pod = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    pod.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut pod).await?;
    Ok(())
}
