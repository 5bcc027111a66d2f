//! Reads the credentials that the hub delivers to a link agent.

use crate::objects::encode;
use anyhow::Result;
use mesh_api::link::{Credential, LinkGroup};
use serde_json::{Value, json};
use x509_parser::parse_x509_certificate;

pub fn group_in(secret: &Value) -> LinkGroup {
    LinkGroup::from_data(&serde_json::from_value(secret["data"].clone()).unwrap_or_default())
}

/// What the holder of a credential can make of it, to reach the source past the relay.
pub fn kubeconfig_of(credential: &Credential) -> Result<String> {
    let mut cluster = json!({"server": credential.urls.first()});
    if !credential.ca.is_empty() {
        cluster["certificate-authority-data"] = encode(to_pem(&credential.ca)?).into();
    }
    if let Some(name) = &credential.server_name {
        cluster["tls-server-name"] = name.as_str().into();
    }
    let id = &credential.id;
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": id, "cluster": cluster}],
        "contexts": [{"name": id, "context": {"cluster": id, "user": id}}],
        "current-context": id,
        "users": [{"name": id, "user": {"token": credential.token}}],
    });
    Ok(kubeconfig.to_string())
}

fn to_pem(mut der: &[u8]) -> Result<String> {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let mut bundle = String::new();
    while !der.is_empty() {
        let (rest, _) = parse_x509_certificate(der)?;
        bundle += &pem::encode_config(&pem::Pem::new("CERTIFICATE", &der[..der.len() - rest.len()]), config);
        der = rest;
    }
    Ok(bundle)
}
