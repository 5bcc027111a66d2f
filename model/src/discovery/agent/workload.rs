//! The objects that the link agent and the publisher both have, around their pods.

use crate::work::rbac::{role_ref, service_account};
use k8s_openapi::{
    api::{
        core::v1::{ConfigMap, ServiceAccount},
        networking::v1::{
            NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
        },
        rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding},
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use mesh_api::ocm::work::{ManifestConfig, Ownership, Strategy, WorkSpec};
use mesh_api::{Kind, Labels, labels};
use serde::Serialize;

pub const METRICS_PORT: u16 = 8080;
pub const HEALTH_PORT: u16 = 8081;

pub struct Workload<'a> {
    pub namespace: &'a str,
    /// The name of each of its objects.
    pub name: &'static str,
    /// The name of its binary.
    pub component: &'static str,
    pub pod_labels: Labels,
    pub port: u16,
}

/// Server-side apply leaves alone what the cluster adds, such as a Service's address or a pull secret.
pub fn add<'s, K: Kind + Serialize>(spec: &'s mut WorkSpec, object: &K) -> &'s mut ManifestConfig {
    spec.add(object, Strategy::ServerSideApply, Ownership::Owned)
}

impl Workload<'_> {
    pub fn metadata(&self) -> ObjectMeta {
        let mut all_labels = self.pod_labels.clone();
        all_labels.insert(labels::MANAGED_BY.into(), labels::PRODUCT.into());
        ObjectMeta {
            name: Some(self.name.into()),
            namespace: Some(self.namespace.into()),
            labels: Some(all_labels),
            ..ObjectMeta::default()
        }
    }

    pub fn selector(&self) -> LabelSelector {
        LabelSelector { match_labels: Some(self.pod_labels.clone()), match_expressions: None }
    }

    /// Adds its account, with these rights in its namespace and those across the cluster.
    pub fn add_account(&self, spec: &mut WorkSpec, rules: Vec<PolicyRule>, cluster_rules: Vec<PolicyRule>) {
        let subjects = Some(vec![service_account(self.namespace, self.name)]);
        add(spec, &ServiceAccount { metadata: self.metadata(), ..ServiceAccount::default() });
        add(spec, &Role { metadata: self.metadata(), rules: Some(rules) });
        add(
            spec,
            &RoleBinding {
                metadata: self.metadata(),
                role_ref: role_ref("Role", self.name),
                subjects: subjects.clone(),
            },
        );
        if !cluster_rules.is_empty() {
            let name = format!("{}:{}", self.name, self.namespace);
            let metadata = || ObjectMeta { name: Some(name.clone()), namespace: None, ..self.metadata() };
            add(
                spec,
                &ClusterRole { metadata: metadata(), rules: Some(cluster_rules), aggregation_rule: None },
            );
            add(
                spec,
                &ClusterRoleBinding {
                    metadata: metadata(),
                    role_ref: role_ref("ClusterRole", &name),
                    subjects,
                },
            );
        }
    }

    pub fn config_map(&self, key: &str, config: &impl Serialize) -> ConfigMap {
        let data = [(key.to_owned(), serde_json::to_string(config).unwrap_or_default())];
        ConfigMap { metadata: self.metadata(), data: Some(data.into()), ..ConfigMap::default() }
    }

    /// A default-deny policy would otherwise keep its callers out. Without `callers`, anyone may connect.
    pub fn network_policy(&self, callers: Option<NetworkPolicyPeer>) -> NetworkPolicy {
        let port = |number: u16| NetworkPolicyPort {
            port: Some(IntOrString::Int(number.into())),
            protocol: Some("TCP".into()),
            end_port: None,
        };
        let ingress = vec![
            NetworkPolicyIngressRule {
                from: callers.map(|peer| vec![peer]),
                ports: Some(vec![port(self.port)]),
            },
            NetworkPolicyIngressRule { from: None, ports: Some(vec![port(METRICS_PORT), port(HEALTH_PORT)]) },
        ];
        let spec = NetworkPolicySpec {
            pod_selector: Some(self.selector()),
            policy_types: Some(vec!["Ingress".into()]),
            ingress: Some(ingress),
            egress: None,
        };
        NetworkPolicy { metadata: self.metadata(), spec: Some(spec) }
    }
}
