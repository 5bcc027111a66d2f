//! How soon the work agent reports a change of an object.
//!
//! A klusterlet with one replica polls every 60 to 114 seconds. From OCM 1.2 on, a work can ask it to watch.

use mesh_api::ocm::{
    ForeignCondition,
    work::{ManifestConfig, ManifestStatus, ScrapeType, WorkSpec},
};

/// The work agent caches every object of a watched kind in that namespace, so CRDs and Namespaces are left out.
const WATCHED: [&str; 10] = [
    "clusterserviceversions",
    "configmaps",
    "daemonsets",
    "deployments",
    "istiocnis",
    "istiorevisions",
    "istios",
    "secrets",
    "services",
    "subscriptions",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scrape {
    /// The hub is older than OCM 1.2, and would refuse a work that asks for a watch.
    HubCannotWatch,
    Polled,
    Watched,
}

impl Scrape {
    pub(super) fn of(spec: &WorkSpec, reports: &[ManifestStatus]) -> Option<Self> {
        if spec.manifest_configs.first()?.feedback_scrape_type.is_none() {
            return Some(Self::HubCannotWatch);
        }
        let mut configs = spec.manifest_configs.iter();
        let is_asked = configs.any(|config| config.feedback_scrape_type == Some(ScrapeType::Watch));
        Some(if is_asked && agent_can_watch(reports) { Self::Watched } else { Self::Polled })
    }
}

/// An older work agent under a newer hub ignores the request. The release that began to watch also began to put a
/// generation on each manifest's `Applied`, and nothing else on the hub tells the two apart.
fn agent_can_watch(reports: &[ManifestStatus]) -> bool {
    let mut applied =
        reports.iter().filter_map(|report| ForeignCondition::find(&report.conditions, "Applied"));
    applied.any(|applied| applied.observed_generation.is_some())
}

fn is_watchable(config: &ManifestConfig) -> bool {
    WATCHED.contains(&config.resource_identifier.resource.as_str())
}

pub fn has_watchable_objects(spec: &WorkSpec) -> bool {
    spec.manifest_configs.iter().any(is_watchable)
}

/// Objects without feedback are watched too. The work agent starts a watch only for an object that exists, and that
/// watch then also shows it when another object of the kind appears.
pub fn ask_to_watch(spec: &mut WorkSpec) {
    for config in spec.manifest_configs.iter_mut().filter(|config| is_watchable(config)) {
        config.feedback_scrape_type = Some(ScrapeType::Watch);
    }
}
