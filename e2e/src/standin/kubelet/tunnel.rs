//! Stands in for the way from an API server to its pods, which its service proxy takes.

use crate::{
    kinds::{ENDPOINTS, POD},
    server::ApiServer,
};
use anyhow::{Context, Result, ensure};
use mesh_api::publisher::NAME;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs, sync::Arc};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpStream, UnixListener, UnixStream},
    sync::watch,
    task::JoinSet,
};

/// Only the tunnel is ever asked for this address.
const POD_IP: &str = "10.244.0.2";

/// By namespace, the port on loopback that leads to the ready publishers.
type Ports = Arc<Mutex<BTreeMap<String, u16>>>;

pub struct Tunnel {
    /// A firewall drops all that the API server sends to pods.
    pub is_blocked: watch::Sender<bool>,
    ports: Ports,
    _task: JoinSet<()>,
}

impl Tunnel {
    pub fn start(spoke: &ApiServer) -> Result<Self> {
        let _ = fs::remove_file(&spoke.pod_network);
        let listener = UnixListener::bind(&spoke.pod_network)?;
        let (is_blocked, ports, mut task) = (watch::Sender::new(false), Ports::default(), JoinSet::new());
        let (blocked, known) = (is_blocked.subscribe(), ports.clone());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, known.clone(), blocked.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { is_blocked, ports, _task: task })
    }

    /// One Pod stands for all the ready publishers, since the service proxy wants a Pod behind each address.
    /// `backend` is the port that leads to them, and their spec.
    pub async fn set_endpoint(
        &self,
        spoke: &ApiServer,
        namespace: &str,
        backend: Option<(u16, &Value)>,
    ) -> Result<()> {
        if self.ports.lock().get(namespace).copied() == backend.map(|(port, _)| port) {
            return Ok(());
        }
        let (pods, endpoints) = (spoke.within(POD, namespace), spoke.within(ENDPOINTS, namespace));
        let Some((port, spec)) = backend else {
            self.ports.lock().remove(namespace);
            let _ = (endpoints.delete(NAME).await, pods.delete(NAME).await);
            return Ok(());
        };
        pods.delete(NAME).await?;
        pods.apply(&json!({"metadata": {"name": NAME}, "spec": spec})).await?;
        pods.patch_status(NAME, json!({"podIP": POD_IP, "podIPs": [{"ip": POD_IP}]})).await?;
        let address =
            json!({"ip": POD_IP, "targetRef": {"kind": "Pod", "namespace": namespace, "name": NAME}});
        let subset = json!({"addresses": [address], "ports": [{"name": "https", "port": port}]});
        endpoints.apply(&json!({"metadata": {"name": NAME}, "subsets": [subset]})).await?;
        self.ports.lock().insert(namespace.into(), port);
        Ok(())
    }
}

async fn forward(client: UnixStream, ports: Ports, mut is_blocked: watch::Receiver<bool>) -> Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        ensure!(client.read_line(&mut head).await? > 0);
    }
    let port: u16 = head.split([':', ' ']).nth(2).context("no port")?.parse()?;
    ensure!(ports.lock().values().any(|known| *known == port));
    let pass = async {
        let mut pod = TcpStream::connect(("127.0.0.1", port)).await?;
        pod.set_nodelay(true)?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        copy_bidirectional(&mut client, &mut pod).await
    };
    tokio::select! {
        biased;
        _ = is_blocked.wait_for(|is_blocked| *is_blocked) => {}
        outcome = pass => return Ok(outcome.map(drop)?),
    }
    // What was open while packets were dropped is reset once they pass again.
    Ok(is_blocked.wait_for(|is_blocked| !is_blocked).await.map(drop)?)
}
