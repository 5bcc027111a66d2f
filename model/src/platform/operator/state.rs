//! How far a cluster's installation has come. It is kept on the work, which may outlive its meshes.

use crate::base::{Entry, Work};
use crate::work::claim::Claim;
use mesh_api::names::is_dns_label;
use mesh_api::spec::Operator;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, ops::Not};

pub const STATE: &str = "mesh.open-cluster-management.io/installation";
/// OLM labels an operator's CRDs with this and `<package>.<namespace>`.
pub const HINT_PREFIX: &str = "operators.coreos.com/";
const MAX_HINTS: usize = 8;
/// The part of a label key after its prefix may be no longer, so OLM cuts it.
const MAX_LABEL: usize = 63;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub step: OperatorStep,
    pub settings: Operator,
    /// Where the operator's CRD says that it is, or once was, installed.
    pub hints: Vec<Place>,
    /// The ClusterServiceVersions to look at. The work agent cannot list, so their names have to come back
    /// from the Subscriptions first.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub csvs: BTreeSet<CsvKey>,
    /// In step `Own`, the Subscription is as we want it and the work does not overwrite it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub rests: bool,
    /// A mesh's Istio depends on the operator, so it stays when it is no longer wanted.
    #[serde(rename = "stays", default, skip_serializing_if = "Not::not")]
    pub is_needed_by_istio: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CsvKey {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OperatorStep {
    /// Looks for an operator that was there first.
    Look,
    /// Looks like `Look`, and creates the namespace if it is missing.
    Prepare,
    /// Creates the Subscription if it is still missing. `group` is for a namespace that we have just made:
    /// any other may have an OperatorGroup that cannot be seen from the hub.
    Claim {
        group: bool,
    },
    Own {
        group: bool,
    },
    /// Takes the operator's ClusterServiceVersion too. Left behind, it would block the next Subscription.
    Retire {
        versions: BTreeSet<String>,
    },
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub package: String,
    pub namespace: String,
}

impl State {
    pub fn new(settings: &Operator) -> Self {
        Self {
            step: OperatorStep::Look,
            settings: settings.clone(),
            hints: Vec::new(),
            csvs: BTreeSet::new(),
            rests: false,
            is_needed_by_istio: false,
        }
    }

    pub fn of(work: &Entry<Work>) -> Option<Self> {
        serde_json::from_str(work.meta.annotation(STATE)?).ok()
    }

    pub fn set_claim(&mut self, claim: Claim, group: bool) {
        self.rests = claim == Claim::Rest;
        self.step = match claim {
            Claim::Look => OperatorStep::Look,
            Claim::Create => OperatorStep::Claim { group },
            Claim::Write | Claim::Rest => OperatorStep::Own { group },
        };
    }

    pub fn claim(&self) -> Claim {
        match self.step {
            OperatorStep::Look | OperatorStep::Prepare => Claim::Look,
            OperatorStep::Claim { .. } => Claim::Create,
            OperatorStep::Own { .. } if !self.rests => Claim::Write,
            OperatorStep::Own { .. } | OperatorStep::Retire { .. } => Claim::Rest,
        }
    }

    pub fn target(&self) -> Place {
        Place { package: self.settings.name.clone(), namespace: self.settings.namespace.clone() }
    }

    pub fn is_for_same_subscription(&self, settings: &Operator) -> bool {
        settings.name == self.settings.name && settings.namespace == self.settings.namespace
    }

    /// The namespaces and names to look at, since the work agent cannot list. A Subscription is named after
    /// its package by convention, and OperatorHub's manifests put `my-` in front.
    pub fn subscriptions(&self) -> BTreeSet<(String, String)> {
        let mut places = self.hints.clone();
        for namespace in [&self.settings.namespace, "openshift-operators", "operators"] {
            places.push(Place { package: self.settings.name.clone(), namespace: namespace.into() });
        }
        let mut subscriptions = BTreeSet::new();
        for Place { package, namespace } in places {
            subscriptions.insert((namespace.clone(), format!("my-{package}")));
            subscriptions.insert((namespace, package));
        }
        subscriptions
    }
}

impl Place {
    /// Reads the label keys that the cluster reported, with spaces between them.
    pub fn hinted(keys: &str, our_namespace: &str) -> Vec<Self> {
        let mut places = BTreeSet::new();
        for label in keys.split(' ').filter_map(|key| key.strip_prefix(HINT_PREFIX)) {
            let (package, namespace) = label.rsplit_once('.').unwrap_or((label, ""));
            if package.len() > MAX_LABEL || !package.split('.').all(is_dns_label) {
                continue;
            }
            if is_dns_label(namespace) {
                places.insert(Self { package: package.into(), namespace: namespace.into() });
            }
            // OLM may have cut off some or all of the namespace, so the label may mean ours too.
            let in_our_namespace = Self { package: package.into(), namespace: our_namespace.into() };
            if in_our_namespace.label() == label {
                places.insert(in_our_namespace);
            }
        }
        places.into_iter().take(MAX_HINTS).collect()
    }

    /// What OLM puts after [`HINT_PREFIX`] for an operator in this place.
    pub fn label(&self) -> String {
        let whole = format!("{}.{}", self.package, self.namespace);
        let cut: String = whole.chars().take(MAX_LABEL).collect();
        cut.trim_end_matches(['.', '-']).into()
    }

    /// A ConfigMap that stays when we uninstall, and so shows a later look that a hint is our own old one.
    pub fn marker(&self) -> String {
        format!("multicluster-mesh-installed-{}", self.package)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_that_was_stored_without_csvs_is_read() {
        let stored = r#"{"step":{"own":{"group":true}},"settings":{"name":"sail"},"hints":[]}"#;
        let state: State = serde_json::from_str(stored).unwrap();
        assert!(state.step == OperatorStep::Own { group: true } && state.csvs.is_empty());
    }

    #[test]
    fn a_cut_label_also_hints_at_our_namespace() {
        let cases: [(usize, &str, &[&str]); 6] = [
            (10, ".mesh-system", &["mesh-system"]),
            (10, ".mesh", &["mesh"]),
            (56, ".mesh-s", &["mesh-s", "mesh-system"]),
            (57, ".mesh", &["mesh", "mesh-system"]),
            (57, ".other", &["other"]),
            (62, "", &["mesh-system"]),
        ];
        for (package_length, rest, expected) in cases {
            let key = format!("{HINT_PREFIX}{}{rest}", "p".repeat(package_length));
            let places = Place::hinted(&key, "mesh-system");
            let namespaces: Vec<_> = places.iter().map(|place| place.namespace.as_str()).collect();
            assert_eq!(namespaces, expected, "{key}");
        }
    }
}
