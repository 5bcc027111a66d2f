//! What the hub and the link agent exchange. All of it is in the control-plane namespace of the reader.
//!
//! | Object | Written by | Holds |
//! |---|---|---|
//! | ConfigMap [`AGENT`] | The agent's work | [`AgentConfig`] |
//! | Secrets with the label `content: links` | One work each | A [`LinkGroup`], with its tokens sealed |
//! | Secret [`SEALED_CA`] | The work of `cacerts` | What the agent is to write to [`CACERTS`], with the key sealed |
//! | ConfigMap [`REPORT`] | The agent | An [`AgentReport`], which the agent's work feeds back |
//!
//! An agent's image can be older or newer than the hub's, so readers ignore what they do not know.

mod ca;
mod collections;
mod group;
mod packed;
mod report;
mod seal;

pub use ca::{CA_HISTORY, CaHistory, CaRefusal, DroppedRoot, ROOT_REQUEST, RefusedCa, RootRequest};
pub use collections::{COLLECTIONS, Collection, NO_SUCH_NAME, Scope};
pub use group::{Credential, Link, LinkGroup, PublisherAddress, Via};
pub use report::{AgentReport, Failure, GatewayFault, GatewayNodes, LocalIstio, MAX_REPORT, Slot};
pub use seal::{Recipient, SEALED, SEALED_TO, SealingKey};

use crate::{
    labels::{self, Labels},
    spec::Mode,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The name of the agent's Deployment, Service, account, Role, Lease and settings.
pub const AGENT: &str = "multicluster-mesh-link-agent";
/// The name of the binary, and the value of the `component` label on all that is the agent's.
pub const COMPONENT: &str = "link-agent";
/// The relay's port, in the pod and on its Service.
pub const PORT: u16 = 8443;
pub const SETTINGS_KEY: &str = "settings";

pub const REPORT: &str = "multicluster-mesh-link-report";
pub const REPORT_KEY: &str = "report";
/// The ConfigMap in which each replica tells the leader what it sees of istiod's watches.
pub const TRAFFIC: &str = "multicluster-mesh-link-traffic";

/// The `content` label of a Secret that holds a [`LinkGroup`], and of its work.
pub const LINKS: &str = "links";

/// The name of the Secret that carries the cluster's CA, and its `content` label.
pub const SEALED_CA: &str = "multicluster-mesh-sealed-ca";
/// The environment variable with the CA of an `https` proxy, in PEM.
pub const PROXY_CA: &str = "PROXY_CA";

/// The Secret from which istiod takes its CA.
pub const CACERTS: &str = "cacerts";

/// The labels that select the agent's pods.
pub fn pod_labels() -> Labels {
    labels::of_pods(COMPONENT)
}

/// The name that istioctl gives to the remote secret of a cluster, and so does the hub in `Direct`.
pub fn direct_secret_name(id: &str) -> String {
    format!("istio-remote-secret-{id}")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentConfig {
    /// As `namespace/name`. Links that were proved for another mesh are dropped.
    pub mesh: String,
    /// The name of the cluster that the agent runs on. An agent of format 2 cannot read settings without it.
    pub cluster: String,
    /// The network that the hub has the cluster on.
    #[serde(default)]
    pub network: String,
    /// `Direct` asks the agent to hand each link back. The hub then delivers a direct secret without Istio's
    /// label, and the agent deletes its own remote secret and adds that label.
    pub mode: Mode,
    /// The hub's works still hold direct secrets. The work agent would write one back, so the link agent must
    /// wait for it to go rather than delete it.
    pub direct_secrets: bool,
    /// How long a source stays after it is no longer listed, unless it is listed as having left.
    pub restore_grace_seconds: u64,
    /// Until then the cluster's peers could read its Secrets, so the agent replaces an earlier sealing key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renew_key_after: Option<Timestamp>,
    /// A label selector. The agent is to report whether any such node has an external address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gateway_nodes: Option<String>,
}
