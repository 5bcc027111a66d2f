//! What may keep istiod from the relay, going by istiod's pod and the namespace's NetworkPolicies. Whatever those leave
//! open to doubt counts as allowed.
//!
//! This is a guess, and the relay's traffic outranks it. It explains why no watch arrives, and it guards a secret that
//! works until ours has replaced it, since nothing can be observed before that.

use super::no_proxy::NoProxy;
use crate::base::{Entries, View};
use k8s_openapi::{
    api::{
        core::v1::PodTemplateSpec,
        networking::v1::{NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec},
    },
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use kube::core::{Selector, SelectorExt};
use mesh_api::Labels;
use mesh_api::link::{self, AGENT, Failure, PORT};
use url::Url;

/// The parts of istiod's pod that decide where its requests go.
#[derive(Debug, PartialEq)]
pub struct PodNetwork {
    labels: Labels,
    is_on_host: bool,
    /// `None` unless istiod is known to have a proxy.
    proxy_exceptions: Option<NoProxy>,
}

#[derive(PartialEq)]
pub struct Policy(NetworkPolicySpec);

impl View for Policy {
    type Object = NetworkPolicy;

    fn of(policy: NetworkPolicy) -> Self {
        Self(policy.spec.unwrap_or_default())
    }
}

pub fn obstacle<'a>(
    istiods: impl Iterator<Item = &'a PodNetwork>,
    policies: &Entries<Policy>,
    relay_url: &str,
) -> Option<Failure> {
    let others = policies.iter().filter(|entry| entry.meta.key.name != AGENT);
    let policies: Vec<&Policy> = others.filter_map(|entry| entry.view.as_deref()).collect();
    let host = Url::parse(relay_url).ok()?.domain().map(String::from);
    istiods.filter_map(|istiod| istiod.obstacle(&policies, host.as_deref())).min()
}

impl PodNetwork {
    pub fn of(template: &PodTemplateSpec) -> Self {
        let container = template.spec.as_ref().and_then(|pod| pod.containers.first());
        // Go reads the name in capitals first.
        let variable = |name: &str| {
            let named =
                |name: String| container?.env.as_ref()?.iter().rfind(|variable| variable.name == name);
            named(name.to_uppercase()).or_else(|| named(name.into()))
        };
        let has_proxy =
            variable("https_proxy").and_then(|proxy| proxy.value.as_ref()).is_some_and(|url| !url.is_empty());
        let has_unseen_variables = container.is_some_and(|container| container.env_from.is_some());
        let no_proxy = match variable("no_proxy") {
            Some(list) if list.value_from.is_none() => Some(list.value.clone().unwrap_or_default()),
            None if !has_unseen_variables => Some(String::new()),
            _ => None,
        };
        Self {
            labels: template
                .metadata
                .as_ref()
                .and_then(|metadata| metadata.labels.clone())
                .unwrap_or_default(),
            is_on_host: template.spec.as_ref().is_some_and(|pod| pod.host_network == Some(true)),
            proxy_exceptions: (no_proxy.filter(|list| has_proxy && !list.contains("$(")))
                .map(|list| NoProxy::parse(&list)),
        }
    }

    fn obstacle(&self, policies: &[&Policy], host: Option<&str>) -> Option<Failure> {
        if let (Some(exceptions), Some(host)) = (&self.proxy_exceptions, host)
            && !exceptions.exempts(host, PORT)
        {
            return Some(Failure::Proxy);
        }
        if self.is_on_host {
            let is_admitted = policies.iter().any(|policy| policy.admits_more_to_the_relay());
            return (!is_admitted).then_some(Failure::HostNetwork);
        }
        let limits: Vec<_> = policies.iter().filter(|policy| policy.limits_egress_of(&self.labels)).collect();
        let is_allowed = limits.is_empty() || limits.iter().any(|policy| policy.allows_egress_to_the_relay());
        (!is_allowed).then_some(Failure::Egress)
    }
}

impl Policy {
    fn limits_egress_of(&self, pod: &Labels) -> bool {
        self.0.policy_types.iter().flatten().any(|type_| type_ == "Egress")
            && selects(&self.0.pod_selector, pod)
    }

    fn allows_egress_to_the_relay(&self) -> bool {
        let may_be_the_relay = |peer: &NetworkPolicyPeer| selects(&peer.pod_selector, &link::pod_labels());
        let mut rules = self.0.egress.iter().flatten();
        rules.any(|rule| empty_or_any(&rule.ports, is_the_relays) && empty_or_any(&rule.to, may_be_the_relay))
    }

