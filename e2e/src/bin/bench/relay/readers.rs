//! Readers that ask as istiod does, and count the bytes that they get.

use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use mesh_e2e::standin::istiod::Connection;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};
use std::time::Duration;
use tokio::{task::JoinSet, time::sleep};

pub const SLICES: &str = "/apis/discovery.k8s.io/v1/endpointslices";
pub const PATHS: [&str; 5] =
    ["/api/v1/pods", SLICES, "/api/v1/services", "/api/v1/nodes", "/api/v1/namespaces"];

pub async fn get(connection: &Connection, uri: &str) -> Result<Incoming> {
    let answer =
        connection.get_encoded(uri, "application/vnd.kubernetes.protobuf,application/json", "gzip").await?;
    ensure!(answer.status().is_success(), "{uri}: {}", answer.status());
    Ok(answer.into_body())
}

/// The bytes of all lists. An API server compresses a list, and not the streaming list that istiod would rather have.
pub async fn sync(connection: &Connection) -> Result<usize> {
    let mut bytes = 0;
    for path in PATHS {
        bytes +=
            get(connection, &format!("{path}?resourceVersion=0")).await?.collect().await?.to_bytes().len();
    }
    Ok(bytes)
}

/// A watch from now on.
pub async fn watch(connection: &Connection, path: &str) -> Result<Incoming> {
    let none =
        connection.get(&format!("{path}?fieldSelector=metadata.name%3Dnone"), "application/json").await?;
    let none: serde_json::Value = serde_json::from_slice(&none.collect().await?.to_bytes())?;
    let version = none["metadata"]["resourceVersion"].as_str().context("no version")?;
    get(connection, &format!("{path}?watch=true&allowWatchBookmarks=true&resourceVersion={version}")).await
}

/// Their watches end when this is dropped.
#[derive(Default)]
pub struct Readers {
    bytes: Arc<AtomicUsize>,
    watches: JoinSet<()>,
}

impl Readers {
    pub async fn add(&mut self, connection: &Connection) -> Result<()> {
        for path in PATHS {
            self.read(watch(connection, path).await?);
        }
        Ok(())
    }

    pub fn read(&mut self, mut body: Incoming) {
        let bytes = self.bytes.clone();
        self.watches.spawn(async move {
            while let Some(Ok(frame)) = body.frame().await {
                bytes.fetch_add(frame.data_ref().map_or(0, |data| data.len()), Relaxed);
            }
        });
    }

    /// Waits until nothing comes for a second, and returns all bytes so far.
    pub async fn bytes_once_quiet(&mut self) -> Result<usize> {
        loop {
            let before = self.bytes.load(Relaxed);
            sleep(Duration::from_secs(1)).await;
            ensure!(self.watches.try_join_next().is_none(), "a watch has ended");
            if self.bytes.load(Relaxed) == before {
                return Ok(before);
            }
        }
    }
}
