//! Each cluster's settings: the spec's, with the overrides that select it. Features read these, and not the spec.

use mesh_api::roster::Roster;
use mesh_api::spec::{Applying, Istio, Operator, Publisher, Share};
use mesh_api::{ClusterName, Finding, Labels, Reason};
use std::{collections::HashMap, sync::Arc};

#[derive(Clone, Default)]
pub struct Settings {
    pub overrides: Applying,
    pub istio: Option<Arc<Istio>>,
    pub publisher: Arc<Publisher>,
    /// This and `share` are as the roster has them, since a change of either may wait.
    pub operator: Option<Operator>,
    /// `None` shares everything.
    pub share: Option<Share>,
}

/// Merges once for all clusters that have the same overrides.
pub struct Resolver<'a> {
    roster: &'a Roster,
    merged: HashMap<Applying, (Option<Arc<Istio>>, Arc<Publisher>)>,
}

impl<'a> Resolver<'a> {
    pub fn new(roster: &'a Roster) -> Self {
        Self { roster, merged: HashMap::new() }
    }

    pub fn settings(&mut self, cluster: &ClusterName, labels: &Labels) -> Settings {
        let (roster, spec) = (self.roster, &self.roster.spec);
        let overrides = spec.overrides_for(labels);
        let merge = || (spec.istio_under(&overrides).map(Arc::new), spec.publisher_under(&overrides).into());
        let (istio, publisher) = self.merged.entry(overrides.clone()).or_insert_with(merge).clone();
        let (operator, share) = (roster.operator_of(cluster).cloned(), roster.share_of(cluster).cloned());
        Settings { overrides, istio, publisher, operator, share }
    }

    /// A warning for the first override that has selected none of the clusters so far.
    pub fn unused_override(&self) -> Option<Finding> {
        let is_used = |index: &usize| self.merged.keys().flatten().any(|used| usize::from(*used) == *index);
        let index = (0..self.roster.spec.overrides.len()).find(|index| !is_used(index))?;
        Some(Reason::EmptyOverride.because(format!(
            "spec.overrides[{index}] selects no member; check its clusterSelector and the clusters' labels"
        )))
    }
}
