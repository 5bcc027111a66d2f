//! The works that a controller wants for one mesh.

use super::{namespace, nudge};
use crate::base::{
    Changes, Desired, Entries, Entry, Progress, Work, Writes, Written,
    ocm::work::{Scrape, WorkBody, ask_to_watch, has_watchable_objects},
};
use crate::members::deletion::Removal;
use jiff::Timestamp;
use mesh_api::ocm::work::Propagation;
use mesh_api::{ObjectKey, labels};
use std::sync::Arc;

pub struct Works<'a> {
    changes: Changes<'a, Work>,
    namespace_work: String,
    /// `None` until the hub has stored a work that shows it.
    hub_can_watch: Option<bool>,
    now: Timestamp,
    /// When a work is due for another nudge.
    pub next_nudge: Option<Timestamp>,
}

impl<'a> Works<'a> {
    pub fn new(changes: Changes<'a, Work>, now: Timestamp) -> Self {
        let scrape = changes.live().objects.iter().find_map(|work| work.view.as_ref()?.scrape);
        Self {
            namespace_work: namespace::work_name(&changes.owner().mesh),
            hub_can_watch: scrape.map(|scrape| scrape != Scrape::HubCannotWatch),
            changes,
            now,
            next_nudge: None,
        }
    }

    pub fn live(&self) -> &'a Entries<Work> {
        &self.changes.live().objects
    }

    /// A nudge's label stays afterwards, since taking it off would cost another write.
    pub fn apply(&mut self, mut desired: Desired<Work>) -> Written<Work> {
        match self.hub_can_watch {
            Some(true) => ask_to_watch(&mut desired.body.spec),
            // The namespace's work shows it in a moment. A guess would cost a refusal or a second write.
            None if has_watchable_objects(&desired.body.spec) => return self.keep(&desired.key),
            Some(false) | None => {}
        }
        if let Some(live) = self.live().get(&desired.key) {
            let namespace =
                self.live().get(&ObjectKey::namespaced(desired.key.namespace(), &self.namespace_work));
            match (nudge::due(live, namespace.map(AsRef::as_ref), self.now), live.meta.label(labels::NUDGE)) {
                (Some(nudge), _) => {
                    self.next_nudge = self.next_nudge.into_iter().chain(nudge.next).min();
                    desired = desired.label(labels::NUDGE, nudge.label);
                }
                (None, Some(label)) => desired = desired.label(labels::NUDGE, label),
                (None, None) => {}
            }
        }
        self.changes.apply(desired)
    }

    pub fn keep(&mut self, key: &ObjectKey) -> Written<Work> {
        self.changes.keep(key)
    }

    /// Leaves what the works of a deleted mesh have delivered on the clusters, if the policy or an earlier pass says
    /// so. The work agent lets go of an object only as it applies it, so a work goes after that.
    pub fn orphan(&mut self, removal: Removal) {
        for live in self.unwanted() {
            let work = live.view.as_deref();
            let (orphans_all, is_applied) =
                (work.is_some_and(Work::orphans_all), work.is_some_and(Work::is_applied));
            if orphans_all && !is_applied {
                let _ = self.keep(&live.meta.key);
            } else if !orphans_all && removal.orphans(live.meta.key.namespace()) {
                let _ = self.changes.apply(live_with(&live, Propagation::Orphan));
            }
        }
    }

    /// Lets a work go only once it owns all its objects, so that it takes the orphaned ones along.
    pub fn own_before_deleting(&mut self, live: &Entry<Work>) {
        match live.view.as_deref() {
            Some(work) if work.propagation != Propagation::Foreground => {
                let _ = self.changes.apply(live_with(live, Propagation::Foreground));
            }
            Some(work) if work.progress == Progress::Unreported => drop(self.keep(&live.meta.key)),
            _ => {}
        }
    }

    pub fn unwanted(&self) -> Vec<Arc<Entry<Work>>> {
        self.changes.unwanted()
    }

    pub fn prune(self) -> Writes<Work> {
        self.changes.prune()
    }
}

fn live_with(live: &Entry<Work>, propagation: Propagation) -> Desired<Work> {
    let meta = &live.meta;
    let mut work =
        Desired::on(&meta.key.namespace().into(), meta.key.name.clone(), WorkBody::live_with(propagation));
    if let Some(content) = meta.label(labels::CONTENT) {
        work = work.label(labels::CONTENT, content);
    }
    meta.annotations.iter().fold(work, |work, (key, value)| work.annotation(key, value))
}
