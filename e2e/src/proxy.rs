//! A TCP proxy that can go silent without closing, as a broken load balancer does.

use anyhow::Result;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

pub struct Proxy {
    pub port: u16,
    silent: watch::Sender<bool>,
    _task: JoinSet<()>,
}

impl Proxy {
    pub async fn to(upstream: u16) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let (silent, is_silent) = watch::channel(false);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, upstream, is_silent.clone()));
            }
        });
        Ok(Self { port, silent, _task: task })
    }

    /// Connections that were open during the silence stay open and dead for good.
    pub fn set_silent(&self, silent: bool) {
        self.silent.send_replace(silent);
    }
}

async fn forward(mut client: TcpStream, upstream: u16, mut silent: watch::Receiver<bool>) -> Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        _ = silent.wait_for(|silent| *silent) => {}
        _ = copy_bidirectional(&mut client, &mut server) => return Ok(()),
    }
    std::future::pending().await
}
