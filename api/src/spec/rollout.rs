//! `spec.rollout`.

use super::duration_rules;
use crate::{
    duration::GoDuration,
    selector::{Selector, count_terms, limit_terms},
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::Rule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Paces a change of Istio, of the operator's settings or of the link agent's image, on the clusters that already
/// have them. A cluster that does not become healthy stops it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    /// The clusters with these labels go first, and the others wait until all of those are healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [limit_terms(&count_terms("self"))]))]
    pub canary: Option<Selector>,

    pub max_concurrency: Concurrency,

    /// How long a cluster must stay healthy before it makes room for the next, as a Go duration. On a cluster
    /// whose klusterlet only polls, as before OCM 1.2, it counts as at least 2m.
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-validations" = duration_rules("minReady", "0s", "720h")))]
    pub min_ready: GoDuration,

    /// How long a cluster may be unhealthy in its turn, in all, before it stops the rollout. From 1m.
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-validations" = duration_rules("progressDeadline", "1m", "720h")))]
    pub progress_deadline: GoDuration,
}

impl Default for Rollout {
    fn default() -> Self {
        let max_concurrency = Concurrency(IntOrString::String("25%".into()));
        Self {
            canary: None,
            max_concurrency,
            min_ready: GoDuration::minutes(1),
            progress_deadline: GoDuration::minutes(10),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concurrency(IntOrString);

impl Concurrency {
    /// How many of these clusters may be changed at once.
    pub fn of(&self, clusters: usize) -> usize {
        let limit = match &self.0 {
            IntOrString::Int(number) => usize::try_from(*number).ok(),
            IntOrString::String(text) => match text.strip_suffix('%') {
                Some(percent) => {
                    percent.parse::<u8>().ok().map(|percent| clusters * usize::from(percent) / 100)
                }
                None => text.parse().ok(),
            },
        };
        limit.unwrap_or_default().max(1)
    }
}

impl JsonSchema for Concurrency {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Concurrency".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let rule = Rule::new(
            "type(self) == int ? self >= 1 : self.matches('^((100|[1-9][0-9]?)%|[1-9][0-9]{0,3})$')",
        )
        .message("maxConcurrency must be a number from 1, or a percentage from 1% to 100%");
        schemars::json_schema!({
            "description": "How many clusters are changed at once: a number, or a percentage that is rounded down \
                to no less than one.",
            "x-kubernetes-int-or-string": true,
            "maxLength": 8,
            "x-kubernetes-validations": [rule],
        })
    }
}
