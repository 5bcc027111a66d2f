//! Starts a fleet, and checks at its end what must hold in every test.

use crate::{
    audit::Audit,
    controller::{Launch, Replica},
    crds,
    etcd::Etcd,
    kinds::MESH,
    process::{Process, WorkDir, free_port},
    server::{ApiServer, kubeconfig},
    standin::{Agents, work_agent},
};
use anyhow::{Context, Result, ensure};
use futures::future::{try_join, try_join_all};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{env, path::PathBuf, process::Command, sync::Arc};

pub struct Options {
    /// Clusters with an API server of their own.
    pub spokes: Vec<String>,
    /// Clusters that exist on the hub only. Their stand-ins answer, and apply nothing.
    pub hub_only: Vec<String>,
    pub values: Value,
    pub launch: Launch,
    /// Like a production hub, etcd waits for the disk. No garbage collector runs.
    pub for_benchmark: bool,
    /// The test takes rights away itself.
    pub expects_forbidden: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            spokes: Vec::new(),
            hub_only: Vec::new(),
            values: json!({"logLevel": "trace"}),
            // A killed leader's successor would have to wait out the lease.
            launch: Launch::with(&["--leader-elect=false", "--revocation-interval=0s"]),
            for_benchmark: false,
            expects_forbidden: false,
        }
    }
}

impl Options {
    pub fn spokes(names: &[&str]) -> Self {
        Self { spokes: names.iter().map(|name| (*name).to_owned()).collect(), ..Self::default() }
    }

    pub fn hub_only(names: &[&str]) -> Self {
        Self::default().and_hub_only(names)
    }

    pub fn and_hub_only(self, names: &[&str]) -> Self {
        Self { hub_only: names.iter().map(|name| (*name).to_owned()).collect(), ..self }
    }

    /// Runs `test` in a new sandbox whose clusters are all in the set `fleet`.
    pub async fn run(self, test: impl AsyncFnOnce(&Sandbox) -> Result<()>) -> Result<()> {
        let sandbox = Sandbox::new(&self).await?;
        let result = async {
            test(&sandbox).await?;
            sandbox.check(&self).await
        };
        let result = result.await;
        if result.is_err() {
            sandbox.explain().await;
        }
        result
    }
}

/// Fields drop in order: whatever uses a server goes before it.
pub struct Sandbox {
    pub(crate) replicas: Mutex<Vec<Arc<Replica>>>,
    real_agents: Vec<Process>,
    pub launch_as: Mutex<Launch>,
    pub agents: Agents,
    pub audit: Audit,
    pub spokes: Vec<Arc<ApiServer>>,
    pub hub: Arc<ApiServer>,
    pub etcd: Etcd,
    pub dir: Arc<WorkDir>,
}

impl Sandbox {
    pub async fn new(options: &Options) -> Result<Self> {
        let dir = Arc::new(WorkDir::new()?);
        let etcd = Etcd::start(&dir, options.for_benchmark).await?;
        let (audit, audit_flags) = Audit::new(&dir)?;
        let hub = async {
            let hub = ApiServer::start(&dir, &etcd, "hub", &audit_flags).await?;
            crds::install(&hub, &crds::OCM_HUB).await?;
            anyhow::Ok(Arc::new(hub))
        };
        let spokes = options.spokes.iter().map(async |name| {
            let spoke = ApiServer::start(&dir, &etcd, name, &[]).await?;
            work_agent::prepare(&spoke).await?;
            anyhow::Ok(Arc::new(spoke))
        });
        let (hub, spokes) = try_join(hub, try_join_all(spokes)).await?;
        let mut sandbox = Self {
            real_agents: Vec::new(),
            replicas: Mutex::default(),
            launch_as: Mutex::new(options.launch.clone()),
            agents: Agents::start(&hub),
            audit,
            spokes,
            hub,
            etcd,
            dir,
        };
        sandbox.install(&options.values).await?;
        if !options.for_benchmark {
            sandbox.hub.start_controller_manager()?;
        }
        for index in 0..sandbox.spokes.len() {
            sandbox.attach_real_work_agent(index).await?;
        }
        sandbox.add_set("fleet").await?;
        for name in options.spokes.iter().chain(&options.hub_only) {
            sandbox.add_cluster(name, "fleet").await?;
        }
        sandbox.roll_out().await?;
        Ok(sandbox)
    }

    pub fn spoke(&self, name: &str) -> Result<&Arc<ApiServer>> {
        self.spokes.iter().find(|spoke| spoke.name == name).with_context(|| format!("{name} is no spoke"))
    }

    /// Replaces the spoke's stand-in with OCM's work agent, if `MESH_WORK_AGENT` names a build of it.
    async fn attach_real_work_agent(&mut self, index: usize) -> Result<()> {
        let (Some(program), spoke) = (env::var_os("MESH_WORK_AGENT"), &self.spokes[index]) else {
            return Ok(());
        };
        let name = &spoke.name;
        self.agents.add(name, Some(spoke.clone()));
        self.agents.change(name, |agents| agents.work_agent = false).await;
        let config = self.work_agent_kubeconfig(spoke)?;
        spoke.add_namespace("open-cluster-management-agent").await?;
        let mut command = Command::new(program);
        command.args(["agent", "--namespace=open-cluster-management-agent", "--workload-source-driver=kube"]);
        command.args(["--disable-leader-election", "--status-sync-interval=2s"]).args([
            format!("--spoke-cluster-name={name}"),
            format!("--agent-id={name}"),
            format!("--kubeconfig={}", spoke.kubeconfig.display()),
            format!("--spoke-kubeconfig={}", config.display()),
            format!("--workload-source-config={}", self.hub.kubeconfig.display()),
            format!("--listen=127.0.0.1:{}", free_port()?),
        ]);
        self.real_agents.push(self.dir.spawn(&format!("{name}-work-agent"), &mut command)?);
        Ok(())
    }

    /// With the rights that a klusterlet gives its work agent.
    pub fn work_agent_kubeconfig(&self, spoke: &ApiServer) -> Result<PathBuf> {
        let config = kubeconfig(spoke.port, &spoke.ca, &spoke.work_agent_token);
        self.dir.write(&format!("{}-work-agent.kubeconfig", spoke.name), config)
    }

    pub async fn check(&self, options: &Options) -> Result<()> {
        self.check_replicas_run()?;
        let refusals = self.agents.refusals();
        ensure!(refusals.is_empty(), "OCM would have refused: {refusals:?}");
        let forbidden = self.audit.since(0)?.into_iter().find(|request| request.lacked_rights());
        ensure!(
            options.expects_forbidden || forbidden.is_none(),
            "a controller lacks a right: {forbidden:?}"
        );
        self.check_no_leaks().await
    }

    async fn explain(&self) {
        let replicas = self.replicas.lock().clone();
        for replica in replicas {
            eprintln!("--- {}\n{}", replica.controller.name(), replica.process.lock().log_tail(12));
        }
        for mesh in self.hub.all(MESH).list("").await.unwrap_or_default() {
            eprintln!("--- mesh {}\n{:.6000}", mesh["metadata"]["name"], mesh["status"].to_string());
        }
        for agent in &self.real_agents {
            eprintln!("--- work agent\n{}", agent.log_tail(8));
        }
        eprintln!("--- stand-ins\n{}", self.agents.last_errors());
    }
}
