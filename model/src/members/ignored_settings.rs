//! Labels and annotations that are meant for us and have no effect as they are written.
//!
//! Such settings are reported, not guessed at: acting on `trust: Disabled` would take a cluster's CA away.

use crate::base::Meta;
use mesh_api::{Finding, Reason, labels};

/// The keys with our prefix that one kind takes. Each label takes one value.
struct KnownKeys {
    labels: &'static [&'static str],
    annotations: &'static [&'static str],
}

const CLUSTER: KnownKeys = KnownKeys {
    labels: &[labels::RBAC, labels::TRUST, labels::OPERATOR, labels::CONTROL_PLANE, labels::DRAIN],
    annotations: &[
        labels::API_SERVER,
        labels::API_SERVER_CA,
        labels::TLS_SERVER_NAME,
        labels::CLUSTER_ID,
        labels::AGENT_IMAGE,
        labels::PUBLISHER_URL,
    ],
};
const MESH: KnownKeys = KnownKeys {
    labels: &[],
    annotations: &[labels::ACCEPT_ROOT, labels::ROTATE_IDENTITIES, labels::CONFIRM_WITHDRAWAL],
};
const SET: KnownKeys = KnownKeys { labels: &[], annotations: &[labels::TRUST_LABELS] };

/// A key that is more edits than this from every known one is not taken for a typing error.
const MAX_TYPOS: usize = 3;

pub fn ignored_on_mesh(mesh: &Meta) -> Option<Finding> {
    MESH.first_ignored(mesh).map(|problem| warning("the mesh", &problem))
}

pub fn ignored_on_set(set: &Meta) -> Option<Finding> {
    SET.first_ignored(set).map(|problem| warning(&format!("ManagedClusterSet {}", set.key), &problem))
}

pub fn ignored_on_cluster(cluster: &Meta) -> Option<Finding> {
    let problem = match cluster.label(labels::ISTIO_NETWORK) {
        Some("") => {
            format!("label {} is empty; name the network, or remove the label", labels::ISTIO_NETWORK)
        }
        _ => CLUSTER.first_ignored(cluster)?,
    };
    Some(warning(&format!("ManagedCluster {}", cluster.key), &problem))
}

fn warning(object: &str, problem: &str) -> Finding {
    Reason::SettingIgnored.because(format!("a setting on {object} has no effect: {problem}"))
}

impl KnownKeys {
    fn first_ignored(&self, object: &Meta) -> Option<String> {
        for (key, value) in object.labels.iter().filter(|(key, _)| labels::is_ours(key)) {
            if !self.labels.contains(&key.as_str()) {
                return Some(format!("label {key} is unknown; {}", self.advice(key)));
            }
            let expected = if key == labels::DRAIN { "true" } else { labels::DISABLED };
            let is_switched_off = key == labels::DRAIN && value == "false";
            if value != expected && !is_switched_off {
                return Some(format!("label {key} is {value:?}; set it to {expected}, or remove it"));
            }
        }
        let unknown = object.annotations.keys().find(|key| !self.annotations.contains(&key.as_str()))?;
        Some(format!("annotation {unknown} is unknown; {}", self.advice(unknown)))
    }

    fn advice(&self, unknown: &str) -> String {
        let labels = self.labels.iter().map(|key| ("label", key));
        let annotations = self.annotations.iter().map(|key| ("annotation", key));
        let unknown = unknown.to_ascii_lowercase();
        let candidates =
            labels.chain(annotations).map(|(kind, key)| (strsim::osa_distance(key, &unknown), kind, key));
        match candidates.min() {
            Some((typos, kind, key)) if typos <= MAX_TYPOS => format!("use the {kind} {key}"),
            _ => "remove it".into(),
        }
    }
}
