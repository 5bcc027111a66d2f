//! Lets tests use one API server after another, since starting one costs more than most tests do.
//!
//! Between two tests its etcd is put back to what it held when the server was new. A server whose test has failed is
//! never used again.

use crate::{
    Options, check, crds,
    etcd::Contents,
    install::{NAMESPACE, install_unvalidated},
    process::WorkDir,
    server::{ApiServer, Host},
    standin::work_agent,
    until,
};
use anyhow::Result;
use parking_lot::Mutex;
use std::sync::Arc;

pub const HUB: &str = "hub";
/// Each takes about 600 MiB.
const MAX_IDLE: usize = 12;

static IDLE: Mutex<Vec<Borrowed>> = Mutex::new(Vec::new());

pub struct Borrowed {
    host: Arc<Host>,
    when_new: Contents,
}

/// Starts the hub with OCM's CRDs and our chart, or a spoke that is ready for a work agent.
pub async fn start(dir: &Arc<WorkDir>, name: &str, options: &Options) -> Result<ApiServer> {
    let for_benchmark = options.for_benchmark;
    if name != HUB {
        let spoke = ApiServer::start(dir, name, "system:serviceaccounts", for_benchmark).await?;
        work_agent::prepare(&spoke).await?;
        return Ok(spoke);
    }
    let hub =
        ApiServer::start(dir, name, &format!("system:serviceaccounts:{NAMESPACE}"), for_benchmark).await?;
    crds::install(&hub, &crds::OCM_HUB).await?;
    install_unvalidated(&hub, dir, &options.values).await?;
    if !for_benchmark {
        hub.start_controller_manager()?;
        work_agent::wait_for_aggregation(&hub, "admin").await?;
    }
    Ok(hub)
}

/// A server of this name, as [`start`] leaves it with the default options. `dir` is the test's.
pub async fn borrow(dir: &WorkDir, name: &str) -> Result<(ApiServer, Borrowed)> {
    let idle = IDLE.lock().extract_if(.., |idle| idle.host.name == name).next();
    let borrowed = match idle {
        Some(idle) => idle,
        None => {
            let host = start(&Arc::new(WorkDir::new()?), name, &Options::default()).await?.host;
            Borrowed { when_new: host.etcd.contents().await?, host }
        }
    };
    // A request of the last test may have been answered after that test had ended.
    borrowed.reset().await?;
    Ok((ApiServer::connect(borrowed.host.clone(), dir).await?, borrowed))
}

impl Borrowed {
    async fn reset(&self) -> Result<()> {
        until("the server as new", async || check!(self.host.etcd.restore(&self.when_new).await?)).await
    }

    pub async fn give_back(self) -> Result<()> {
        self.reset().await?;
        let mut idle = IDLE.lock();
        idle.push(self);
        if idle.len() > MAX_IDLE {
            idle.remove(0);
        }
        Ok(())
    }
}
