//! The settings that were last healthy across the mesh.

use super::{Candidate, Component, revision};
use crate::members::Member;
use mesh_api::grouped::ByCluster;
use mesh_api::records::RolloutRecord;
use mesh_api::selector::Selector;
use mesh_api::{MeshSpec, spec};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub struct LastGood<T> {
    /// The spec's own settings. An operator may be given by overrides alone.
    base: Option<T>,
    overrides: Vec<(Selector, Value)>,
    pub revisions: GoodRevisions,
}

/// What each cluster had then. Its labels may have changed since.
pub struct GoodRevisions {
    usual: String,
    others: ByCluster<String>,
}

impl GoodRevisions {
    pub fn has_base(&self, revision: &str) -> bool {
        self.usual == revision
    }

    pub fn of(&self, candidate: &Candidate) -> &String {
        self.others.0.get(&candidate.member.name).unwrap_or(&self.usual)
    }
}

impl<T: Serialize + DeserializeOwned> LastGood<T> {
    pub fn read(record: &RolloutRecord) -> Option<Self> {
        let base: Option<T> = serde_json::from_str(record.last_good.as_ref()?).ok()?;
        let overrides = serde_json::from_str(record.last_good_overrides.as_deref().unwrap_or("[]")).ok()?;
        let revisions = GoodRevisions { usual: revision(&base), others: record.last_good_revisions.clone() };
        Some(Self { base, overrides, revisions })
    }

    /// What a cluster with this member's labels would have had.
    pub fn for_member(&self, member: &Member) -> Option<T> {
        let applying = self.overrides.iter().filter(|(selector, _)| selector.matches(&member.meta().labels));
        spec::merged(self.base.as_ref(), applying.map(|(_, patch)| patch))
    }
}

/// The record of a rollout that is done. `good` is the revision that is now the last good one for a cluster.
pub fn record<T: Serialize>(
    mesh: &MeshSpec,
    component: Component,
    base: Option<&T>,
    candidates: &[Candidate],
    good: impl Fn(&Candidate) -> String,
) -> RolloutRecord {
    let patches = mesh.overrides.iter().filter_map(|entry| {
        let patch = match component {
            Component::Istio => &entry.istio.as_ref()?.0,
            Component::Operator => &entry.operator.as_ref()?.0,
            Component::Agent => return None,
        };
        Some((&entry.cluster_selector, patch))
    });
    let overrides = Some(patches.collect::<Vec<_>>()).filter(|patches| !patches.is_empty());
    let (usual, mut revisions) = (revision(&base), ByCluster::default());
    for candidate in candidates {
        revisions.set(&candidate.member.name, good(candidate), &usual);
    }
    RolloutRecord {
        last_good: serde_json::to_string(&base).ok(),
        last_good_overrides: overrides.and_then(|patches| serde_json::to_string(&patches).ok()),
        last_good_revisions: revisions,
        updating: Vec::new(),
    }
}
