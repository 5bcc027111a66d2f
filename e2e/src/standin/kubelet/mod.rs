//! Stands in for the kubelet, the Deployment controller and kube-proxy of one spoke. One runs its link
//! agents, and another its publishers.

mod faults;
mod pod;
mod service;
mod strategy;
mod tunnel;

pub use pod::Pod;

use super::Agents;
use crate::{
    audit::Audit,
    kinds::{DEPLOYMENT, SECRET, SERVICE},
    objects::{decode, name, namespace},
    process::WorkDir,
    server::ApiServer,
    until,
};
use anyhow::{Result, ensure};
use mesh_api::{labels, link, publisher};
use parking_lot::Mutex;
use pod::{Phase, image_of};
use serde_json::{Value, json};
use service::Service;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use strategy::Bounds;
use tunnel::Tunnel;

/// No pod of this image starts. Every other image holds the binary that was built.
pub const UNPULLABLE_IMAGE: &str = "registry.test/unpullable:1";

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    LinkAgent,
    Publisher,
}

impl Program {
    fn component(self) -> &'static str {
        match self {
            Self::LinkAgent => link::COMPONENT,
            Self::Publisher => publisher::COMPONENT,
        }
    }

    /// The name of its Deployment, Service and account.
    fn name(self) -> &'static str {
        match self {
            Self::LinkAgent => link::AGENT,
            Self::Publisher => publisher::NAME,
        }
    }
}

pub struct Kubelet {
    pub(crate) program: Program,
    /// For publishers.
    tunnel: Option<Tunnel>,
    /// What ServiceAccounts asked of this spoke: its own agents', and the identities that peers use.
    pub audit: Audit,
    /// Given to each pod that starts from now on, after its Deployment's own.
    pub extra_args: Mutex<Vec<String>>,
    pub(crate) spoke: Arc<ApiServer>,
    dir: Arc<WorkDir>,
    pods: Mutex<Vec<Arc<Pod>>>,
    /// By namespace. They outlive their Deployment, as the name of a real Service does.
    services: Mutex<BTreeMap<String, Arc<Service>>>,
    /// Locked for the length of a pass, so that no pod starts after a test has held them down.
    is_held_down: tokio::sync::Mutex<bool>,
    faults: Mutex<faults::Faults>,
    relay_tokens: Mutex<BTreeSet<String>>,
}

impl Agents {
    pub(crate) fn start_kubelet(
        &self,
        dir: &Arc<WorkDir>,
        spoke: &Arc<ApiServer>,
        program: Program,
        extra_args: &[String],
    ) -> Result<Arc<Kubelet>> {
        let kubelet = Arc::new(Kubelet {
            program,
            tunnel: (program == Program::Publisher).then(|| Tunnel::start(spoke)).transpose()?,
            audit: spoke.audit.starting_now()?,
            extra_args: Mutex::new(extra_args.to_vec()),
            spoke: spoke.clone(),
            dir: dir.clone(),
            pods: Mutex::default(),
            services: Mutex::default(),
            is_held_down: false.into(),
            faults: Mutex::default(),
            relay_tokens: Mutex::default(),
        });
        let polled = kubelet.clone();
        self.poll(&format!("kubelet of {} for {}", spoke.name, program.component()), move || {
            let kubelet = polled.clone();
            async move { kubelet.pass().await }
        });
        Ok(kubelet)
    }
}

impl Kubelet {
    /// The pods that run and were not told to stop, oldest first.
    pub fn pods(&self) -> Vec<Arc<Pod>> {
        self.pods_where(Pod::is_running)
    }

    /// Waits until exactly this many pods run, all of them ready.
    pub async fn ready_pods(&self, count: usize) -> Result<Vec<Arc<Pod>>> {
        until(&format!("{count} ready agents on {}", self.spoke.name), async || {
            let pods = self.pods();
            let ready = pods.iter().filter(|pod| pod.is_ready()).count();
            ensure!(pods.len() == count && ready == count, "{ready} of {} are ready", pods.len());
            Ok(pods)
        })
        .await
    }

