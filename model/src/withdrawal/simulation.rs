//! Runs the four real plans in a random order, with stale caches and crashes, while slips are made, undone and
//! confirmed. It judges by the hub's works and by what the user did, and never reads the roster.

use super::tests::DELAY;
use crate::fixture::{Action, Fixture, Objects};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use mesh_api::{conditions::Reason, controllers::Controller, names::ObjectKey, spec::Mode};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];
const STEPS: usize = 600;
/// No cache falls further behind than this, since a dead watch is noticed.
const MAX_LAG: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, PartialEq)]
enum Violation {
    TakenTooSoon,
    BulkTakenUnconfirmed,
    NeverTaken,
}

#[derive(Default)]
struct Process {
    caches: Objects,
    /// What is left of its current pass.
    actions: VecDeque<Action>,
}

struct Simulation {
    fixture: Fixture,
    random: Rng,
    processes: [Process; 4],
    /// Each time that a cluster was not asked for, from when and until when.
    absences: Vec<(&'static str, Timestamp, Option<Timestamp>)>,
    unlabelled: BTreeSet<&'static str>,
    has_typo: bool,
    is_unbound: bool,
    /// Those that a confirmation has named since they last joined.
    confirmed: BTreeSet<&'static str>,
    /// The clusters that have their grant, and those that lost it unconfirmed and have not come back.
    granted: BTreeSet<&'static str>,
    taken_alone: BTreeMap<&'static str, Timestamp>,
    withdrawals: usize,
}

impl Simulation {
    fn new(seed: u64, sabotage: fn(&mut Fixture)) -> Self {
        let mut fixture = Fixture::careful(Mode::Direct, &CLUSTERS);
        sabotage(&mut fixture);
        let process = || Process { caches: fixture.hub.clone(), actions: VecDeque::new() };
        Self {
            processes: [process(), process(), process(), process()],
            fixture,
            random: Rng::with_seed(seed),
            absences: Vec::new(),
            unlabelled: BTreeSet::new(),
            has_typo: false,
            is_unbound: false,
            confirmed: BTreeSet::new(),
            granted: CLUSTERS.into(),
            taken_alone: BTreeMap::new(),
            withdrawals: 0,
        }
    }

    /// Returns how many clusters were withdrawn.
    fn run(mut self) -> Result<usize, Violation> {
        for _ in 0..STEPS {
            let index = self.random.usize(..4);
            match self.random.u8(..100) {
                0 | 1 => self.slip_or_undo(),
                2 if self.random.u8(..4) == 0 => self.confirm(),
                3 => {
                    self.processes[index] = Process { caches: self.fixture.hub.clone(), ..Process::default() }
                }
                4..20 => self.fixture.advance(self.random.i64(1..8)),
                20..35 => self.processes[index].caches = self.fixture.hub.clone(),
                35..50 => _ = self.fixture.run_agents(CLUSTERS[index]),
                _ => self.work(index),
            }
            self.check()?;
        }
        self.finish()
    }

    /// One write of a controller's pass, or the start of its next pass.
    fn work(&mut self, index: usize) {
        let Fixture { hub, settings, key, .. } = &mut self.fixture;
        let process = &mut self.processes[index];
        if hub.now.duration_since(process.caches.now) > MAX_LAG {
            *process = Process { caches: hub.clone(), ..Process::default() };
        }
        match process.actions.pop_front() {
            Some(action) => action.carry_out(hub, &mut process.caches),
            None => {
                let controller = Controller::ALL[index];
                let planned =
                    settings.plan(controller, key, &process.caches, hub.now, &mut Default::default());
                process.actions = planned.actions.into();
            }
        }
    }

    fn slip_or_undo(&mut self) {
        let cluster = CLUSTERS[self.random.usize(..4)];
        match self.random.u8(..8) {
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
        for cluster in CLUSTERS {
            let is_asked_for = self.is_asked_for(cluster);
            let open =
                self.absences.iter_mut().find(|(other, _, until)| *other == cluster && until.is_none());
            match (open, is_asked_for) {
                (Some((.., until)), true) => *until = Some(now),
                (None, false) => self.absences.push((cluster, now, None)),
                _ => {}
            }
        }
    }

    fn is_asked_for(&self, cluster: &str) -> bool {
        !self.has_typo && !self.is_unbound && !self.unlabelled.contains(cluster)
    }

    fn confirm(&mut self) {
        let planned = self.fixture.plan(Controller::Manifestwork);
        let Some(outlook) = planned.outlook.filter(|_| planned.report.is_some()) else { return };
        self.fixture.confirm(&outlook.withdrawal.id);
        let named = |cluster: &&str| outlook.withdrawal.clusters.contains(&(*cluster).into());
        self.confirmed.extend(CLUSTERS.into_iter().filter(named));
    }

    fn has_grant(&self, cluster: &str) -> bool {
        let grant = self.fixture.hub.works.get(&self.fixture.work_key(cluster, "rbac"));
        grant.is_some_and(|grant| !grant.meta.deleting)
    }

    fn check(&mut self) -> Result<(), Violation> {
        let now = self.fixture.now();
        for cluster in CLUSTERS {
            if self.has_grant(cluster) {
                self.granted.insert(cluster);
            } else if self.granted.remove(cluster) {
                self.withdrawals += 1;
                if !self.confirmed.contains(cluster) {
                    self.check_unconfirmed(cluster, now)?;
                }
            }
        }
        Ok(())
    }

    fn check_unconfirmed(&mut self, cluster: &'static str, now: Timestamp) -> Result<(), Violation> {
        // The keeper can miss a short return, and can act a moment after one.
        let own = || self.absences.iter().filter(|(other, ..)| *other == cluster);
        let missing: i64 = own()
            .map(|(_, from, until)| (until.unwrap_or(now) + MAX_LAG).duration_since(*from).as_secs())
            .sum();
        if missing < DELAY {
            return Err(Violation::TakenTooSoon);
        }
        // Two of four are more than half of the links.
        let was_out_all_along = |other: &str, since: Timestamp| {
            let mut absences = self.absences.iter();
            absences.any(|(name, from, until)| *name == other && *from <= since && until.is_none())
        };
        let mut others = self.taken_alone.iter().filter(|(other, _)| **other != cluster);
        let second = others.any(|(other, at)| was_out_all_along(other, *at));
        if second && self.confirmed.is_empty() {
            return Err(Violation::BulkTakenUnconfirmed);
        }
        self.taken_alone.insert(cluster, now);
        Ok(())
    }

    /// With time and one confirmation, exactly those that are asked for have their grant.
    fn finish(mut self) -> Result<usize, Violation> {
        for _ in 0..2 {
            self.fixture.converge();
            self.fixture.advance(DELAY);
        }
        self.fixture.converge();
        match self.fixture.outlook() {
            Some(outlook) if outlook.finding.reason == Reason::Delayed => return Err(Violation::NeverTaken),
            Some(outlook) => self.fixture.confirm(&outlook.withdrawal.id),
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
        Simulation::new(seed, |_| {}).run().unwrap_or_else(|violation| panic!("seed {seed}: {violation:?}"))
    };
    let withdrawals: usize = (0..30).map(run).sum();
    assert!(withdrawals >= 10, "only {withdrawals} clusters were ever withdrawn");
}

#[test]
fn it_fails_without_the_delay() {
    let violation = first_violation(|fixture| fixture.settings.patience.delay = Default::default());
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
