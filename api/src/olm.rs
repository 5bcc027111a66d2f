//! The parts of OLM's kinds that we write.

use crate::spec::{Approval, Operator};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "operators.coreos.com", version = "v1alpha1", kind = "Subscription", namespaced)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionSpec {
    name: String,
    channel: String,
    source: String,
    source_namespace: String,
    #[serde(rename = "startingCSV", skip_serializing_if = "Option::is_none")]
    starting_csv: Option<String>,
    install_plan_approval: Approval,
}

impl From<Operator> for SubscriptionSpec {
    fn from(operator: Operator) -> Self {
        let Operator { name, channel, source, source_namespace, starting_csv, install_plan_approval, .. } =
            operator;
        Self { name, channel, source, source_namespace, starting_csv, install_plan_approval }
    }
}

/// Empty, which selects all namespaces: the only mode that the mesh operators support.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "operators.coreos.com", version = "v1", kind = "OperatorGroup", namespaced)]
pub struct OperatorGroupSpec {}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "operators.coreos.com", version = "v1alpha1", kind = "ClusterServiceVersion", namespaced)]
pub struct ClusterServiceVersionSpec {}
