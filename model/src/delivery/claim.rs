//! Telling our objects on a cluster from those that were there first.
//!
//! The agent adopts whatever it applies. So an object that the user may have too is first sent
//! `CreateOnly` and orphaned, with our label. Only if that label comes back is it ours to own.

use crate::ocm::work::{Observed, Presence};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mesh_api::{
    labels::{self, OWNER},
    ocm::work::ManifestConfig,
};

const OWNER_FEEDBACK: &str = "owner";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Ours,
    Foreign,
    Missing,
    /// The agent has not said, which is not the same as missing.
    Unknown,
}

/// `namespace` is empty for a cluster-scoped kind.
pub fn metadata(namespace: &str, name: &str, owner: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty()),
        labels: Some(labels::from_pairs([(labels::MANAGED_BY, labels::PRODUCT), (OWNER, owner)])),
        ..ObjectMeta::default()
    }
}

pub fn ask_for_owner(config: &mut ManifestConfig) -> &mut ManifestConfig {
    config.feed_back(OWNER_FEEDBACK, &format!(".metadata.labels.{}", OWNER.replace('.', "\\.")))
}

pub fn found(observed: Option<&Observed>, owner: &str) -> Found {
    match observed.map(|observed| (&observed.presence, observed.value(OWNER_FEEDBACK))) {
        Some((Presence::Present { .. }, label)) if label == Some(owner) => Found::Ours,
        Some((Presence::Present { .. }, _)) => Found::Foreign,
        Some((Presence::Missing { .. }, _)) => Found::Missing,
        _ => Found::Unknown,
    }
}
