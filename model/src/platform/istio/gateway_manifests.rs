//! What the gateway's two works contain. Its name and labels are ours alone, so it takes no user's pod or Gateway.

use super::{IstioSettings, proxy::Proxy};
use crate::work::{load_balancer, pods, replicas};
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec},
        core::v1::{
            Container, EnvVar, HTTPGetAction, PodSpec, PodTemplateSpec, Probe, ResourceRequirements, Service,
            ServiceAccount, ServicePort, ServiceSpec,
        },
    },
    apimachinery::pkg::{
        api::resource::Quantity,
        apis::meta::v1::{LabelSelector, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use mesh_api::istio::{
    GATEWAY_ADDRESS, GATEWAY_PORT, Gateway, GatewaySpec, NODE_SELECTOR, Port, SIDECAR_PORT, Server, Tls,
};
use mesh_api::ocm::work::{JsonPath, Ownership, Strategy, WorkSpec};
use mesh_api::spec::Share;
use mesh_api::spec::{self, Resources, ServiceType};
use mesh_api::{Labels, labels};

pub const NAME: &str = "multicluster-mesh-eastwest";
const HEALTH_PORT: i32 = 15021;
/// The longest that a replaced pod waits for its connections to end. A node's drain waits as long.
const GRACE_SECONDS: i64 = 300;
const INJECTED_BY: &str = "mesh.open-cluster-management.io/injected-by";

// The names of the feedback values.
pub const REVISION_FEEDBACK: &str = "revision";
pub const TYPE_FEEDBACK: &str = "type";

pub struct Inputs<'a> {
    pub namespace: &'a str,
    pub network: &'a str,
    pub settings: &'a IstioSettings,
    /// The revision of the settings.
    pub revision: &'a str,
    /// The digest of the spec of the `Istio` whose istiod injects the pods.
    pub istio_digest: &'a str,
    pub proxy: Proxy,
    pub share: Option<&'a Share>,
}

pub fn pods(inputs: &Inputs) -> WorkSpec {
    let metadata = || metadata(inputs.namespace, inputs.network);
    let with_revision = || ObjectMeta {
        annotations: Some(labels::from_pairs([(labels::REVISION, inputs.revision)])),
        ..metadata()
    };
    let deployment = DeploymentSpec {
        replicas: Some(inputs.settings.istio.gateway.replicas),
        selector: selector(),
        strategy: Some(pods::surge_first()),
        template: template(inputs),
        ..DeploymentSpec::default()
    };
    let server = Server {
        port: Port { number: SIDECAR_PORT, name: "tls".into(), protocol: "TLS".into() },
        hosts: hosts(inputs.settings, inputs.share),
        tls: Tls { mode: "AUTO_PASSTHROUGH".into() },
    };
    let gateway = GatewaySpec { selector: pod_labels(), servers: vec![server] };
    let (apply, owned) = (Strategy::ServerSideApply, Ownership::Owned);
    let revision_path = JsonPath::annotation(labels::REVISION);
    let mut spec = WorkSpec::default();
    spec.add(&ServiceAccount { metadata: metadata(), ..ServiceAccount::default() }, apply, owned);
    spec.add(&Gateway { metadata: with_revision(), spec: gateway }, apply, owned)
        .feed_back(REVISION_FEEDBACK, &revision_path);
    spec.add(&pods::disruption_budget(metadata(), selector()), apply, owned);
    let deployment = Deployment { metadata: with_revision(), spec: Some(deployment), status: None };
    replicas::ask(spec.add(&deployment, apply, owned)).feed_back(REVISION_FEEDBACK, &revision_path);
    spec
}

fn hosts(settings: &IstioSettings, share: Option<&Share>) -> Vec<String> {
    let domain = settings.value(&["global", "proxy", "clusterDomain"]);
    if let Some(share) = share {
        let domain = domain.unwrap_or("cluster.local");
        return share.namespaces.iter().map(|namespace| format!("*.{namespace}.svc.{domain}")).collect();
    }
    let other_domain = domain.filter(|domain| !domain.ends_with(".local"));
    ["local"].into_iter().chain(other_domain).map(|domain| format!("*.{domain}")).collect()
}

/// The host and port that the user has given the network's gateway in `meshNetworks`.
pub fn configured_address<'a>(network: &str, settings: &'a IstioSettings) -> Option<(&'a str, u64)> {
    let gateways = settings.istio.values.as_ref()?.get(&["global", "meshNetworks", network, "gateways"])?;
    gateways.as_array()?.iter().find_map(|gateway| {
        let host = gateway["address"].as_str().filter(|host| !host.is_empty())?;
        Some((host, gateway["port"].as_u64().unwrap_or(SIDECAR_PORT.into())))
    })
}

