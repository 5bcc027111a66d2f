//! Whether calls can pass a source's east-west gateway. Without one istiod hands out pod addresses, and says nothing.

use super::{
    list::List,
    nodes::NodeSearch,
    outage::{Attempt, Outage, Pace},
};
use k8s_openapi::api::{
    core::v1::{Namespace, Service, ServicePort},
    discovery::v1::EndpointSlice,
};
use mesh_api::istio::{EAST_WEST_PORTS, GATEWAY_ADDRESS, GATEWAY_PORT, NODE_SELECTOR, node_selector};
use mesh_api::labels::ISTIO_NETWORK;
use mesh_api::link::{Failure, GatewayFault};
use mesh_api::names::is_dns_label;
use std::time::Duration;
use url::form_urlencoded::Serializer;

/// No label's value is longer.
const MAX_NETWORK: usize = 63;
/// Of gateways on one source, and of addresses of one gateway.
const MAX_LOOKED_AT: usize = 3;
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

pub const ALL_SERVICES: &str = "/api/v1/services";

/// A Service that istiod takes for a gateway.
#[derive(Debug, PartialEq)]
pub struct Gateway {
    pub namespace: String,
    name: String,
    /// Each host with its port.
    pub addresses: Vec<(String, u16)>,
    /// For a `NodePort` without another address: the nodes to look for, and the port on those.
    pub on_nodes: Option<(NodeSearch, u16)>,
}

/// What a list says, and where a watch for changes of that begins.
pub struct Listed<T> {
    pub found: T,
    pub version: String,
}

/// What the checks have shown of one source's gateway.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GatewayFindings {
    /// `None` until the checks reach a verdict. The last report's verdict stands meanwhile.
    pub verdict: Option<Result<(), GatewayFault>>,
    /// At the very last check, an address resolved.
    pub has_address: bool,
    pub was_reached: bool,
    outage: Option<Outage>,
}

impl GatewayFindings {
    /// For a source on the reader's own network, or on none, which to Istio is every network.
    pub fn not_needed() -> Self {
        Self { verdict: Some(Ok(())), ..Self::default() }
    }

    pub fn record(&mut self, result: Result<(), GatewayFault>, attempt: Attempt, pace: Pace) {
        self.has_address = result != Err(GatewayFault::NoAddress);
        self.was_reached |= result.is_ok();
        self.outage = result.is_err().then(|| Outage::after(self.outage, attempt));
        if self.outage.is_none_or(|outage| outage.is_lasting(pace)) {
            self.verdict = Some(result);
        }
    }

    pub fn record_nothing_to_call(&mut self) {
        (self.verdict, self.outage) = (Some(Ok(())), None);
    }

    /// A new link waits for a name to resolve, which no watch shows. Each of a source's readers asks, so they slow down.
    pub fn next_check_in(&self, pace: Pace) -> Duration {
        match self.outage {
            None => pace.interval,
            Some(outage) => {
                (SHORTEST_WAIT * outage.failures.div_ceil(10)).min((pace.interval / 2).max(SHORTEST_WAIT))
            }
        }
    }
}

/// `namespace` is the control plane's. The request is a list, since that is all a source grants.
pub fn network_request(namespace: &str) -> String {
    format!("/api/v1/namespaces?fieldSelector=metadata.name%3D{namespace}")
}

pub fn read_network(body: &[u8]) -> Result<Option<String>, Failure> {
    let network = List::read(body)?.items().next().as_ref().map(network_of);
    Ok(network.filter(|network| (1..=MAX_NETWORK).contains(&network.len())))
}

/// Empty for a namespace without a network.
pub fn network_of(namespace: &Namespace) -> String {
    let labels = namespace.metadata.labels.as_ref();
    labels.and_then(|labels| labels.get(ISTIO_NETWORK)).cloned().unwrap_or_default()
}

pub fn services_request(network: &str) -> String {
    format!("/api/v1/services?{}", selecting(ISTIO_NETWORK, network))
}

pub fn read_services(body: &[u8]) -> Result<Listed<Vec<Gateway>>, Failure> {
    let list = List::read(body)?;
    let found = list.items().filter_map(Gateway::of).take(MAX_LOOKED_AT).collect();
    Ok(Listed { found, version: list.metadata.resource_version })
}

