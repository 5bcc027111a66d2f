//! Which step comes next, from what the work agent has reported.
//!
//! | Step | The Subscription with our name is | Next step |
//! |---|---|---|
//! | `Look`, `Prepare` | ours | `Own` |
//! | `Look`, `Prepare` | anything else | What the survey allows: `Look`, `Prepare` or `Claim` |
//! | `Claim` | ours | `Own` |
//! | `Claim` | foreign | `Look` |
//! | `Own` | foreign | `Claim` |
//! | `Own` | ours, and no longer wanted | `Retire` |
//!
//! An unwanted work is deleted after `Retire`, or as soon as it is known to have installed nothing.

use super::{
    manifests::{CURRENT_CSV, INSTALLED_CSV},
    reported::{Installation, object_name},
    state::{State, Step},
    survey::Survey,
};
use crate::{delivery::claim::Found, ocm::work::Progress};
use mesh_api::spec::Operator;
use std::collections::BTreeSet;

impl Installation<'_> {
    /// `wanted` is the settings of the mesh that manages the installation. Returning `None` deletes the work.
    pub fn next(&self, wanted: Option<&Operator>) -> Option<State> {
        let mut next = self.state.clone();
        // A Subscription cannot move. Another package or namespace comes once this one is gone.
        let wanted = wanted.filter(|settings| self.state.is_for_same_subscription(settings));
        let is_wanted = wanted.is_some();
        if let Some(settings) = wanted {
            next.settings = settings.clone();
        }
        if let Some(csvs) = self.installed_csvs() {
            next.csvs = csvs;
        }
        match self.state.step {
            Step::Look | Step::Prepare => return self.after_looking(next, is_wanted),
            Step::Claim { group } => next.step = self.after_claiming(group, is_wanted)?,
            Step::Own { group } => next.step = self.after_owning(group, is_wanted)?,
            Step::Retire { .. } => return self.after_retiring(),
        }
        Some(next)
    }

    fn after_looking(&self, mut next: State, is_wanted: bool) -> Option<State> {
        if self.find_our_subscription() == Found::Ours {
            next.step = Step::Own { group: false };
            return Some(next);
        }
        if !is_wanted {
            return None;
        }
        match self.survey() {
            Survey::Incomplete => {}
            Survey::NewHints(hints) => {
                next.hints = hints;
                next.step = Step::Look;
            }
            Survey::DoNotInstall(_) => next.step = Step::Look,
            Survey::Clear => next.step = self.first_step_of_installing(),
        }
        Some(next)
    }

    fn first_step_of_installing(&self) -> Step {
        match self.find_namespace(&self.state.settings.namespace) {
            Found::Missing => Step::Prepare,
            Found::Ours if self.state.step == Step::Prepare => Step::Claim { group: true },
            _ => Step::Claim { group: false },
        }
    }

    fn after_claiming(&self, group: bool, is_wanted: bool) -> Option<Step> {
        match self.find_our_subscription() {
            Found::Ours => Some(Step::Own { group }),
            Found::Foreign => Some(Step::Look),
            _ if !is_wanted && self.has_nothing_to_uninstall() => None,
            _ => Some(Step::Claim { group }),
        }
    }

    fn after_owning(&self, group: bool, is_wanted: bool) -> Option<Step> {
        match self.find_our_subscription() {
            // It may still have our owner, and only orphaning takes that off.
            Found::Foreign => Some(Step::Claim { group }),
            Found::Ours if !is_wanted => Some(Step::Retire { versions: self.our_csv_names() }),
            _ if !is_wanted && self.has_nothing_to_uninstall() => None,
            _ => Some(Step::Own { group }),
        }
    }

    /// The work stays until the agent has had its chance to adopt the ClusterServiceVersions.
    fn after_retiring(&self) -> Option<State> {
        match self.work.progress {
            Progress::Unreported => Some(self.state.clone()),
            _ => None,
        }
    }

    fn has_nothing_to_uninstall(&self) -> bool {
        self.find_our_subscription() == Found::Missing || self.lacks_olm()
    }

    /// There are two during an upgrade.
    fn our_csv_names(&self) -> BTreeSet<String> {
        let Some(subscription) = self.our_subscription() else { return BTreeSet::new() };
        let names = [INSTALLED_CSV, CURRENT_CSV].map(|feedback| object_name(subscription, feedback));
        names.into_iter().flatten().map(String::from).collect()
    }
}
