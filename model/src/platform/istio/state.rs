//! What the hub remembers of one cluster's Istio.

use super::claimed::Claimed;
use serde::{Deserialize, Serialize};

/// The state is kept on the work, since the work agent's report is gone while it applies a change.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    /// A work with a kind that the cluster lacks fails, and is then retried ever more slowly. So the work names none
    /// of Sail's kinds until they are there.
    pub has_sail: bool,
    pub crd_generation: u64,
    pub is_openshift: bool,
    /// The revision of the settings that the work was made from.
    pub revision: String,
    /// The [`MANIFESTS_VERSION`](super::MANIFESTS_VERSION) of the release that made the work.
    pub manifests_version: u32,
    pub istio: Claimed,
    /// `None` where no CNI is wanted.
    pub cni: Option<Claimed>,
}
