//! What travels with a cluster's CA, and what its link agent remembers and says of it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use std::ops::Not;

/// A person's last word on the mesh's root, as JSON. It is on each staged CA, and on the Secret that carries that.
pub const ROOT_REQUEST: &str = "mesh.open-cluster-management.io/root-request";
/// A [`CaHistory`] as JSON, on `cacerts`.
pub const CA_HISTORY: &str = "mesh.open-cluster-management.io/history";

/// Its time is only ever compared with that of another request, so no cluster's clock counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RootRequest {
    pub at: Timestamp,
    /// The roots are to change with no overlap.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub immediate: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CaHistory {
    /// The SHA-256 of the certificates that the link agent last wrote to `tls.crt`.
    pub chain: String,
    /// The newest request under which the roots have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_request: Option<Timestamp>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedRoot>,
}

impl CaHistory {
    /// Empty for a `cacerts` that no link agent has written.
    pub fn of(cacerts: &ObjectMeta) -> Self {
        let text = cacerts.annotations.as_ref().and_then(|annotations| annotations.get(CA_HISTORY));
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DroppedRoot {
    pub sha256: String,
    /// Only a later request than this brings the root back.
    pub last_request: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedCa {
    /// Tells which CA this is about.
    pub digest: String,
    pub why: CaRefusal,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CaRefusal {
    Expired,
    NotYetValid,
    DroppedRoot,
    SkipsOverlap,
    /// A part cannot be read, the key does not match, or the CA does not verify under its roots.
    #[serde(other)]
    Unusable,
}
