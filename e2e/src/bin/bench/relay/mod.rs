//! A real link agent on one cluster, and a real publisher and API server as its source. All requests go to the replica that
//! leads, and so also probes.

mod compare;
pub mod memory;
pub mod publisher;
mod readers;
pub mod services;
pub mod stalls;
pub mod watches;
mod workloads;

use crate::{fleet::ready, meter::patiently};
use anyhow::{Context, Result};
use http::Version;
use mesh_api::publisher::{NAME, proxy_path};
use mesh_e2e::{
    Sandbox,
    kinds::SECRET,
    mesh::Mesh,
    objects::decode,
    server::kubeconfig,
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
    /// What a reader speaks to the relay, and to the API server.
    protocol: Version,
    sandbox: &'a Sandbox,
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
        Ok(Self {
            mesh,
            agent,
            relayed: serde_saphyr::from_str(&relayed)?,
            protocol: Version::HTTP_2,
            sandbox,
        })
    }

    /// It leaves out the stand-in Service, which a real cluster has in its kernel.
    async fn through_the_relay(&self, source: &str) -> Result<Connection> {
        let mut kubeconfig = self.relayed.clone();
        let server = format!("https://127.0.0.1:{}/clusters/{source}", self.agent.port);
        kubeconfig["clusters"][0]["cluster"]["server"] = server.into();
        Connection::speaking(&kubeconfig.to_string(), self.protocol).await
    }

    /// As a direct remote secret does.
    async fn at_the_api_server(&self) -> Result<Connection> {
        Connection::speaking(
            &std::fs::read_to_string(&self.sandbox.spoke(SOURCE)?.kubeconfig)?,
            self.protocol,
        )
        .await
    }

    /// As a link agent does.
    async fn through_the_service_proxy(&self) -> Result<Connection> {
        let (source, token) = (self.sandbox.spoke(SOURCE)?, self.sandbox.token(SOURCE).await?);
        let mut config: Value = kubeconfig(source.port, &source.ca, &token).parse()?;
        config["clusters"][0]["cluster"]["server"] =
            (source.url() + &proxy_path(&self.mesh.control_plane)).into();
        Ok(Connection::new(&config.to_string()).await?.showing(&token))
    }

    async fn at_the_publisher(&self, publisher: &Pod) -> Result<Connection> {
        let secret = self.sandbox.spoke(SOURCE)?.within(SECRET, &self.mesh.control_plane).get(NAME).await?;
        let mut config: Value =
            kubeconfig(publisher.port, &decode(&secret["data"]["tls.crt"])?, "none").parse()?;
        config["clusters"][0]["cluster"]["tls-server-name"] = NAME.into();
        Ok(Connection::new(&config.to_string()).await?.showing(&self.sandbox.token(SOURCE).await?))
    }

    async fn links_work(&self, count: usize) -> Result<()> {
        patiently("every link proved", async || Ok(self.agent.metric("link_up").await? == count as f64)).await
    }
}
