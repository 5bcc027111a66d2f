use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Go duration that keeps its spelling. Only valid ones exist, because one that the
/// managed-serviceaccount agent cannot parse stalls it for the whole cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct GoDuration(String);

impl TryFrom<String> for GoDuration {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.parse::<kube::core::Duration>() {
            Ok(_) if !text.is_empty() => Ok(Self(text)),
            _ => Err("not a Go duration"),
        }
    }
}

impl GoDuration {
    pub(super) fn hours(hours: u32) -> Self {
        Self(format!("{hours}h"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
