//! ManagedServiceAccounts, and the add-on whose agent serves them.

use super::ForeignCondition;
use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const ADDON_NAME: &str = "managed-serviceaccount";

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "authentication.open-cluster-management.io",
    version = "v1beta1",
    kind = "ManagedServiceAccount"
)]
#[kube(namespaced, status = "MsaStatus")]
#[serde(default)]
pub struct MsaSpec {
    pub rotation: Rotation,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rotation {
    pub enabled: bool,
    pub validity: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MsaStatus {
    pub conditions: Vec<ForeignCondition>,
    #[schemars(with = "Option<String>")]
    pub expiration_timestamp: Option<Timestamp>,
    pub token_secret_ref: Option<TokenSecretRef>,
}

/// Its name is not read: the cluster writes it, and the Secret always has the account's name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenSecretRef {
    #[schemars(with = "Option<String>")]
    pub last_refresh_timestamp: Option<Timestamp>,
}

/// What we read of that add-on on a cluster.
#[derive(Debug, PartialEq)]
pub struct Addon {
    /// Where the agent runs, and so where it creates ServiceAccounts. Empty until it is installed.
    pub namespace: String,
}
