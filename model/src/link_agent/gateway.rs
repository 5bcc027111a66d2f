//! Whether a source has an east-west gateway. Without one istiod hands out pod addresses, and says nothing.

use super::{
    list::List,
    nodes::{NodeSearch, Searched},
};
use k8s_openapi::api::core::v1::{Namespace, Service};
use mesh_api::istio::{GATEWAY_ADDRESS, NODE_SELECTOR, node_selector};
use mesh_api::labels::ISTIO_NETWORK;
use mesh_api::link::Failure;
use std::{net::IpAddr, time::Duration};
use url::form_urlencoded::byte_serialize;

/// The gateway's ports for sidecars and for ambient.
const PORTS: [i32; 2] = [15443, 15008];
/// No label's value is longer.
const MAX_NETWORK: usize = 63;
const MAX_HOST_NAMES: usize = 3;
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

/// What a check has found.
#[derive(Clone, Debug, PartialEq)]
pub enum Gateway {
    Found,
    /// To Istio, a cluster without a network is on every network, and so needs no gateway.
    NoNetwork,
    MissingOn {
        network: String,
    },
}

/// The next request of a check.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum GatewayCheck {
    #[default]
    Network,
    Services {
        network: String,
    },
    Nodes {
        network: String,
        search: NodeSearch,
    },
}

#[derive(Debug, PartialEq)]
pub enum Checked {
    Done(Gateway),
    GoOn(GatewayCheck),
    /// istiod resolves a gateway's name itself. A cloud's new load balancer has none that resolves for minutes.
    FoundIfResolved {
        network: String,
        host_names: Vec<String>,
    },
}

impl GatewayCheck {
    /// The request is always a list, since that is all a source grants. `namespace` is the control plane's.
    pub fn request(&self, namespace: &str) -> String {
        match self {
            Self::Network => format!("/api/v1/namespaces?fieldSelector=metadata.name%3D{namespace}"),
            Self::Services { network } => {
                let selector: String =
                    byte_serialize(format!("{ISTIO_NETWORK}={network}").as_bytes()).collect();
                format!("/api/v1/services?labelSelector={selector}")
            }
            Self::Nodes { search, .. } => search.request(),
        }
    }

    pub fn read(self, body: &[u8]) -> Result<Checked, Failure> {
        Ok(match self {
            Self::Network => {
                let network =
                    List::<Namespace>::read(body)?.items.first().map(network_of).unwrap_or_default();
                match network.len() {
                    1..=MAX_NETWORK => Checked::GoOn(Self::Services { network }),
                    _ => Checked::Done(Gateway::NoNetwork),
                }
            }
            Self::Services { network } => judge_services(network, &List::read(body)?.items),
            Self::Nodes { network, search } => match search.read(body)? {
                Searched::Done { has_address: true } => Checked::Done(Gateway::Found),
                Searched::Done { has_address: false } => Checked::Done(Gateway::MissingOn { network }),
                Searched::GoOn(search) => Checked::GoOn(Self::Nodes { network, search }),
            },
        })
    }
}

/// When to look again for a gateway that is on its way. Each of a source's readers asks, so they slow down.
pub fn next_check_in(waited: Duration, interval: Duration) -> Duration {
    (waited / 10).max(SHORTEST_WAIT).min(interval)
}

/// Empty for a namespace without a network.
pub fn network_of(namespace: &Namespace) -> String {
    namespace
        .metadata
        .labels
        .as_ref()
        .and_then(|labels| labels.get(ISTIO_NETWORK))
        .cloned()
        .unwrap_or_default()
}

fn judge_services(network: String, services: &[Service]) -> Checked {
    let gateways = || services.iter().filter(|service| has_gateway_port(service));
    let addresses: Vec<&String> = gateways().flat_map(addresses_of).collect();
    if addresses.iter().any(|address| address.parse::<IpAddr>().is_ok()) {
        return Checked::Done(Gateway::Found);
    }
    if !addresses.is_empty() {
        let host_names = addresses.into_iter().take(MAX_HOST_NAMES).cloned().collect();
        return Checked::FoundIfResolved { network, host_names };
    }
    match gateways().find_map(advertised_nodes) {
        Some(selector) => Checked::GoOn(GatewayCheck::Nodes { network, search: NodeSearch::new(&selector) }),
        None => Checked::Done(Gateway::MissingOn { network }),
    }
}

