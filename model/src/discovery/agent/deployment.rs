//! The Deployment of the link agent, and that of the publisher.

use super::wanted::AgentPod;
use super::workload::{HEALTH_PORT, METRICS_PORT, Workload};
use crate::base::ocm::addon::AddonConfig;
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
use mesh_api::ocm::addon::ProxyConfig;
use mesh_api::ocm::work::{Ownership, Strategy, WorkSpec};
use mesh_api::{Digest, Labels, link};
use serde::Deserialize;
use wildmatch::WildMatch;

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
    pub fn once(&self, pod: &AgentPod, cron_job: &str, container: &str) -> PodSpec {
        let settings = self.under(pod, &format!("cronjobs:{cron_job}:{container}"));
        PodSpec {
            restart_policy: Some("Never".into()),
            ..settings.pod(settings.container(&pod.image, container))
        }
    }

    /// These settings, with those of the cluster's AddOnDeploymentConfig over them.
    fn under(&self, pod: &AgentPod, container_id: &str) -> Self {
        let mut settings = self.clone();
        let Some(AddonConfig { spec, proxy_ca }) = pod.config.as_deref() else { return settings };
        let config = &spec.pod;
        if let Some(placement) = config.node_placement.clone() {
            (settings.node_selector, settings.tolerations) = (placement.node_selector, placement.tolerations);
        }
        let mut resources = config.resource_requirements.iter();
        if let Some(entry) =
            resources.rfind(|entry| WildMatch::new(&entry.container_id).matches(container_id))
        {
            settings.resources = Some(entry.resources.clone());
        }
        // Only the link agent dials anything outside its cluster.
        if container_id.ends_with(link::COMPONENT) && !config.proxy_config.https_proxy.is_empty() {
            settings.use_proxy(&config.proxy_config, proxy_ca.as_deref().unwrap_or_default());
        }
        settings
    }

    fn use_proxy(&mut self, proxy: &ProxyConfig, ca: &str) {
        for (name, value) in
            [("HTTPS_PROXY", &*proxy.https_proxy), ("NO_PROXY", &*proxy.no_proxy), (link::PROXY_CA, ca)]
        {
            self.env.retain(|variable| !variable.name.eq_ignore_ascii_case(name));
            if !value.is_empty() {
                // The kubelet takes a single dollar sign for the start of a reference.
                self.env.push(EnvVar {
                    name: name.into(),
                    value: Some(value.replace('$', "$$")),
                    value_from: None,
                });
            }
        }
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
        pod: &'a AgentPod,
        settings: &'a PodSettings,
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
            Self::Running { pod, settings, istiod_priority } => {
                let settings =
                    settings.under(pod, &format!("deployments:{}:{}", workload.name, workload.component));
                spec.add(&build(workload, &pod.image, &settings, istiod_priority), apply, owned)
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
