//! The Deployment of the link agent, and that of the publisher.

use super::workload::{HEALTH_PORT, METRICS_PORT, Workload};
use crate::work::{pods, replicas};
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec},
        core::v1::{
            Affinity, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, LocalObjectReference,
            ObjectFieldSelector, PodSpec, PodTemplateSpec, Probe, ResourceRequirements, Toleration,
            TopologySpreadConstraint,
        },
    },
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};
use mesh_api::ocm::work::{Ownership, Strategy, WorkSpec};
use mesh_api::{Digest, Labels};
use serde::Deserialize;

/// The parts of the pod that a hub admin may set. Each is as in a pod or a container.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PodSettings {
    image_pull_secrets: Option<Vec<LocalObjectReference>>,
    image_pull_policy: Option<String>,
    resources: Option<ResourceRequirements>,
    node_selector: Option<Labels>,
    tolerations: Option<Vec<Toleration>>,
    affinity: Option<Affinity>,
    topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    priority_class_name: Option<String>,
    env: Vec<EnvVar>,
}

impl PodSettings {
    pub fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    /// A pod that runs once.
    pub fn once(&self, image: &str, name: &str) -> PodSpec {
        PodSpec { restart_policy: Some("Never".into()), ..self.pod(self.container(image, name)) }
    }

    fn pod(&self, container: Container) -> PodSpec {
        PodSpec {
            enable_service_links: Some(false),
            security_context: Some(pods::restricted_pod()),
            containers: vec![container],
            affinity: self.affinity.clone(),
            image_pull_secrets: self.image_pull_secrets.clone(),
            node_selector: self.node_selector.clone(),
            tolerations: self.tolerations.clone(),
            priority_class_name: self.priority_class_name.clone().filter(|class| !class.is_empty()),
            ..PodSpec::default()
        }
    }

    fn container(&self, image: &str, name: &str) -> Container {
        let own_env =
            [from_field("POD_NAME", "metadata.name"), from_field("POD_NAMESPACE", "metadata.namespace")];
        Container {
            name: name.into(),
            image: Some(image.into()),
            image_pull_policy: self.image_pull_policy.clone(),
            env: Some(own_env.into_iter().chain(self.env.clone()).collect()),
            resources: self.resources.clone(),
            security_context: Some(pods::restricted_container()),
            ..Container::default()
        }
    }
}

pub enum Pods<'a> {
    Running {
        image: &'a str,
        pod: &'a PodSettings,
        istiod_priority: Option<&'a str>,
    },
    /// The pods stay as in the live work's Deployment, which has this digest.
    Unchanged(Digest),
}

impl Pods<'_> {
    pub fn add_to(self, spec: &mut WorkSpec, workload: &Workload) {
        let (apply, owned) = (Strategy::ServerSideApply, Ownership::Owned);
        spec.add(&pods::disruption_budget(workload.metadata(), workload.selector()), apply, owned);
        replicas::ask(match self {
            Self::Running { image, pod, istiod_priority } => {
                spec.add(&build(workload, image, pod, istiod_priority), apply, owned)
            }
            Self::Unchanged(digest) => {
                spec.keep::<Deployment>(workload.namespace, workload.name, digest, apply, owned)
            }
        });
    }
}

fn build(
    workload: &Workload,
    image: &str,
    settings: &PodSettings,
    istiod_priority: Option<&str>,
) -> Deployment {
    let labels = pods::without_sidecar(workload.pod_labels.clone());
    let spec = DeploymentSpec {
        replicas: Some(2),
        selector: workload.selector(),
        strategy: Some(pods::surge_first()),
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels: Some(labels), ..ObjectMeta::default() }),
            spec: Some(pod(workload, image, settings, istiod_priority)),
        },
        ..DeploymentSpec::default()
    };
    Deployment { metadata: workload.metadata(), spec: Some(spec), status: None }
}

fn pod(workload: &Workload, image: &str, settings: &PodSettings, istiod_priority: Option<&str>) -> PodSpec {
    let mut spread = settings.topology_spread_constraints.clone().unwrap_or_default();
    let over_nodes = pods::spread_over_nodes(workload.selector());
    if spread.iter().all(|theirs| theirs.topology_key != over_nodes.topology_key) {
        spread.push(over_nodes);
    }
    let pod = settings.pod(container(workload, image, settings));
    PodSpec {
        service_account_name: Some(workload.name.into()),
        topology_spread_constraints: Some(spread),
        priority_class_name: pod.priority_class_name.clone().or(istiod_priority.map(Into::into)),
        ..pod
    }
}

fn container(workload: &Workload, image: &str, settings: &PodSettings) -> Container {
    let port = |name: &str, number: u16| ContainerPort {
        name: Some(name.into()),
        container_port: number.into(),
        protocol: Some("TCP".into()),
        ..ContainerPort::default()
    };
    Container {
        command: Some(vec![format!("/{}", workload.component)]),
        args: Some(vec![format!("--listen=:{}", workload.port)]),
        ports: Some(vec![
            port("https", workload.port),
            port("metrics", METRICS_PORT),
            port("health", HEALTH_PORT),
        ]),
        liveness_probe: Some(Probe { failure_threshold: Some(6), ..probe("/healthz") }),
        readiness_probe: Some(Probe { period_seconds: Some(2), ..probe("/readyz") }),
        ..settings.container(image, workload.component)
    }
}

fn from_field(name: &str, path: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector { field_path: path.into(), api_version: None });
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource { field_ref, ..EnvVarSource::default() }),
    }
}

fn probe(path: &str) -> Probe {
    let port = IntOrString::String("health".into());
    let http_get = HTTPGetAction { path: Some(path.into()), port, ..HTTPGetAction::default() };
    Probe { http_get: Some(http_get), timeout_seconds: Some(5), ..Probe::default() }
}
