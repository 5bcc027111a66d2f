//! How a work claims an object that the user may have too: `cacerts`, the operator's Subscription, `Istio` and
//! `IstioCNI`.
//!
//! The work agent adopts whatever it applies. So such an object is first sent `CreateOnly` and orphaned, with our
//! label. Only if that label comes back is it ours to change.
//!
//! A work that overwrites the object would also overwrite one that the user has put in its place, and before OCM 1.1
//! the work agent does so in the very moment in which it reports that. So a work overwrites only on a fresh report that
//! the object is ours and out of date, and only until it is up to date.
//!
//! | [`Claim`] | The work agent | Next, if the object is missing | foreign | ours and current | ours and outdated |
//! |---|---|---|---|---|---|
//! | `Look` | Only reports whose it is | `Create` | `Look` | `Rest` | `Write` |
//! | `Create` | Creates it if it is missing, and never owns it | `Create` | `Look` | `Rest` | `Write` |
//! | `Write` | Overwrites it | `Create` | `Create` | `Rest` | `Write` |
//! | `Rest` | Creates it again if it goes missing | `Rest` | `Create` | `Rest` | `Write` |
//!
//! Without a report the phase stays. From `Look` and `Rest`, a change that we want first goes out in `Rest`, which
//! brings a fresh report.

use crate::base::{Observed, Presence};
use k8s_openapi::{
    api::rbac::v1::{ClusterRole, PolicyRule},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use mesh_api::labels::{self, OWNER};
use mesh_api::ocm::work::{JsonPath, ManifestConfig, Ownership, Strategy};
use mesh_api::{Digest, MeshKey};
use serde::{Deserialize, Serialize};

const OWNER_FEEDBACK: &str = "owner";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Ours,
    Foreign,
    Missing,
    /// The work agent has not said, which is not the same as missing.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claim {
    #[default]
    Look,
    #[serde(rename = "claim")]
    Create,
    Write,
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

impl Claim {
    pub fn next(self, found: Found, content: Content) -> Self {
        match (self, found, content) {
            (_, Found::Unknown, _) => self,
            // The object may have been adopted just now, and only orphaning undoes that.
            (Self::Write | Self::Rest, Found::Foreign, _) => Self::Create,
            (Self::Look | Self::Create, Found::Foreign, _) => Self::Look,
            (Self::Rest, Found::Missing, _) => Self::Rest,
            (_, Found::Missing, _) => Self::Create,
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
            Self::Create => (Strategy::CreateOnly, Ownership::Orphaned),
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

#[cfg(test)]
mod tests {
    use super::{Claim::*, Content::*, Found::*, *};

    #[test]
    fn each_phase_follows_the_table_and_only_our_own_object_is_overwritten_or_owned() {
        for (claim, stored, missing, foreign, ours) in [
            (Look, "look", Create, Look, [Rest, Write, Rest]),
            (Create, "claim", Create, Look, [Rest, Write, Write]),
            (Write, "write", Create, Create, [Rest, Write, Write]),
            (Rest, "rest", Rest, Create, [Rest, Write, Rest]),
        ] {
            assert_eq!(serde_json::json!(claim), stored);
            for (content, ours) in [Current, Outdated, JustChanged].into_iter().zip(ours) {
                let next = [Missing, Foreign, Ours, Unknown].map(|found| claim.next(found, content));
                assert_eq!(next, [missing, foreign, ours, claim], "{claim:?} {content:?}");
            }
            let (strategy, ownership) = foreign.rule(Ownership::Owned);
            assert!(strategy != Strategy::Update && ownership == Ownership::Orphaned, "{claim:?}");
        }
    }
}
