//! Paces a change of Istio, of the operator's settings or of the link agent's image.
//!
//! manifestwork-controller does all of it. It records a cluster's turn in the status before it changes that
//! cluster's work, so the limit holds across restarts. What a cluster has is read from its work, so a lost status
//! costs only the last good settings. Without that controller nothing is delivered, and so nothing is paced.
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

mod report;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use crate::{membership::Member, pass::Pass, status::Report};
use jiff::{SignedDuration, Timestamp};
use mesh_api::{
    conditions::{Finding, Reason},
    digest::Digest,
    records::{RolloutRecord, RolloutRecords, Update},
};
use serde::{Serialize, de::DeserializeOwned};
use std::collections::HashSet;

/// A cluster that is neither healthy nor failed by then stops the rollout.
const DEADLINE: SignedDuration = SignedDuration::from_mins(10);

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
    /// The [`revision`] of the settings that it is to have.
    pub wanted: String,
    /// That of the settings in its work. `None` while the component is not ours there, or not there at all.
    pub has: Option<String>,
    /// Its work agent has reported on what it has.
    pub is_reported: bool,
    pub health: Result<(), Finding>,
}

pub struct Rollout<T> {
    pub phase: Phase,
    last_good: Option<T>,
    /// The turns that the status has already.
    recorded: Vec<Update>,
}

pub fn revision(settings: &impl Serialize) -> String {
    Digest::of(settings).short()
}

impl<T: Serialize + DeserializeOwned> Rollout<T> {
    /// Takes the next step, and reports it.
    pub fn plan(
        pass: &Pass,
        component: Component,
        target: &T,
        candidates: &[Candidate],
        report: &mut Report,
    ) -> Self {
        let mut stored = pass.mesh.status.rollout.clone().unwrap_or_default();
        let before = component.record_in(&mut stored).take().unwrap_or_default();
        let last_good: Option<T> =
            before.last_good.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let mut step = Step::new(pass, candidates, &before.updating, last_good.as_ref().map(revision));
        let phase = step.phase();
        step.give_turns(phase);
        step.report(component, phase, report);

        let mut record = RolloutRecord { last_good: before.last_good, updating: step.record() };
        if step.has_proved(&revision(target)) {
            record.last_good = serde_json::to_string(target).ok();
        }
        if record != RolloutRecord::default() {
            *component.record_in(report.records.rollout.get_or_insert_default()) = Some(record);
        }
        Self { phase, last_good, recorded: before.updating }
    }

    /// The settings for this cluster's work. `None` means that it keeps what it has.
    pub fn settings_for<'a>(&'a self, candidate: &Candidate, wanted: &'a T) -> Option<&'a T> {
        let has_its_turn = self.recorded.iter().any(|update| candidate.is_meant_by(update));
        match (&candidate.has, &self.last_good) {
            _ if has_its_turn || candidate.is_updated() => Some(wanted),
            (None, Some(last_good)) if self.phase != Phase::Done => Some(last_good),
            (None, _) => Some(wanted),
            (Some(has), last_good) => last_good.as_ref().filter(|last_good| revision(last_good) == *has),
        }
    }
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

    /// One that went offline after it had reported the change as unhealthy may have gone because of it.
    fn is_passed_over(&self) -> bool {
        let was_harmed = self.is_updated() && self.is_reported && self.health.is_err();
        self.member.is_absent || (self.member.is_offline() && !was_harmed)
    }
}

/// The clusters of one pass, by where they stand.
struct Step<'a> {
    pass: &'a Pass<'a>,
    last_good: Option<String>,
    /// They have other settings, and wait for their turn.
    behind: Vec<&'a Candidate<'a>>,
    updating: Vec<(&'a Candidate<'a>, Update)>,
    /// They have the settings, and take no room.
    updated: Vec<&'a Candidate<'a>>,
}