    /// Where the Service in this namespace is reached.
    pub async fn url(&self, namespace: &str) -> Result<String> {
        Ok(format!("https://127.0.0.1:{}", self.port(namespace).await?))
    }

    pub async fn port(&self, namespace: &str) -> Result<u16> {
        Ok(self.service(namespace).await?.port)
    }

    /// Whether a firewall keeps the API server from the publishers.
    pub fn block_api_server(&self, is_blocked: bool) {
        self.tunnel.iter().for_each(|tunnel| _ = tunnel.is_blocked.send_replace(is_blocked));
    }

    pub fn kill_all(&self) {
        self.pods().iter().for_each(|pod| pod.kill());
    }

    /// Kills all pods, and starts none until [`Self::release`].
    pub async fn hold_down(&self) {
        *self.is_held_down.lock().await = true;
        self.kill_all();
    }

    pub async fn release(&self) {
        *self.is_held_down.lock().await = false;
    }

    /// The token of every relay that has run here.
    pub async fn relay_tokens(&self) -> Result<Vec<String>> {
        self.note_relay_tokens().await?;
        Ok(self.relay_tokens.lock().iter().cloned().collect())
    }

    async fn note_relay_tokens(&self) -> Result<()> {
        for secret in self.spoke.all(SECRET).list(&format!("{}=relay-identity", labels::CONTENT)).await? {
            let token = decode(&secret["data"]["token"])?;
            self.relay_tokens.lock().insert(token);
        }
        Ok(())
    }

    fn pods_where(&self, is_wanted: impl Fn(&Pod) -> bool) -> Vec<Arc<Pod>> {
        self.pods.lock().iter().filter(|pod| is_wanted(pod)).cloned().collect()
    }

    fn pods_of(&self, deployment: &Value) -> Vec<Arc<Pod>> {
        self.pods_where(|pod| pod.namespace == namespace(deployment) && !pod.is_terminating())
    }

    async fn pass(&self) -> Result<()> {
        let is_held_down = self.is_held_down.lock().await;
        self.note_faults().await?;
        self.pods.lock().retain(|pod| !pod.has_terminated());
        let selector = format!("{}={}", labels::COMPONENT, self.program.component());
        let deployments = self.spoke.all(DEPLOYMENT).list(&selector).await?;
        let namespaces: Vec<_> = deployments.iter().map(namespace).collect();
        for pod in self.pods_where(|pod| !namespaces.contains(&pod.namespace.as_str())) {
            self.set_endpoints(&pod.namespace, &[]).await?;
            pod.terminate()?;
        }
        for deployment in &deployments {
            self.check_readiness(deployment).await?;
            self.stop_surplus(deployment)?;
            self.route(deployment).await?;
            self.write_status(deployment).await?;
            if !*is_held_down {
                self.start_missing(deployment).await?;
            }
        }
        Ok(())
    }

    async fn check_readiness(&self, deployment: &Value) -> Result<()> {
        for pod in self.pods_of(deployment) {
            let was_ready = pod.is_ready();
            pod.check_readiness().await;
            // The token goes with the agent, which may be long before the leak check.
            if pod.is_ready() && !was_ready && self.program == Program::LinkAgent {
                self.note_relay_tokens().await?;
            }
        }
        Ok(())
    }

    fn stop_surplus(&self, deployment: &Value) -> Result<()> {
        let bounds = Bounds::of(&deployment["spec"]);
        let pods = self.pods_of(deployment);
        let (current, mut outdated): (Vec<_>, Vec<_>) =
            pods.iter().partition(|pod| pod.template == deployment["spec"]["template"]);
        for pod in current.iter().skip(bounds.replicas) {
            pod.terminate()?;
        }
        outdated.sort_by_key(|pod| pod.is_ready());
        // A new pod that is not ready yet cannot make up for an old one.
        let serving = outdated.len() + current.iter().filter(|pod| pod.is_ready()).count();
        outdated.iter().take(serving.saturating_sub(bounds.fewest_ready)).try_for_each(|pod| pod.terminate())
    }

