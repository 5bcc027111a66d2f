//! Makes, undoes and confirms slips while the [`Driver`] runs the controllers. It judges by the hub's works and by
//! what the user did, and never reads the roster.

use super::tests::DELAY;
use crate::fixture::{self, Driver, Fixture, MAX_LAG};
use fastrand::Rng;
use jiff::Timestamp;
use mesh_api::{Controller, ObjectKey, Reason};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];
const STEPS: usize = 400;
const ROSTER_WRITER: Controller = Controller::Manifestwork;

type Cluster = &'static str;

#[derive(Debug, PartialEq)]
enum Violation {
    TakenTooSoon,
    BulkTakenUnconfirmed,
    NeverTaken,
}

/// A time for which a cluster was not asked for. A return ends it only once the roster's writer has seen that.
struct Absence {
    since: Timestamp,
    is_confirmed: bool,
    /// When the cluster last left, which is later than `since` if it came back unseen.
    left_at: Timestamp,
}

struct Simulation {
    fixture: Fixture,
    driver: Driver,
    unlabelled: BTreeSet<Cluster>,
    has_typo: bool,
    is_unbound: bool,
    absences: BTreeMap<Cluster, Absence>,
    /// Those that were asked for when the roster's writer began its pass on caches that were up to date.
    seen_back: Vec<Cluster>,
    /// The last time at which each cluster was overdue, and at which it was confirmed.
    overdue_at: BTreeMap<Cluster, Timestamp>,
    confirmed_at: BTreeMap<Cluster, Timestamp>,
    granted: BTreeSet<Cluster>,
    /// Those that lost their grant unconfirmed, and have been out since.
    taken_alone: BTreeSet<Cluster>,
    withdrawals: usize,
}

impl Simulation {
    fn new(seed: u64, sabotage: fn(&mut Fixture)) -> Self {
        let mut fixture = Fixture::careful(Driver::mode_for(seed), &CLUSTERS);
        sabotage(&mut fixture);
        let mut driver = Driver::new(Rng::with_seed(seed), &fixture);
        driver.has_max_lag = true;
        Self {
            fixture,
            driver,
            unlabelled: BTreeSet::new(),
            has_typo: false,
            is_unbound: false,
            absences: BTreeMap::new(),
            seen_back: Vec::new(),
            overdue_at: BTreeMap::new(),
            confirmed_at: BTreeMap::new(),
            granted: CLUSTERS.into(),
            taken_alone: BTreeSet::new(),
            withdrawals: 0,
        }
    }

    /// Returns how many clusters were withdrawn.
    fn run(&mut self) -> Result<usize, Violation> {
        for _ in 0..STEPS {
            let (controller, cluster) = (self.driver.pick(&Controller::ALL), self.driver.pick(&CLUSTERS));
            match self.driver.random.u8(..100) {
                0 | 1 | 45 => self.slip_or_undo(cluster),
                2 if self.driver.random.u8(..4) == 0 => self.confirm(),
                3 => self.driver.restart(&self.fixture, controller),
                4..30 => self.fixture.advance(self.driver.random.i64(1..8)),
                30..45 => _ = self.fixture.run_agents(cluster),
                _ => self.act(controller),
            }
            self.check()?;
        }
        self.finish()
    }

    fn act(&mut self, controller: Controller) {
        let has_begun = self.driver.begin_pass(&self.fixture, controller);
        if controller == ROSTER_WRITER && has_begun {
            let is_up_to_date = self.driver.process(controller).is_up_to_date;
            self.seen_back =
                CLUSTERS.into_iter().filter(|cluster| is_up_to_date && self.is_asked_for(cluster)).collect();
        }
        for _ in 0..self.driver.random.usize(1..6) {
            self.driver.write(&mut self.fixture, controller);
        }
        if controller == ROSTER_WRITER && self.driver.process(controller).is_between_passes() {
            for cluster in std::mem::take(&mut self.seen_back) {
                let ended = self.absences.remove(cluster);
                if let Some(Absence { left_at, .. }) = ended.filter(|_| !self.is_asked_for(cluster)) {
                    self.absences.insert(cluster, Absence { since: left_at, left_at, is_confirmed: false });
                }
            }
        }
    }

    fn slip_or_undo(&mut self, cluster: Cluster) {
        let was_asked_for = CLUSTERS.map(|cluster| self.is_asked_for(cluster));
        match self.driver.random.u8(..8) {
            0 => {
                self.has_typo = !self.has_typo;
                let selector =
                    if self.has_typo { json!({"matchLabels": {"no": "cluster"}}) } else { Value::Null };
                self.fixture.patch_mesh(json!({"spec": {"clusterSelector": selector}}));
            }
            1 => {
                self.is_unbound = !self.is_unbound;
                let binding = json!({"metadata": {"namespace": "team", "name": "fleet"}, "spec": {"clusterSet": "fleet"}});
                self.fixture.hub.put("ManagedClusterSetBinding", binding);
                if self.is_unbound {
                    self.fixture
                        .hub
                        .remove("ManagedClusterSetBinding", &ObjectKey::namespaced("team", "fleet"));
                }
            }
            _ if self.unlabelled.remove(cluster) => self.fixture.rejoin(cluster),
            _ => {
                self.unlabelled.insert(cluster);
                self.fixture.leave(cluster);
            }
        }
        let now = self.fixture.now();
        for (cluster, was_asked_for) in CLUSTERS.into_iter().zip(was_asked_for) {
            if self.is_asked_for(cluster) {
                self.taken_alone.remove(cluster);
            } else if was_asked_for {
                let new = Absence { since: now, left_at: now, is_confirmed: false };
                self.absences.entry(cluster).or_insert(new).left_at = now;
            }
        }
        let (typo, unbound, unlabelled) = (self.has_typo, self.is_unbound, &self.unlabelled);
        self.driver.note(&self.fixture, format!("typo {typo}, unbound {unbound}, unlabelled {unlabelled:?}"));
    }

