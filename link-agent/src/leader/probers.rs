//! Keeps one probe running for each listed link that has a credential to try.

use super::probe::{Context, Probe};
use mesh_api::ClusterName;
use mesh_api::link::Credential;
use mesh_model::link_agent::{inventory::Inventory, proof::Findings};
use std::{collections::BTreeMap, sync::Arc};
use tokio::{sync::watch, task::JoinHandle};

pub struct Probers {
    context: Arc<Context>,
    running: BTreeMap<ClusterName, Running>,
}

struct Running {
    mesh: String,
    listed: Option<Credential>,
    expects_gateway: bool,
    findings: watch::Receiver<Findings>,
    task: JoinHandle<()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Probers {
    pub fn new(context: Context) -> Self {
        Self { context: Arc::new(context), running: BTreeMap::new() }
    }

    /// A link whose credential has changed starts afresh.
    pub fn follow(&mut self, inventory: &Inventory) {
        let mesh = &inventory.settings.mesh;
        self.running.retain(|source, running| {
            running.mesh == *mesh
                && running.expects_gateway == inventory.expects_gateway(source)
                && inventory.listed.get(source).is_some_and(|link| link.credential == running.listed)
        });
        for (&source, link) in &inventory.listed {
            let last_good = inventory.access(source);
            let has_something_to_try = link.credential.is_some() || last_good.is_some();
            if has_something_to_try && !self.running.contains_key(source) {
                let (listed, expects_gateway) = (link.credential.clone(), inventory.expects_gateway(source));
                let probe = Probe::new(
                    self.context.clone(),
                    source.clone(),
                    listed.clone(),
                    last_good.cloned(),
                    expects_gateway,
                );
                let (published, findings) = watch::channel(Findings::default());
                let task = tokio::spawn(probe.run(published));
                self.running.insert(
                    source.clone(),
                    Running { mesh: mesh.clone(), listed, expects_gateway, findings, task },
                );
            }
        }
    }

    pub fn stop(&mut self) {
        self.running.clear();
    }

    pub fn findings(&self) -> BTreeMap<ClusterName, Findings> {
        self.running
            .iter()
            .map(|(source, running)| (source.clone(), running.findings.borrow().clone()))
            .collect()
    }

    pub async fn changed(&self) {
        self.context.findings_changed.notified().await;
    }
}
