//! What admins and OCM's own hub controllers do to clusters and sets.

use crate::{
    Sandbox,
    kinds::{ADDON, BINDING, CLUSTER, ENDPOINT_SLICE, MSA, SECRET, SET},
    objects::{decode, name},
    until,
};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use mesh_api::{labels, ocm::msa::ADDON_NAME};
use serde_json::{Value, json};

pub const ADDON_NAMESPACE: &str = "open-cluster-management-agent-addon";

impl Sandbox {
    pub async fn add_set(&self, name: &str) -> Result<()> {
        let spec = json!({"clusterSelector": {"selectorType": "ExclusiveClusterSetLabel"}});
        self.hub.all(SET).apply(&json!({"metadata": {"name": name}, "spec": spec})).await.map(drop)
    }

    pub async fn bind(&self, namespace: &str, set: &str) -> Result<()> {
        self.hub.add_namespace(namespace).await?;
        let binding = json!({"metadata": {"name": set}, "spec": {"clusterSet": set}});
        self.hub.within(BINDING, namespace).apply(&binding).await.map(drop)
    }

    /// Registers the spoke of that name, or else a hub-only cluster.
    pub async fn add_cluster(&self, name: &str, set: &str) -> Result<()> {
        let spoke = self.spoke(name).ok();
        let mut cluster = json!({
            "metadata": {"name": name, "labels": {labels::CLUSTER_SET: set}},
            "spec": {"hubAcceptsClient": true},
        });
        match spoke {
            Some(spoke) => {
                cluster["metadata"]["annotations"] = json!({labels::API_SERVER: spoke.url()});
                spoke.add_namespace(ADDON_NAMESPACE).await?;
                // Reading this shows which cluster a kubeconfig reached.
                let slice = json!({"metadata": {"name": format!("on-{name}")}, "addressType": "IPv4", "endpoints": []});
                spoke.within(ENDPOINT_SLICE, "default").apply(&slice).await?;
            }
            // A spoke's agent dials this URL, so it must stay on this machine. The link fails with x509.
            None if !self.spokes.is_empty() => {
                let url = format!("{}/hub-only/{name}", self.hub.url());
                cluster["metadata"]["annotations"] = json!({labels::API_SERVER: url});
            }
            None => cluster["spec"]["managedClusterClientConfigs"] = json!([{"url": hub_only_url(name)}]),
        }
        self.agents.add(name, spoke.cloned());
        self.hub.add_namespace(name).await?;
        self.enable_addon(name, ADDON_NAMESPACE).await?;
        self.hub.all(CLUSTER).apply(&cluster).await?;
        self.report_available(name, "True").await
    }

    pub async fn enable_addon(&self, cluster: &str, namespace: &str) -> Result<()> {
        let addons = self.hub.within(ADDON, cluster);
        addons.apply(&json!({"metadata": {"name": ADDON_NAME}, "spec": {}})).await?;
        addons.patch_status(ADDON_NAME, json!({"namespace": namespace})).await.map(drop)
    }

    pub async fn move_to_set(&self, cluster: &str, set: &str) -> Result<()> {
        self.hub.all(CLUSTER).label(cluster, labels::CLUSTER_SET, set).await.map(drop)
    }

    pub async fn leave(&self, cluster: &str) -> Result<()> {
        self.move_to_set(cluster, "default").await
    }

    /// Stops or starts the cluster's stand-ins, and tells the hub.
    pub async fn set_online(&self, cluster: &str, online: bool) -> Result<()> {
        self.agents
            .change(cluster, |agents| (agents.token_agent, agents.work_agent) = (online, online))
            .await;
        self.report_available(cluster, if online { "True" } else { "Unknown" }).await
    }

    /// Also serves as a heartbeat, since its message is new each time.
    pub async fn report_available(&self, cluster: &str, status: &str) -> Result<()> {
        let conditions = json!([{
            "type": "ManagedClusterConditionAvailable", "status": status, "reason": "StandIn",
            "message": Timestamp::now(), "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]);
        self.hub.all(CLUSTER).patch_status(cluster, json!({"conditions": conditions})).await.map(drop)
    }

    /// The Secret in which the cluster's agent reports its one token.
    pub async fn token_secret(&self, cluster: &str) -> Result<Value> {
        let accounts = self.hub.within(MSA, cluster).list("").await?;
        ensure!(accounts.len() == 1, "{cluster} has {} ManagedServiceAccounts", accounts.len());
        self.hub.within(SECRET, cluster).get(name(&accounts[0])).await
    }

    pub async fn token(&self, cluster: &str) -> Result<String> {
        decode(&self.token_secret(cluster).await?["data"]["token"])
    }

    /// Returns once the hub has the new token.
    pub async fn rotate(&self, cluster: &str) -> Result<String> {
        let old = self.token(cluster).await?;
        self.agents.change(cluster, |behaviour| behaviour.rotations += 1).await;
        until("a new token", async || {
            let token = self.token(cluster).await?;
            ensure!(token != old);
            Ok(token)
        })
        .await
    }
}

pub fn hub_only_url(cluster: &str) -> String {
    format!("https://api.{cluster}.test:6443")
}
