//! Reads costs from the audit log, from etcd's metrics and from /proc.

use crate::table::Table;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use mesh_api::controllers::Controller;
use mesh_e2e::{
    Sandbox,
    audit::Request,
    pages::{http_get, metric},
};
use std::{collections::BTreeMap, fs, time::Duration};
use tokio::time::{Instant, sleep};

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;
/// Linux reports CPU time in these.
const TICKS_PER_SECOND: f64 = 100.0;

/// Longer than any pause within a change, such as between two status writes at 500 clusters.
const QUIET: Duration = Duration::from_secs(12);

pub struct Meter<'a> {
    sandbox: &'a Sandbox,
    began: Timestamp,
    mark: usize,
    stored: Stored,
    cpu: Vec<(&'static str, f64)>,
}

pub struct Cost {
    began: Timestamp,
    /// The controllers', without watches.
    pub requests: Vec<Request>,
    /// By anyone.
    pub bytes_stored: f64,
    versions_stored: f64,
    /// The seconds that each process took.
    cpu: Vec<(&'static str, f64)>,
}

impl<'a> Meter<'a> {
    pub async fn start(sandbox: &'a Sandbox) -> Result<Self> {
        Ok(Self {
            sandbox,
            mark: sandbox.audit.mark()?,
            stored: stored(sandbox).await?,
            cpu: cpu_seconds(sandbox)?,
            began: Timestamp::now(),
        })
    }

    pub fn seconds(&self) -> f64 {
        Timestamp::now().duration_since(self.began).as_secs_f64()
    }

    /// Waits until the controllers have written nothing for a while.
    pub async fn finish(self) -> Result<Cost> {
        loop {
            let mark = self.sandbox.audit.mark()?;
            sleep(QUIET).await;
            if self.sandbox.audit.all_writes_since(mark)?.is_empty() {
                return self.so_far().await;
            }
        }
    }

    pub async fn so_far(&self) -> Result<Cost> {
        let mut requests = self.sandbox.audit.since(self.mark)?;
        requests.retain(|request| request.verb != "watch");
        let spent = cpu_seconds(self.sandbox)?.into_iter().zip(&self.cpu);
        let cpu = spent.map(|((process, now), (_, before))| (process, now - before)).collect();
        let now = stored(self.sandbox).await?;
        Ok(Cost {
            began: self.began,
            cpu,
            requests,
            bytes_stored: now.bytes - self.stored.bytes,
            versions_stored: now.versions - self.stored.versions,
        })
    }
}

impl Cost {
    /// An empty `resource` means any but Leases.
    pub fn writes(&self, resource: &str) -> impl Iterator<Item = &Request> {
        let is_wanted = move |request: &&Request| {
            let written = request.object_ref.resource.as_str();
            request.is_write() && (written == resource || (resource.is_empty() && written != "leases"))
        };
        self.requests.iter().filter(is_wanted)
    }

    /// The profile: what we wrote, what everyone stored, and who took the CPU.
    pub fn print(&self, table: &Table, what: &str) {
        let mut by_resource = BTreeMap::<&str, usize>::new();
        self.writes("").for_each(|write| *by_resource.entry(&write.object_ref.resource).or_default() += 1);
        let each: Vec<_> =
            by_resource.iter().map(|(resource, count)| format!("{resource} {count}")).collect();
        table.note(&format!("{what}: writes"), format!("{} ({})", self.writes("").count(), each.join(", ")));
        table.note(
            &format!("{what}: stored"),
            format!("{:.0} MiB, in {} writes by anyone", self.bytes_stored / MIB, self.versions_stored),
        );
        let each: Vec<_> =
            self.cpu.iter().map(|(process, seconds)| format!("{process} {seconds:.2}")).collect();
        table.note(&format!("{what}: CPU seconds"), each.join(", "));
    }

    /// In seconds. A controller gives up its Lease when the hub does not answer for ten.
    pub fn slowest_request(&self) -> f64 {
        let waits = self.requests.iter().map(|request| request.time.duration_since(request.received));
        waits.max().unwrap_or_default().as_secs_f64()
    }

    pub fn last_work_written(&self) -> Result<f64> {
        let last = self.writes("manifestworks").last().context("no work was written")?;
        Ok(last.time.duration_since(self.began).as_secs_f64())
    }
}

struct Stored {
    bytes: f64,
    versions: f64,
}

async fn stored(sandbox: &Sandbox) -> Result<Stored> {
    let page = http_get(sandbox.hub.etcd.port, "/metrics").await?;
    let read = |name| metric(&page, name).context("etcd has no such metric");
    Ok(Stored {
        bytes: read("etcd_debugging_mvcc_total_put_size_in_bytes")?,
        versions: read("etcd_mvcc_put_total")?,
    })
}

fn cpu_seconds(sandbox: &Sandbox) -> Result<Vec<(&'static str, f64)>> {
    let mut processes = vec![
        ("API server", sandbox.hub.pid().context("the hub is down")?),
        ("etcd", sandbox.hub.etcd.pid().context("etcd is down")?),
        ("stand-ins", std::process::id()),
    ];
    for controller in Controller::ALL {
        processes.push((controller.name(), sandbox.replica(controller)?.process.lock().id()));
    }
    processes.into_iter().map(|(name, id)| Ok((name, Usage::of(id)?.cpu_seconds))).collect()
}

pub struct Usage {
    pub peak_mib: f64,
    pub resident_mib: f64,
    pub cpu_seconds: f64,
}

impl Usage {
    pub fn of(process_id: u32) -> Result<Self> {
        let [status, stat] =
            ["status", "stat"].map(|file| fs::read_to_string(format!("/proc/{process_id}/{file}")));
        let status = status?;
        let mib = |field: &str| {
            let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
            anyhow::Ok(kib.with_context(|| format!("no {field}"))?.parse::<f64>()? / KIB)
        };
        let ticks: f64 =
            stat?.split(' ').skip(13).take(2).filter_map(|field| field.parse::<f64>().ok()).sum();
        Ok(Self {
            peak_mib: mib("VmHWM:")?,
            resident_mib: mib("VmRSS:")?,
            cpu_seconds: ticks / TICKS_PER_SECOND,
        })
    }

    pub fn of_controllers(sandbox: &Sandbox) -> Result<Vec<Self>> {
        Controller::ALL
            .into_iter()
            .map(|controller| Self::of(sandbox.replica(controller)?.process.lock().id()))
            .collect()
    }
}

/// Like the tests' `until`, but for waits of many minutes, and light on the machine.
pub async fn patiently(what: &str, mut is_done: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !is_done().await.unwrap_or(false) {
        ensure!(began.elapsed() < Duration::from_secs(3600), "never saw {what}");
        sleep((began.elapsed() / 50).clamp(Duration::from_millis(100), Duration::from_secs(3))).await;
    }
    Ok(())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
