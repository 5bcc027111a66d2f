//! `spec.controlPlane`.

use super::{DNS_LABEL, DNS_SUBDOMAIN, Gateway, Values, not_reserved};
use kube::core::Rule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where Istio runs on each cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    Rule::new("!has(oldSelf.trustDomain) || (has(self.trustDomain) && self.trustDomain == oldSelf.trustDomain)")
        .message("trustDomain can be set once, since it is part of every workload's identity")
]))]
pub struct ControlPlane {
    /// The namespace of istiod. It is created if missing, and never deleted.
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    #[schemars(extend("x-kubernetes-validations" = [
        not_reserved(),
        Rule::new("self == oldSelf").message("controlPlane.namespace is immutable: create another mesh")
    ]))]
    pub namespace: String,

    /// The trust domain of the workloads' identities. It can be set once. Without it, what the mesh makes is
    /// for cluster.local.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128), regex(pattern = DNS_SUBDOMAIN))]
    pub trust_domain: Option<String>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub istio: Option<Istio>,
}

impl Default for ControlPlane {
    fn default() -> Self {
        Self { namespace: "istio-system".into(), trust_domain: None, istio: None }
    }
}

impl ControlPlane {
    pub fn trust_domain(&self) -> &str {
        self.trust_domain.as_deref().unwrap_or("cluster.local")
    }
}

/// Installs Istio in sidecar mode on each cluster, through the Sail operator or OpenShift Service Mesh 3. Without
/// this, Istio is yours to install.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Istio {
    /// As Sail spells it, such as v1.30.3 or v1.30-latest.
    #[schemars(length(max = 63))]
    #[schemars(extend("x-kubernetes-validations" = [
        Rule::new("self.matches('^(master|v[0-9][-.0-9a-z]*)$')")
            .message("version must be as Sail spells it, with a v in front: v1.30.3")
    ]))]
    pub version: String,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Values>,

    /// Whether to install Istio's CNI plugin: Enabled, Disabled, or Auto, which does so on OpenShift.
    #[serde(default)]
    pub cni: Cni,

    #[serde(default)]
    pub gateway: Gateway,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Cni {
    #[default]
    Auto,
    Enabled,
    Disabled,
}
