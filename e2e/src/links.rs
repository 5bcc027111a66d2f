//! Reads the credentials that the hub delivers to a link agent.

use crate::objects::encode;
use anyhow::Result;
use k8s_openapi::ByteString;
use mesh_api::link::{Credential, LinkGroup, SealingKey};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use x509_parser::parse_x509_certificate;

pub fn data_of(secret: &Value) -> BTreeMap<String, ByteString> {
    serde_json::from_value(secret["data"].clone()).unwrap_or_default()
}

/// A link whose token is sealed has a credential only with the right key.
pub fn group_in(secret: &Value, key: Option<&SealingKey>) -> LinkGroup {
    let data = data_of(secret);
    LinkGroup::from_data(&key.map(|key| key.open(&data)).unwrap_or(data))
}

/// What the holder of a credential can make of it, to reach the source past the relay. Its context names the
/// `namespace` of the source's publisher.
pub fn kubeconfig_of(credential: &Credential, namespace: &str) -> Result<String> {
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
        "contexts": [{"name": id, "context": {"cluster": id, "user": id, "namespace": namespace}}],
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
