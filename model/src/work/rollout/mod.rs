//! Paces a change of Istio, of the operator's settings or of the link agent's pods. Each cluster may want its own.
//!
//! manifestwork-controller does all of it. It records a cluster's turn in the status before it changes that cluster's
//! work, so the limit survives restarts. What a cluster has is read from its work, so a lost status costs only the last
//! good settings. Without that controller nothing is delivered, and so nothing is paced.
//!
//! | [`Phase`] | Whose turn comes, while there is room | It ends when |
//! |---|---|---|
//! | `Canary` | The canaries | All of them have been healthy for `minReady` |
//! | `Repairing` | The clusters that an earlier edit has left unhealthy | Each of those has had its turn |
//! | `Rest` | The others | All have been healthy for `minReady`. The settings are then the last good ones |
//! | `Stopped` | Nobody's | The cluster that failed is healthy or gone, or the settings change |
//! | `Paused` | Nobody's | The mesh is no longer suspended |
//! | `Done` | Nobody's | The settings change, or an offline cluster that was passed over is back |
//!
//! The last good settings need no trial. On the way back to them `Repairing` comes before `Canary`, and a cluster
//! that stays unhealthy with them stops nothing: it gives up its turn at the deadline.
//!
//! A cluster that has nothing yet needs no turn. Until the rollout is done, it gets the last good settings.

mod last_good;
mod report;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod turns;

use crate::members::{Member, Pass};
use crate::status::Report;
use last_good::LastGood;
use mesh_api::records::{RolloutRecord, RolloutRecords, Update};
use mesh_api::{Digest, Finding, Reason};
use serde::{Serialize, de::DeserializeOwned};
use std::borrow::Cow;
use turns::Turns;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Component {
    Istio,
    #[strum(to_string = "the operator")]
    Operator,
    #[strum(to_string = "the link agent")]
    Agent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Canary,
    Repairing,
    Rest,
    Stopped,
    Paused,
    Done,
}

/// One cluster that is to have the component.
pub struct Candidate<'a> {
    pub member: &'a Member,
    /// The [`revision`] of the settings that the cluster is to have.
    pub wanted: String,
    /// The revision in the cluster's work. `None` while the component is not ours there, or not there at all.
    pub has: Option<String>,
    /// The work agent has reported on the settings that the cluster has.
    pub is_reported: bool,
    /// The work agent reports a change only at its next poll.
    pub is_polled: bool,
    pub health: Result<(), Finding>,
}

pub struct Rollout<T> {
    pub phase: Phase,
    last_good: Option<LastGood<T>>,
    /// The turns that the status has already.
    recorded: Vec<Update>,
}

pub fn revision(settings: &impl Serialize) -> String {
    Digest::of(settings).short()
}

impl<T: Clone + Serialize + DeserializeOwned> Rollout<T> {
    /// Takes the next step, and reports it. `base` is what a cluster without overrides wants.
    pub fn plan(
        pass: &Pass,
        component: Component,
        base: Option<&T>,
        candidates: &[Candidate],
    ) -> (Self, Report) {
        let mut stored = pass.mesh.status.rollout.clone().unwrap_or_default();
        let before = component.record_in(&mut stored).take().unwrap_or_default();
        let last_good = LastGood::read(&before);
        let good_revisions = last_good.as_ref().map(|last_good| &last_good.revisions);
        let mut turns = Turns::new(pass, candidates, &before.updating, good_revisions, &revision(&base));
        let phase = turns.phase();
        turns.give_turns(phase);
        let mut report = turns.report(component, phase);

        let record = match turns.has_proved() && pass.mesh.spec.check_overrides().is_ok() {
            true => last_good::record(&pass.mesh.spec, component, base, candidates, turns.good_revisions()),
            false => RolloutRecord { updating: turns.record(), ..before.clone() },
        };
        if record != RolloutRecord::default() {
            *component.record_in(report.records.rollout.get_or_insert_default()) = Some(record);
        }
        (Self { phase, last_good, recorded: before.updating }, report)
    }

    /// Whether the cluster has what it wants, or its turn to get that.
    pub fn is_due(&self, candidate: &Candidate) -> bool {
        candidate.is_updated() || self.recorded.iter().any(|update| candidate.is_meant_by(update))
    }

    /// The settings for this cluster's work. `None` means that the cluster keeps what it has.
    pub fn settings_for<'a>(&self, candidate: &Candidate, wanted: &'a T) -> Option<Cow<'a, T>> {
        if self.is_due(candidate) {
            return Some(Cow::Borrowed(wanted));
        }
        let last_good = || self.last_good.as_ref()?.for_member(candidate.member).map(Cow::Owned);
        match &candidate.has {
            None if self.phase == Phase::Done => Some(Cow::Borrowed(wanted)),
            None => last_good().or(Some(Cow::Borrowed(wanted))),
            Some(has) => last_good().filter(|last_good| revision(last_good) == *has),
        }
    }
}

/// A warning for a canary selector that matches no member, as one with a typo does.
pub fn check_canary(pass: &Pass) -> Option<Finding> {
    let canary = pass.mesh.spec.rollout.canary.as_ref()?;
    let has_canary = pass.members().iter().any(|member| canary.matches(&member.meta().labels));
    (!has_canary).then(|| {
        Reason::NoCanary.because(
            "spec.rollout.canary selects no member, so no cluster tries a change first; correct it, or label a \
             ManagedCluster to match",
        )
    })
}

impl Component {
    fn record_in(self, records: &mut RolloutRecords) -> &mut Option<RolloutRecord> {
        match self {
            Self::Istio => &mut records.istio,
            Self::Operator => &mut records.operator,
            Self::Agent => &mut records.agent,
        }
    }
}

impl Candidate<'_> {
    fn is_updated(&self) -> bool {
        self.has.as_ref() == Some(&self.wanted)
    }

    fn is_meant_by(&self, update: &Update) -> bool {
        update.cluster == self.member.name && update.revision == self.wanted
    }

    /// A cluster that went offline after it had reported the change as unhealthy may have gone because of it.
    fn is_passed_over(&self) -> bool {
        let was_harmed = self.is_updated() && self.is_reported && self.health.is_err();
        self.member.is_absent || (self.member.is_offline() && !was_harmed)
    }
}
