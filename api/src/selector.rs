//! A label selector whose schema refuses what Kubernetes would refuse.

use crate::labels::Labels;
use kube::core::Rule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const KEY: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?\
                   [A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";

/// Selects ManagedClusters by label. An empty selector selects all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that a cluster must all have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32))]
    #[schemars(extend("x-kubernetes-validations" = [keys_are_valid()]))]
    match_labels: BTreeMap<String, LabelValue>,
    /// Requirements that a cluster must all meet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct LabelValue(
    #[schemars(length(max = 63), regex(pattern = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"))] String,
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [Rule::new("(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)")
    .message("In and NotIn need values; Exists and DoesNotExist take none")]))]
struct Requirement {
    /// The key of a label.
    #[schemars(length(max = 317), regex(pattern = KEY))]
    key: String,
    /// In, NotIn, Exists or DoesNotExist.
    operator: Operator,
    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500))]
    values: Vec<LabelValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// For a map of labels or annotations.
pub(crate) fn keys_are_valid() -> Rule {
    Rule::new(format!("self.all(key, size(key) <= 317 && key.matches('{KEY}'))"))
        .message("each key must be a label key, such as region or example.com/tier")
}

/// How many label keys and values `clusterSelector` may have, and how many all of a topology's selectors.
/// Every controller keeps every mesh in memory.
const MAX_TERMS: usize = 2000;

/// A CEL rule that the sum of [`count_terms`] expressions in `total` is within the limit.
pub(crate) fn limit_terms(total: &str) -> Rule {
    Rule::new(format!("{total} <= {MAX_TERMS}")).message(format!(
        "the selectors may have at most {MAX_TERMS} label keys and values in all: give the clusters a common \
         label, and select by that"
    ).as_str())
}

/// A CEL expression for the number of label keys and values in a selector.
pub(crate) fn count_terms(selector: &str) -> String {
    format!(
        "(has({selector}.matchLabels) ? 2 * size({selector}.matchLabels) : 0) + \
         (has({selector}.matchExpressions) ? \
         {selector}.matchExpressions.map(e, has(e.values) ? 1 + size(e.values) : 1).sum() : 0)"
    )
}

impl Selector {
    pub fn selects_all(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(&value.0))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }
}

impl Requirement {
    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = || self.values.iter().any(|listed| Some(&listed.0) == value);
        match self.operator {
            Operator::In => listed(),
            // OCM's sets are not validated, and there an empty list must not select everything.
            Operator::NotIn => !self.values.is_empty() && !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn operators_mean_what_they_mean_in_kubernetes() {
        let labels = crate::labels::from_pairs([("tier", "edge")]);
        for (key, operator, values, expected) in [
            ("tier", "In", json!(["core", "edge"]), true),
            ("tier", "In", json!(["core"]), false),
            ("zone", "In", json!([""]), false),
            ("tier", "NotIn", json!(["edge"]), false),
            ("zone", "NotIn", json!(["edge"]), true),
            ("zone", "NotIn", json!([]), false),
            ("tier", "Exists", json!([]), true),
            ("zone", "Exists", json!([]), false),
            ("tier", "DoesNotExist", json!([]), false),
            ("zone", "DoesNotExist", json!([]), true),
        ] {
            let selector =
                json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
            let selector: Selector = serde_json::from_value(selector).unwrap();
            assert_eq!(selector.matches(&labels), expected, "{key} {operator} {values}");
        }
    }
}
