//! Works out the phase, and whose turn begins or ends in this pass.

use super::{Candidate, Phase, last_good::GoodRevisions};
use crate::members::Pass;
use jiff::{SignedDuration, Timestamp};
use mesh_api::records::Update;
use mesh_api::{Finding, Reason};
use std::collections::HashSet;

/// A klusterlet polls at least every 114 seconds. Within this time a second report confirms or refutes the first.
const MIN_READY_IF_POLLED: SignedDuration = SignedDuration::from_mins(2);

/// The clusters of one pass, by how far each has come.
pub struct Turns<'a> {
    pass: &'a Pass<'a>,
    last_good: Option<&'a GoodRevisions>,
    /// These clusters have other settings, and wait for their turn.
    pub(super) behind: Vec<&'a Candidate<'a>>,
    pub(super) updating: Vec<(&'a Candidate<'a>, Update)>,
    /// These clusters have the wanted settings, and take no room.
    pub(super) updated: Vec<&'a Candidate<'a>>,
}

impl<'a> Turns<'a> {
    pub(super) fn new(
        pass: &'a Pass<'a>,
        candidates: &'a [Candidate<'a>],
        recorded: &[Update],
        last_good: Option<&'a GoodRevisions>,
        base: &str,
    ) -> Self {
        let mut turns =
            Self { pass, last_good, behind: Vec::new(), updating: Vec::new(), updated: Vec::new() };
        for candidate in candidates.iter().filter(|candidate| !candidate.is_passed_over()) {
            match recorded.iter().find(|update| candidate.is_meant_by(update)) {
                Some(update) => turns.follow(candidate, update.clone()),
                None if candidate.is_updated() => turns.updated.push(candidate),
                None if candidate.has.is_some() => turns.behind.push(candidate),
                None => {}
            }
        }
        // A cluster that fails after its turn, or whose turn the status has lost, makes the others wait too.
        let on_trial: HashSet<&str> = (turns.behind.iter())
            .filter(|candidate| !turns.wants_last_good(candidate))
            .map(|candidate| candidate.wanted.as_str())
            .collect();
        // An edit of the spec itself is on trial everywhere, whatever overrides make of it.
        let is_for_all = !on_trial.is_empty() && last_good.is_some_and(|good| !good.has_base(base));
        let is_a_warning = |candidate: &mut &Candidate| {
            let has_the_edit =
                is_for_all && last_good.is_some_and(|good| *good.of(candidate) != candidate.wanted);
            candidate.health.is_err() && (has_the_edit || on_trial.contains(&*candidate.wanted))
        };
        let unhealthy: Vec<_> = turns.updated.extract_if(.., is_a_warning).collect();
        unhealthy.into_iter().for_each(|candidate| turns.give_turn(candidate));
        turns
    }

    fn follow(&mut self, candidate: &'a Candidate<'a>, mut update: Update) {
        let is_healthy = candidate.is_updated() && candidate.health.is_ok();
        match (is_healthy, update.healthy_since) {
            (true, None) => update.healthy_since = Some(self.pass.now),
            // Only unhealthy time counts towards the deadline. So a blip stops nothing, and flapping does in the end.
            (false, Some(healthy_since)) => {
                let healthy_for = self.pass.now.duration_since(healthy_since).as_secs();
                update.since =
                    update.since.checked_add(SignedDuration::from_secs(healthy_for)).unwrap_or(update.since);
                update.healthy_since = None;
            }
            (true, Some(_)) | (false, None) => {}
        }
        if (is_healthy || self.has_last_good(candidate))
            && self.next_change(candidate, &update) <= self.pass.now
        {
            self.updated.push(candidate);
        } else {
            self.updating.push((candidate, update));
        }
    }

    /// When the cluster will have been healthy for long enough, or else unhealthy for too long.
    pub(super) fn next_change(&self, candidate: &Candidate, update: &Update) -> Timestamp {
        let rollout = &self.pass.mesh.spec.rollout;
        let min_ready = rollout.min_ready.get();
        let end = match update.healthy_since {
            Some(since) if candidate.is_polled => since.checked_add(min_ready.max(MIN_READY_IF_POLLED)),
            Some(since) => since.checked_add(min_ready),
            None => update.since.checked_add(rollout.progress_deadline.get()),
        };
        end.unwrap_or(Timestamp::MAX)
    }

    pub(super) fn phase(&self) -> Phase {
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

    pub(super) fn give_turns(&mut self, phase: Phase) {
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

    pub(super) fn failed(&self) -> impl Iterator<Item = &'a Candidate<'a>> {
        let has_failed = |(candidate, update): &&(&Candidate, Update)| {
            let is_faulty = candidate.is_updated() && candidate.health.as_ref().is_err_and(Finding::is_fault);
            let is_late =
                update.healthy_since.is_none() && self.next_change(candidate, update) <= self.pass.now;
            (is_faulty || is_late) && !self.has_last_good(candidate)
        };
        self.updating.iter().filter(has_failed).map(|(candidate, _)| *candidate)
    }

    /// An edit is to blame only if the cluster has taken it, and other settings are known to be good.
    fn is_broken(&self, candidate: &Candidate) -> bool {
        let is_unhealthy = candidate.health.as_ref().is_err_and(|cause| cause.reason != Reason::Pending);
        let has_changed =
            self.last_good.is_some_and(|good| candidate.has.as_ref() != Some(good.of(candidate)));
        is_unhealthy && candidate.is_reported && has_changed
    }

    fn wants_last_good(&self, candidate: &Candidate) -> bool {
        self.last_good.is_some_and(|good| *good.of(candidate) == candidate.wanted)
    }

    fn has_last_good(&self, candidate: &Candidate) -> bool {
        self.wants_last_good(candidate) && candidate.is_updated()
    }

    fn is_canary(&self, candidate: &Candidate) -> bool {
        let canary = self.pass.mesh.spec.rollout.canary.as_ref();
        canary.is_some_and(|selector| selector.matches(&candidate.member.meta().labels))
    }

    /// A healthy majority is enough, or one cluster that is always unhealthy would leave no good settings.
    pub(super) fn has_proved(&self) -> bool {
        let healthy = self.updated.iter().filter(|candidate| candidate.health.is_ok()).count();
        self.behind.is_empty() && self.updating.is_empty() && healthy * 2 > self.updated.len()
    }

    /// Gives the revision that is now the last good one for a cluster. Settings that no cluster has been healthy with,
    /// as when all of theirs are offline, are not proved.
    pub(super) fn good_revisions(&self) -> impl Fn(&Candidate) -> String {
        let healthy = self.updated.iter().filter(|candidate| candidate.health.is_ok());
        let proved: HashSet<_> = healthy.map(|candidate| &candidate.wanted).collect();
        move |candidate| match proved.contains(&candidate.wanted) {
            true => candidate.wanted.clone(),
            false => self.last_good.map(|good| good.of(candidate).clone()).unwrap_or_default(),
        }
    }

    pub(super) fn record(&self) -> Vec<Update> {
        let mut updates: Vec<_> = self.updating.iter().map(|(_, update)| update.clone()).collect();
        updates.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        updates
    }
}
