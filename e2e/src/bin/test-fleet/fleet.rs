//! The hub, its two clusters, and the mesh `team/prod` of the walk-through.

use crate::{Cli, cluster::Cluster};
use anyhow::{Context, Result};
use mesh_api::{labels, names::MeshKey};
use mesh_e2e::{
    check,
    install::{RELEASE, helm},
    kinds::{CLUSTER, Kind, MESH, WORK},
    mesh::MeshObject,
    objects::text,
    tools::{chart, output},
    until,
};
use serde_json::{Value, json};
use std::ops::Deref;
use tempfile::TempDir;

pub const TEAM: &str = "team";
pub const SET: &str = "fleet";
pub const ISTIO_SYSTEM: &str = "istio-system";
const KLUSTERLET: Kind = Kind { api_version: "operator.open-cluster-management.io/v1", name: "Klusterlet" };

pub struct Fleet {
    pub cli: Cli,
    pub hub: Cluster,
    /// The callers run here.
    pub near: Member,
    pub far: Member,
    pub mesh: MeshObject,
    /// What the mesh starts with in `spec.controlPlane.istio`.
    pub istio: Value,
    helm_home: TempDir,
}

pub struct Member {
    cluster: Cluster,
    /// Of its ManagedCluster.
    pub name: String,
    /// Its ManagedCluster, as the test found it.
    pub original: Value,
}

impl Deref for Member {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Member {
    async fn connect(hub: &Cluster, context: &str) -> Result<Self> {
        let cluster = Cluster::connect(context).await?;
        let klusterlet = cluster.all(KLUSTERLET).get("klusterlet").await;
        let klusterlet =
            klusterlet.with_context(|| format!("{context} has no Klusterlet; join it to the hub"))?;
        let name = text(&klusterlet["spec"]["clusterName"]).to_owned();
        let original = hub.all(CLUSTER).get(&name).await.with_context(|| format!("the hub lacks {name}"))?;
        Ok(Self { cluster, name, original })
    }
}

impl Fleet {
    pub async fn connect(cli: Cli) -> Result<Self> {
        let mut istio = match &cli.istio {
            Some(file) => serde_saphyr::from_str(&std::fs::read_to_string(file)?)?,
            None => json!({}),
        };
        istio["version"] = cli.istio_version.as_str().into();
        let hub = Cluster::connect(&cli.hub).await?;
        Ok(Self {
            near: Member::connect(&hub, &cli.clusters[0]).await?,
            far: Member::connect(&hub, &cli.clusters[1]).await?,
            mesh: MeshObject::new(hub.within(MESH, TEAM), MeshKey::new(TEAM, "prod")),
            helm_home: TempDir::new()?,
            istio,
            hub,
            cli,
        })
    }

    pub fn members(&self) -> [&Member; 2] {
        [&self.near, &self.far]
    }

    pub async fn helm(&self, args: &[&str]) -> Result<()> {
        output(helm(self.helm_home.path())?.args(["--kube-context", &self.cli.hub]).args(args))
            .await
            .map(drop)
    }

    pub async fn set_chart_values(&self, values: &str) -> Result<()> {
        self.install_chart(&chart(), values).await
    }

    /// Installs or upgrades the release. It keeps the values that were set before.
    pub async fn install_chart(&self, chart: &std::path::Path, values: &str) -> Result<()> {
        let flags = [
            "upgrade",
            "--install",
            "--create-namespace",
            "--reset-then-reuse-values",
            "--wait",
            "--set-string",
            values,
        ];
        self.helm(&[&flags[..], &[RELEASE, &chart.to_string_lossy()]].concat()).await
    }

    pub async fn edit_istio(&self, patch: Value) -> Result<()> {
        self.mesh.edit(json!({"controlPlane": {"istio": patch}})).await
    }

    pub async fn label_far(&self, key: &str, value: impl Into<Value>) -> Result<()> {
        self.hub.all(CLUSTER).label(&self.far.name, key, value).await.map(drop)
    }

    pub async fn join_far(&self) -> Result<()> {
        self.label_far(labels::CLUSTER_SET, SET).await?;
        self.mesh.steady(2).await
    }

    /// Returns once the far cluster has lost all that it was given, and its tokens are revoked.
    pub async fn withdraw_far(&self) -> Result<()> {
        self.label_far(labels::CLUSTER_SET, Value::Null).await?;
        self.mesh.steady(1).await?;
        let works = self.hub.within(WORK, &self.far.name);
        until("its works gone", async || check!(works.names(&self.mesh.selector()).await?.is_empty())).await
    }

    /// What the mesh says, for a failure.
    pub async fn describe(&self) -> String {
        let conditions = self.mesh.status().await.unwrap_or_default().conditions;
        conditions
            .iter()
            .map(|it| format!("  {} is {:?}, {}: {}\n", it.type_, it.status, it.reason, it.message))
            .collect()
    }
}
