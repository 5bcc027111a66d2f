//! What the link agent's work contains.

use super::{
    deployment::{self, HEALTH_PORT, METRICS_PORT, PodSettings, pod_selector},
    state::REPORT,
};
use crate::base::Mesh;
use crate::discovery::grants::role_ref;
use crate::work::{pods, replicas};
use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        coordination::v1::Lease,
        core::v1::{ConfigMap, Service, ServiceAccount, ServicePort, ServiceSpec},
        networking::v1::{
            NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
        },
        rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject},
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use mesh_api::link::{self, AGENT, AgentConfig, PORT, pod_labels};
use mesh_api::ocm::work::{Ownership, Strategy, WorkSpec};
use mesh_api::{Digest, labels};

pub enum Pods<'a> {
    Running {
        image: &'a str,
        pod: &'a PodSettings,
        istiod_priority: Option<&'a str>,
    },
    /// The pods stay as in the live work's Deployment, which has this digest.
    Unchanged(Digest),
}

pub fn spec(mesh: &Mesh, settings: &AgentConfig, pods: Pods) -> WorkSpec {
    let namespace = &mesh.spec.control_plane.namespace;
    let mut all_labels = pod_labels();
    all_labels.insert(labels::MANAGED_BY.into(), labels::PRODUCT.into());
    let metadata = || ObjectMeta {
        name: Some(AGENT.into()),
        namespace: Some(namespace.clone()),
        labels: Some(all_labels.clone()),
        ..ObjectMeta::default()
    };
    let subject = Subject {
        kind: "ServiceAccount".into(),
        namespace: Some(namespace.clone()),
        name: AGENT.into(),
        api_group: None,
    };
    let binding = RoleBinding {
        metadata: metadata(),
        role_ref: role_ref("Role", AGENT),
        subjects: Some(vec![subject.clone()]),
    };
    let data = [(link::SETTINGS_KEY.to_owned(), serde_json::to_string(settings).unwrap_or_default())];

    // Server-side apply leaves alone what the cluster adds, such as a Service's address or a pull secret.
    let (apply, owned) = (Strategy::ServerSideApply, Ownership::Owned);
    let mut spec = WorkSpec::default();
    spec.add(&ServiceAccount { metadata: metadata(), ..ServiceAccount::default() }, apply, owned);
    spec.add(&Role { metadata: metadata(), rules: Some(rules(namespace)) }, apply, owned);
    spec.add(&binding, apply, owned);
    if settings.gateway_nodes.is_some() {
        let name = format!("{AGENT}:{namespace}");
        let metadata = || ObjectMeta { name: Some(name.clone()), namespace: None, ..metadata() };
        let rules = Some(vec![rule("", "nodes", None, &["list"])]);
        spec.add(&ClusterRole { metadata: metadata(), rules, aggregation_rule: None }, apply, owned);
        let (role_ref, subjects) = (role_ref("ClusterRole", &name), Some(vec![subject]));
        spec.add(&ClusterRoleBinding { metadata: metadata(), role_ref, subjects }, apply, owned);
    }
    spec.add(
        &ConfigMap { metadata: metadata(), data: Some(data.into()), ..ConfigMap::default() },
        apply,
        owned,
    );
    spec.add(&service(metadata()), apply, owned);
    spec.add(&network_policy(metadata()), apply, owned);
    spec.add(&pods::disruption_budget(metadata(), pod_selector()), apply, owned);
    let deployment = match pods {
        Pods::Running { image, pod, istiod_priority } => {
            spec.add(&deployment::build(metadata(), image, pod, istiod_priority), apply, owned)
        }
        Pods::Unchanged(digest) => spec.keep::<Deployment>(namespace, AGENT, digest, apply, owned),
    };
    replicas::ask(deployment);
    // The link agent writes the Lease. The work lists it only so that it is deleted with the work.
    spec.add(&Lease { metadata: metadata(), spec: None }, Strategy::CreateOnly, owned);
    spec.look_at::<ConfigMap>(namespace, link::REPORT)
        .feed_back(REPORT, &format!(".data.{}", link::REPORT_KEY));
    spec
}

fn rule(group: &str, resource: &str, name: Option<&str>, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        resource_names: name.map(|name| vec![name.into()]),
        verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
        ..PolicyRule::default()
    }
}

fn rules(namespace: &str) -> Vec<PolicyRule> {
    vec![
        rule("", "secrets", None, &["get", "list", "watch", "create", "update", "patch", "delete"]),
        rule("", "configmaps", None, &["get", "list", "watch", "create"]),
        rule("", "configmaps", Some(link::REPORT), &["update", "patch", "delete"]),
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

/// A default-deny policy would otherwise keep istiod from the relay.
fn network_policy(metadata: ObjectMeta) -> NetworkPolicy {
    let port = |number: u16| NetworkPolicyPort {
        port: Some(IntOrString::Int(number.into())),
        protocol: Some("TCP".into()),
        end_port: None,
    };
    let own_namespace =
        NetworkPolicyPeer { pod_selector: Some(LabelSelector::default()), ..NetworkPolicyPeer::default() };
    let ingress = vec![
        NetworkPolicyIngressRule { from: Some(vec![own_namespace]), ports: Some(vec![port(PORT)]) },
        NetworkPolicyIngressRule { from: None, ports: Some(vec![port(METRICS_PORT), port(HEALTH_PORT)]) },
    ];
    let spec = NetworkPolicySpec {
        pod_selector: Some(pod_selector()),
        policy_types: Some(vec!["Ingress".into()]),
        ingress: Some(ingress),
        egress: None,
    };
    NetworkPolicy { metadata, spec: Some(spec) }
}
