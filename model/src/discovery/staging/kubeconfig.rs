//! The kubeconfig inside a remote secret, in the shape that `istioctl create-remote-secret` writes.
//!
//! Any changed byte makes every peer's istiod rebuild that cluster. So this is a template and not a
//! YAML library, whose output could change with its version.

use super::{
    endpoint::{Endpoint, ServerTrust, read_ca, too_large},
    token::Token,
};
use crate::base::Certificates;
use base64::{Engine, prelude::BASE64_STANDARD};
use mesh_api::Finding;
use mesh_api::staged::MAX_KUBECONFIG;

pub fn build(endpoint: &Endpoint, token: &Token) -> Result<String, Finding> {
    let ca = match &endpoint.trust {
        ServerTrust::System => None,
        ServerTrust::Only(ca) => Some(ca.clone()),
        ServerTrust::Agent(bundle) if token.ca.is_empty() && !bundle.is_empty() => Some(bundle.clone()),
        ServerTrust::Agent(bundle) => {
            let mut ca = read_ca(token.ca, "the token's ca.crt")?;
            ca.merge(bundle);
            Some(ca)
        }
    };
    let kubeconfig = render(endpoint, ca.as_ref().map(Certificates::to_pem), token.bearer);
    if kubeconfig.len() > MAX_KUBECONFIG { Err(too_large()) } else { Ok(kubeconfig) }
}

fn render(endpoint: &Endpoint, ca: Option<String>, token: &str) -> String {
    // A JSON string is a YAML string, whatever it contains.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let optional = |key, value: Option<&str>| {
        value.map(|value| format!("    {key}: {}\n", quoted(value))).unwrap_or_default()
    };
    let ca = optional("certificate-authority-data", ca.map(|pem| BASE64_STANDARD.encode(pem)).as_deref());
    let server_name = optional("tls-server-name", endpoint.server_name.as_deref());
    let id = quoted(&endpoint.id);
    let server = quoted(&endpoint.server);
    let token = quoted(token);
    format!(
        "\
apiVersion: v1
clusters:
- cluster:
{ca}    server: {server}
{server_name}  name: {id}
contexts:
- context:
    cluster: {id}
    user: {id}
  name: {id}
current-context: {id}
kind: Config
preferences: {{}}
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
        let endpoint = Endpoint {
            id: "no".into(),
            server: "https://example.com/c-1".into(),
            server_name: Some("api".into()),
            trust: ServerTrust::System,
            address: String::new(),
            offered_urls: 1,
            fallbacks: Vec::new(),
        };
        let expected = r#"apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: "Q0E="
    server: "https://example.com/c-1"
    tls-server-name: "api"
  name: "no"
contexts:
- context:
    cluster: "no"
    user: "no"
  name: "no"
current-context: "no"
kind: Config
preferences: {}
users:
- name: "no"
  user:
    token: "a\"b"
"#;
        assert_eq!(render(&endpoint, Some("CA".into()), "a\"b"), expected);
    }
}
