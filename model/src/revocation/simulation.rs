//! Runs the four real plans and the clusters' agents in a random order, with stale caches, departures,
//! offline clusters, changes of mode, a lost status and crashes. `MESH_SIMULATION_SEEDS=0..1000` runs more of it.
//!
//! Each cluster is taken to keep every token that it was ever sent, and once it has left, to read every
//! Secret that those tokens open.

use crate::{
    fixture,
    fixture::{Action, Fixture, Objects, Token},
    staging::Throttle,
};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use mesh_api::{
    conditions::{ConditionType, Reason},
    controllers::Controller,
    labels,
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
/// A cache of each kind falls behind on its own.
const KINDS: usize = 7;

#[derive(Debug, PartialEq)]
enum Violation {
    LeaverReadsSuccessor,
    ReaderHoldsDeadToken,
    RoundNeverEnds,
    ReaderLosesLink,
    RelayedTokenReadsSecrets,
}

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

    fn step(&mut self) {
        let (process, cluster) = (self.random.usize(..4), self.any_cluster());
        match self.random.u32(..230) {
            0 | 1 => self.disturb(),
            2 | 3 => self.restart(process),
            4..=9 => self.fixture.advance(self.random.i64(1..30)),
            10..=69 => self.refresh(process),
            70..=84 => {
                self.fixture.spokes.get_mut(cluster).unwrap().sync_accounts(cluster, &mut self.fixture.hub)
            }
            85..=119 => {
                if let Some(work) = self.random.choice(self.fixture.hub.keys("ManifestWork", cluster)) {
                    self.fixture.spokes.get_mut(cluster).unwrap().sync_work(&work, &mut self.fixture.hub);
                }
            }
            120..=134 => self.fixture.run_link_agent(cluster),
            135..=149 => self.fixture.feed_report_back(cluster),
            _ => self.act(process),
        }
    }

    fn disturb(&mut self) {
        let cluster = self.any_cluster();
        match self.random.u8(..10) {
            0 | 1 => self.change_membership(),
            2 | 3 => {
                self.were_offline.insert(cluster);
                self.fixture.set_online(cluster, false);
            }
            4 => self.fixture.set_online(cluster, true),
            // Its agents hang, and the hub still takes it for reachable.
            5 => self.fixture.spoke(cluster).is_paused = true,
            6 => self.fixture.patch_mesh(json!({"status": null})),
            7 => self.change_mode(),
            // An agent that has proved a link is not stopped, since the link may depend on it.
            8 => {
                let agent = &mut self.fixture.spoke(cluster).link_agent;
                agent.cannot_start = agent.proved.is_empty();
            }
            _ if self.random.bool() => self.fixture.advance(3600),
            _ => {
                let request = json!({labels::ROTATE_IDENTITIES: self.random.u32(..).to_string()});
                self.fixture.patch_mesh(json!({"metadata": {"annotations": request}}));
            }
        }
    }

    fn change_mode(&mut self) {
        self.fixture.set_mode(if self.is_relayed() { Mode::Direct } else { Mode::Relayed });
    }

    fn is_relayed(&self) -> bool {
        self.fixture.mesh().spec.security.discovery.mode == Mode::Relayed
    }

    fn change_membership(&mut self) {
        let cluster = CLUSTERS[self.random.usize(1..CLUSTERS.len())];
        if !self.members.contains(cluster) {
            self.members.insert(cluster);
            self.fixture.rejoin(cluster);
        } else if self.members.len() > 2 {
            self.members.remove(cluster);
            self.were_out.insert(cluster);
            self.fixture.leave(cluster);
        }
    }

    fn any_cluster(&mut self) -> &'static str {
        CLUSTERS[self.random.usize(..CLUSTERS.len())]
    }

    /// A crash loses the rest of the pass. The next leader lists everything first.
    fn restart(&mut self, process: usize) {
        self.processes[process] = Process { caches: self.fixture.hub.clone(), ..Process::default() };
    }

    /// Some of the controller's watches catch up.
    fn refresh(&mut self, process: usize) {
        let (caches, hub) = (&mut self.processes[process].caches, &self.fixture.hub);
        for _ in 0..4 {
            match self.random.usize(..KINDS) {
                0 => caches.meshes.clone_from(&hub.meshes),
                1 => caches.clusters.clone_from(&hub.clusters),
                2 => caches.accounts.clone_from(&hub.accounts),
                3 => caches.works.clone_from(&hub.works),
                4 => caches.tokens.clone_from(&hub.tokens),
                5 => caches.rosters.clone_from(&hub.rosters),
                _ => caches.staged.clone_from(&hub.staged),
            }
        }
    }

    /// The controller starts a pass, or makes the next writes of the one that it is in.
    fn act(&mut self, index: usize) {
        let (process, fixture) = (&mut self.processes[index], &mut self.fixture);
        if process.actions.is_empty() {
            let (controller, now) = (Controller::ALL[index], fixture.now());
            let planned =
                fixture.settings.plan(controller, &fixture.key, &process.caches, now, &mut process.throttle);
            process.actions = planned.actions.into();
            // A pass with other writes usually leaves the status to the next one.
            if process.actions.len() > 1 && self.random.bool() {
                process.actions.retain(|action| !matches!(action, Action::Status { .. }));
            }
        }
        for _ in 0..self.random.usize(..4) {
            let Some(mut action) = process.actions.pop_front() else { return };
            if let Action::Status { status, .. } = &mut action {
                (self.sabotage)(status);
            }
            action.carry_out(&mut fixture.hub, &mut process.caches);
        }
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

    fn note_state(&mut self) {
        let clusters = CLUSTERS.map(|cluster| {
            let accounts = self.fixture.hub.keys("ManagedServiceAccount", cluster).len();
            let (is_member, is_paused) =
                (self.members.contains(cluster), self.fixture.spokes[cluster].is_paused);
            format!("{cluster}: member {is_member}, paused {is_paused}, {accounts} accounts")
        });
        let state =
            format!("relayed {} {clusters:?} {}", self.is_relayed(), json!(self.fixture.status().records()));
        if self.history.last() != Some(&state) {
            self.history.push(state);
        }
    }

    fn check(&mut self) -> Result<(), Violation> {
        self.note_state();
        for cluster in CLUSTERS {
            self.learn(cluster);
            match self.members.contains(cluster) {
                true => self.check_reader(cluster)?,
                false => self.check_leaver(cluster)?,
            }
        }
        Ok(())
    }

    /// A cluster reads its works on the hub. A leaver also reads wherever its tokens open Secrets.
    fn learn(&mut self, cluster: &'static str) {
        let (known, fixture) = (self.known.get_mut(cluster).unwrap(), &self.fixture);
        for key in fixture
            .hub
            .keys("ManifestWork", cluster)
            .iter()
            .filter(|key| key.name.contains("peers") || key.name.contains("links"))
        {
            let work = fixture.hub.get("ManifestWork", key).unwrap();
            known.extend(
                fixture.spokes[cluster]
                    .tokens_in(work["spec"]["workload"]["manifests"].as_array().map_or(&[], Vec::as_slice)),
            );
        }
        while !self.members.contains(cluster) {
            let opened = known.iter().filter(|token| fixture.spokes[&token.cluster].allows(token, "secrets"));
            let found: Vec<_> = opened.flat_map(|token| fixture.spokes[&token.cluster].tokens()).collect();
            let before = known.len();
            known.extend(found);
            if known.len() == before {
                break;
            }
        }
    }

    /// Once the ledger has forgotten a leaver, every token that it has is one that the ledger will revoke.
    fn check_leaver(&self, leaver: &str) -> Result<(), Violation> {
        let status = self.fixture.status();
        let identity = |cluster: &str| status.cluster(cluster)?.identity.as_ref();
        if identity(leaver).is_some() {
            return Ok(());
        }
        for token in
            self.known[leaver].iter().filter(|token| self.fixture.spokes[&token.cluster].accepts(token))
        {
            let is_there_to_stay = identity(&token.cluster).is_some_and(|identity| {
                !identity.exposed && identity.serial.account_name(&self.fixture.key) == token.account
            });
            if is_there_to_stay {
                return self.violation(Violation::LeaverReadsSuccessor, format!("{leaver} has {token:?}"));
            }
        }
        Ok(())
    }

    fn check_reader(&mut self, reader: &'static str) -> Result<(), Violation> {
        let deadline = SignedDuration::try_from(self.fixture.settings.timing.revocation_deadline).unwrap();
        let is_waited_for = !self.were_offline.contains(reader)
            && !self.were_out.contains(reader)
            && self.fixture.now() < self.episode_began + deadline;
        let in_use = self.fixture.spokes[reader].tokens_in_use();
        for source in &self.links[reader] {
            if !is_waited_for || self.were_out.contains(source.as_str()) {
                continue;
            }
            let Some(token) = in_use.get(source) else {
                return self.violation(Violation::ReaderLosesLink, format!("{reader} to {source}"));
            };
            self.checks_in_rounds += usize::from(self.fixture.hub.accounts.len() > self.members.len());
            if !self.fixture.spokes[&token.cluster].allows(token, "endpointslices") {
                return self.violation(Violation::ReaderHoldsDeadToken, format!("{reader} has {token:?}"));
            }
        }
        Ok(())
    }

    fn check_leavers_are_locked_out(&self) -> Result<(), Violation> {
        for leaver in CLUSTERS.into_iter().filter(|cluster| !self.members.contains(cluster)) {
            if let Some(token) =
                self.known[leaver].iter().find(|token| self.fixture.spokes[&token.cluster].accepts(token))
            {
                return self
                    .violation(Violation::RoundNeverEnds, format!("{leaver} can still use {token:?}"));
            }
        }
        Ok(())
    }

    fn check_secrets_are_closed(&self) -> Result<(), Violation> {
        let mut tokens = self.known.values().flatten();
        match tokens.find(|token| self.fixture.spokes[&token.cluster].allows(token, "secrets")) {
            Some(token) if self.is_relayed() => {
                self.violation(Violation::RelayedTokenReadsSecrets, format!("{token:?}"))
            }
            _ => Ok(()),
        }
    }

    fn violation(&self, violation: Violation, detail: String) -> Result<(), Violation> {
        println!("{}", self.history.join("\n"));
        println!("at {}: {violation:?}: {detail}", self.fixture.now());
        Err(violation)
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