/// `address` is what the readers have for the gateway in `meshNetworks`.
pub fn service(inputs: &Inputs, address: Option<(&str, u64)>) -> WorkSpec {
    let Inputs { namespace, network, settings, .. } = *inputs;
    let gateway = &settings.istio.gateway;
    let mut annotations = gateway.service_annotations.clone();
    if let Some((host, port)) = address {
        annotations.insert(GATEWAY_ADDRESS.into(), host.into());
        annotations
            .extend((port != u64::from(SIDECAR_PORT)).then(|| (GATEWAY_PORT.into(), port.to_string())));
    }
    if gateway.service_type == ServiceType::NodePort {
        annotations.entry(NODE_SELECTOR.into()).or_insert("{}".into());
    }
    let port = ServicePort {
        name: Some("tls".into()),
        port: SIDECAR_PORT.into(),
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
            load_balancer_source_ranges: Some(gateway.source_ranges.clone())
                .filter(|ranges| !ranges.is_empty()),
            load_balancer_class: gateway.load_balancer_class.clone(),
            ..ServiceSpec::default()
        }),
        status: None,
    };
    let mut spec = WorkSpec::default();
    let config = spec
        .add(&service, Strategy::ServerSideApply, Ownership::Owned)
        .feed_back(TYPE_FEEDBACK, ".spec.type");
    load_balancer::ask_for_host(config);
    spec
}

fn template(inputs: &Inputs) -> PodTemplateSpec {
    let gateway = &inputs.settings.istio.gateway;
    let mut labels = pod_labels();
    labels.extend(labels::from_pairs([
        (labels::ISTIO_NETWORK, inputs.network),
        ("sidecar.istio.io/inject", "true"),
    ]));
    // A pod keeps the settings that it was injected with, so a changed Istio needs new pods.
    let annotations =
        labels::from_pairs([("inject.istio.io/templates", "gateway"), (INJECTED_BY, inputs.istio_digest)]);
    PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: Some(labels),
            annotations: Some(annotations),
            ..ObjectMeta::default()
        }),
        spec: Some(PodSpec {
            service_account_name: Some(NAME.into()),
            security_context: Some(pods::restricted_pod()),
            containers: vec![container(inputs)],
            termination_grace_period_seconds: Some(GRACE_SECONDS),
            topology_spread_constraints: Some(vec![pods::spread_over_nodes(selector())]),
            node_selector: Some(gateway.node_selector.clone()).filter(|selector| !selector.is_empty()),
            tolerations: Some(gateway.tolerations.clone()).filter(|tolerations| !tolerations.is_empty()),
            priority_class_name: inputs.settings.value(&["global", "priorityClassName"]).map(Into::into),
            ..PodSpec::default()
        }),
    }
}

/// istiod fills in all else that the proxy needs.
fn container(inputs: &Inputs) -> Container {
    let env = [
        ("ISTIO_META_REQUESTED_NETWORK_VIEW", inputs.network),
        // The gateway cannot ask a caller to leave, and by default a proxy cuts all connections after five seconds.
        ("EXIT_ON_ZERO_ACTIVE_CONNECTIONS", "true"),
        // A load balancer that sends to pods goes on doing so for a while.
        ("MINIMUM_DRAIN_DURATION", "30s"),
    ];
    let env =
        env.map(|(name, value)| EnvVar { name: name.into(), value: Some(value.into()), value_from: None });
    // istiod's own probe comes every 15 seconds. And without one, a pod that was not injected would count as ready.
    let http_get = HTTPGetAction {
        path: Some("/healthz/ready".into()),
        port: IntOrString::Int(HEALTH_PORT),
        ..HTTPGetAction::default()
    };
    let readiness = Probe {
        http_get: Some(http_get),
        period_seconds: Some(2),
        timeout_seconds: Some(3),
        failure_threshold: Some(10),
        ..Probe::default()
    };
    Container {
        name: "istio-proxy".into(),
        image: Some(inputs.proxy.image.clone()),
        image_pull_policy: Some(inputs.proxy.pull_policy.clone()),
        env: Some(env.into()),
        readiness_probe: Some(readiness),
        resources: Some(resources(&inputs.settings.istio.gateway)),
        security_context: Some(pods::restricted_container()),
        ..Container::default()
    }
}

fn resources(gateway: &spec::Gateway) -> ResourceRequirements {
    let amounts = |cpu: &str, memory: &str| {
        [("cpu".into(), Quantity(cpu.into())), ("memory".into(), Quantity(memory.into()))].into()
    };
    let default = || Resources { requests: amounts("100m", "128Mi"), limits: amounts("2", "1Gi") };
    let Resources { requests, limits } = gateway.resources.clone().unwrap_or_else(default);
    ResourceRequirements {
        requests: Some(requests).filter(|requests| !requests.is_empty()),
        limits: Some(limits).filter(|limits| !limits.is_empty()),
        claims: None,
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

/// These labels leave out the network, since a Deployment's selector cannot change.
fn pod_labels() -> Labels {
    labels::from_pairs([("istio", NAME)])
}

fn selector() -> LabelSelector {
    LabelSelector { match_labels: Some(pod_labels()), match_expressions: None }
}
