//! Runs the four real plans and the clusters' agents in a random order, with stale caches, departures,
//! offline clusters, changes of mode, a lost status and crashes. `MESH_SIMULATION_SEEDS=0..1000` runs more of it.

mod events;
mod invariants;

use crate::{
    fixture,
    fixture::{Action, Fixture, Objects, Token},
    staging::Throttle,
};
use fastrand::Rng;
use invariants::Violation;
use jiff::Timestamp;
use mesh_api::{
    conditions::{ConditionType, Reason},
    spec::Mode,
    status::MeshStatus,
};
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
};

/// The first is the core of a star, and never leaves.
const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];
const EPISODES: usize = 3;
const STEPS_PER_EPISODE: usize = 500;

/// Falsifies a record in each status that is written, which takes away the guard that relies on it.
type Sabotage = fn(&mut MeshStatus);

/// One controller's process.
#[derive(Default)]
struct Process {
    caches: Objects,
    throttle: Throttle,
    /// What is left of its current pass.
    actions: VecDeque<Action>,
}

struct Simulation {
    fixture: Fixture,
    random: Rng,
    sabotage: Sabotage,
    processes: [Process; 4],
    members: BTreeSet<&'static str>,
    /// The tokens that each cluster has got hold of.
    known: BTreeMap<&'static str, BTreeSet<Token>>,
    /// Readers that were offline in this episode. Revocation does not wait for them.
    were_offline: BTreeSet<&'static str>,
    /// Clusters that were no members at some time in this episode.
    were_out: BTreeSet<&'static str>,
    /// The sources that each reader had when the episode began.
    links: BTreeMap<&'static str, Vec<String>>,
    episode_began: Timestamp,
    /// How many times a reader's token was checked while a round was running.
    checks_in_rounds: usize,
    /// What has happened, to be printed with a violation.
    history: Vec<String>,
}

impl Simulation {
    fn new(seed: u64, sabotage: Sabotage) -> Self {
        let (mut fixture, mut random) = (Fixture::new(&CLUSTERS), Rng::with_seed(seed));
        if random.bool() {
            let core = json!({"matchLabels": {"tier": "core"}});
            let links = json!([{"readers": core, "sources": {}}, {"readers": {}, "sources": core}]);
            fixture.label(CLUSTERS[0], "tier", "core");
            fixture.patch_mesh(json!({"spec": {"topology": {"links": links}}}));
        }
        fixture.set_mode(if random.bool() { Mode::Relayed } else { Mode::Direct });
        fixture.converge();
        let mut simulation = Self {
            episode_began: fixture.now(),
            fixture,
            random,
            sabotage,
            processes: Default::default(),
            members: CLUSTERS.into(),
            known: CLUSTERS.map(|cluster| (cluster, BTreeSet::new())).into(),
            were_offline: BTreeSet::new(),
            were_out: BTreeSet::new(),
            links: BTreeMap::new(),
            checks_in_rounds: 0,
            history: Vec::new(),
        };
        (0..4).for_each(|process| simulation.restart(process));
        simulation
    }

    fn episode(&mut self) -> Result<(), Violation> {
        self.episode_began = self.fixture.now();
        self.were_offline.clear();
        self.were_out = CLUSTERS.into_iter().filter(|cluster| !self.members.contains(cluster)).collect();
        self.links = CLUSTERS
            .map(|reader| (reader, self.fixture.spokes[reader].tokens_in_use().into_keys().collect()))
            .into();
        self.check()?;
        if self.random.u8(..3) == 0 {
            self.change_mode()
        } else {
            self.change_membership()
        }
        for _ in 0..STEPS_PER_EPISODE {
            let before = self.fixture.hub.version;
            self.step();
            if self.fixture.hub.version != before {
                self.check()?;
            }
        }
        self.recover()
    }

    /// Brings every cluster back, and gives everyone turns until the round is over.
    fn recover(&mut self) -> Result<(), Violation> {
        for cluster in CLUSTERS {
            self.fixture.set_online(cluster, true);
            self.fixture.spoke(cluster).link_agent.cannot_start = false;
        }
        for _ in 0..100 {
            let before = self.fixture.hub.version;
            for process in 0..4 {
                self.processes[process].caches = self.fixture.hub.clone();
                self.act(process);
                while !self.processes[process].actions.is_empty() {
                    self.act(process);
                }
                self.check()?;
            }
            for cluster in CLUSTERS {
                self.fixture.run_agents(cluster);
                self.check()?;
            }
            if self.fixture.hub.version == before && self.is_at_rest() {
                return self.check_leavers_are_locked_out().and(self.check_secrets_are_closed());
            }
            // Far less in all than the deadline, so that no round ends merely by running out of time.
            self.fixture.advance(10);
        }
        self.violation(Violation::RoundNeverEnds, format!("{:#?}", self.fixture.status()))
    }

    fn is_at_rest(&self) -> bool {
        let is_true = |type_| {
            self.fixture.status().condition(type_).is_none_or(|condition| {
                matches!(condition.reason.parse(), Ok(Reason::Ready | Reason::Revoked))
            })
        };
        is_true(ConditionType::Ready)
            && is_true(ConditionType::Revoked)
            && self.fixture.hub.accounts.len() == self.members.len()
    }

    fn is_relayed(&self) -> bool {
        self.fixture.mesh().spec.security.discovery.mode == Mode::Relayed
    }
}

/// The first violation and its seed, or else how many tokens were checked during rounds.
fn simulate(seeds: Range<u64>, sabotage: Sabotage) -> Result<usize, (Violation, u64)> {
    let mut checks = 0;
    for seed in seeds {
        let mut simulation = Simulation::new(seed, sabotage);
        for _ in 0..EPISODES {
            simulation.episode().map_err(|violation| (violation, seed))?;
        }
        checks += simulation.checks_in_rounds;
    }
    Ok(checks)
}

fn first_violation(sabotage: Sabotage) -> Option<Violation> {
    simulate(0..20, sabotage).err().map(|(violation, _)| violation)
}

#[test]
fn leavers_learn_no_successor_readers_keep_a_live_token_and_every_round_ends() {
    let seeds = fixture::seeds(0..12);
    let checks = simulate(seeds, |_| {}).unwrap();
    assert!(checks > 1000, "only {checks} tokens were checked during rounds");
}

#[test]
fn without_the_barrier_a_leaver_reads_a_successor() {
    let call_all_secured: Sabotage = |status| {
        let staged = status.cluster_status.iter_mut().filter_map(|cluster| cluster.staged.as_mut());
        for record in staged {
            if let Some(handover) = &mut record.handover {
                handover.secured = true;
                record.serial = Some(handover.to);
            }
        }
    };
    assert_eq!(first_violation(call_all_secured), Some(Violation::LeaverReadsSuccessor));
}

#[test]
fn without_the_wait_for_readers_one_holds_a_dead_token() {
    let call_all_applied: Sabotage = |status| {
        let deliveries = status.cluster_status.iter_mut().filter_map(|cluster| cluster.delivery.as_mut());
        deliveries.for_each(|delivery| delivery.applied = true);
    };
    assert_eq!(first_violation(call_all_applied), Some(Violation::ReaderHoldsDeadToken));
}

#[test]
fn without_word_of_the_delivery_a_round_never_ends() {
    let say_nothing: Sabotage =
        |status| status.cluster_status.iter_mut().for_each(|cluster| cluster.delivery = None);
    assert_eq!(first_violation(say_nothing), Some(Violation::RoundNeverEnds));
}
