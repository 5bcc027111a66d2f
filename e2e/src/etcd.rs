//! The one etcd of a sandbox. Each API server has its own prefix in it.

use crate::{
    objects::encode,
    pages::{http, http_get},
    process::{Process, WorkDir, free_port},
    tools::go_server,
};
use anyhow::Result;
use serde_json::json;

pub struct Etcd {
    pub port: u16,
    /// It and the API servers on it then run with stock settings.
    pub for_benchmark: bool,
    pub process: Process,
}

impl Etcd {
    pub async fn start(dir: &WorkDir, for_benchmark: bool) -> Result<Self> {
        let port = free_port()?;
        let [client, peer] = [port, free_port()?].map(|port| format!("http://127.0.0.1:{port}"));
        let mut command = go_server("etcd", for_benchmark)?;
        command.args([
            "--data-dir=etcd".to_owned(),
            format!("--listen-client-urls={client}"),
            format!("--advertise-client-urls={client}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
            format!("--quota-backend-bytes={}", 16u64 << 30),
            // It keeps this many writes in memory, and by default ten times as many as under kubeadm.
            "--snapshot-count=10000".into(),
            format!("--unsafe-no-fsync={}", !for_benchmark),
        ]);
        let mut process = dir.spawn("etcd", &mut command)?;
        process.started(async || http_get(port, "/health").await).await?;
        Ok(Self { port, for_benchmark, process })
    }

    /// Removes every key under a folder, behind the API server's back.
    pub async fn erase(&self, folder: &str) -> Result<()> {
        let range = json!({"key": encode(format!("{folder}/")), "range_end": encode(format!("{folder}0"))});
        http(self.port, "POST", "/v3/kv/deleterange", &range.to_string()).await.map(drop)
    }
}
