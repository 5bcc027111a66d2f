//! What the gateway's two works hold. Its name and labels are ours alone, so it takes no pod or Gateway of the user's.

use super::Settings;
use crate::delivery::replicas;
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec},
        core::v1::{
            Capabilities, Container, EnvVar, PodSpec, PodTemplateSpec, SecurityContext, Service,
            ServiceAccount, ServicePort, ServiceSpec, TopologySpreadConstraint,
        },
        policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use mesh_api::{
    digest::Digest,
    istio::{Gateway, GatewaySpec, NODE_SELECTOR, Port, Server, Tls},
    labels::{self, Labels},
    ocm::work::{Ownership, Strategy, WorkSpec},
    spec::{self, ServiceType},
};

pub const NAME: &str = "multicluster-mesh-eastwest";
const PORT: u16 = 15443;
const INJECTED_BY: &str = "mesh.open-cluster-management.io/injected-by";

// The names of the feedback values.
pub const TYPE_FEEDBACK: &str = "type";
pub const ADDRESS_FEEDBACK: [&str; 2] = ["ip", "hostname"];

pub fn pods(namespace: &str, network: &str, settings: &Settings) -> WorkSpec {
    let metadata = || metadata(namespace, network);
    let deployment = DeploymentSpec {
        replicas: Some(settings.istio.gateway.replicas),
        selector: selector(),
        template: template(network, settings),
        ..DeploymentSpec::default()
    };
    let budget = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::Int(1)),
        selector: Some(selector()),
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
        min_available: None,
    };
    let server = Server {
        port: Port { number: PORT, name: "tls".into(), protocol: "TLS".into() },
        hosts: vec!["*.local".into()],
        tls: Tls { mode: "AUTO_PASSTHROUGH".into() },
    };
    let (apply, owned) = (Strategy::ServerSideApply, Ownership::Owned);
    let mut spec = WorkSpec::default();
    spec.add(&ServiceAccount { metadata: metadata(), ..ServiceAccount::default() }, apply, owned);
    spec.add(
        &Gateway {
            metadata: metadata(),
            spec: GatewaySpec { selector: pod_labels(), servers: vec![server] },
        },
        apply,
        owned,
    );
    spec.add(&PodDisruptionBudget { metadata: metadata(), spec: Some(budget), status: None }, apply, owned);
    replicas::ask(spec.add(
        &Deployment { metadata: metadata(), spec: Some(deployment), status: None },
        apply,
        owned,
    ));
    spec
}

pub fn service(namespace: &str, network: &str, gateway: &spec::Gateway) -> WorkSpec {
    let mut annotations = gateway.service_annotations.clone();
    if gateway.service_type == ServiceType::NodePort {
        annotations.entry(NODE_SELECTOR.into()).or_insert("{}".into());
    }
    let port = ServicePort {
        name: Some("tls".into()),
        port: PORT.into(),
        protocol: Some("TCP".into()),
        ..ServicePort::default()
    };
    let service = Service {
        metadata: ObjectMeta {
            annotations: Some(annotations).filter(|annotations| !annotations.is_empty()),
            ..metadata(namespace, network)
        },
        spec: Some(ServiceSpec {
            type_: Some(gateway.service_type.to_string()),
            selector: Some(pod_labels()),
            ports: Some(vec![port]),
            ..ServiceSpec::default()
        }),
        status: None,
    };
    let mut spec = WorkSpec::default();
    let config = spec
        .add(&service, Strategy::ServerSideApply, Ownership::Owned)
        .feed_back(TYPE_FEEDBACK, ".spec.type");
    for field in ADDRESS_FEEDBACK {
        config.feed_back(field, &format!(".status.loadBalancer.ingress[*].{field}"));
    }
    spec
}

fn template(network: &str, settings: &Settings) -> PodTemplateSpec {
    let mut labels = pod_labels();
    labels
        .extend(labels::from_pairs([(labels::ISTIO_NETWORK, network), ("sidecar.istio.io/inject", "true")]));
    // A pod keeps the proxy that it was injected with, so a new istiod needs new pods.
    let istiod =
        Digest::of(&(&settings.istio.version, &settings.istio.values, &settings.trust_domain)).short();
    let annotations = labels::from_pairs([("inject.istio.io/templates", "gateway"), (INJECTED_BY, &istiod)]);
    let view = EnvVar {
        name: "ISTIO_META_REQUESTED_NETWORK_VIEW".into(),
        value: Some(network.into()),
        value_from: None,
    };
    let container = Container {
        name: "istio-proxy".into(),
        // istiod fills in the image, and all else that the proxy needs.
        image: Some("auto".into()),
        env: Some(vec![view]),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            run_as_non_root: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    };
    let spread = TopologySpreadConstraint {
        max_skew: 1,
        topology_key: "kubernetes.io/hostname".into(),
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(selector()),
        ..TopologySpreadConstraint::default()
    };
    PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: Some(labels),
            annotations: Some(annotations),
            ..ObjectMeta::default()
        }),
        spec: Some(PodSpec {
            service_account_name: Some(NAME.into()),
            containers: vec![container],
            topology_spread_constraints: Some(vec![spread]),
            ..PodSpec::default()
        }),
    }
}

fn metadata(namespace: &str, network: &str) -> ObjectMeta {
    let mut labels = pod_labels();
    labels.extend(labels::from_pairs([
        (labels::MANAGED_BY, labels::PRODUCT),
        (labels::ISTIO_NETWORK, network),
    ]));
    ObjectMeta {
        name: Some(NAME.into()),
        namespace: Some(namespace.into()),
        labels: Some(labels),
        ..ObjectMeta::default()
    }
}

/// Without the network, since a Deployment's selector cannot change.
fn pod_labels() -> Labels {
    labels::from_pairs([("istio", NAME)])
}

fn selector() -> LabelSelector {
    LabelSelector { match_labels: Some(pod_labels()), match_expressions: None }
}
