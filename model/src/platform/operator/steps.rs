//! Which step comes next, from what the work agent has reported.
//!
//! While the work only looks, the survey decides whether to install. From then on the Subscription is claimed as
//! [`claim`](crate::work::claim) says, in the steps `Claim` and `Own`.
//!
//! An unwanted work is deleted after `Retire`, as soon as it is known to have installed nothing, or once it has let
//! go of an operator that stays.

use super::{
    manifests::{
        APPROVAL, CHANNEL, CURRENT_CSV, INSTALLED_CSV, SOURCE, SOURCE_NAMESPACE, STARTING_CSV, STAYS,
    },
    reported::{Installation, object_name},
    state::{OperatorStep, State},
    survey::Survey,
};
use crate::base::Progress;
use crate::work::claim::{Claim, Content, Found};
use mesh_api::spec::{Approval, Operator};
use std::collections::BTreeSet;

/// What is to become of the Subscription that the work has.
#[derive(Clone, Copy, PartialEq)]
enum Goal<'a> {
    Install(&'a Operator),
    Uninstall,
    /// The work goes, and the operator stays for the Istio that needs it.
    LeaveInPlace,
}

impl Installation<'_> {
    /// `wanted` is the settings of the mesh that manages the installation. Returning `None` deletes the work.
    pub fn next(&self, wanted: Option<&Operator>, runs_istio: bool) -> Option<State> {
        let mut next = self.state.clone();
        let is_marked = self.our_subscription().is_some_and(|ours| ours.value(STAYS).is_some());
        if runs_istio || is_marked {
            next.is_needed_by_istio = true;
        }
        let goal = self.goal(wanted, next.is_needed_by_istio);
        if let Goal::Install(settings) = goal {
            next.settings = settings.clone();
        }
        if let Some(csvs) = self.installed_csvs() {
            next.csvs = csvs;
        }
        match self.state.step {
            OperatorStep::Look | OperatorStep::Prepare if goal == Goal::LeaveInPlace => None,
            OperatorStep::Look | OperatorStep::Prepare => self.after_looking(next, goal),
            OperatorStep::Claim { group } | OperatorStep::Own { group } => {
                self.after_subscribing(next, goal, group)
            }
            OperatorStep::Retire { .. } => self.after_retiring(),
        }
    }

    fn goal<'w>(&self, wanted: Option<&'w Operator>, is_needed_by_istio: bool) -> Goal<'w> {
        match wanted {
            Some(settings) if self.state.is_for_same_subscription(settings) => Goal::Install(settings),
            // A Subscription cannot move. Another package or namespace comes once this one is gone, which under
            // Istio is for a person to decide.
            Some(_) if is_needed_by_istio && !self.state.csvs.is_empty() => Goal::LeaveInPlace,
            None if is_needed_by_istio => Goal::LeaveInPlace,
            _ => Goal::Uninstall,
        }
    }

    fn after_subscribing(&self, mut next: State, goal: Goal, group: bool) -> Option<State> {
        let has_orphaned_it = self.state.is_needed_by_istio && self.work.progress != Progress::Unreported;
        match goal {
            Goal::LeaveInPlace if has_orphaned_it => return None,
            Goal::LeaveInPlace | Goal::Uninstall if self.has_nothing_to_uninstall() => return None,
            _ => {}
        }
        let (claim, found) = (self.state.claim(), self.find_our_subscription());
        next.set_claim(claim.next(found, self.content(&next)), group);
        if goal == Goal::Uninstall && found == Found::Ours && claim.is_ours() {
            next.step = OperatorStep::Retire { versions: self.our_csv_names() };
        }
        Some(next)
    }

    fn content(&self, next: &State) -> Content {
        if (&next.settings, next.is_needed_by_istio) != (&self.state.settings, self.state.is_needed_by_istio)
        {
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
            (STAYS, self.state.is_needed_by_istio.then_some("true")),
        ];
        expected.into_iter().all(|(name, value)| value.is_none() || subscription.value(name) == value)
    }

    fn after_looking(&self, mut next: State, goal: Goal) -> Option<State> {
        if self.find_our_subscription() == Found::Ours {
            next.set_claim(Claim::Rest, false);
            self.take_up_its_settings(&mut next.settings);
            return Some(next);
        }
        if goal == Goal::Uninstall {
            return None;
        }
        match self.survey() {
            Survey::Incomplete => {}
            Survey::NewHints(hints) => {
                next.hints = hints;
                next.step = OperatorStep::Look;
            }
            Survey::DoNotInstall(_) => next.step = OperatorStep::Look,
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

    fn first_step_of_installing(&self) -> OperatorStep {
        match self.find_namespace(&self.state.settings.namespace) {
            Found::Missing => OperatorStep::Prepare,
            Found::Ours if self.state.step == OperatorStep::Prepare => OperatorStep::Claim { group: true },
            _ => OperatorStep::Claim { group: false },
        }
    }

    /// The work stays until the work agent has had its chance to adopt the ClusterServiceVersions.
    fn after_retiring(&self) -> Option<State> {
        match self.work.progress {
            Progress::Unreported => Some(self.state.clone()),
            _ => None,
        }
    }

    fn has_nothing_to_uninstall(&self) -> bool {
        self.find_our_subscription() == Found::Missing || self.lacks_olm()
    }

    /// An operator has two ClusterServiceVersions during an upgrade.
    fn our_csv_names(&self) -> BTreeSet<String> {
        let Some(subscription) = self.our_subscription() else { return BTreeSet::new() };
        let names = [INSTALLED_CSV, CURRENT_CSV].map(|feedback| object_name(subscription, feedback));
        names.into_iter().flatten().map(String::from).collect()
    }
}
