//! The works that a pass wants, and what became of them.

use mesh_common::{
    apply::{Applier, Converged, Desired, Written},
    membership::Member,
    names::{MeshKey, ObjectKey},
    ocm::work_view::Work,
    status::{ConditionType, Finding},
    watch::Entry,
};
use std::collections::HashMap;

/// One condition of one member, to be judged once the works are written.
pub type Check<'a> = (&'a Member, ConditionType, Box<dyn FnOnce(&Works) -> Finding + 'a>);

#[derive(Default)]
pub struct Wanted {
    pub desired: Vec<Desired<Work>>,
    /// Those that stay as they are, with the state to report for each.
    pub untouched: HashMap<ObjectKey, Written<Work>>,
}

pub struct Works {
    written: Converged<Work>,
    untouched: HashMap<ObjectKey, Written<Work>>,
}

impl Wanted {
    /// The mesh's other works are deleted, unless `keep` says so.
    pub async fn apply(
        self,
        applier: &Applier<Work>,
        mesh: &MeshKey,
        keep: impl Fn(&Entry<Work>) -> bool,
    ) -> Works {
        let Self { desired, untouched } = self;
        let keep = |work: &Entry<Work>| untouched.contains_key(&work.meta.key) || keep(work);
        Works { written: applier.converge(mesh, desired, keep).await, untouched }
    }
}

impl Works {
    pub fn get(&self, key: &ObjectKey) -> Written<Work> {
        self.untouched.get(key).cloned().unwrap_or_else(|| self.written.get(key))
    }

    pub fn failed(&self) -> bool {
        self.written.failed
            || self.untouched.values().any(|it| it.as_ref().is_err_and(|error| error.needs_retry()))
    }
}
