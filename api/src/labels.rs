//! The labels and annotations that we read and write.

use crate::{
    controllers::Controller,
    names::{ClusterName, MeshKey},
};
use std::collections::BTreeMap;

pub type Labels = BTreeMap<String, String>;

pub const PREFIX: &str = "mesh.open-cluster-management.io/";

// On our objects.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const PRODUCT: &str = "multicluster-mesh";
pub const COMPONENT: &str = "app.kubernetes.io/component";
pub const MESH_NAME: &str = "mesh.open-cluster-management.io/mesh-name";
pub const MESH_NAMESPACE: &str = "mesh.open-cluster-management.io/mesh-namespace";
pub const CLUSTER_NAME: &str = "mesh.open-cluster-management.io/cluster-name";
/// What a staged Secret or a ManifestWork holds.
pub const CONTENT: &str = "mesh.open-cluster-management.io/content";
/// On a ManifestWork. A new value makes the work agent apply now, rather than in five minutes.
pub const NUDGE: &str = "mesh.open-cluster-management.io/nudge";
/// On an object that a cluster may have too. Only one with this label is ours to change.
pub const OWNER: &str = "mesh.open-cluster-management.io/owner";
/// On what must stay on a cluster because an Istio of ours depends on it.
pub const RUNS_ISTIO: &str = "mesh.open-cluster-management.io/runs-istio";
/// An annotation on what is rolled out: a digest of the settings that it was made from.
pub const REVISION: &str = "mesh.open-cluster-management.io/revision";
/// On the accounts of a mesh that was deleted with the policy `Orphan`.
pub const ORPHANED: &str = "mesh.open-cluster-management.io/orphaned";

// On a ManagedCluster.
pub const DRAIN: &str = "mesh.open-cluster-management.io/drain";
pub const API_SERVER: &str = "mesh.open-cluster-management.io/api-server";
pub const API_SERVER_CA: &str = "mesh.open-cluster-management.io/api-server-ca";
pub const TLS_SERVER_NAME: &str = "mesh.open-cluster-management.io/tls-server-name";
pub const CLUSTER_ID: &str = "mesh.open-cluster-management.io/cluster-id";
pub const PUBLISHER_URL: &str = "mesh.open-cluster-management.io/publisher-url";
pub const AGENT_IMAGE: &str = "mesh.open-cluster-management.io/agent-image";
pub const RBAC: &str = "mesh.open-cluster-management.io/rbac";
pub const TRUST: &str = "mesh.open-cluster-management.io/trust";
pub const OPERATOR: &str = "mesh.open-cluster-management.io/operator";
pub const CONTROL_PLANE: &str = "mesh.open-cluster-management.io/control-plane";
/// The value with which each of those four labels leaves its part to the user.
pub const DISABLED: &str = "disabled";

// On a mesh.
pub const CONFIRM_WITHDRAWAL: &str = "mesh.open-cluster-management.io/confirm-withdrawal";
pub const ACCEPT_ROOT: &str = "mesh.open-cluster-management.io/accept-root";
pub const ROTATE_IDENTITIES: &str = "mesh.open-cluster-management.io/rotate-identities";

// On a ManagedServiceAccount, where RBAC is the user's.
pub const GRANTED: &str = "mesh.open-cluster-management.io/granted";

// On a ManagedClusterSet.
pub const TRUST_LABELS: &str = "mesh.open-cluster-management.io/trust-labels";

// Other people's.
/// ACM backs up the objects that have it.
pub const BACKUP: &str = "cluster.open-cluster-management.io/backup";
pub const CLUSTER_SET: &str = "cluster.open-cluster-management.io/clusterset";
/// On the ManagedCluster that is the hub itself.
pub const LOCAL_CLUSTER: &str = "local-cluster";
pub const MSA_TOKEN: &str = "authentication.open-cluster-management.io/is-managed-serviceaccount";
pub const ISTIO_MULTICLUSTER: &str = "istio/multiCluster";
pub const ISTIO_CLUSTER: &str = "networking.istio.io/cluster";
pub const ISTIO_NETWORK: &str = "topology.istio.io/network";

/// Whether a label or annotation key has our prefix, in whatever case it was typed.
pub fn is_ours(key: &str) -> bool {
    key.get(..PREFIX.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(PREFIX))
}

pub fn from_pairs<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// The labels that select the pods of one of our programs on a cluster.
pub fn of_pods(component: &str) -> Labels {
    from_pairs([("app.kubernetes.io/name", PRODUCT), (COMPONENT, component)])
}

/// The labels that say whose an object is.
pub fn ownership(controller: Controller, mesh: &MeshKey, cluster: Option<&ClusterName>) -> Labels {
    let mut labels = from_pairs([
        (MANAGED_BY, PRODUCT),
        (COMPONENT, controller.name()),
        (MESH_NAMESPACE, &mesh.namespace),
        (MESH_NAME, &mesh.name),
    ]);
    labels.extend(cluster.map(|cluster| (CLUSTER_NAME.to_owned(), cluster.to_string())));
    labels
}

/// The mesh that a set of labels names.
pub fn mesh_of(labels: &Labels) -> Option<MeshKey> {
    Some(MeshKey::new(labels.get(MESH_NAMESPACE)?, labels.get(MESH_NAME)?))
}

/// Selects what one controller made.
pub fn made_by(controller: Controller) -> String {
    format!("{MANAGED_BY}={PRODUCT},{COMPONENT}={}", controller.name())
}