    /// A node is no pod, so a rule for pods alone does not count.
    fn admits_more_to_the_relay(&self) -> bool {
        let may_be_a_node =
            |peer: &NetworkPolicyPeer| peer.ip_block.is_some() || peer.namespace_selector.is_some();
        let mut rules = self.0.ingress.iter().flatten();
        selects(&self.0.pod_selector, &link::pod_labels())
            && rules.any(|rule| {
                empty_or_any(&rule.ports, is_the_relays) && empty_or_any(&rule.from, may_be_a_node)
            })
    }
}

/// In a rule, a list without items matches everything.
fn empty_or_any<T>(list: &Option<Vec<T>>, matches: impl Fn(&T) -> bool) -> bool {
    list.as_ref().is_none_or(|list| list.is_empty() || list.iter().any(matches))
}

fn is_the_relays(port: &NetworkPolicyPort) -> bool {
    let has_its_number = match &port.port {
        None => true,
        Some(IntOrString::Int(first)) => (*first..=port.end_port.unwrap_or(*first)).contains(&PORT.into()),
        Some(IntOrString::String(name)) => name == "https",
    };
    has_its_number && port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP")
}

fn selects(selector: &Option<LabelSelector>, pod: &Labels) -> bool {
    Selector::try_from(selector.clone().unwrap_or_default()).is_ok_and(|selector| selector.matches(pod))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::entry;
    use crate::link_agent::istio;
    use serde_json::{Value, json};
    use std::sync::Arc;

    fn found(pod: Value, policies: &[Value]) -> Option<Failure> {
        let template = json!({"metadata": {"labels": {"app": "istiod"}}, "spec": pod});
        let istiod = entry(json!({"metadata": {"name": "istiod"}, "spec": {"template": template}}));
        let policies = (policies.iter().enumerate()).map(|(index, spec)| {
            Arc::new(entry(json!({"metadata": {"name": index.to_string()}, "spec": spec})))
        });
        obstacle(
            istio::pod_networks(&[Arc::new(istiod)].into_iter().collect()),
            &policies.collect(),
            "https://agent.mesh.svc:8443",
        )
    }

    #[test]
    fn a_proxy_needs_an_exception_for_the_relay() {
        for (no_proxy, is_blocked) in [
            (json!({"name": "OTHER"}), true),
            (json!({"name": "NO_PROXY", "value": ".cluster.local,10.0.0.0/8,,vc"}), true),
            (json!({"name": "NO_PROXY", "value": "localhost, .SVC"}), false),
            (json!({"name": "no_proxy", "value": "*.mesh.svc:8443"}), false),
            (json!({"name": "NO_PROXY", "value": "*"}), false),
            (json!({"name": "NO_PROXY", "valueFrom": {"configMapKeyRef": {"key": "any"}}}), false),
        ] {
            let env = json!([{"name": "HTTPS_PROXY", "value": "http://proxy"}, no_proxy]);
            let pod = json!({"containers": [{"name": "discovery", "env": env}]});
            assert_eq!(found(pod, &[]), is_blocked.then_some(Failure::Proxy), "{no_proxy}");
        }
    }

    #[test]
    fn a_limit_on_egress_needs_a_rule_for_the_relay() {
        let deny = json!({"podSelector": {}, "policyTypes": ["Egress"]});
        let to_app =
            |app: &str| json!([{"podSelector": {"matchLabels": {"app.kubernetes.io/component": app}}}]);
        for (rule, is_blocked) in [
            (json!({"ports": [{"port": 6443}, {"port": 8443, "protocol": "UDP"}]}), true),
            (json!({"to": to_app("other")}), true),
            (json!({"to": to_app("link-agent"), "ports": [{"port": 8000, "endPort": 9000}]}), false),
            (json!({"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}), false),
            (json!({}), false),
        ] {
            let allow = json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": [rule]});
            let pod = json!({"containers": []});
            assert_eq!(found(pod, &[deny.clone(), allow]), is_blocked.then_some(Failure::Egress), "{rule}");
        }
        let for_others = json!({"podSelector": {"matchLabels": {"app": "other"}}, "policyTypes": ["Egress"]});
        let ingress = json!({"podSelector": {}, "policyTypes": ["Ingress"]});
        assert_eq!(found(json!({"containers": []}), &[for_others, ingress]), None);
    }

    #[test]
    fn the_host_network_needs_a_policy_for_its_nodes() {
        let pod = json!({"containers": [], "hostNetwork": true});
        let admitting = |peer: Value| [json!({"podSelector": {}, "ingress": [{"from": [peer]}]})];
        assert_eq!(found(pod.clone(), &admitting(json!({"podSelector": {}}))), Some(Failure::HostNetwork));
        assert_eq!(found(pod, &admitting(json!({"ipBlock": {"cidr": "10.0.0.0/8"}}))), None);
    }
}
