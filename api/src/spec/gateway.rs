//! `spec.controlPlane.istio.gateway`.

use crate::{istio::NODE_SELECTOR, labels::Labels};
use k8s_openapi::{api::core::v1::Toleration, apimachinery::pkg::api::resource::Quantity};
use kube::core::Rule;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The east-west gateway, which a cluster gets when it has a reader on another network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    Rule::new("self.serviceType == 'LoadBalancer' || !(has(self.sourceRanges) || has(self.loadBalancerClass))")
        .message("sourceRanges and loadBalancerClass work only with serviceType LoadBalancer; remove them")
]))]
pub struct Gateway {
    /// The type of its Service. With NodePort, other clusters connect to the nodes' external addresses. With
    /// ClusterIP, give them its address in values.global.meshNetworks.
    pub service_type: ServiceType,

    /// Annotations for its Service, such as those that ask a cloud for an internal load balancer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 1024}))]
    #[schemars(extend("x-kubernetes-validations" = [crate::selector::keys_are_valid()]))]
    pub service_annotations: BTreeMap<String, String>,

    /// The CIDRs that its load balancer admits. Without this, it admits all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 43), regex(pattern = "^[0-9a-fA-F:.]+/[0-9]{1,3}$")))]
    pub source_ranges: Vec<String>,

    /// The class of its load balancer. Kubernetes does not let this change on a Service that exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub load_balancer_class: Option<String>,

    /// How many pods it has.
    #[schemars(range(min = 1, max = 100))]
    pub replicas: i32,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,

    /// Its pods run only on nodes with these labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    #[schemars(extend("x-kubernetes-validations" = [crate::selector::keys_are_valid()]))]
    pub node_selector: Labels,

    /// The taints that its pods tolerate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub tolerations: Vec<Toleration>,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            service_type: ServiceType::LoadBalancer,
            service_annotations: BTreeMap::new(),
            source_ranges: Vec::new(),
            load_balancer_class: None,
            replicas: 2,
            resources: None,
            node_selector: Labels::new(),
            tolerations: Vec::new(),
        }
    }
}

impl Gateway {
    /// For a `NodePort`: the label selector of the nodes whose addresses istiod hands out.
    pub fn advertised_nodes(&self) -> Option<String> {
        let annotation = self.service_annotations.get(NODE_SELECTOR).map_or("{}", String::as_str);
        (self.service_type == ServiceType::NodePort).then(|| crate::istio::node_selector(annotation))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum ServiceType {
    LoadBalancer,
    NodePort,
    ClusterIP,
}

/// Replaces the default of each pod, which requests 100m of CPU and 128Mi, and is limited to 2 CPUs and 1Gi.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resources {
    /// As in a container.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub requests: BTreeMap<String, Quantity>,

    /// As in a container.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub limits: BTreeMap<String, Quantity>,
}

fn quantities(_: &mut SchemaGenerator) -> Schema {
    schemars::json_schema!({
        "type": "object",
        "maxProperties": 8,
        "additionalProperties": {
            "x-kubernetes-int-or-string": true,
            "maxLength": 32,
            "pattern": "^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$",
        },
    })
}
