//! The issuer that gives a mesh its CAs.

use crate::{
    Sandbox,
    kinds::{ISSUER, SECRET},
    pki::Pair,
};
use anyhow::Result;
use serde_json::{Value, json};

pub fn trusting() -> Value {
    json!({"security": {"trust": {"certManager": {"issuerRef": {"name": "root"}}}}})
}

/// Makes `signer` the key of the Issuer `team/root`.
pub async fn sign_with(sandbox: &Sandbox, signer: &Pair, root: &Pair) -> Result<()> {
    sandbox.hub.add_namespace("team").await?;
    let secret = json!({"metadata": {"name": "root"}, "type": "kubernetes.io/tls", "data": signer.to_data(&root.certificate)});
    sandbox.hub.within(SECRET, "team").apply(&secret).await?;
    let issuer = json!({"metadata": {"name": "root"}, "spec": {"ca": {"secretName": "root"}}});
    sandbox.hub.within(ISSUER, "team").apply(&issuer).await.map(drop)
}

pub async fn with_issuer(sandbox: &Sandbox) -> Result<Pair> {
    sandbox.agents.start_issuer().await?;
    let root = Pair::root("root")?;
    sign_with(sandbox, &root, &root).await?;
    Ok(root)
}
