//! The chart, installed by real helm.

use crate::{
    Sandbox,
    process::WorkDir,
    server::ApiServer,
    tools::{chart, output, tool},
};
use anyhow::Result;
use serde_json::Value;
use std::path::Path;
use tokio::process::Command;

pub const NAMESPACE: &str = "multicluster-mesh-system";
pub const RELEASE: &str = "multicluster-mesh";
pub const AGENT_IMAGE: &str = "registry.test/multicluster-mesh:1";

/// A helm that keeps its files in `home`.
pub fn helm(home: &Path) -> Result<Command> {
    let mut command = Command::new(tool("helm")?);
    for variable in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"] {
        command.env(variable, home.join("helm"));
    }
    command.args(["--namespace", NAMESPACE]);
    Ok(command)
}

/// `helm upgrade --install`. It starts and stops no process. Unless `values` name an agent
/// image, which may be empty, it is [`AGENT_IMAGE`]. Unless they name a withdrawal delay, there is none.
async fn install(hub: &ApiServer, dir: &WorkDir, values: &Value, flags: &[&str]) -> Result<String> {
    let mut values = values.clone();
    if values["agent"]["image"].is_null() {
        values["agent"]["image"] = AGENT_IMAGE.into();
    }
    if values["withdrawalDelay"].is_null() {
        values["withdrawalDelay"] = "0s".into();
    }
    let values = dir.write("values.json", values.to_string())?;
    let mut helm = helm_for(hub, dir)?;
    helm.args(["upgrade", "--install", "--create-namespace", "--reset-values", RELEASE]).arg(chart());
    output(helm.args(flags).arg("--values").arg(values)).await
}

/// For a sandbox's start. The server takes long to build the schema that helm validates by.
pub(crate) async fn install_unvalidated(hub: &ApiServer, dir: &WorkDir, values: &Value) -> Result<()> {
    install(hub, dir, values, &["--disable-openapi-validation"]).await.map(drop)
}

fn helm_for(hub: &ApiServer, dir: &WorkDir) -> Result<Command> {
    let mut helm = helm(&dir.folder)?;
    helm.arg("--kubeconfig").arg(&hub.kubeconfig);
    Ok(helm)
}

impl Sandbox {
    /// Upgrades the release to these values, and returns what helm printed.
    pub async fn install(&self, values: &Value) -> Result<String> {
        install(&self.hub, &self.dir, values, &[]).await
    }

    pub async fn uninstall(&self) -> Result<()> {
        output(helm_for(&self.hub, &self.dir)?.args(["uninstall", RELEASE])).await.map(drop)
    }
}