    async fn start_missing(&self, deployment: &Value) -> Result<()> {
        for dead in self.pods_of(deployment).iter().filter(|pod| pod.phase() == Phase::Dead) {
            self.start_pod(&dead.namespace, &dead.template).await?;
            dead.terminate()?;
        }
        let (bounds, template) = (Bounds::of(&deployment["spec"]), &deployment["spec"]["template"]);
        if image_of(template) == UNPULLABLE_IMAGE {
            return Ok(());
        }
        let pods = self.pods_of(deployment);
        let current = pods.iter().filter(|pod| pod.template == *template).count();
        let room = bounds.most_pods.saturating_sub(pods.len());
        for _ in 0..bounds.replicas.saturating_sub(current).min(room) {
            self.start_pod(namespace(deployment), template).await?;
        }
        Ok(())
    }

    async fn start_pod(&self, namespace: &str, template: &Value) -> Result<()> {
        let mut args = self.extra_args.lock().clone();
        if self.program == Program::LinkAgent {
            args.insert(0, format!("--advertise-url={}", self.url(namespace).await?));
        }
        let pod = Pod::start(&self.dir, &self.spoke, namespace, template, &args).await?;
        self.pods.lock().push(Arc::new(pod));
        Ok(())
    }

    async fn service(&self, namespace: &str) -> Result<Arc<Service>> {
        if let Some(service) = self.services.lock().get(namespace) {
            return Ok(service.clone());
        }
        let service = Arc::new(Service::start().await?);
        self.services.lock().insert(namespace.into(), service.clone());
        Ok(service)
    }

    /// Only the pods that the delivered Service selects get connections.
    async fn route(&self, deployment: &Value) -> Result<()> {
        let delivered = self.spoke.within(SERVICE, namespace(deployment)).find(self.program.name()).await?;
        let selector = delivered.as_ref().and_then(|service| service["spec"]["selector"].as_object());
        let mut pods = self.pods_of(deployment);
        pods.retain(|pod| {
            let labels = &pod.template["metadata"]["labels"];
            pod.is_ready()
                && selector.is_some_and(|pairs| pairs.iter().all(|(key, value)| labels[key] == *value))
        });
        self.set_endpoints(namespace(deployment), &pods).await
    }

    async fn set_endpoints(&self, namespace: &str, pods: &[Arc<Pod>]) -> Result<()> {
        let service = self.service(namespace).await?;
        service.set_endpoints(pods.iter().map(|pod| pod.port).collect());
        let backend = pods.first().map(|pod| (service.port, &pod.template["spec"]));
        match &self.tunnel {
            Some(tunnel) => tunnel.set_endpoint(&self.spoke, namespace, backend).await,
            None => Ok(()),
        }
    }

    async fn write_status(&self, deployment: &Value) -> Result<()> {
        let pods = self.pods_of(deployment);
        let ready = pods.iter().filter(|pod| pod.is_ready()).count();
        let updated = pods.iter().filter(|pod| pod.template == deployment["spec"]["template"]).count();
        // The API server leaves out a count of zero.
        let count = |count: usize| (count > 0).then_some(count);
        let status = json!({
            "observedGeneration": deployment["metadata"]["generation"],
            "replicas": count(pods.len()),
            "updatedReplicas": count(updated),
            "readyReplicas": count(ready),
            "availableReplicas": count(ready),
        });
        let mut fields = status.as_object().into_iter().flatten();
        if fields.any(|(field, value)| deployment["status"][field] != *value) {
            let deployments = self.spoke.within(DEPLOYMENT, namespace(deployment));
            deployments.patch_status(name(deployment), status).await?;
        }
        Ok(())
    }
}
