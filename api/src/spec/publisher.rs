//! `spec.publisher` and `spec.share`.

use super::DNS_LABEL;
use kube::core::Rule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// How readers reach the server on each source that gives them what istiod needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    Rule::new("self.serviceType == 'LoadBalancer' || !has(self.sourceRanges)")
        .message("sourceRanges works only with serviceType LoadBalancer; remove it")
]))]
pub struct Publisher {
    /// With ClusterIP, readers come through the source's API server. With LoadBalancer, they dial the publisher itself.
    pub service_type: PublisherServiceType,

    /// Annotations for its Service, such as those that ask a cloud for an internal load balancer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 1024}))]
    #[schemars(extend("x-kubernetes-validations" = [crate::selector::keys_are_valid()]))]
    pub service_annotations: BTreeMap<String, String>,

    /// The CIDRs that its load balancer admits. Without this, it admits all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 43), regex(pattern = "^[0-9a-fA-F:.]+/[0-9]{1,3}$")))]
    pub source_ranges: Vec<String>,
}

impl Publisher {
    pub fn is_load_balanced(&self) -> bool {
        self.service_type == PublisherServiceType::LoadBalancer
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum PublisherServiceType {
    #[default]
    ClusterIP,
    LoadBalancer,
}

/// What each cluster shows its peers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    /// Peers see and can call only these namespaces. An empty list shares none. Taking one away is a withdrawal.
    // It is required, so that a list whose items are all commented out is refused and does not share everything.
    #[schemars(with = "Vec<String>", length(max = 500), inner(length(max = 63), regex(pattern = DNS_LABEL)))]
    pub namespaces: Arc<BTreeSet<String>>,
}

impl Share {
    /// All that either shares. `None` shares everything.
    pub fn union(a: Option<&Self>, b: Option<&Self>) -> Option<Self> {
        match Self::covers(b, a) {
            true => b.cloned(),
            false => Some(Self { namespaces: (&*a?.namespaces | &*b?.namespaces).into() }),
        }
    }

    /// Whether `larger` shares all that `smaller` does.
    pub fn covers(larger: Option<&Self>, smaller: Option<&Self>) -> bool {
        match (larger, smaller) {
            (Some(larger), Some(smaller)) => {
                larger == smaller || larger.namespaces.is_superset(&smaller.namespaces)
            }
            _ => larger.is_none(),
        }
    }
}
