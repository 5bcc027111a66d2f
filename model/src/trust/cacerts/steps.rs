//! Which step a cluster's work takes next. `None` leaves the work as it is, or on the way out deletes it.
//!
//! The steps that have `cacerts` itself in the work are the [`Hold`]s, each with or without owning it.

use super::{Cacerts, material::Material};
use crate::{
    base::ocm::work::Progress,
    work::claim::{Content, Found, Hold},
};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    /// Sees whose Secret is there, and creates nothing.
    Look,
    /// Creates an empty Secret if there is none, and sees whose is there.
    Claim,
    /// Overwrites it, and owns it so that it goes with the work.
    Own,
    /// Overwrites it without owning it, so that it stays even if OCM removes the work.
    Lend,
    /// Like `Own`, but it only creates the Secret if that is missing.
    Owned,
    /// Like `Lend`, but it only creates the Secret if that is missing.
    Lent,
    /// Like `Look`, but it keeps the sealed Secret of a work that the hub has lost, since `cacerts` may go with that.
    LookAndKeep,
    /// Carries the CA to the link agent, in the sealed Secret.
    Seal,
    /// The same, but the sealed Secret stays when the work goes. It owns a `cacerts` that must stay, and the
    /// link agent is not there to undo that.
    SealAndLend,
    /// On the way out: takes our own Secret, so that it goes with the work.
    Adopt,
    /// On the way out: lets go of the Secret, so that it stays.
    Leave,
}

impl Step {
    pub fn delivers(self) -> bool {
        self.is_in_the_clear() || self.is_sealed()
    }

    pub fn is_in_the_clear(self) -> bool {
        matches!(self, Self::Own | Self::Lend | Self::Owned | Self::Lent)
    }

    pub fn is_sealed(self) -> bool {
        matches!(self, Self::Seal | Self::SealAndLend)
    }

    fn has_sealed_secret(self) -> bool {
        self.is_sealed() || self == Self::LookAndKeep
    }

    /// A claim is an empty Secret, which does no harm. So it serves in place of a look.
    pub fn hold(self) -> Hold {
        match self {
            Self::Own | Self::Lend => Hold::Write,
            Self::Owned | Self::Lent | Self::Adopt | Self::Leave => Hold::Rest,
            Self::Look | Self::Claim | Self::LookAndKeep | Self::Seal | Self::SealAndLend => Hold::Claim,
        }
    }

    pub fn owns(self) -> bool {
        matches!(self, Self::Own | Self::Owned | Self::Adopt)
    }
}

