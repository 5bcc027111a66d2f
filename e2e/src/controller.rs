//! Our binaries, run as their Deployments say: with those arguments, and that account's token.

use crate::{
    Sandbox,
    container::Container,
    install::NAMESPACE,
    kinds::DEPLOYMENT,
    objects::{items, text},
    pages::Pages,
    process::Process,
    until,
};
use anyhow::{Context, Result, bail};
use mesh_api::controllers::Controller;
use parking_lot::Mutex;
use std::sync::Arc;

pub struct Replica {
    pub controller: Controller,
    pub process: Mutex<Process>,
    pages: Pages,
}

/// How a replica differs from its Deployment.
#[derive(Clone, Default)]
pub struct Launch {
    /// Those about revocation go to msa-controller alone.
    pub args: Vec<String>,
    /// A proxy's port, to reach the hub through.
    pub via: Option<u16>,
}

impl Launch {
    pub fn with(args: &[&str]) -> Self {
        Self { args: args.iter().map(|arg| (*arg).to_owned()).collect(), via: None }
    }
}

impl Replica {
    pub async fn metrics(&self) -> Result<String> {
        self.pages.metrics().await
    }

    /// `series` is without the product's prefix, and may stop anywhere in its labels.
    pub async fn metric(&self, series: &str) -> Result<f64> {
        self.pages.metric(series).await
    }

    pub async fn probe(&self, path: &str) -> Result<()> {
        self.pages.probe(path).await
    }

    pub async fn ready(&self) -> Result<()> {
        let probe = async || self.probe("/readyz").await.with_context(|| self.process.lock().log_tail(5));
        until(&format!("{} ready", self.controller.name()), probe).await
    }

    pub fn log(&self) -> String {
        self.process.lock().log()
    }

    /// Waits for the process to end, and says whether it did so cleanly.
    pub async fn exited(&self) -> Result<bool> {
        until("the process end", async || Ok(self.process.lock().exit().context("it runs")?.success())).await
    }
}

impl Sandbox {
    /// Starts a replica that the sandbox does not keep. It is killed when dropped.
    pub async fn launch(&self, controller: Controller, launch: &Launch) -> Result<Replica> {
        let deployment = self.hub.within(DEPLOYMENT, NAMESPACE).get(&controller.manager()).await?;
        let pod = &deployment["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        let token = self.hub.token_for(NAMESPACE, text(&pod["serviceAccountName"]), 86_400).await?;
        let (program, hub_port) = (text(&container["command"][0]), launch.via.unwrap_or(self.hub.port));
        let pages = Pages::on_free_ports()?;
        let name = format!("{}-{}", controller.name(), pages.metrics_port);

        let mut command = Container {
            name: &name,
            program,
            namespace: NAMESPACE,
            env: vec![("POD_NAMESPACE".into(), NAMESPACE.into())],
            api_server_port: hub_port,
            api_server_ca: &self.hub.ca,
            token: &token,
        }
        .command(&self.dir)?;
        let extra = launch
            .args
            .iter()
            .filter(|arg| controller == Controller::Msa || !arg.starts_with("--revocation-"));
        command.args(items(&container["args"]).iter().map(text)).args(extra).args(pages.flags());
        let process = Mutex::new(self.dir.spawn(&name, &mut command)?);
        Ok(Replica { controller, process, pages })
    }

    /// Starts the sandbox's own replica, after killing the one that it had.
    pub async fn start(&self, controller: Controller) -> Result<Arc<Replica>> {
        self.kill(controller);
        let launch = self.launch_as.lock().clone();
        let replica = Arc::new(self.launch(controller, &launch).await?);
        self.replicas.lock().push(replica.clone());
        Ok(replica)
    }

    pub fn kill(&self, controller: Controller) {
        for replica in self.replicas.lock().extract_if(.., |replica| replica.controller == controller) {
            drop(replica.process.lock().signal("KILL"));
        }
    }

    pub fn kill_all(&self) {
        Controller::ALL.into_iter().for_each(|controller| self.kill(controller));
    }

    /// Replaces all replicas with one for each Deployment that the hub has now.
    pub async fn roll_out(&self) -> Result<()> {
        self.kill_all();
        let deployed = self.hub.within(DEPLOYMENT, NAMESPACE).names("").await?;
        let mut started = Vec::new();
        for controller in
            Controller::ALL.into_iter().filter(|controller| deployed.contains(&controller.manager()))
        {
            started.push(self.start(controller).await?);
        }
        for replica in started {
            replica.ready().await?;
        }
        Ok(())
    }

    pub fn replica(&self, controller: Controller) -> Result<Arc<Replica>> {
        let replicas = self.replicas.lock();
        replicas
            .iter()
            .find(|replica| replica.controller == controller)
            .cloned()
            .context("it was not started")
    }

    pub fn check_replicas_run(&self) -> Result<()> {
        for replica in self.replicas.lock().iter() {
            let mut process = replica.process.lock();
            if let Some(exit) = process.exit() {
                bail!("{} ended with {exit}:\n{}", replica.controller.name(), process.log_tail(5));
            }
        }
        Ok(())
    }
}
