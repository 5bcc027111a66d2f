//! Keeps one probe running for each listed link that has a credential to try, and one check for each gateway.

use super::{
    gateway::GatewayCheck,
    probe::{Context, Probe},
};
use mesh_api::ClusterName;
use mesh_api::link::Credential;
use mesh_model::link_agent::{
    gateway::GatewayFindings,
    inventory::Inventory,
    proof::{Access, Findings},
};
use std::{collections::BTreeMap, sync::Arc};
use tokio::{sync::watch, task::JoinHandle};

pub struct Probers {
    context: Arc<Context>,
    /// The input is the mesh, and the listed credential.
    links: BTreeMap<ClusterName, Running<(String, Option<Credential>), Findings>>,
    /// The input is what the relay uses, and this cluster's network.
    gateways: BTreeMap<ClusterName, Running<(Access, String), GatewayFindings>>,
}

/// A task that is started afresh when its input changes.
struct Running<Input, Found> {
    input: Input,
    found: watch::Receiver<Found>,
    task: JoinHandle<()>,
}

impl<Input, Found> Drop for Running<Input, Found> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Probers {
    pub fn new(context: Context) -> Self {
        Self { context: Arc::new(context), links: BTreeMap::new(), gateways: BTreeMap::new() }
    }

    /// `istio_network` is that of the local Istio. Without one, that is on every network.
    pub fn follow(&mut self, inventory: &Inventory, istio_network: Option<&str>) {
        let (mut links, mut gateways) = (std::mem::take(&mut self.links), std::mem::take(&mut self.gateways));
        for (&source, link) in &inventory.listed {
            let last_good = inventory.access(source);
            if link.credential.is_some() || last_good.is_some() {
                let input = (inventory.settings.mesh.clone(), link.credential.clone());
                let kept = links.remove(source).filter(|running| running.input == input);
                self.links
                    .insert(source.clone(), kept.unwrap_or_else(|| self.probe(source, input, last_good)));
            }
            let network = if inventory.expects_gateway(source) {
                Some(&*inventory.settings.network)
            } else {
                istio_network
            };
            if let Some((access, network)) = last_good.zip(network) {
                let input = (access.clone(), network.to_owned());
                let running = match gateways.remove(source) {
                    Some(running) if running.input == input => running,
                    before => self.check_gateway(input, before.map(|before| before.found.borrow().clone())),
                };
                self.gateways.insert(source.clone(), running);
            }
        }
    }

    fn probe(
        &self,
        source: &ClusterName,
        input: (String, Option<Credential>),
        last_good: Option<&Access>,
    ) -> Running<(String, Option<Credential>), Findings> {
        let probe = Probe::new(self.context.clone(), source.clone(), input.1.clone(), last_good.cloned());
        let (published, found) = watch::channel(Findings::default());
        Running { input, found, task: tokio::spawn(probe.run(published)) }
    }

    /// A new token changes nothing of what was found `before`.
    fn check_gateway(
        &self,
        input: (Access, String),
        before: Option<GatewayFindings>,
    ) -> Running<(Access, String), GatewayFindings> {
        let ((access, own_network), findings) = (input.clone(), before.unwrap_or_default());
        let (published, found) = watch::channel(findings.clone());
        let check = GatewayCheck {
            context: self.context.clone(),
            access,
            own_network,
            findings,
            shares_a_service: false,
        };
        Running { input, found, task: tokio::spawn(check.run(published)) }
    }

    pub fn stop(&mut self) {
        self.links.clear();
        self.gateways.clear();
    }

    pub fn findings(&self) -> BTreeMap<ClusterName, Findings> {
        found_by(&self.links)
    }

    pub fn gateways(&self) -> BTreeMap<ClusterName, GatewayFindings> {
        found_by(&self.gateways)
    }

    pub async fn changed(&self) {
        self.context.findings_changed.notified().await;
    }
}

fn found_by<Input, Found: Clone>(
    tasks: &BTreeMap<ClusterName, Running<Input, Found>>,
) -> BTreeMap<ClusterName, Found> {
    tasks.iter().map(|(source, running)| (source.clone(), running.found.borrow().clone())).collect()
}
