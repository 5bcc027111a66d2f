//! Has clusters leave, go offline and change their mode, and loses the status, while the [`Driver`] runs the controllers.

mod events;
mod invariants;

use crate::fixture::{self, Driver, Fixture, Sabotage, Token};
use fastrand::Rng;
use invariants::Violation;
use jiff::Timestamp;
use mesh_api::{ConditionType, Controller, Mode, Reason};
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

/// The first is the core of a star, and never leaves.
const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];
const EPISODES: usize = 3;
const STEPS_PER_EPISODE: usize = 370;

struct Simulation {
    fixture: Fixture,
    driver: Driver,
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
    /// The state that was last added to the driver's history.
    noted: String,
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
        fixture.set_mode(Driver::mode_for(seed));
        fixture.converge();
        let mut driver = Driver::new(random, &fixture);
        driver.sabotage = sabotage;
        Self {
            episode_began: fixture.now(),
            fixture,
            driver,
            members: CLUSTERS.into(),
            known: CLUSTERS.map(|cluster| (cluster, BTreeSet::new())).into(),
            were_offline: BTreeSet::new(),
            were_out: BTreeSet::new(),
            links: BTreeMap::new(),
            checks_in_rounds: 0,
            noted: String::new(),
        }
    }

    fn episode(&mut self) -> Result<(), Violation> {
        self.episode_began = self.fixture.now();
        self.driver.stale_one_in = 2;
        self.were_offline.clear();
        self.were_out = CLUSTERS.into_iter().filter(|cluster| !self.members.contains(cluster)).collect();
        self.links = CLUSTERS
            .map(|reader| (reader, self.fixture.spokes[reader].tokens_in_use().into_keys().collect()))
            .into();
        self.check()?;
        if self.driver.random.u8(..3) == 0 {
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
        self.driver.stale_one_in = 0;
        for _ in 0..100 {
            let before = self.fixture.hub.version;
            for controller in Controller::ALL {
                self.driver.begin_pass(&self.fixture, controller);
                while self.driver.write(&mut self.fixture, controller) {}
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

/// A guard that is gone may break more than one promise.
fn leads_to(sabotage: Sabotage, violation: Violation) -> bool {
    (0..30).any(|seed| simulate(seed..seed + 1, sabotage).is_err_and(|(found, _)| found == violation))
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
    assert!(leads_to(call_all_secured, Violation::LeaverReadsSuccessor));
}

#[test]
fn without_the_wait_for_readers_one_holds_a_dead_token() {
    let call_all_applied: Sabotage = |status| {
        let deliveries = status.cluster_status.iter_mut().filter_map(|cluster| cluster.delivery.as_mut());
        deliveries.for_each(|delivery| delivery.applied = true);
    };
    assert!(leads_to(call_all_applied, Violation::ReaderHoldsDeadToken));
}

#[test]
fn without_word_of_the_delivery_a_round_never_ends() {
    let say_nothing: Sabotage =
        |status| status.cluster_status.iter_mut().for_each(|cluster| cluster.delivery = None);
    assert!(leads_to(say_nothing, Violation::RoundNeverEnds));
}
