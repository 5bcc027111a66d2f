//! The kubeconfig that points istiod at the relay.
//!
//! A changed byte means replacing every remote secret. So this is a template, and it is not shared with the
//! direct secrets, whose shape may change for reasons of their own.

use super::secrets::RelayIdentity;
use base64::{Engine, prelude::BASE64_STANDARD};

/// The name in the relay's certificate, which is therefore valid for any address.
pub const RELAY_SERVER_NAME: &str = "multicluster-mesh-link-agent";

pub fn render(relay_url: &str, identity: &RelayIdentity, source: &str, id: &str) -> String {
    // A JSON string is a YAML string, whatever it holds.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let ca = quoted(&BASE64_STANDARD.encode(&identity.certificate));
    let server = quoted(&format!("{}/clusters/{source}", relay_url.trim_end_matches('/')));
    let id = quoted(id);
    let token = quoted(&identity.token);
    format!(
        "\
apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: {ca}
    server: {server}
    tls-server-name: {RELAY_SERVER_NAME}
  name: {id}
contexts:
- context:
    cluster: {id}
    user: {id}
  name: {id}
current-context: {id}
kind: Config
users:
- name: {id}
  user:
    token: {token}
"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_stay_the_same_across_releases() {
        let identity = RelayIdentity { certificate: "CA".into(), key: "key".into(), token: "token".into() };
        let expected = r#"apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: "Q0E="
    server: "https://relay:8443/clusters/east"
    tls-server-name: multicluster-mesh-link-agent
  name: "no"
contexts:
- context:
    cluster: "no"
    user: "no"
  name: "no"
current-context: "no"
kind: Config
users:
- name: "no"
  user:
    token: "token"
"#;
        assert_eq!(render("https://relay:8443/", &identity, "east", "no"), expected);
    }
}
