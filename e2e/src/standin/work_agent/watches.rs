//! The watches that the agent of OCM 1.2 starts for a work that asks.
//!
//! One watch covers a kind in a namespace, for all works. It starts only for an object that exists, and says nothing
//! of a deletion.

use mesh_api::ocm::{
    ForeignCondition,
    work::{ManifestStatus, ScrapeType, WorkSpec, WorkStatus},
};
use mesh_model::standin::apply::config_for;
use parking_lot::Mutex;
use std::collections::HashSet;

#[derive(Default)]
pub struct Watches(Mutex<HashSet<(String, String)>>);

fn existing(status: &WorkStatus) -> impl Iterator<Item = &ManifestStatus> {
    let exists = |manifest: &&ManifestStatus| {
        ForeignCondition::find(&manifest.conditions, "Available").is_some_and(ForeignCondition::is_true)
    };
    status.resource_status.manifests.iter().filter(exists)
}

fn watch_of(manifest: &ManifestStatus) -> (String, String) {
    (manifest.resource_meta.id.resource.clone(), manifest.resource_meta.id.namespace.clone())
}

impl Watches {
    pub fn start(&self, spec: &WorkSpec, status: &WorkStatus) {
        let asks = |manifest: &&ManifestStatus| {
            let config = config_for(spec, &manifest.resource_meta.id);
            config.is_some_and(|config| config.feedback_scrape_type == Some(ScrapeType::Watch))
        };
        self.0.lock().extend(existing(status).filter(asks).map(watch_of));
    }

    pub fn would_show(&self, before: &WorkStatus, now: &WorkStatus) -> bool {
        let mut changed =
            existing(now).filter(|manifest| !before.resource_status.manifests.contains(manifest));
        changed.any(|manifest| self.0.lock().contains(&watch_of(manifest)))
    }
}
