//! Starts a fleet, and checks at its end what must hold in every test.

use crate::{
    audit::Audit,
    controller::{Launch, Replica},
    install::install_unvalidated,
    kinds::MESH,
    pool,
    process::{Process, WorkDir, free_port},
    server::{ApiServer, kubeconfig},
    standin::{
        Agents,
        kubelet::{Kubelet, Program},
    },
};
use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use mesh_api::spec::Mode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{env, path::PathBuf, process::Command, sync::Arc};

#[derive(Clone)]
pub struct Options {
    /// Clusters with an API server of their own.
    pub spokes: Vec<String>,
    /// Clusters that exist on the hub only. Their stand-ins answer, and apply nothing.
    pub hub_only: Vec<String>,
    /// The mode of each mesh that names none. A spoke's agent cannot reach a hub-only source, so such a
    /// link works only in `Direct`.
    pub mode: Mode,
    pub values: Value,
    pub launch: Launch,
    /// For the link agents, after their Deployment's own.
    pub agent_args: Vec<String>,
    /// Like a production hub, etcd waits for the disk. No garbage collector runs.
    pub for_benchmark: bool,
    /// Its servers are new, keep their logs in its folder, and end with it. Otherwise they come from the pool.
    pub has_own_servers: bool,
    /// The test takes rights away itself.
    pub expects_forbidden: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            spokes: Vec::new(),
            hub_only: Vec::new(),
            mode: Mode::Relayed,
            values: json!({"logLevel": "trace"}),
            // A killed leader's successor would have to wait out the lease.
            launch: Launch::with(&["--leader-elect=false", "--revocation-interval=0s"]),
            agent_args: vec!["--probe-interval=2s".into(), "--log-level=trace".into()],
            for_benchmark: false,
            has_own_servers: false,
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

    pub fn direct(self) -> Self {
        Self { mode: Mode::Direct, ..self }
    }

    /// For a test in which a mesh or a cluster goes while no controller is looking.
    pub fn without_grace(mut self) -> Self {
        self.values["restoreGrace"] = "0s".into();
        self
    }

    /// Runs `test` twice, in a sandbox for each mode.
    pub async fn run_in_both_modes(self, test: impl AsyncFn(&Sandbox) -> Result<()>) -> Result<()> {
        for mode in [Mode::Relayed, Mode::Direct] {
            println!("in {mode:?}");
            Self { mode, ..self.clone() }.run(&test).await.with_context(|| format!("in {mode:?}"))?;
        }
        Ok(())
    }

    /// Runs `test` in a new sandbox whose clusters are all in the set `fleet`.
    pub async fn run(self, test: impl AsyncFnOnce(&Sandbox) -> Result<()>) -> Result<()> {
        let (sandbox, borrowed) = self.start().await?;
        let result = async {
            test(&sandbox).await?;
            sandbox.check(&self).await
        };
        let result = result.await;
        if result.is_err() {
            sandbox.explain().await;
            return result;
        }
        drop(sandbox);
        try_join_all(borrowed.into_iter().map(pool::Borrowed::give_back)).await.map(drop)
    }

    /// Also returns the servers that are to go back to the pool.
    pub async fn start(&self) -> Result<(Sandbox, Vec<pool::Borrowed>)> {
        let dir = Arc::new(WorkDir::new()?);
        let (servers, borrowed) = if self.uses_the_pool() {
            try_join_all(self.servers().map(|name| pool::borrow(&dir, name))).await?.into_iter().unzip()
        } else {
            (try_join_all(self.servers().map(|name| pool::start(&dir, name, self))).await?, Vec::new())
        };
        Ok((Sandbox::new(dir, servers, self).await?, borrowed))
    }

    fn uses_the_pool(&self) -> bool {
        !self.has_own_servers && !self.for_benchmark
    }

    /// The hub comes first.
    fn servers(&self) -> impl Iterator<Item = &str> {
        [pool::HUB].into_iter().chain(self.spokes.iter().map(String::as_str))
    }
}

/// Fields drop in order: whatever uses a server goes before it.
pub struct Sandbox {
    pub(crate) replicas: Mutex<Vec<Arc<Replica>>>,
    real_agents: Vec<Process>,
    pub(crate) kubelets: Vec<Arc<Kubelet>>,
    pub mode: Mode,
    pub launch_as: Mutex<Launch>,
    pub agents: Agents,
    pub audit: Audit,
    pub spokes: Vec<Arc<ApiServer>>,
    pub hub: Arc<ApiServer>,
    pub dir: Arc<WorkDir>,
}

impl Sandbox {
    async fn new(dir: Arc<WorkDir>, servers: Vec<ApiServer>, options: &Options) -> Result<Self> {
        let mut servers = servers.into_iter().map(Arc::new);
        let hub = servers.next().context("no hub")?;
        let (agents, audit) = (Agents::start(&hub), hub.audit.starting_now()?);
        let (spokes, mut kubelets): (Vec<_>, _) = (servers.collect(), Vec::new());
        for spoke in &spokes {
            kubelets.push(agents.start_kubelet(&dir, spoke, Program::LinkAgent, &options.agent_args)?);
            kubelets.push(agents.start_kubelet(&dir, spoke, Program::Publisher, &[])?);
        }
        let mut sandbox = Self {
            spokes,
            kubelets,
            mode: options.mode,
            real_agents: Vec::new(),
            replicas: Mutex::default(),
            launch_as: Mutex::new(options.launch.clone()),
            agents,
            audit,
            hub,
            dir,
        };
        if options.uses_the_pool() && options.values != Options::default().values {
            install_unvalidated(&sandbox.hub, &sandbox.dir, &options.values).await?;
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

    /// The one that runs the spoke's link agents.
    pub fn kubelet(&self, spoke: &str) -> Result<&Arc<Kubelet>> {
        self.kubelet_for(spoke, Program::LinkAgent)
    }

    pub fn publishers(&self, spoke: &str) -> Result<&Arc<Kubelet>> {
        self.kubelet_for(spoke, Program::Publisher)
    }

    fn kubelet_for(&self, spoke: &str, program: Program) -> Result<&Arc<Kubelet>> {
        let found =
            self.kubelets.iter().find(|kubelet| kubelet.spoke.name == spoke && kubelet.program == program);
        found.with_context(|| format!("{spoke} is no spoke"))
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
        for kubelet in &self.kubelets {
            let (crashes, forbidden) = (kubelet.crashes().await?, kubelet.forbidden_requests().await?);
            let spoke = &kubelet.spoke.name;
            ensure!(crashes.is_empty(), "an agent on {spoke} crashed: {}", crashes[0]);
            ensure!(
                options.expects_forbidden || forbidden.is_empty(),
                "an agent on {spoke} lacks a right: {forbidden:?}"
            );
        }
        self.check_no_leaks().await
    }

    async fn explain(&self) {
        let replicas = self.replicas.lock().clone();
        for replica in replicas {
            eprintln!("--- {}\n{}", replica.controller.name(), replica.process.lock().log_tail(12));
        }
        for kubelet in &self.kubelets {
            for pod in kubelet.pods() {
                eprintln!("--- {} on {}\n{}", pod.name, kubelet.spoke.name, pod.process.lock().log_tail(8));
            }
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
