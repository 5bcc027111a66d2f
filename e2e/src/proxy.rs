//! A TCP proxy that can go silent without closing, as a broken load balancer does.

use anyhow::Result;
use parking_lot::Mutex;
use std::{future::pending, sync::Arc};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::JoinSet,
};

/// The number of bytes from the server after which one connection stalls.
type StallAfter = Arc<Mutex<Option<usize>>>;

pub struct Proxy {
    pub port: u16,
    silent: watch::Sender<bool>,
    stall_after: StallAfter,
    _task: JoinSet<()>,
}

impl Proxy {
    pub async fn to(upstream: u16) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let (silent, is_silent) = watch::channel(false);
        let stall_after = StallAfter::default();
        let limit = stall_after.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, upstream, is_silent.clone(), limit.clone()));
            }
        });
        Ok(Self { port, silent, stall_after, _task: task })
    }

    /// Connections that were open during the silence stay open and dead for good.
    pub fn set_silent(&self, silent: bool) {
        self.silent.send_replace(silent);
    }

    /// The connections that are open stay so, and dead for good. New ones work.
    pub fn mute_open_connections(&self) {
        self.silent.send_modify(|_| {});
    }

    /// The first connection to bring this many more bytes from the server stays open and dead for good.
    /// TLS hides what a connection is for, so a test picks out one watch by sending a large object.
    pub fn stall_one_connection_after(&self, bytes: usize) {
        *self.stall_after.lock() = Some(bytes);
    }

    pub fn is_waiting_to_stall(&self) -> bool {
        self.stall_after.lock().is_some()
    }
}

async fn forward(
    mut client: TcpStream,
    upstream: u16,
    mut silent: watch::Receiver<bool>,
    stall_after: StallAfter,
) -> Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, to_client) = client.split();
    let (from_server, mut to_server) = server.split();
    if *silent.borrow_and_update() {
        return pending().await;
    }
    tokio::select! {
        biased;
        _ = silent.changed() => {}
        _ = copy(&mut from_client, &mut to_server) => return Ok(()),
        result = forward_answers(from_server, to_client, stall_after) => return result,
    }
    pending().await
}

async fn forward_answers(
    mut server: ReadHalf<'_>,
    mut client: WriteHalf<'_>,
    stall_after: StallAfter,
) -> Result<()> {
    let mut buffer = vec![0; 16_384];
    let mut counted = 0;
    loop {
        let length = server.read(&mut buffer).await?;
        if length == 0 {
            return Ok(());
        }
        if stall_after.lock().is_some() {
            counted += length;
        }
        let stalls = stall_after.lock().take_if(|limit| counted >= *limit).is_some();
        if stalls {
            return pending().await;
        }
        client.write_all(&buffer[..length]).await?;
    }
}
