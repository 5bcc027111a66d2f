//! One process of the link agent or the publisher, run as its pod template says.

use crate::{
    container::Container,
    objects::{items, text},
    pages::Pages,
    process::{Process, WorkDir, free_port},
    server::ApiServer,
};
use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde_json::Value;
use std::time::{Duration, Instant};
use tokio::time::timeout;

/// Also keeps a pod that a test has suspended from holding up the kubelet.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Pod {
    pub name: String,
    pub namespace: String,
    pub template: Value,
    /// Reaches this pod, past the Service.
    pub port: u16,
    pub process: Mutex<Process>,
    pages: Pages,
    phase: Mutex<Phase>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Unready,
    Ready,
    /// It is to be replaced by a pod of the same template.
    Dead,
    Terminating {
        kill_at: Instant,
    },
}

impl Pod {
    pub(super) async fn start(
        dir: &WorkDir,
        spoke: &ApiServer,
        namespace: &str,
        template: &Value,
        extra_args: &[String],
    ) -> Result<Self> {
        let spec = &template["spec"]["containers"][0];
        let account = text(&template["spec"]["serviceAccountName"]);
        let token = spoke.token_for(namespace, account, 86_400).await?;
        let (port, pages) = (free_port()?, Pages::on_free_ports()?);
        let name = format!("{account}-{port}");
        let file_name = format!("{}-{name}", spoke.name);
        let env = items(&spec["env"]).iter().map(|variable| resolve(variable, &name, namespace));
        let container = Container {
            name: &file_name,
            program: text(&spec["command"][0]),
            namespace,
            env: env.collect::<Result<_>>()?,
            api_server_port: spoke.port,
            api_server_ca: &spoke.ca,
            token: &token,
        };
        let mut command = container.command(dir)?;
        command.args(items(&spec["args"]).iter().map(text)).args(extra_args);
        command.arg(format!("--listen=127.0.0.1:{port}")).args(pages.flags());
        Ok(Self {
            process: Mutex::new(dir.spawn(&file_name, &mut command)?),
            name,
            namespace: namespace.into(),
            template: template.clone(),
            port,
            pages,
            phase: Mutex::new(Phase::Unready),
        })
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().id()
    }

    pub fn image(&self) -> &str {
        image_of(&self.template)
    }

    pub fn log(&self) -> String {
        self.process.lock().log()
    }

    pub async fn metrics(&self) -> Result<String> {
        self.pages.metrics().await
    }

    /// `series` is without the product's prefix, and may stop anywhere in its labels.
    pub async fn metric(&self, series: &str) -> Result<f64> {
        self.pages.metric(series).await
    }

    pub async fn probe(&self, path: &str) -> Result<()> {
        timeout(PROBE_TIMEOUT, self.pages.probe(path)).await?
    }

    pub fn is_ready(&self) -> bool {
        self.phase() == Phase::Ready
    }

    /// As when its node fails. A pod with another name takes its place.
    pub fn kill(&self) {
        self.set_phase_if_running(Phase::Dead);
        self.process.lock().kill();
    }

    pub(super) fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.phase(), Phase::Unready | Phase::Ready)
    }

    pub(super) fn is_terminating(&self) -> bool {
        matches!(self.phase(), Phase::Terminating { .. })
    }

    pub(super) async fn check_readiness(&self) {
        let path = &self.template["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"];
        let is_ready = self.is_running() && self.probe(text(path)).await.is_ok();
        self.set_phase_if_running(if is_ready { Phase::Ready } else { Phase::Unready });
    }

    pub(super) fn terminate(&self) -> Result<()> {
        if self.is_terminating() {
            return Ok(());
        }
        let grace = self.template["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(30);
        *self.phase.lock() = Phase::Terminating { kill_at: Instant::now() + Duration::from_secs(grace) };
        let mut process = self.process.lock();
        if process.exit().is_none() { process.signal("TERM") } else { Ok(()) }
    }

    /// Kills it once its grace period is over.
    pub(super) fn has_terminated(&self) -> bool {
        let Phase::Terminating { kill_at } = self.phase() else { return false };
        let mut process = self.process.lock();
        if kill_at <= Instant::now() {
            process.kill();
        }
        process.exit().is_some()
    }

    /// Describes its end, if nobody asked for that.
    pub(super) fn crash(&self) -> Option<String> {
        let mut process = self.process.lock();
        let exit = process.exit().filter(|_| self.is_running())?;
        Some(format!("{} ended with {exit}:\n{}", self.name, process.log_tail(5)))
    }

    fn set_phase_if_running(&self, next: Phase) {
        let mut phase = self.phase.lock();
        if matches!(*phase, Phase::Unready | Phase::Ready) {
            *phase = next;
        }
    }
}

pub(super) fn image_of(template: &Value) -> &str {
    text(&template["spec"]["containers"][0]["image"])
}

fn resolve(variable: &Value, pod: &str, namespace: &str) -> Result<(String, String)> {
    let value = match text(&variable["valueFrom"]["fieldRef"]["fieldPath"]) {
        "metadata.name" => pod,
        "metadata.namespace" => namespace,
        _ if variable["valueFrom"].is_null() => text(&variable["value"]),
        _ => bail!("the stand-in kubelet cannot resolve {variable}"),
    };
    Ok((text(&variable["name"]).into(), value.into()))
}
