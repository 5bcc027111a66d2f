//! How a work holds an object that the user may have too: `cacerts`, the operator's Subscription, `Istio` and `IstioCNI`.
//!
//! The work agent adopts whatever it applies. So such an object is first sent `CreateOnly` and orphaned, with our
//! label. Only if that label comes back is it ours to change.
//!
//! A work that overwrites the object would also overwrite one that the user has put in its place, and before
//! OCM 1.1 the agent does so in the very moment in which it reports that. So a work overwrites only on a fresh
//! report that the object is ours and out of date, and only until it is up to date.

use crate::base::ocm::work::{Observed, Presence};
use k8s_openapi::{
    api::rbac::v1::{ClusterRole, PolicyRule},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use mesh_api::{
    digest::Digest,
    labels::{self, OWNER},
    names::MeshKey,
    ocm::work::{JsonPath, ManifestConfig, Ownership, Strategy},
};

use serde::{Deserialize, Serialize};

const OWNER_FEEDBACK: &str = "owner";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Ours,
    Foreign,
    Missing,
    /// The agent has not said, which is not the same as missing.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hold {
    /// Sees whose object is there, and creates nothing.
    #[default]
    Look,
    /// Creates it if it is missing, and sees whose is there.
    Claim,
    /// Overwrites it.
    Write,
    /// Creates it again if it goes missing.
    Rest,
}

/// How our object on the cluster compares with the one that we want.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Current,
    Outdated,
    /// What we want has changed since the work was written, so the last report may be old.
    JustChanged,
}

impl Hold {
    pub fn next(self, found: Found, content: Content) -> Self {
        match (self, found, content) {
            (_, Found::Unknown, _) => self,
            // It may have been adopted just now, and only orphaning undoes that.
            (Self::Write | Self::Rest, Found::Foreign, _) => Self::Claim,
            (Self::Look | Self::Claim, Found::Foreign, _) => Self::Look,
            (Self::Rest, Found::Missing, _) => Self::Rest,
            (_, Found::Missing, _) => Self::Claim,
            (_, Found::Ours, Content::Current)
            | (Self::Look | Self::Rest, Found::Ours, Content::JustChanged) => Self::Rest,
            (_, Found::Ours, _) => Self::Write,
        }
    }

    /// Whether the object was last seen to be ours.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::Write | Self::Rest)
    }

    /// `ownership` is for an object that is known to be ours. `Update` replaces a spec whole, whereas a
    /// server-side apply would leave the fields that the claim created.
    pub fn rule(self, ownership: Ownership) -> (Strategy, Ownership) {
        match self {
            Self::Look => (Strategy::ReadOnly, Ownership::Orphaned),
            Self::Claim => (Strategy::CreateOnly, Ownership::Orphaned),
            Self::Write => (Strategy::Update, ownership),
            Self::Rest => (Strategy::CreateOnly, ownership),
        }
    }
}

/// The value of the `owner` label, for an object of one mesh.
pub fn owner(mesh: &MeshKey) -> String {
    Digest::of(&[&mesh.namespace, &mesh.name]).short()
}

/// Gives the work agent rights that OCM does not, on pairs of an API group and its resources.
pub fn agent_role(name: &str, owner: &str, kinds: &[(&str, &[&str])]) -> ClusterRole {
    let mut metadata = metadata("", name, owner);
    let labels = metadata.labels.get_or_insert_default();
    labels.insert("open-cluster-management.io/aggregate-to-work".into(), "true".into());
    let rules = kinds.iter().map(|(group, resources)| PolicyRule {
        api_groups: Some(vec![(*group).into()]),
        resources: Some(resources.iter().map(|resource| (*resource).into()).collect()),
        verbs: ["get", "list", "watch", "create", "update", "patch", "delete"].map(Into::into).into(),
        ..PolicyRule::default()
    });
    ClusterRole { metadata, rules: Some(rules.collect()), aggregation_rule: None }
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
    config.feed_back(OWNER_FEEDBACK, &JsonPath::label(OWNER))
}

pub fn found(observed: Option<&Observed>, owner: &str) -> Found {
    match observed.map(|observed| (&observed.presence, observed.value(OWNER_FEEDBACK))) {
        Some((Presence::Present { .. }, label)) if label == Some(owner) => Found::Ours,
        Some((Presence::Present { .. }, _)) => Found::Foreign,
        Some((Presence::Missing { .. }, _)) => Found::Missing,
        _ => Found::Unknown,
    }
}

pub fn has_an_owner(observed: &Observed) -> bool {
    observed.value(OWNER_FEEDBACK).is_some()
}
