//! What the link agent's work contains.

use super::{
    deployment::Pods,
    state::REPORT,
    workload::{Workload, add},
};
use crate::work::rbac::rule;
use k8s_openapi::{
    api::{
        coordination::v1::Lease,
        core::v1::{ConfigMap, Service, ServicePort, ServiceSpec},
        networking::v1::NetworkPolicyPeer,
        rbac::v1::PolicyRule,
    },
    apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta},
};
use mesh_api::link::{self, AGENT, AgentConfig, COMPONENT, PORT, pod_labels};
use mesh_api::ocm::work::{Ownership, Strategy, WorkSpec};

pub fn spec(namespace: &str, settings: &AgentConfig, pods: Pods) -> WorkSpec {
    let agent =
        Workload { namespace, name: AGENT, component: COMPONENT, pod_labels: pod_labels(), port: PORT };
    let reads_nodes = settings.gateway_nodes.iter().map(|_| rule("", "nodes", None, &["list"]));
    let own_namespace =
        NetworkPolicyPeer { pod_selector: Some(LabelSelector::default()), ..NetworkPolicyPeer::default() };

    let mut spec = WorkSpec::default();
    agent.add_account(&mut spec, rules(namespace), reads_nodes.collect());
    add(&mut spec, &agent.config_map(link::SETTINGS_KEY, settings));
    add(&mut spec, &service(agent.metadata()));
    add(&mut spec, &agent.network_policy(Some(own_namespace)));
    pods.add_to(&mut spec, &agent);
    // The link agent writes the Lease. The work lists it only so that it is deleted with the work.
    spec.add(&Lease { metadata: agent.metadata(), spec: None }, Strategy::CreateOnly, Ownership::Owned);
    spec.look_at::<ConfigMap>(namespace, link::REPORT)
        .feed_back(REPORT, &format!(".data.{}", link::REPORT_KEY));
    spec
}

fn rules(namespace: &str) -> Vec<PolicyRule> {
    vec![
        rule("", "secrets", None, &["get", "list", "watch", "create", "update", "patch", "delete"]),
        rule("", "configmaps", None, &["get", "list", "watch", "create"]),
        rule("", "configmaps", Some(link::REPORT), &["update", "patch", "delete"]),
        rule("", "configmaps", Some(link::TRAFFIC), &["patch"]),
        rule("", "namespaces", Some(namespace), &["get"]),
        rule("apps", "deployments", None, &["list", "watch"]),
        rule("networking.k8s.io", "networkpolicies", None, &["list", "watch"]),
        rule("coordination.k8s.io", "leases", Some(AGENT), &["get", "create", "update"]),
    ]
}

fn service(metadata: ObjectMeta) -> Service {
    let port = ServicePort {
        name: Some("https".into()),
        port: PORT.into(),
        protocol: Some("TCP".into()),
        ..ServicePort::default()
    };
    let spec =
        ServiceSpec { selector: Some(pod_labels()), ports: Some(vec![port]), ..ServiceSpec::default() };
    Service { metadata, spec: Some(spec), status: None }
}
