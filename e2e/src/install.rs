//! The chart, installed by real helm.

use crate::{
    Sandbox,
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

impl Sandbox {
    /// `helm upgrade --install`. It starts and stops no process. Unless `values` name an agent
    /// image, which may be empty, it is [`AGENT_IMAGE`]. Unless they name a withdrawal delay, there is none.
    pub async fn install(&self, values: &Value) -> Result<String> {
        self.helm_install(values, &[]).await
    }

    /// Every sandbox starts with this, and the server takes long to build the schema that helm validates by.
    pub(crate) async fn install_first(&self, values: &Value, has_crds: bool) -> Result<String> {
        self.helm_install(values, &["--disable-openapi-validation", &format!("--skip-crds={has_crds}")]).await
    }

    async fn helm_install(&self, values: &Value, flags: &[&str]) -> Result<String> {
        let mut values = values.clone();
        if values["agent"]["image"].is_null() {
            values["agent"]["image"] = AGENT_IMAGE.into();
        }
        if values["withdrawalDelay"].is_null() {
            values["withdrawalDelay"] = "0s".into();
        }
        let values = self.dir.write("values.json", values.to_string())?;
        let mut helm = self.helm()?;
        helm.args(["upgrade", "--install", "--create-namespace", "--reset-values", RELEASE]).arg(chart());
        output(helm.args(flags).arg("--values").arg(values)).await
    }

    pub async fn uninstall(&self) -> Result<()> {
        output(self.helm()?.args(["uninstall", RELEASE])).await.map(drop)
    }

    fn helm(&self) -> Result<Command> {
        let mut helm = helm(&self.dir.folder)?;
        helm.arg("--kubeconfig").arg(&self.hub.kubeconfig);
        Ok(helm)
    }
}