fn has_gateway_port(service: &Service) -> bool {
    service.spec.iter().flat_map(|spec| &spec.ports).flatten().any(|port| PORTS.contains(&port.port))
}

fn addresses_of(service: &Service) -> impl Iterator<Item = &String> {
    let ingress = service.status.iter().filter_map(|status| status.load_balancer.as_ref()?.ingress.as_ref());
    let balanced = ingress.flatten().filter_map(|point| point.ip.as_ref().or(point.hostname.as_ref()));
    let external = service.spec.iter().flat_map(|spec| &spec.external_ips).flatten();
    balanced.chain(external).chain(annotation(service, GATEWAY_ADDRESS))
}

fn advertised_nodes(service: &Service) -> Option<String> {
    let selector = node_selector(annotation(service, NODE_SELECTOR)?);
    (service.spec.as_ref()?.type_.as_deref() == Some("NodePort")).then_some(selector)
}

fn annotation<'a>(service: &'a Service, key: &str) -> Option<&'a String> {
    service.metadata.annotations.as_ref()?.get(key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn answer(check: GatewayCheck, list: Value) -> Checked {
        check.read(list.to_string().as_bytes()).unwrap()
    }

    fn judge(service: &Value) -> Checked {
        answer(GatewayCheck::Services { network: "n".into() }, json!({"items": [service]}))
    }

    fn missing() -> Checked {
        Checked::Done(Gateway::MissingOn { network: "n".into() })
    }

    #[test]
    fn a_gateway_has_the_port_and_an_address() {
        let ports = json!([{"port": 15443}]);
        let balanced = |point| json!({"loadBalancer": {"ingress": [point]}});
        let configured = json!({"annotations": {GATEWAY_ADDRESS: "192.0.2.1"}});
        let found = || Checked::Done(Gateway::Found);
        let by_name = Checked::FoundIfResolved { network: "n".into(), host_names: vec!["a".into()] };
        for (service, expected) in [
            (json!({"spec": {"ports": ports}, "status": balanced(json!({"ip": "192.0.2.1"}))}), found()),
            (json!({"spec": {"ports": ports}, "status": balanced(json!({"hostname": "a"}))}), by_name),
            (json!({"spec": {"ports": [{"port": 15008}], "externalIPs": ["192.0.2.1"]}}), found()),
            (json!({"metadata": configured, "spec": {"ports": ports}}), found()),
            (json!({"spec": {"ports": ports, "type": "NodePort"}}), missing()),
            (json!({"spec": {"ports": ports, "type": "LoadBalancer"}}), missing()),
            (
                json!({"spec": {"ports": [{"port": 443}]}, "status": balanced(json!({"hostname": "a"}))}),
                missing(),
            ),
        ] {
            assert_eq!(judge(&service), expected, "{service}");
        }
    }

    #[test]
    fn a_node_port_needs_a_selected_node_with_an_external_address() {
        let metadata = json!({"annotations": {NODE_SELECTOR: r#"{"edge": "yes"}"#}});
        let service = json!({"metadata": metadata, "spec": {"ports": [{"port": 15443}], "type": "NodePort"}});
        let nodes = |type_, page| {
            let node = json!({"status": {"addresses": [{"type": type_, "address": "192.0.2.1"}]}});
            json!({"metadata": {"continue": page}, "items": [node]})
        };
        let Checked::GoOn(first) = judge(&service) else { panic!("the nodes are not asked for") };
        let Checked::GoOn(second) = answer(first, nodes("InternalIP", "2")) else {
            panic!("a page is left out")
        };
        assert_eq!(second.request(""), "/api/v1/nodes?labelSelector=edge%3Dyes&limit=25&continue=2");
        assert_eq!(answer(second.clone(), nodes("InternalIP", "")), missing());
        assert_eq!(answer(second, nodes("ExternalIP", "3")), Checked::Done(Gateway::Found));
    }
}
