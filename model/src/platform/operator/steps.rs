//! Which step comes next, from what the work agent has reported.
//!
//! While it looks, the survey decides whether to install. From then on the Subscription is held as
//! [`claim`](crate::work::claim) says, in the steps `Claim` and `Own`.
//!
//! An unwanted work is deleted after `Retire`, as soon as it is known to have installed nothing, or once it has let
//! go of an operator that stays.

use super::{
    manifests::{
        APPROVAL, CHANNEL, CURRENT_CSV, INSTALLED_CSV, SOURCE, SOURCE_NAMESPACE, STARTING_CSV, STAYS,
    },
    reported::{Installation, object_name},
    state::{State, Step},
    survey::Survey,
};
use crate::{
    base::ocm::work::Progress,
    work::claim::{Content, Found, Hold},
};
use mesh_api::spec::{Approval, Operator};
use std::collections::BTreeSet;

impl Installation<'_> {
    /// `wanted` is the settings of the mesh that manages the installation. Returning `None` deletes the work.
    pub fn next(&self, wanted: Option<&Operator>, runs_istio: bool) -> Option<State> {
        let mut next = self.state.clone();
        next.stays |= runs_istio || self.our_subscription().is_some_and(|ours| ours.value(STAYS).is_some());
        // A Subscription cannot move. Another package or namespace comes once this one is gone, which under Istio is
        // for a person to decide.
        let stays_behind = next.stays
            && wanted.is_none_or(|settings| {
                !self.state.is_for_same_subscription(settings) && !next.csvs.is_empty()
            });
        let wanted = wanted.filter(|settings| self.state.is_for_same_subscription(settings));
        let is_wanted = wanted.is_some();
        if let Some(settings) = wanted {
            next.settings = settings.clone();
        }
        if let Some(csvs) = self.installed_csvs() {
            next.csvs = csvs;
        }
        let group = match self.state.step {
            Step::Look | Step::Prepare if stays_behind => return None,
            Step::Look | Step::Prepare => return self.after_looking(next, is_wanted),
            Step::Retire { .. } => return self.after_retiring(),
            Step::Claim { group } | Step::Own { group } => group,
        };
        if stays_behind && self.state.stays && self.work.progress != Progress::Unreported {
            return None;
        }
        if !is_wanted && self.has_nothing_to_uninstall() {
            return None;
        }
        let found = self.find_our_subscription();
        let hold = self.state.hold().next(found, self.content(&next));
        next.rests = hold == Hold::Rest;
        next.step = match hold {
            _ if !is_wanted && !stays_behind && found == Found::Ours && self.state.hold().is_ours() => {
                Step::Retire { versions: self.our_csv_names() }
            }
            Hold::Look => Step::Look,
            Hold::Claim => Step::Claim { group },
            Hold::Write | Hold::Rest => Step::Own { group },
        };
        Some(next)
    }

    fn content(&self, next: &State) -> Content {
        if (&next.settings, next.stays) != (&self.state.settings, self.state.stays) {
            return Content::JustChanged;
        }
        if self.has_its_settings() { Content::Current } else { Content::Outdated }
    }

    /// Whether our Subscription on the cluster is as the work has it. A `startingCSV` that is left over does nothing.
    pub(super) fn has_its_settings(&self) -> bool {
        let (settings, Some(subscription)) = (&self.state.settings, self.our_subscription()) else {
            return false;
        };
        let approval =
            if settings.install_plan_approval == Approval::Manual { "Manual" } else { "Automatic" };
        let expected = [
            (CHANNEL, Some(&*settings.channel)),
            (SOURCE, Some(&*settings.source)),
            (SOURCE_NAMESPACE, Some(&*settings.source_namespace)),
            (APPROVAL, Some(approval)),
            (STARTING_CSV, settings.starting_csv.as_deref().filter(|csv| !csv.is_empty())),
            (STAYS, self.state.stays.then_some("true")),
        ];
        expected.into_iter().all(|(name, value)| value.is_none() || subscription.value(name) == value)
    }

    fn after_looking(&self, mut next: State, is_wanted: bool) -> Option<State> {
        if self.find_our_subscription() == Found::Ours {
            next.step = Step::Own { group: false };
            next.rests = true;
            self.take_up_its_settings(&mut next.settings);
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

    /// A Subscription that is found again keeps its settings, so that a change waits for its turn in the rollout.
    fn take_up_its_settings(&self, settings: &mut Operator) {
        let reported = |name| self.our_subscription()?.value(name);
        for (name, field) in [
            (CHANNEL, &mut settings.channel),
            (SOURCE, &mut settings.source),
            (SOURCE_NAMESPACE, &mut settings.source_namespace),
        ] {
            if let Some(value) = reported(name) {
                *field = value.into();
            }
        }
        match reported(APPROVAL) {
            Some("Manual") => settings.install_plan_approval = Approval::Manual,
            Some("Automatic") => settings.install_plan_approval = Approval::Automatic,
            _ => {}
        }
    }

    fn first_step_of_installing(&self) -> Step {
        match self.find_namespace(&self.state.settings.namespace) {
            Found::Missing => Step::Prepare,
            Found::Ours if self.state.step == Step::Prepare => Step::Claim { group: true },
            _ => Step::Claim { group: false },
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
