//! An admission webhook that takes each request and never answers.

use anyhow::Result;
use rustls::{ServerConfig, ServerConnection, crypto::ring, pki_types::PrivatePkcs8KeyDer};
use std::{
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};
use tokio::{
    net::TcpListener,
    sync::Notify,
    task::{JoinSet, spawn_blocking},
};

pub struct HangingWebhook {
    pub url: String,
    /// In PEM.
    pub certificate: String,
    calls: Arc<AtomicUsize>,
    failing: Arc<Notify>,
    task: JoinSet<Result<()>>,
}

impl HangingWebhook {
    #[allow(deprecated, reason = "ring is the provider that kube uses")]
    pub async fn start() -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
        let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key.into())?);
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut webhook = Self {
            url: format!("https://{}/", listener.local_addr()?),
            certificate: identity.cert.pem(),
            calls: Arc::default(),
            failing: Arc::default(),
            task: JoinSet::new(),
        };
        let (calls, failing) = (webhook.calls.clone(), webhook.failing.clone());
        webhook.task.spawn(async move {
            tokio::select! {
                result = hang(&listener, config, &calls) => result?,
                () = failing.notified() => {}
            }
            // The port stays ours, so that the hub never calls whoever would get it next.
            loop {
                listener.accept().await?;
            }
        });
        Ok(webhook)
    }

    /// How many calls it has left hanging so far.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    /// Hangs up on the calls that are waiting, and on every later one.
    pub fn fail(&self) {
        self.failing.notify_one();
    }
}

async fn hang(listener: &TcpListener, config: Arc<ServerConfig>, calls: &AtomicUsize) -> Result<()> {
    let mut waiting = Vec::new();
    loop {
        let stream = listener.accept().await?.0.into_std()?;
        let config = config.clone();
        if let Ok(stream) = spawn_blocking(move || shake_hands(stream, config)).await? {
            waiting.push(stream);
            calls.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// Without a handshake, an API server gives up after ten seconds whatever the webhook's timeout is.
fn shake_hands(mut stream: TcpStream, config: Arc<ServerConfig>) -> Result<TcpStream> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    ServerConnection::new(config)?.complete_io(&mut stream)?;
    Ok(stream)
}
