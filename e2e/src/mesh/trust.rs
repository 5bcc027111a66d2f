//! The CAs and roots that a mesh's clusters have.

use super::Mesh;
use crate::{
    check,
    kinds::{CERTIFICATE, CONFIG_MAP, SECRET},
    objects::{decode, text},
    pki::{Pair, fingerprints},
    until,
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use mesh_api::records::RootPhase;
use serde_json::json;

impl Mesh<'_> {
    /// Waits until the spoke has a CA that passes `check`, and returns it with its root.
    pub async fn ca_on(&self, spoke: &str, check: impl Fn(&Pair) -> bool) -> Result<(Pair, String)> {
        let secrets = self.sandbox.spoke(spoke)?.within(SECRET, &self.control_plane);
        until(&format!("the right CA on {spoke}"), async || {
            let secret = secrets.get("cacerts").await?;
            let ca = Pair::from_secret(&secret)?;
            ensure!(check(&ca), "it has another");
            Ok((ca, decode(&secret["data"]["ca.crt"])?))
        })
        .await
    }

    /// Has cert-manager issue the cluster's CA again.
    pub async fn renew_ca(&self, cluster: &str) -> Result<()> {
        let certificates = self.sandbox.hub.within(CERTIFICATE, &self.key.namespace);
        let name = self.key.name_for_cluster(&cluster.into(), "ca");
        certificates.annotate(&name, "renewal", fastrand::u64(..).to_string()).await.map(drop)
    }

    /// Names the root that the mesh is to have, with the shortest soak.
    pub async fn rotate_root_to(&self, root: &Pair) -> Result<()> {
        let trust =
            json!({"root": fingerprints(&root.certificate).concat(), "rootRotation": {"soak": "10s"}});
        self.edit(json!({"security": {"trust": trust}})).await
    }

    /// Waits for this phase of a root rotation, or for its end, and returns when that began.
    pub async fn reaches(&self, phase: Option<RootPhase>) -> Result<Timestamp> {
        until(&format!("the phase {phase:?}"), async || {
            let root = self.status().await?.root.context("no root")?;
            ensure!(
                root.phase == phase,
                "it is {:?}: {:?}",
                root.phase,
                self.condition("RootRotating").await
            );
            Ok(root.since)
        })
        .await
    }

    /// Waits until the spoke's istiod has published exactly these roots.
    pub async fn publishes(&self, spoke: &str, roots: &[&Pair]) -> Result<()> {
        let config_maps = self.sandbox.spoke(spoke)?.within(CONFIG_MAP, &self.control_plane);
        let wanted: Vec<_> = roots.iter().flat_map(|root| fingerprints(&root.certificate)).collect();
        until(&format!("the roots {wanted:?} published on {spoke}"), async || {
            let published =
                fingerprints(text(&config_maps.get("istio-ca-root-cert").await?["data"]["root-cert.pem"]));
            check!(published == wanted, "it has {published:?}")
        })
        .await
    }
}
