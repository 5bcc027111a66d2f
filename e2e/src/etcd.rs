//! The etcd of one API server.

use crate::{
    check,
    objects::{decode, encode, items, text},
    pages::{http, http_get},
    process::{Process, WorkDir, free_port},
    tools::go_server,
};
use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

/// What etcd held at one revision.
pub struct Contents {
    revision: u64,
    /// Keys and their values, both in base64.
    pairs: BTreeMap<String, String>,
}

pub struct Etcd {
    pub port: u16,
    /// It and its API server then run with stock settings.
    pub for_benchmark: bool,
    args: Vec<String>,
    data: PathBuf,
    process: Mutex<Option<Process>>,
}

impl Etcd {
    pub async fn start(dir: &WorkDir, server: &str, for_benchmark: bool) -> Result<Self> {
        let port = free_port()?;
        let [client, peer] = [port, free_port()?].map(|port| format!("http://127.0.0.1:{port}"));
        let mut args = vec![
            format!("--data-dir={server}/etcd"),
            format!("--listen-client-urls={client}"),
            format!("--advertise-client-urls={client}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
            format!("--quota-backend-bytes={}", 16u64 << 30),
            // It keeps this many writes in memory, and by default ten times as many as under kubeadm.
            "--snapshot-count=10000".into(),
        ];
        if !for_benchmark {
            // A dozen of these run at once, and would each wake twenty times a second.
            let idle = ["--heartbeat-interval=400", "--election-timeout=2000", "--backend-batch-interval=2s"];
            args.extend(idle.into_iter().chain(["--unsafe-no-fsync=true"]).map(String::from));
        }
        let data = dir.folder.join(server).join("etcd");
        let etcd = Self { port, for_benchmark, args, data, process: Mutex::default() };
        etcd.run(dir, server).await?;
        Ok(etcd)
    }

    async fn run(&self, dir: &WorkDir, server: &str) -> Result<()> {
        let mut process =
            dir.spawn(&format!("{server}-etcd"), go_server("etcd", self.for_benchmark)?.args(&self.args))?;
        process.started(async || http_get(self.port, "/health").await).await?;
        *self.process.lock() = Some(process);
        Ok(())
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.lock().as_ref().map(Process::id)
    }

    /// Copies its files, as a snapshot of its disk does.
    pub fn back_up(&self) -> Result<()> {
        let process = self.process.lock();
        let process = process.as_ref().context("etcd is down")?;
        process.signal("STOP")?;
        let copied =
            Command::new("cp").arg("-a").args([&self.data, &self.data.with_extension("backup")]).status();
        process.signal("CONT")?;
        check!(copied?.success())
    }

    /// Starts again from the backup, so its revision goes back too.
    pub(crate) async fn roll_back(&self, dir: &WorkDir, server: &str) -> Result<()> {
        drop(self.process.lock().take());
        fs::remove_dir_all(&self.data)?;
        fs::rename(self.data.with_extension("backup"), &self.data)?;
        self.run(dir, server).await
    }

    /// All that is stored, apart from what the API server keeps up to date by itself.
    pub async fn contents(&self) -> Result<Contents> {
        self.read(json!({})).await
    }

    async fn read(&self, mut request: Value) -> Result<Contents> {
        (request["key"], request["range_end"]) = (encode("/").into(), encode("0").into());
        let answer: Value = http(self.port, "POST", "/v3/kv/range", &request.to_string()).await?.parse()?;
        let mut pairs = BTreeMap::new();
        for pair in items(&answer["kvs"]) {
            let key = decode(&pair["key"])?;
            let own = ["/leases/kube-system/", "/masterleases/", "/apiregistration.k8s.io/"];
            if !own.iter().any(|folder| key.contains(folder)) {
                pairs.insert(text(&pair["key"]).into(), text(&pair["value"]).into());
            }
        }
        Ok(Contents { revision: text(&answer["header"]["revision"]).parse()?, pairs })
    }

    /// Puts back what was stored. Returns whether nothing had to change. The API server follows through its watches.
    pub async fn restore(&self, earlier: &Contents) -> Result<bool> {
        // Added keys go first and unread, since their values can be more than etcd sends in one answer.
        let keys = self.read(json!({"keys_only": true})).await?.pairs;
        let added = keys.keys().filter(|key| !earlier.pairs.contains_key(*key));
        let deletions: Vec<_> = added.map(|key| json!({"requestDeleteRange": {"key": key}})).collect();
        self.write(&deletions).await?;
        let written = self.read(json!({"min_mod_revision": earlier.revision + 1})).await?.pairs;
        let changed = earlier.pairs.iter().filter(|(key, value)| {
            !keys.contains_key(*key) || written.get(*key).is_some_and(|now| now != *value)
        });
        let puts: Vec<_> =
            changed.map(|(key, value)| json!({"requestPut": {"key": key, "value": value}})).collect();
        self.write(&puts).await?;
        Ok(deletions.is_empty() && puts.is_empty())
    }

    async fn write(&self, requests: &[Value]) -> Result<()> {
        for batch in requests.chunks(100) {
            http(self.port, "POST", "/v3/kv/txn", &json!({"success": batch}).to_string()).await?;
        }
        Ok(())
    }

    /// Removes every key under a folder, behind the API server's back.
    pub async fn erase(&self, folder: &str) -> Result<()> {
        let range = json!({"key": encode(format!("{folder}/")), "range_end": encode(format!("{folder}0"))});
        http(self.port, "POST", "/v3/kv/deleterange", &range.to_string()).await.map(drop)
    }
}
