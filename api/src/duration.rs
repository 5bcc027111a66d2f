use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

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

    pub(super) fn minutes(minutes: u32) -> Self {
        Self(format!("{minutes}m"))
    }

    pub fn get(&self) -> SignedDuration {
        let duration = parse_duration(&self.0).unwrap_or_default();
        duration.try_into().unwrap_or(SignedDuration::MAX)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match text.parse::<kube::core::Duration>() {
        Ok(duration) if !duration.is_negative() && !text.is_empty() => Ok(duration.into()),
        _ => Err("write a duration in h, m or s, such as 90s or 1h30m".into()),
    }
}