/// Whether the list has a Service that is no gateway.
pub fn has_other_services(body: &[u8]) -> Result<bool, Failure> {
    Ok(List::read(body)?.items().any(|service| Gateway::of(service).is_none()))
}

/// Whether a pod is ready. A Service without slices may have no selector, or one that is not shared, so that passes.
pub fn read_slices(body: &[u8]) -> Result<Listed<bool>, Failure> {
    let list = List::read(body)?;
    let has_ready_pod = |slice: EndpointSlice| {
        let mut endpoints = slice.endpoints.into_iter();
        endpoints.any(|endpoint| endpoint.conditions.and_then(|conditions| conditions.ready) != Some(false))
    };
    let found = list.items().map(has_ready_pod).max().unwrap_or(true);
    Ok(Listed { found, version: list.metadata.resource_version })
}

pub fn services_in(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/services")
}

pub fn slices_in(namespace: &str) -> String {
    format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices")
}

/// A watch without bookmarks, so that all but white space in it is a change.
pub fn watch_request(collection: &str, version: &str) -> String {
    let mut query = Serializer::new(String::new());
    format!("{collection}?{}", query.extend_pairs([("watch", "true"), ("resourceVersion", version)]).finish())
}

fn selecting(label: &str, value: &str) -> String {
    Serializer::new(String::new()).append_pair("labelSelector", &format!("{label}={value}")).finish()
}

impl Gateway {
    pub fn slices_request(&self) -> String {
        format!("{}?{}", slices_in(&self.namespace), selecting("kubernetes.io/service-name", &self.name))
    }

