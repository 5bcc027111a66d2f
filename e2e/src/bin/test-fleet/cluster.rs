//! One cluster, by its kubeconfig context.

use anyhow::{Context, Result, ensure};
use kube::{Client, Config, config::KubeConfigOptions};
use mesh_e2e::{
    check,
    kinds::{self, DEPLOYMENT, Kind, POD},
    objects::{Objects, namespace, text},
    tools::{output, tool},
    until,
};
use serde_json::Value;
use tokio::process::Command;

pub struct Cluster {
    pub context: String,
    pub url: String,
    pub client: Client,
}

impl Cluster {
    pub async fn connect(context: &str) -> Result<Self> {
        let options = KubeConfigOptions { context: Some(context.into()), ..KubeConfigOptions::default() };
        let config = Config::from_kubeconfig(&options).await.with_context(|| format!("context {context}"))?;
        Ok(Self { context: context.into(), url: config.cluster_url.to_string(), client: config.try_into()? })
    }

    pub fn all(&self, kind: Kind) -> Objects {
        self.within(kind, "")
    }

    pub fn within(&self, kind: Kind, namespace: &str) -> Objects {
        Objects::new(self.client.clone(), kind.resource(), namespace)
    }

    /// For an object that names its own kind and namespace.
    pub async fn apply(&self, object: &Value) -> Result<()> {
        let resource = kinds::resource(text(&object["apiVersion"]), text(&object["kind"]));
        Objects::new(self.client.clone(), resource, namespace(object)).apply(object).await.map(drop)
    }

    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        output(Command::new(tool("kubectl")?).args(["--context", &self.context]).args(args)).await
    }

    /// Returns once the object is gone.
    pub async fn remove(&self, kind: Kind, name: &str) -> Result<()> {
        self.all(kind).delete(name).await?;
        until(&format!("{} {name} gone from {}", kind.name, self.context), async || {
            self.all(kind).gone(name).await
        })
        .await
    }

    /// Returns once those pods are gone. Others may have taken their place.
    pub async fn delete_pods(&self, namespace: &str, selector: &str) -> Result<()> {
        let pods = self.within(POD, namespace);
        let names = pods.names(selector).await?;
        ensure!(!names.is_empty(), "{} has no pod with {selector}", self.context);
        for name in &names {
            pods.delete(name).await?;
        }
        until("the pods gone", async || {
            check!(pods.names(selector).await?.iter().all(|name| !names.contains(name)))
        })
        .await
    }

    /// Waits until all its pods are new and ready, and returns the Deployment.
    pub async fn rolled_out(&self, namespace: &str, name: &str) -> Result<Value> {
        until(&format!("Deployment {name} rolled out on {}", self.context), async || {
            let deployment = self.within(DEPLOYMENT, namespace).get(name).await?;
            let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
            ensure!(
                status["observedGeneration"] == deployment["metadata"]["generation"],
                "it is not taken up"
            );
            let counts = ["replicas", "updatedReplicas", "availableReplicas"];
            ensure!(counts.iter().all(|count| status[count] == *wanted), "{status}");
            Ok(deployment)
        })
        .await
    }
}
