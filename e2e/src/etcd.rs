//! The one etcd of a sandbox. Each API server has its own prefix in it.

use crate::{
    objects::http_get,
    process::{Process, Workplace, free_port},
    tools::tool,
};
use anyhow::Result;
use std::process::Command;

pub struct Etcd {
    pub port: u16,
    pub process: Process,
}

impl Etcd {
    pub async fn start(place: &Workplace, durable: bool) -> Result<Self> {
        let port = free_port()?;
        let [client, peer] = [port, free_port()?].map(|port| format!("http://127.0.0.1:{port}"));
        let mut command = Command::new(tool("etcd")?);
        command.args([
            "--data-dir=etcd".to_owned(),
            format!("--listen-client-urls={client}"),
            format!("--advertise-client-urls={client}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
            format!("--quota-backend-bytes={}", 16u64 << 30),
            format!("--unsafe-no-fsync={}", !durable),
        ]);
        let mut process = place.spawn("etcd", &mut command)?;
        process.started(async || http_get(port, "/health").await).await?;
        Ok(Self { port, process })
    }
}
