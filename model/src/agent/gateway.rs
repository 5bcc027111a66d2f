//! Whether a source has an east-west gateway. Without one istiod hands out pod addresses, and says nothing.

use super::proof::Gateway;
use k8s_openapi::api::core::v1::{Namespace, Service};
use mesh_api::{istio::NODE_SELECTOR, labels::ISTIO_NETWORK, link::Failure};
use serde::{Deserialize, de::DeserializeOwned};
use url::form_urlencoded::byte_serialize;

/// For sidecars, and for ambient.
const PORTS: [i32; 2] = [15443, 15008];
/// No label's value is longer.
const MAX_NETWORK: usize = 63;

/// A list, since that is all a source grants.
pub fn network_request(namespace: &str) -> String {
    format!("/api/v1/namespaces?fieldSelector=metadata.name%3D{namespace}")
}

/// Reads the answer to [`network_request`].
pub fn read_network(body: &[u8]) -> Result<Option<String>, Failure> {
    let namespaces = items::<Namespace>(body)?;
    let network = namespaces.first().map(network_of).unwrap_or_default();
    Ok(Some(network).filter(|network| (1..=MAX_NETWORK).contains(&network.len())))
}

/// Empty where it has none.
pub fn network_of(namespace: &Namespace) -> String {
    namespace
        .metadata
        .labels
        .as_ref()
        .and_then(|labels| labels.get(ISTIO_NETWORK))
        .cloned()
        .unwrap_or_default()
}

pub fn services_request(network: &str) -> String {
    let selector: String = byte_serialize(format!("{ISTIO_NETWORK}={network}").as_bytes()).collect();
    format!("/api/v1/services?labelSelector={selector}")
}

/// Reads the answer to [`services_request`].
pub fn read_gateway(network: &str, body: &[u8]) -> Result<Gateway, Failure> {
    match items::<Service>(body)?.iter().any(is_gateway) {
        true => Ok(Gateway::NotMissing),
        false => Ok(Gateway::MissingOn { network: network.into() }),
    }
}

fn is_gateway(service: &Service) -> bool {
    let Some(spec) = &service.spec else { return false };
    let has_port = spec.ports.iter().flatten().any(|port| PORTS.contains(&port.port));
    let ingress = service.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
    let is_balanced =
        ingress.into_iter().flatten().any(|point| point.ip.is_some() || point.hostname.is_some());
    let has_external_ip = spec.external_ips.as_ref().is_some_and(|addresses| !addresses.is_empty());
    let is_on_nodes = spec.type_.as_deref() == Some("NodePort")
        && service.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(NODE_SELECTOR));
    has_port && (is_balanced || has_external_ip || is_on_nodes)
}

fn items<T: DeserializeOwned>(body: &[u8]) -> Result<Vec<T>, Failure> {
    #[derive(Deserialize)]
    struct List<T> {
        items: Vec<T>,
    }
    serde_json::from_slice::<List<T>>(body).map(|list| list.items).map_err(|_| Failure::Other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_gateway_has_the_port_and_an_external_address() {
        let ports = json!([{"port": 15443}]);
        let balanced = json!({"loadBalancer": {"ingress": [{"hostname": "a"}]}});
        let on_nodes = json!({"annotations": {NODE_SELECTOR: "{}"}});
        for (service, expected) in [
            (json!({"spec": {"ports": ports}, "status": balanced}), true),
            (json!({"spec": {"ports": [{"port": 15008}], "externalIPs": ["192.0.2.1"]}}), true),
            (json!({"metadata": on_nodes, "spec": {"ports": ports, "type": "NodePort"}}), true),
            (json!({"spec": {"ports": ports, "type": "NodePort"}}), false),
            (json!({"spec": {"ports": ports, "type": "LoadBalancer"}}), false),
            (json!({"spec": {"ports": [{"port": 443}]}, "status": balanced}), false),
        ] {
            let found = read_gateway("n", json!({"items": [service]}).to_string().as_bytes()).unwrap();
            assert_eq!(found == Gateway::NotMissing, expected, "{service}");
        }
    }
}
