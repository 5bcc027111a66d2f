//! What the cluster's Istio says of itself.

use super::{
    config_maps::{LocalConfigMap, MESH_CONFIG, MeshConfig},
    hop::PodNetwork,
};
use crate::base::{Entries, View, ca_usage::CaUsage};
use k8s_openapi::api::apps::v1::Deployment;
use mesh_api::istio::{INJECTOR, PUBLISHED_ROOTS};
use mesh_api::link::LocalIstio;

pub const ISTIOD_SELECTOR: &str = "app=istiod";
const DEFAULT_REVISION: &str = "default";

#[derive(Debug, PartialEq)]
pub struct Istiod {
    revision: String,
    version: String,
    cluster_id: String,
    priority_class: String,
    network: PodNetwork,
    is_running: bool,
    serves_remotes: bool,
}

impl View for Istiod {
    type Object = Deployment;

    fn of(deployment: Deployment) -> Self {
        let mut labels = deployment.metadata.labels.unwrap_or_default();
        let template = deployment.spec.unwrap_or_default().template;
        let network = PodNetwork::of(&template);
        let pod = template.spec.unwrap_or_default();
        let variables: Vec<_> =
            pod.containers.into_iter().flat_map(|container| container.env).flatten().collect();
        let variable = |name: &str| variables.iter().find(|variable| variable.name == name)?.value.as_deref();
        Self {
            network,
            is_running: deployment.status.and_then(|status| status.available_replicas).unwrap_or_default()
                > 0,
            priority_class: pod.priority_class_name.unwrap_or_default(),
            revision: labels.remove("istio.io/rev").unwrap_or_else(|| DEFAULT_REVISION.into()),
            version: labels.remove("app.kubernetes.io/version").unwrap_or_default(),
            cluster_id: variable("CLUSTER_ID").unwrap_or("Kubernetes").into(),
            // These are the words that Go takes for true.
            serves_remotes: matches!(
                variable("EXTERNAL_ISTIOD"),
                Some("true" | "True" | "TRUE" | "t" | "T" | "1")
            ),
        }
    }
}

impl Istiod {
    fn name_of(&self, config_map: &str) -> String {
        match self.revision.as_str() {
            DEFAULT_REVISION => config_map.into(),
            revision => format!("{config_map}-{revision}"),
        }
    }
}

fn deployed(istiods: &Entries<Istiod>) -> impl Iterator<Item = &Istiod> {
    istiods.iter().filter(|entry| !entry.meta.deleting).filter_map(|entry| entry.view.as_deref())
}

pub fn pod_networks(istiods: &Entries<Istiod>) -> impl Iterator<Item = &PodNetwork> {
    deployed(istiods).map(|istiod| &istiod.network)
}

pub fn serves_remotes(istiods: &Entries<Istiod>) -> bool {
    deployed(istiods).any(|istiod| istiod.serves_remotes)
}

/// Whether some istiod runs that is to watch the peer with this ID. It ignores one that has its own.
pub fn is_to_watch(istiods: &Entries<Istiod>, id: &str) -> bool {
    deployed(istiods).any(|istiod| istiod.is_running && istiod.cluster_id != id)
}

/// `namespace_network` is the label of the control-plane namespace.
pub fn describe(
    istiods: &Entries<Istiod>,
    config_maps: &Entries<LocalConfigMap>,
    namespace_network: &str,
) -> Option<LocalIstio> {
    let istiod = deployed(istiods).min_by_key(|istiod| istiod.revision != DEFAULT_REVISION)?;
    let named = |name: &str| config_maps.iter().find(|entry| entry.meta.key.name == name)?.view.as_deref();
    let mesh = match named(&istiod.name_of(MESH_CONFIG)) {
        Some(LocalConfigMap::MeshConfig(mesh)) => mesh.clone(),
        _ => MeshConfig::default(),
    };
    let network = match named(&istiod.name_of(INJECTOR)) {
        Some(LocalConfigMap::Injector { network }) if !network.is_empty() => network,
        _ => namespace_network,
    };
    let roots = match named(PUBLISHED_ROOTS) {
        Some(LocalConfigMap::Roots { fingerprints }) => fingerprints.as_slice(),
        _ => &[],
    };
    let trust_domain = mesh.trust_domain.filter(|domain| !domain.is_empty());
    Some(LocalIstio {
        version: bounded(&istiod.version),
        cluster_id: bounded(&istiod.cluster_id),
        network: bounded(network),
        trust_domain: bounded(trust_domain.as_deref().unwrap_or("cluster.local")),
        trust_domain_aliases: bounded_list(&mesh.trust_domain_aliases.unwrap_or_default()),
        roots: bounded_list(roots),
        priority_class: bounded(&istiod.priority_class),
    })
}

pub fn ca_usage(istiods: &Entries<Istiod>, config_maps: &Entries<LocalConfigMap>) -> CaUsage {
    let published = config_maps.iter().find_map(|entry| match entry.view.as_deref()? {
        LocalConfigMap::Roots { fingerprints } => Some(fingerprints.clone()),
        _ => None,
    });
    CaUsage { has_istiod: !istiods.is_empty(), published }
}

fn bounded(text: &str) -> String {
    text.chars().filter(char::is_ascii_graphic).take(LocalIstio::MAX_TEXT).collect()
}

fn bounded_list(texts: &[String]) -> Vec<String> {
    texts.iter().take(LocalIstio::MAX_ITEMS).map(|text| bounded(text)).collect()
}
