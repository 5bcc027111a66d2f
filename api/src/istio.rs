//! The parts of Sail's and Istio's kinds that we write.

use crate::{labels::Labels, spec::Values};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Both Sail and OpenShift Service Mesh bring it.
pub const ISTIO_CRD: &str = "istios.sailoperator.io";
/// The Deployment of the default revision.
pub const ISTIOD: &str = "istiod";
/// The port of an east-west gateway for sidecars.
pub const SIDECAR_PORT: u16 = 15443;
/// That port, and the one for ambient.
pub const EAST_WEST_PORTS: [u16; 2] = [SIDECAR_PORT, 15008];
/// istiod takes a NodePort Service for a gateway only with this annotation.
pub const NODE_SELECTOR: &str = "traffic.istio.io/nodeSelector";
/// On a gateway's Service of ours: the address that `meshNetworks` gives it, which a link agent cannot see there.
pub const GATEWAY_ADDRESS: &str = "mesh.open-cluster-management.io/gateway-address";
/// Beside that, the port that `meshNetworks` gives, unless it is the Service's own.
pub const GATEWAY_PORT: &str = "mesh.open-cluster-management.io/gateway-port";
/// The ConfigMap from which the default revision injects proxies. Its key `values` has the chart's merged values.
pub const INJECTOR: &str = "istio-sidecar-injector";
/// The ConfigMap in which an istiod of any revision publishes the roots that it has loaded.
pub const PUBLISHED_ROOTS: &str = "istio-ca-root-cert";

/// Turns the value of [`NODE_SELECTOR`] into a label selector. To istiod, one that it cannot read selects all.
pub fn node_selector(annotation: &str) -> String {
    let labels: Labels = serde_json::from_str(annotation).unwrap_or_default();
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sailoperator.io", version = "v1", kind = "Istio", plural = "istios")]
#[serde(rename_all = "camelCase")]
pub struct IstioSpec {
    pub namespace: String,
    pub version: String,
    pub update_strategy: UpdateStrategy,
    pub values: Values,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UpdateStrategy {
    #[serde(rename = "type")]
    pub type_: String,
}

/// Sail makes one from each `Istio`, and installs it with Helm. We only look at it.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sailoperator.io", version = "v1", kind = "IstioRevision", plural = "istiorevisions")]
pub struct IstioRevisionSpec {}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sailoperator.io", version = "v1", kind = "IstioCNI", plural = "istiocnis")]
pub struct IstioCniSpec {
    pub namespace: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Values>,
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "networking.istio.io", version = "v1", kind = "Gateway", plural = "gateways", namespaced)]
pub struct GatewaySpec {
    pub selector: Labels,
    pub servers: Vec<Server>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    pub port: Port,
    pub hosts: Vec<String>,
    pub tls: Tls,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Port {
    pub number: u16,
    pub name: String,
    pub protocol: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tls {
    pub mode: String,
}