    /// Returns `None` for a Service without a gateway's port, or without any way in, as a waypoint's is.
    fn of(service: Service) -> Option<Self> {
        let (spec, annotations) = (service.spec?, service.metadata.annotations.unwrap_or_default());
        let with_number = |number| spec.ports.iter().flatten().find(|port| port.port == number);
        let ServicePort { port, node_port, .. } =
            EAST_WEST_PORTS.into_iter().map(i32::from).find_map(with_number)?;
        let port = u16::try_from(*port).ok()?;

        let ingress = service.status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
        let balanced = ingress.into_iter().filter_map(|point| point.ip.or(point.hostname));
        let own = balanced.chain(spec.external_ips.iter().flatten().cloned()).map(|host| (host, port));
        let configured_port =
            annotations.get(GATEWAY_PORT).and_then(|port| port.parse().ok()).unwrap_or(port);
        let configured = annotations.get(GATEWAY_ADDRESS).map(|host| (host.clone(), configured_port));
        let addresses: Vec<_> = configured.into_iter().chain(own).take(MAX_LOOKED_AT).collect();

        let is_on_nodes = addresses.is_empty() && spec.type_.as_deref() == Some("NodePort");
        let nodes = annotations.get(NODE_SELECTOR).filter(|_| is_on_nodes);
        let nodes = nodes.map(|selector| NodeSearch::new(&node_selector(selector)));
        let has_a_way_in =
            !addresses.is_empty() || spec.type_.as_deref().is_some_and(|type_| type_ != "ClusterIP");
        has_a_way_in.then_some(Self {
            // The namespace becomes part of a path.
            namespace: service.metadata.namespace.filter(|namespace| is_dns_label(namespace))?,
            name: service.metadata.name?,
            addresses,
            on_nodes: nodes.zip(node_port.and_then(|port| port.try_into().ok())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link_agent::nodes::Searched;
    use serde_json::{Value, json};
    use std::time::Instant;

    fn list(items: &[Value]) -> Vec<u8> {
        json!({"items": items}).to_string().into_bytes()
    }

    fn gateway(mut service: Value) -> Option<Gateway> {
        (service["metadata"]["namespace"], service["metadata"]["name"]) = ("edge".into(), "gateway".into());
        read_services(&list(&[service])).unwrap().found.pop()
    }

    #[test]
    fn a_gateway_has_the_port_and_a_way_in() {
        let ports = json!([{"port": 15008}, {"port": 15443}]);
        let balanced = |point| json!({"loadBalancer": {"ingress": [point]}});
        let configured = json!({"annotations": {GATEWAY_ADDRESS: "b", GATEWAY_PORT: "31443"}});
        for (service, expected) in [
            (json!({"spec": {"ports": ports}, "status": balanced(json!({"ip": "::1"}))}), Some("::1:15443")),
            (
                json!({"spec": {"ports": ports}, "status": balanced(json!({"hostname": "a"}))}),
                Some("a:15443"),
            ),
            (json!({"spec": {"ports": [{"port": 15008}], "externalIPs": ["c"]}}), Some("c:15008")),
            (json!({"metadata": configured, "spec": {"ports": ports}}), Some("b:31443")),
            (json!({"spec": {"ports": ports, "type": "NodePort"}}), Some("")),
            (json!({"spec": {"ports": ports, "type": "LoadBalancer"}}), Some("")),
            (json!({"spec": {"ports": ports, "type": "ClusterIP"}}), None),
            (json!({"spec": {"ports": [{"port": 443}]}, "status": balanced(json!({"hostname": "a"}))}), None),
        ] {
            let show = |gateway: Gateway| {
                gateway.addresses.iter().map(|(host, port)| format!("{host}:{port}")).collect()
            };
            let found: Option<String> = gateway(service.clone()).map(show);
            assert_eq!(found.as_deref(), expected, "{service}");
        }
    }

    #[test]
    fn a_node_port_is_at_the_external_addresses_of_the_selected_nodes() {
        let metadata = json!({"annotations": {NODE_SELECTOR: r#"{"edge": "yes"}"#}});
        let spec = json!({"ports": [{"port": 15443, "nodePort": 31443}], "type": "NodePort"});
        let read = |search: NodeSearch, type_, page| {
            let node = json!({"status": {"addresses": [{"type": type_, "address": "192.0.2.1"}]}});
            search
                .read(json!({"metadata": {"continue": page}, "items": [node]}).to_string().as_bytes())
                .unwrap()
        };
        let (first, port) = gateway(json!({"metadata": metadata, "spec": spec})).unwrap().on_nodes.unwrap();
        let Searched::GoOn(second) = read(first, "InternalIP", "2") else { panic!("a page is left out") };
        assert_eq!(second.request(), "/api/v1/nodes?labelSelector=edge%3Dyes&limit=25&continue=2");
        assert_eq!(read(second.clone(), "InternalIP", ""), Searched::Done { addresses: vec![] });
        assert_eq!(read(second, "ExternalIP", "3"), Searched::Done { addresses: vec!["192.0.2.1".into()] });
        assert_eq!(port, 31443);
    }

    #[test]
    fn only_slices_without_a_ready_pod_count_against_a_gateway() {
        let slice = |endpoints| json!({"addressType": "IPv4", "endpoints": endpoints});
        let pod = |ready| slice(json!([{"addresses": ["10.0.0.1"], "conditions": {"ready": ready}}]));
        for (slices, has_pods) in [
            (vec![], true),
            (vec![slice(Value::Null)], false),
            (vec![pod(json!(false))], false),
            (vec![pod(json!(false)), pod(json!(true))], true),
            (vec![pod(Value::Null)], true),
        ] {
            assert_eq!(read_slices(&list(&slices)).unwrap().found, has_pods, "{slices:?}");
        }
    }

    #[test]
    fn a_huge_service_is_not_decoded() {
        let ports = vec![json!({"port": 15443}); 10_000];
        assert_eq!(gateway(json!({"spec": {"type": "LoadBalancer", "ports": ports}})), None);
    }

    #[test]
    fn a_fault_counts_once_it_has_lasted_and_ends_at_once() {
        let (mut findings, start) = (GatewayFindings::default(), Instant::now());
        let (pace, down) = (Pace { interval: Duration::from_secs(60) }, Err(GatewayFault::Unreachable));
        for (second, result, verdict, wait) in [
            (0, down, None, 2),
            (2, Ok(()), Some(Ok(())), 60),
            (62, down, Some(Ok(())), 2),
            (101, down, Some(Ok(())), 2),
            (102, down, Some(down), 2),
            (104, Ok(()), Some(Ok(())), 60),
        ] {
            let now = start + Duration::from_secs(second);
            findings.record(result, Attempt { began: now, ended: now }, pace);
            assert_eq!(
                (findings.verdict, findings.next_check_in(pace).as_secs()),
                (verdict, wait),
                "at {second}"
            );
            assert!(findings.has_address);
        }
    }
}