    fn is_asked_for(&self, cluster: &str) -> bool {
        !self.has_typo && !self.is_unbound && !self.unlabelled.contains(cluster)
    }

    /// A confirmation covers all who are out, and the count towards a bulk withdrawal starts again.
    fn confirm(&mut self) {
        let planned = self.fixture.plan(ROSTER_WRITER);
        let Some(pending) = planned.pending.filter(|_| planned.report.is_some()) else { return };
        self.fixture.confirm(&pending.withdrawal.id);
        self.absences.values_mut().for_each(|absence| absence.is_confirmed = true);
        self.taken_alone.clear();
        self.driver.note(&self.fixture, "confirmed");
    }

    fn has_grant(&self, cluster: &str) -> bool {
        let grant = self.fixture.hub.works.get(&self.fixture.work_key(cluster, "rbac"));
        grant.is_some_and(|grant| !grant.meta.deleting)
    }

    fn check(&mut self) -> Result<(), Violation> {
        let now = self.fixture.now();
        for (cluster, absence) in &self.absences {
            if absence.is_confirmed {
                self.confirmed_at.insert(cluster, now);
            }
            if now.duration_since(absence.since).as_secs() >= DELAY {
                self.overdue_at.insert(cluster, now);
            }
        }
        for cluster in CLUSTERS {
            if self.has_grant(cluster) {
                self.granted.insert(cluster);
            } else if self.granted.remove(cluster) {
                self.driver.note(&self.fixture, format!("{cluster} loses its grant"));
                self.withdrawals += 1;
                self.check_withdrawal(cluster)?;
            }
        }
        Ok(())
    }

    fn check_withdrawal(&mut self, cluster: Cluster) -> Result<(), Violation> {
        // rbac-controller may act on what it saw a moment ago.
        let is_recent = |time: &Timestamp| self.fixture.now().duration_since(*time) <= MAX_LAG;
        if self.confirmed_at.get(cluster).is_some_and(is_recent) {
            return Ok(());
        }
        if !self.overdue_at.get(cluster).is_some_and(is_recent) {
            return Err(Violation::TakenTooSoon);
        }
        // Two of four are more than half of the links.
        let are_four_to_count = self.absences.values().all(|absence| !absence.is_confirmed);
        if are_four_to_count && !self.taken_alone.is_empty() {
            return Err(Violation::BulkTakenUnconfirmed);
        }
        if !self.is_asked_for(cluster) {
            self.taken_alone.insert(cluster);
        }
        Ok(())
    }

    /// With time and one confirmation, exactly those that are asked for have their grant.
    fn finish(&mut self) -> Result<usize, Violation> {
        for _ in 0..2 {
            self.fixture.converge();
            self.fixture.advance(DELAY);
        }
        self.fixture.converge();
        match self.fixture.pending() {
            Some(pending) if pending.finding.reason == Reason::Delayed => return Err(Violation::NeverTaken),
            Some(pending) => self.fixture.confirm(&pending.withdrawal.id),
            None => {}
        }
        self.fixture.converge();
        match CLUSTERS.into_iter().all(|cluster| self.has_grant(cluster) == self.is_asked_for(cluster)) {
            true => Ok(self.withdrawals),
            false => Err(Violation::NeverTaken),
        }
    }
}

fn first_violation(sabotage: fn(&mut Fixture)) -> Option<Violation> {
    (0..40).find_map(|seed| Simulation::new(seed, sabotage).run().err())
}

#[test]
fn nothing_goes_early_or_in_bulk_and_all_goes_in_the_end() {
    let run = |seed| {
        let mut simulation = Simulation::new(seed, |_| {});
        let outcome = simulation.run();
        outcome
            .unwrap_or_else(|violation| panic!("seed {seed}: {violation:?}\n{}", simulation.driver.history()))
    };
    let withdrawals: usize = fixture::seeds(0..20).map(run).sum();
    assert!(withdrawals >= 10, "only {withdrawals} clusters were ever withdrawn");
}

#[test]
fn it_fails_with_half_the_delay() {
    let violation = first_violation(|fixture| fixture.settings.delays.delay /= 2);
    assert_eq!(violation, Some(Violation::TakenTooSoon));
}

#[test]
fn it_fails_without_the_hold() {
    let violation = first_violation(|fixture| {
        fixture.patch_mesh(json!({"spec": {"confirmBulkWithdrawal": false}}));
        fixture.converge();
    });
    assert_eq!(violation, Some(Violation::BulkTakenUnconfirmed));
}