impl<'a> Step<'a> {
    fn new(
        pass: &'a Pass<'a>,
        candidates: &'a [Candidate<'a>],
        recorded: &[Update],
        last_good: Option<String>,
    ) -> Self {
        let mut step =
            Self { pass, last_good, behind: Vec::new(), updating: Vec::new(), updated: Vec::new() };
        for candidate in candidates.iter().filter(|candidate| !candidate.is_passed_over()) {
            match recorded.iter().find(|update| candidate.is_meant_by(update)) {
                Some(update) => step.follow(candidate, update.clone()),
                None if candidate.is_updated() => step.updated.push(candidate),
                None if candidate.has.is_some() => step.behind.push(candidate),
                None => {}
            }
        }
        // A cluster that fails after its turn, or whose turn the status has lost, holds the others back too.
        let on_trial: HashSet<&str> = (step.behind.iter())
            .filter(|candidate| !step.wants_last_good(candidate))
            .map(|candidate| candidate.wanted.as_str())
            .collect();
        let is_a_warning =
            |candidate: &mut &Candidate| candidate.health.is_err() && on_trial.contains(&*candidate.wanted);
        let unhealthy: Vec<_> = step.updated.extract_if(.., is_a_warning).collect();
        unhealthy.into_iter().for_each(|candidate| step.give_turn(candidate));
        step
    }

    fn follow(&mut self, candidate: &'a Candidate<'a>, mut update: Update) {
        let is_healthy = candidate.is_updated() && candidate.health.is_ok();
        update.healthy_since = is_healthy.then(|| update.healthy_since.unwrap_or(self.pass.now));
        if (is_healthy || self.has_last_good(candidate)) && self.next_change(&update) <= self.pass.now {
            self.updated.push(candidate);
        } else {
            self.updating.push((candidate, update));
        }
    }

    /// When it has been healthy for long enough, or else unhealthy for too long.
    fn next_change(&self, update: &Update) -> Timestamp {
        let end = match update.healthy_since {
            Some(since) => since.checked_add(self.pass.mesh.spec.rollout.min_ready.get()),
            None => update.since.checked_add(DEADLINE),
        };
        end.unwrap_or(Timestamp::MAX)
    }

    fn phase(&self) -> Phase {
        let mut unfinished = self.behind.iter().chain(self.updating.iter().map(|(candidate, _)| candidate));
        let broken: Vec<_> = self.behind.iter().filter(|candidate| self.is_broken(candidate)).collect();
        if self.behind.is_empty() && self.updating.is_empty() {
            Phase::Done
        } else if self.failed().next().is_some() {
            Phase::Stopped
        } else if self.pass.membership.is_frozen {
            Phase::Paused
        } else if broken.iter().any(|candidate| self.wants_last_good(candidate)) {
            Phase::Repairing
        } else if unfinished.any(|candidate| self.is_canary(candidate)) {
            Phase::Canary
        } else if !broken.is_empty() {
            Phase::Repairing
        } else {
            Phase::Rest
        }
    }

    fn give_turns(&mut self, phase: Phase) {
        let clusters = self.behind.len() + self.updating.len() + self.updated.len();
        let limit = self.pass.mesh.spec.rollout.max_concurrency.of(clusters);
        let mut behind = std::mem::take(&mut self.behind);
        behind.sort_by_key(|candidate| (!self.is_broken(candidate), candidate.health.is_ok()));
        for candidate in behind {
            let is_next = match phase {
                Phase::Repairing => self.is_broken(candidate),
                Phase::Canary => self.is_canary(candidate),
                Phase::Rest => true,
                Phase::Stopped | Phase::Paused | Phase::Done => false,
            };
            if is_next && self.updating.len() < limit {
                self.give_turn(candidate);
            } else {
                self.behind.push(candidate);
            }
        }
    }

    fn give_turn(&mut self, candidate: &'a Candidate<'a>) {
        // Kubernetes keeps times to the second.
        let since = Timestamp::from_second(self.pass.now.as_second()).unwrap_or(self.pass.now);
        let (cluster, revision) = (candidate.member.name.clone(), candidate.wanted.clone());
        self.updating.push((candidate, Update { cluster, revision, since, healthy_since: None }));
    }

    fn failed(&self) -> impl Iterator<Item = &'a Candidate<'a>> {
        let has_failed = |(candidate, update): &&(&Candidate, Update)| {
            let is_faulty = candidate.is_updated() && candidate.health.as_ref().is_err_and(Finding::is_fault);
            let is_late = update.healthy_since.is_none() && self.next_change(update) <= self.pass.now;
            (is_faulty || is_late) && !self.has_last_good(candidate)
        };
        self.updating.iter().filter(has_failed).map(|(candidate, _)| *candidate)
    }

    /// An edit is to blame only if the cluster has taken it, and other settings are known to be good.
    fn is_broken(&self, candidate: &Candidate) -> bool {
        let is_unhealthy = candidate.health.as_ref().is_err_and(|cause| cause.reason != Reason::Pending);
        is_unhealthy && candidate.is_reported && self.last_good.is_some() && candidate.has != self.last_good
    }

    fn wants_last_good(&self, candidate: &Candidate) -> bool {
        self.last_good.as_ref() == Some(&candidate.wanted)
    }

    fn has_last_good(&self, candidate: &Candidate) -> bool {
        self.wants_last_good(candidate) && candidate.is_updated()
    }

    fn is_canary(&self, candidate: &Candidate) -> bool {
        let canary = self.pass.mesh.spec.rollout.canary.as_ref();
        canary.is_some_and(|selector| selector.matches(&candidate.member.meta().labels))
    }

    /// Most is enough once nobody is behind, or one cluster that is always unhealthy would leave no good settings.
    fn has_proved(&self, target: &str) -> bool {
        let has_target = |candidate: &&&Candidate| candidate.wanted == target;
        let healthy =
            self.updated.iter().filter(has_target).filter(|candidate| candidate.health.is_ok()).count();
        let all = self.updated.iter().filter(has_target).count();
        self.behind.is_empty() && self.updating.is_empty() && healthy * 2 > all
    }

    fn record(&self) -> Vec<Update> {
        let mut updates: Vec<_> = self.updating.iter().map(|(_, update)| update.clone()).collect();
        updates.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        updates
    }
}
