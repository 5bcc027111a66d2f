//! How far a cluster's installation has come. It is kept on the work, which may outlive its meshes.

use mesh_common::{api::Operator, names::is_dns_label, ocm::work_view::Work, watch::Entry};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

pub const STATE: &str = "mesh.open-cluster-management.io/installation";
/// OLM labels an operator's CRDs with this and `<package>.<namespace>`.
pub const HINT_PREFIX: &str = "operators.coreos.com/";
const MAX_HINTS: usize = 8;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub step: Step,
    pub settings: Operator,
    /// Where the operator's CRD says that it is, or once was, installed.
    pub hints: Vec<Place>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Looks for an operator that was there first.
    Look,
    /// The same, and creates the namespace if it is missing.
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
        Self { step: Step::Look, settings: settings.clone(), hints: Vec::new() }
    }

    pub fn of(work: &Entry<Work>) -> Option<Self> {
        serde_json::from_str(work.meta.annotation(STATE)?).ok()
    }

    pub fn target(&self) -> Place {
        Place { package: self.settings.name.clone(), namespace: self.settings.namespace.clone() }
    }

    /// The namespaces and names to look at, since the agent cannot list. A Subscription is named after
    /// its package by convention, and OperatorHub's manifests put `my-` in front.
    pub fn subscriptions(&self) -> BTreeSet<(String, String)> {
        let usual =
            ["openshift-operators", "operators"].map(|it| Place { namespace: it.into(), ..self.target() });
        let places = self.hints.iter().cloned().chain(usual).chain([self.target()]);
        places
            .flat_map(|it| {
                ["", "my-"].map(|prefix| (it.namespace.clone(), format!("{prefix}{}", it.package)))
            })
            .collect()
    }
}

impl Place {
    /// From the label keys that the cluster reported, with spaces between them.
    pub fn hinted(keys: &str) -> Vec<Self> {
        let names = keys.split(' ').filter_map(|key| key.strip_prefix(HINT_PREFIX)?.rsplit_once('.'));
        let mut places: Vec<_> = names
            .filter(|(package, namespace)| {
                package.split('.').all(is_dns_label) && package.len() < 64 && is_dns_label(namespace)
            })
            .map(|(package, namespace)| Self { package: package.into(), namespace: namespace.into() })
            .collect();
        places.sort();
        places.truncate(MAX_HINTS);
        places
    }

    /// A ConfigMap that stays when we uninstall, and so shows a later look that a hint is our own old one.
    pub fn marker(&self) -> String {
        format!("multicluster-mesh-installed-{}", self.package)
    }
}
