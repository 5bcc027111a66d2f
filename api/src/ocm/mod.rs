//! The parts of OCM's kinds that we use. Unknown fields are ignored, and missing ones have defaults.

pub mod addon;
pub mod cluster;
mod manifest;
pub mod msa;
pub mod work;

use crate::status::ConditionStatus;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A condition of somebody else's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ForeignCondition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    pub last_transition_time: String,
}

impl ForeignCondition {
    pub fn find<'a>(conditions: &'a [Self], type_: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.type_ == type_)
    }

    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }
}
