//! `spec.security.trust`.

use super::duration_rules;
use crate::duration::GoDuration;
use kube::core::Rule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The root of trust that the clusters share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Trust {
    /// Gives each cluster an intermediate CA from cert-manager. Without this, trust is yours to set up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_manager: Option<CertManager>,

    /// The SHA-256 fingerprint of the root that the mesh is to have. Naming another root starts a rotation. It
    /// wins over the annotation accept-root.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    #[schemars(extend("x-kubernetes-validations" = [
        Rule::new("self.matches('([0-9a-fA-F]{2}:?){32}')")
            .message("root must be a SHA-256 fingerprint, as `openssl x509 -noout -fingerprint -sha256` prints it")
    ]))]
    pub root: Option<String>,

    pub root_rotation: RootRotation,

    /// How long each cluster's CA lasts, as a Go duration from 1h to 87600h. It is renewed when a quarter is left.
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-validations" = duration_rules("caValidity", "1h", "87600h")))]
    pub ca_validity: GoDuration,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_key: Option<PrivateKey>,
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            cert_manager: None,
            root: None,
            root_rotation: RootRotation::default(),
            ca_validity: GoDuration::hours(1440),
            private_key: None,
        }
    }
}

/// How the mesh moves to another root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RootRotation {
    /// Overlap trusts both roots for a while, so that no call fails. Immediate switches at once, for a root that
    /// is compromised: calls fail until every istiod and workload has restarted.
    pub strategy: RootStrategy,

    /// How long each phase lasts once every cluster has it, from 10s. It must be longer than the life of a
    /// workload's certificate.
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-validations" = duration_rules("soak", "10s", "8760h")))]
    pub soak: GoDuration,
}

impl Default for RootRotation {
    fn default() -> Self {
        Self { strategy: RootStrategy::Overlap, soak: GoDuration::hours(25) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RootStrategy {
    Overlap,
    Immediate,
}

/// The key of each cluster's CA. Without this, cert-manager makes an RSA key of 2048 bits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [
    Rule::new("!has(self.size) || self.size in (self.algorithm == 'RSA' ? [2048, 3072, 4096] : [256, 384])")
        .message("size must be 2048, 3072 or 4096 for RSA, and 256 or 384 for ECDSA")
]))]
pub struct PrivateKey {
    /// RSA or ECDSA.
    pub algorithm: KeyAlgorithm,

    /// In bits: 2048, 3072 or 4096 for RSA, and 256 or 384 for ECDSA. Without this, the smallest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum KeyAlgorithm {
    #[default]
    Rsa,
    Ecdsa,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertManager {
    pub issuer_ref: IssuerRef,
}

/// The issuer that signs the clusters' CAs. An Issuer must be in the mesh's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IssuerRef {
    /// The name of the issuer.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Issuer, ClusterIssuer, or the kind of an external issuer.
    #[serde(default = "IssuerRef::default_kind")]
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// The API group of that kind.
    #[serde(default = "IssuerRef::default_group")]
    #[schemars(length(min = 1, max = 253))]
    pub group: String,
}

impl IssuerRef {
    fn default_kind() -> String {
        "Issuer".into()
    }

    fn default_group() -> String {
        "cert-manager.io".into()
    }
}