impl Cacerts<'_> {
    pub(super) fn next_in_the_clear(&self, material: Option<&Material>) -> Option<Step> {
        let step = self.step().unwrap_or(Step::Look);
        if step.has_sealed_secret()
            && self.sealed_secret_must_stay()
            && !(step == Step::SealAndLend && self.is_applied())
        {
            return Some(Step::SealAndLend);
        }
        match (self.reported.found, material) {
            // The user has put their own in its place, and only orphaning keeps the agent from deleting it.
            (Found::Foreign, _) if step.delivers() || step.owns() => Some(Step::Claim),
            // It must not go on overwriting for as long as there is nothing new to send.
            (Found::Ours, None) if step == Step::Own => Some(Step::Adopt),
            (Found::Ours, None) if step == Step::Lend => Some(Step::Leave),
            (_, None) => None,
            (Found::Unknown, _) if step.has_sealed_secret() => None,
            (_, Some(material)) => Some(self.next_holding_step(step, material)),
        }
    }

    fn next_holding_step(&self, step: Step, material: &Material) -> Step {
        let content = match self.reported.has(material) {
            true => Content::Current,
            false if self.carries(material) => Content::Outdated,
            false => Content::JustChanged,
        };
        // A work that was on its way out has no CA to put back.
        let hold = if step.is_in_the_clear() { step.hold() } else { Hold::Claim };
        let is_lent = matches!(step, Step::Lend | Step::Lent);
        let stays = match self.reported.found {
            Found::Ours => self.is_in_use().unwrap_or(is_lent),
            _ => is_lent,
        };
        match (hold.next(self.reported.found, content), stays) {
            (Hold::Look | Hold::Claim, _) => Step::Claim,
            (Hold::Write, false) => Step::Own,
            (Hold::Write, true) => Step::Lend,
            (Hold::Rest, false) => Step::Owned,
            (Hold::Rest, true) => Step::Lent,
        }
    }

    pub(super) fn next_sealed(&self, material: Option<&Material>, has_key: bool) -> Option<Step> {
        let found = self.reported.found;
        let can_seal = material.is_some() && has_key;
        let Some(step) = self.step() else { return material.map(|_| Step::LookAndKeep) };
        match step {
            // A cluster that has its CA from the time of Direct gets renewals that way until its link agent runs.
            _ if step.is_in_the_clear() && !(can_seal && found != Found::Foreign) => {
                self.next_in_the_clear(material)
            }
            // `cacerts` must never be absent, so the work lets go of it before it stops delivering it.
            Step::Own | Step::Owned => Some(Step::Lent),
            Step::Adopt => Some(Step::Leave),
            Step::Claim | Step::Lend | Step::Lent | Step::Leave if !self.is_applied() => None,
            _ if step.has_sealed_secret() && self.sealed_secret_must_stay() => Some(Step::SealAndLend),
            Step::Seal | Step::SealAndLend if found == Found::Unknown => can_seal.then_some(step),
            _ if found == Found::Unknown => None,
            _ if found == Found::Foreign => Some(Step::Look),
            _ => can_seal.then_some(Step::Seal),
        }
    }

    pub(super) fn next_on_the_way_out(&self) -> Option<Step> {
        let (step, is_applied) = (self.step()?, self.is_applied());
        match (step, self.reported.found, self.is_in_use()) {
            // The agent applies nothing before it has put its finalizer on.
            _ if !self.live?.meta.has_finalizers => None,
            (Step::SealAndLend, ..) => (!is_applied).then_some(step),
            (Step::Seal | Step::LookAndKeep, Found::Unknown, _) => Some(step),
            (Step::Seal | Step::LookAndKeep, ..) => {
                self.sealed_secret_must_stay().then_some(Step::SealAndLend)
            }
            // It may have been adopted just now, and only orphaning undoes that.
            (_, Found::Foreign, _) if step.owns() => Some(Step::Leave),
            (Step::Leave, Found::Ours, Some(true)) if is_applied => None,
            (_, Found::Ours, Some(false)) if step.owns() && is_applied => None,
            (_, Found::Ours, Some(true)) => Some(Step::Leave),
            (_, Found::Ours, Some(false)) => Some(Step::Adopt),
            (Step::Adopt | Step::Leave, Found::Unknown, _) => Some(step),
            (_, Found::Foreign, _) | (Step::Look, Found::Missing, _) => None,
            (_, Found::Missing | Found::Unknown, _) | (_, Found::Ours, None) => Some(Step::Look),
        }
    }

    /// An Istio of ours may start its istiod at any time, so it counts as using the CA from the first.
    pub(super) fn is_in_use(&self) -> Option<bool> {
        let is_in_use = self.reported.is_in_use()?;
        Some(is_in_use || (self.runs_istio && self.reported.roots().is_some()))
    }

    fn sealed_secret_must_stay(&self) -> bool {
        let must_stay = self.reported.found == Found::Foreign || self.is_in_use() == Some(true);
        must_stay && self.reported.goes_with_sealed_secret()
    }

    fn is_applied(&self) -> bool {
        let progress = self.live.and_then(|live| live.view.as_ref()).map(|work| &work.progress);
        matches!(progress, Some(Progress::Applied | Progress::Incomplete(_)))
    }
}
