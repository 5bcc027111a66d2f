//! The parts of cert-manager's Certificate that we use.

use crate::{
    labels::Labels,
    ocm::ForeignCondition,
    spec::{IssuerRef, KeyAlgorithm},
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "cert-manager.io",
    version = "v1",
    kind = "Certificate",
    namespaced,
    status = "CertificateStatus"
)]
#[serde(default, rename_all = "camelCase")]
pub struct CertificateSpec {
    pub secret_name: String,
    pub secret_template: SecretTemplate,
    pub issuer_ref: IssuerRef,
    #[serde(rename = "isCA")]
    pub is_ca: bool,
    pub common_name: String,
    pub subject: Subject,
    pub uris: Vec<String>,
    pub duration: String,
    pub renew_before: String,
    pub private_key: PrivateKey,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecretTemplate {
    pub labels: Labels,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Subject {
    pub organizations: Vec<String>,
    pub organizational_units: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PrivateKey {
    pub rotation_policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<KeyAlgorithm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<i32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CertificateStatus {
    pub conditions: Vec<ForeignCondition>,
}
