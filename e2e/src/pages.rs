//! Reads what a process serves over plain HTTP on loopback, such as its metrics and its probes.

use crate::process::free_port;
use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// Where one of our binaries serves its metrics and its probes.
pub(crate) struct Pages {
    pub metrics_port: u16,
    health_port: u16,
}

impl Pages {
    pub fn on_free_ports() -> Result<Self> {
        Ok(Self { metrics_port: free_port()?, health_port: free_port()? })
    }

    /// The flags that have a binary serve them there.
    pub fn flags(&self) -> [String; 2] {
        [
            format!("--metrics-addr=127.0.0.1:{}", self.metrics_port),
            format!("--health-probe-addr=127.0.0.1:{}", self.health_port),
        ]
    }

    pub async fn metrics(&self) -> Result<String> {
        http_get(self.metrics_port, "/metrics").await
    }

    pub async fn metric(&self, series: &str) -> Result<f64> {
        metric(&self.metrics().await?, &format!("multicluster_mesh_{series}"))
            .with_context(|| format!("no {series}"))
    }

    pub async fn probe(&self, path: &str) -> Result<()> {
        http_get(self.health_port, path).await.map(drop)
    }
}

/// The body of a 200 from a plain HTTP server on loopback.
pub async fn http_get(port: u16, path: &str) -> Result<String> {
    http(port, "GET", path, "").await
}

pub async fn http(port: u16, method: &str, path: &str, body: &str) -> Result<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream
        .write_all(
            format!("{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )
        .await?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    let (head, body) = answer.split_once("\r\n\r\n").context("no HTTP answer")?;
    ensure!(head.split(' ').nth(1) == Some("200"), "{path}: {}", head.lines().next().unwrap_or_default());
    Ok(body.into())
}

/// The sum of the series whose line starts with `prefix`, in a page of Prometheus metrics.
pub fn metric(page: &str, prefix: &str) -> Option<f64> {
    let lines = page.lines().filter(|line| line.starts_with(prefix));
    lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).reduce(|sum, value| sum + value)
}
