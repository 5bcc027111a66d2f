//! A real istiod beside one spoke.

use crate::{
    Sandbox, check,
    objects::items,
    pages::http_get,
    pki::Pair,
    process::{Process, free_port},
    server::ApiServer,
    until,
};
use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore,
    crypto::ring,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::Value;
use std::{
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
};
use tokio::task::spawn_blocking;

/// What a user has built of Istio.
pub struct Build {
    pub program: PathBuf,
    crds: PathBuf,
}

impl Build {
    pub fn find(folder: &Path) -> Result<Self> {
        let find = |file| {
            folder.join(file).canonicalize().with_context(|| format!("{} has no {file}", folder.display()))
        };
        Ok(Self { program: find("pilot-discovery")?, crds: find("crd-all.gen.yaml")? })
    }

    pub async fn install_crds(&self, spoke: &ApiServer) -> Result<()> {
        spoke.kubectl(&["apply", "--server-side", "-f", &self.crds.to_string_lossy()]).await?;
        spoke
            .kubectl(&["wait", "crd", "--all", "--for=condition=Established", "--timeout=5m"])
            .await
            .map(drop)
    }
}

/// It is killed when dropped.
pub struct Istiod {
    pub view: View,
    process: Process,
    secure_port: u16,
}

/// Its debug pages.
#[derive(Clone, Copy)]
pub struct View {
    port: u16,
}

impl Istiod {
    pub async fn start(
        sandbox: &Sandbox,
        program: &Path,
        spoke: &str,
        settings: &[(&str, &str)],
    ) -> Result<Self> {
        let (port, secure_port) = (free_port()?, free_port()?);
        let mut command = Command::new(program);
        command.env_clear().envs([
            ("POD_NAMESPACE", "istio-system"),
            ("POD_NAME", "istiod-0"),
            ("CLUSTER_ID", spoke),
            // Istio may otherwise look for a cloud's metadata server.
            ("CLOUD_PLATFORM", "none"),
            ("INJECT_ENABLED", "false"),
            ("VALIDATION_ENABLED", "false"),
        ]);
        command.envs(settings.iter().copied());
        command.args(["discovery", "--ctrlz_port=0"]);
        let cluster = if spoke == sandbox.hub.name { &sandbox.hub } else { sandbox.spoke(spoke)? };
        command.arg(format!("--kubeconfig={}", cluster.kubeconfig.display()));
        command.arg(format!("--httpAddr=127.0.0.1:{port}"));
        command.arg(format!("--secureGRPCAddr=127.0.0.1:{secure_port}"));
        for flag in ["httpsAddr", "grpcAddr", "monitoringAddr"] {
            command.arg(format!("--{flag}=127.0.0.1:{}", free_port()?));
        }
        let mut process = sandbox.dir.spawn(&format!("istiod-{port}"), &mut command)?;
        process.started(async || http_get(port, "/ready").await).await?;
        Ok(Self { view: View { port }, process, secure_port })
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Waits until the peer is synced, and has an endpoint with this address.
    pub async fn sees(&self, peer: &str, address: &str) -> Result<()> {
        let look = async || {
            ensure!(self.view.has_endpoint(address).await?, "it lacks the endpoint");
            check!(self.view.is_synced(peer).await?, "{peer} is not synced")
        };
        let seen = until(&format!("istiod know {address} of {peer}"), look).await;
        seen.with_context(|| self.process.log_tail(20))
    }

    /// Connects as a workload does that trusts only this root. istiod's own certificate is from the CA in use.
    #[allow(deprecated, reason = "ring is the provider that kube uses")]
    pub async fn check_signs_under(&self, root: &Pair) -> Result<()> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(root.certificate.as_bytes())?)?;
        let mut config = ClientConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".into()];
        let mut connection = ClientConnection::new(config.into(), "istiod.istio-system.svc".try_into()?)?;
        let address = ("127.0.0.1", self.secure_port);
        spawn_blocking(move || connection.complete_io(&mut TcpStream::connect(address)?)).await??;
        Ok(())
    }

    pub fn has_logged(&self, text: &str) -> bool {
        self.process.log().contains(text)
    }

    pub fn check_nothing_was_refused(&self) -> Result<()> {
        let log = self.process.log().to_lowercase();
        let refusal = log.lines().find(|line| line.contains("forbidden") || line.contains("unauthorized"));
        check!(refusal.is_none(), "istiod was refused: {refusal:?}")
    }
}

impl View {
    pub async fn page(self, name: &str) -> Result<Value> {
        Ok(http_get(self.port, &format!("/debug/{name}")).await?.parse()?)
    }

    pub async fn has_endpoint(self, address: &str) -> Result<bool> {
        Ok(http_get(self.port, "/debug/endpointShardz").await?.contains(&format!("\"{address}\"")))
    }

    /// The gateways through which it reaches other networks.
    pub async fn gateways(self) -> Result<Vec<Value>> {
        Ok(items(&http_get(self.port, "/debug/networkz").await?.parse()?).to_vec())
    }

    pub async fn is_synced(self, peer: &str) -> Result<bool> {
        let clusters: Value = http_get(self.port, "/debug/clusterz").await?.parse()?;
        Ok(items(&clusters).iter().any(|cluster| cluster["id"] == peer && cluster["syncStatus"] == "synced"))
    }
}
