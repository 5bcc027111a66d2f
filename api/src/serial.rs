//! The numbers of a cluster's identities. Revocation replaces an identity with one that has a higher number.

use crate::names::MeshKey;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The serial, as a label on a ManagedServiceAccount and as an annotation on a staged Secret.
pub const SERIAL: &str = "mesh.open-cluster-management.io/identity";

/// Numbers a cluster's identities. The first is 0, and each later one is higher.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Serial(i64);

impl Serial {
    /// Taken from the clock, so that a name does not come back after the ledger has forgotten a
    /// cluster. An agent that was offline would keep that name's tokens valid.
    pub fn successor(self, now: Timestamp) -> Self {
        Self(now.as_second().max(self.0.saturating_add(1)))
    }

    pub fn is_first(&self) -> bool {
        self.0 == 0
    }

    /// From a label or an annotation.
    pub fn parse(text: Option<&str>) -> Self {
        Self(text.and_then(|text| text.parse().ok()).unwrap_or_default())
    }

    pub fn account_name(self, mesh: &MeshKey) -> String {
        if self.is_first() { mesh.reader_name() } else { format!("{}-{self}", mesh.reader_name()) }
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
