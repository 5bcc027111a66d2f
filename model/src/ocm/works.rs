//! The works that a controller wants for one mesh.

use super::nudge;
use crate::{
    object::{Changes, Desired, Entries, Entry, Live, Owner, Writes, Written},
    ocm::work::Work,
};
use jiff::Timestamp;
use mesh_api::{
    controllers::Controller,
    labels,
    names::{MeshKey, ObjectKey},
};
use std::sync::Arc;

pub struct Works<'a> {
    changes: Changes<'a, Work>,
    namespace_work: String,
    now: Timestamp,
    /// When a work is due for another nudge.
    pub next_nudge: Option<Timestamp>,
}

impl<'a> Works<'a> {
    pub fn new(controller: Controller, mesh: &MeshKey, live: &'a Live<Work>, now: Timestamp) -> Self {
        let owner = Owner { controller, mesh: mesh.clone() };
        Self {
            changes: Changes::new(owner, live),
            namespace_work: mesh.name_for("namespace"),
            now,
            next_nudge: None,
        }
    }

    pub fn live(&self) -> &'a Entries<Work> {
        &self.changes.live().objects
    }

    /// A nudge's label stays afterwards, since taking it off would cost another write.
    pub fn apply(&mut self, mut desired: Desired<Work>) -> Written<Work> {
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

    pub fn unwanted(&self) -> Vec<Arc<Entry<Work>>> {
        self.changes.unwanted()
    }

    pub fn prune(self) -> Writes<Work> {
        self.changes.prune()
    }
}
