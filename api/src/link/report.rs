//! What a link agent tells the hub. It changes only when a fact does, and names no token.

use super::Recipient;
use crate::{digest::Digest, serial::Serial};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
};

/// In bytes. A report on 500 links fits, even if each has another identity. The hub ignores a larger one.
pub const MAX_REPORT: usize = 18 * 1024;

/// Stands for a source, in far fewer bytes than its name.
pub type Slot = u16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentReport {
    /// The links whose last proved token is of this identity, and which the relay forwards with that token.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub using: BTreeMap<Serial, BTreeSet<Slot>>,
    /// Of those, the ones that have no remote secret of the agent's yet, or no longer.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub without_secret: BTreeSet<Slot>,
    /// The links that do not work as the hub describes them. One that is also in `using` keeps what last worked.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failing: BTreeMap<Failure, BTreeSet<Slot>>,
    /// The links in `using` that still list the source's API server. An agent of format 2 leaves this out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpublished: Option<BTreeSet<Slot>>,

    /// Why the publisher does not work, for the first few of those.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub publisher_failures: BTreeMap<Slot, Failure>,

    /// The names of the first few Secrets that fail a link as `Duplicate`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub duplicates: BTreeMap<Slot, String>,
    /// The sources on another network than this cluster, whose east-west gateway cannot be used.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gateways: BTreeMap<GatewayFault, BTreeSet<Slot>>,
    /// The agent has dialled some gateway with success, so its own egress is open.
    #[serde(skip_serializing_if = "Not::not")]
    pub has_reached_a_gateway: bool,
    /// No working link's token expires sooner. The agent moves this on shortly before, so it passes only if the agent is stuck.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_last_until: Option<Timestamp>,
    /// `None` where no istiod is deployed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub istio: Option<LocalIstio>,
    /// The answer to [`AgentConfig::gateway_nodes`](super::AgentConfig::gateway_nodes).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway_nodes: Option<GatewayNodes>,
    /// The CA that the hub last sent, if the agent keeps the one before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_ca: Option<super::RefusedCa>,
    /// The hub seals tokens and keys to this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealing_key: Option<Recipient>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayNodes {
    /// A digest of the selector, which may be long.
    selector: String,
    have_address: bool,
}

impl GatewayNodes {
    pub fn new(selector: &str, have_address: bool) -> Self {
        Self { selector: Digest::of(selector).short(), have_address }
    }

    /// `None` if the answer is about other nodes.
    pub fn have_address(&self, selector: &str) -> Option<bool> {
        (self.selector == Digest::of(selector).short()).then_some(self.have_address)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Failure {
    Dns,
    Refused,
    Timeout,
    X509,
    Unauthorized,
    Forbidden,
    /// The source's API server cannot reach the publisher, or that is not ready.
    Publisher,
    /// The link agent's proxy does not answer, or refuses a tunnel to the source.
    Tunnel,
    /// The source answers 429.
    Throttled,
    /// The source, or what is in front of it, answers with a 5xx.
    ServerError,
    /// istiod's watches carry nothing, not even the publisher's signs of life.
    Stalled,
    /// The source's east-west gateway cannot be used. Only a MeshMember says this.
    Gateway,
    /// Another Secret on the reader has the source's cluster ID.
    Duplicate,
    /// A hand-made secret has that ID, and the reader's istiod may be the source's control plane through it.
    Primary,
    /// The reader refuses a Secret that the agent needs for the link.
    Unwritable,
    /// The reader's istiod would send its requests for the relay to a proxy.
    Proxy,
    /// The reader's NetworkPolicies keep its istiod from the relay.
    Egress,
    /// The reader's istiod is on the host network, which no NetworkPolicy admits to the relay.
    HostNetwork,
    /// The reader's istiod runs, and does not watch the source through the relay.
    Unwatched,
    /// The answer was not that of an API server.
    #[serde(other)]
    Other,
}

impl Failure {
    /// Whether the cause is on the reader, and so says nothing of the source.
    pub fn is_local(self) -> bool {
        self.is_about_a_secret() || self.keeps_istiod_from_relay()
    }

    pub fn is_about_a_secret(self) -> bool {
        matches!(self, Self::Duplicate | Self::Primary | Self::Unwritable)
    }

    pub fn keeps_istiod_from_relay(self) -> bool {
        matches!(self, Self::Proxy | Self::Egress | Self::HostNetwork | Self::Unwatched)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GatewayFault {
    /// There is none, or none with an address that resolves.
    NoAddress,
    NoReadyPods,
    /// The link agent cannot connect to its address.
    #[serde(other)]
    Unreachable,
}

/// What the cluster's Istio says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LocalIstio {
    pub version: String,
    pub cluster_id: String,
    /// Empty where it has none.
    pub network: String,
    pub trust_domain: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trust_domain_aliases: Vec<String>,
    /// The SHA-256 of each root that istiod publishes, in hex. Empty until it has published any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roots: Vec<String>,
    /// Of istiod's pods. Empty where they have none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub priority_class: String,
}

impl LocalIstio {
    /// The limit for each of its lists.
    pub const MAX_ITEMS: usize = 8;
    /// The limit for each of its texts, in bytes.
    pub const MAX_TEXT: usize = 128;
}

impl AgentReport {
    /// The limit for `duplicates` and `publisher_failures`.
    pub const MAX_NAMED: usize = 3;
}
