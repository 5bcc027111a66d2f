//! A real link agent on one cluster, and a real API server as its source. All requests go to the replica that
//! leads, and so also probes.

pub mod lists;
pub mod watches;

use crate::{fleet::ready, meter::patiently};
use anyhow::{Context, Result};
use mesh_e2e::{
    Sandbox,
    mesh::Mesh,
    standin::{istiod::Connection, kubelet::Pod},
    until,
};
use serde_json::{Value, json};
use std::sync::Arc;

pub const READER: &str = "reader";
pub const SOURCE: &str = "source";

struct Link<'a> {
    mesh: Mesh<'a>,
    agent: Arc<Pod>,
    /// The remote secret's kubeconfig.
    relayed: Value,
    /// The same token, past the relay.
    direct: String,
}

impl<'a> Link<'a> {
    async fn start(sandbox: &'a Sandbox) -> Result<Self> {
        let mesh = sandbox.mesh(json!({})).await?;
        ready(&mesh).await?;
        let pods = sandbox.kubelet(READER)?.ready_pods(2).await?;
        let agent = until("a leader", async || {
            for pod in &pods {
                if pod.metric("link_up").await.is_ok() {
                    return Ok(pod.clone());
                }
            }
            anyhow::bail!("no replica has a link")
        })
        .await?;
        let relayed = mesh.remote_secrets(READER).await?.remove(SOURCE).context("no remote secret")?;
        let direct = mesh.held_by(READER).await?.remove(SOURCE).context("no token")?;
        Ok(Self { mesh, agent, relayed: serde_saphyr::from_str(&relayed)?, direct })
    }

    /// It leaves out the stand-in Service, which a real cluster has in its kernel.
    async fn through_the_relay(&self, source: &str) -> Result<Connection> {
        let mut kubeconfig = self.relayed.clone();
        let server = format!("https://127.0.0.1:{}/clusters/{source}", self.agent.relay_port);
        kubeconfig["clusters"][0]["cluster"]["server"] = server.into();
        Connection::new(&kubeconfig.to_string()).await
    }

    async fn links_work(&self, count: usize) -> Result<()> {
        patiently("every link proved", async || Ok(self.agent.metric("link_up").await? == count as f64)).await
    }
}
