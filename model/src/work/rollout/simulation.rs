//! Asks for versions of Istio and takes them back, and loses the status, while the [`Driver`] runs
//! manifestwork-controller.
//!
//! Every write is checked against what the clusters really run. Once the obstacles are gone, all of them have to
//! arrive at the version that was asked for last.

use crate::fixture::{self, Driver, Fault, Fixture, VERSION};
use fastrand::Rng;
use mesh_api::status::MeshStatus;
use mesh_api::{ConditionType, Controller, Finding, Reason};
use serde_json::json;
use std::collections::BTreeSet;

const CANARY: &str = "canary";
/// Some versions fail there alone.
const PICKY: &str = "a-picky";
/// It goes offline. Such a cluster is passed over, so it counts towards no limit.
const FLAKY: &str = "flaky";
const CLUSTERS: [&str; 6] = [PICKY, "b", CANARY, "d", "e", FLAKY];
const LIMIT: usize = 2;
const CONTROLLER: Controller = Controller::Manifestwork;
const STEPS: usize = 700;

#[derive(Debug, PartialEq)]
enum Violation {
    CanaryBypassed,
    LimitExceeded,
    TurnAfterFailure,
    NeverEnds,
}

struct Simulation {
    fixture: Fixture,
    driver: Driver,
    /// How many of the edits the controller is sure to know of.
    edits_seen: usize,
    edits: usize,
    target: String,
    last_sound: String,
    run_by_canary: BTreeSet<String>,
    /// They were sent the target, and are not healthy with it yet.
    in_flight: BTreeSet<&'static str>,
    changes: usize,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut fixture = Fixture::wanting_istio(Driver::mode_for(seed), &CLUSTERS);
        CLUSTERS.iter().for_each(|cluster| fixture.prepare_for_istio(cluster));
        fixture.label(CANARY, "canary", "true");
        let canary = json!({"matchLabels": {"canary": "true"}});
        let rollout = json!({"canary": canary, "maxConcurrency": LIMIT, "minReady": "5s"});
        fixture.patch_mesh(json!({"spec": {"rollout": rollout}}));
        fixture.converge();
        Self {
            driver: Driver::new(Rng::with_seed(seed), &fixture),
            fixture,
            edits_seen: 0,
            edits: 0,
            target: VERSION.into(),
            last_sound: VERSION.into(),
            run_by_canary: [VERSION.into()].into(),
            in_flight: BTreeSet::new(),
            changes: 0,
        }
    }

    fn run(&mut self) -> Result<(), Violation> {
        self.edit();
        (0..STEPS).try_for_each(|_| self.step())?;
        self.fixture.set_online(FLAKY, true);
        self.ask_for(self.last_sound.clone());
        for _ in 0..=CLUSTERS.len() {
            self.fixture.converge();
            if CLUSTERS.iter().all(|cluster| self.runs(cluster) == Some(&self.target)) {
                return Ok(());
            }
            self.fixture.advance(10);
        }
        Err(Violation::NeverEnds)
    }

    fn step(&mut self) -> Result<(), Violation> {
        let cluster = self.driver.pick(&CLUSTERS);
        match self.driver.random.u8(..200) {
            0 | 1 => self.edit(),
            2 | 3 => {
                self.fixture.patch_mesh(json!({"status": null}));
                self.driver.note(&self.fixture, "the status is lost");
            }
            4..8 => {
                let is_online = self.driver.random.bool();
                self.fixture.set_online(FLAKY, is_online);
                self.driver.note(&self.fixture, format!("{FLAKY} is online: {is_online}"));
            }
            8..14 => self.driver.restart(&self.fixture, CONTROLLER),
            14..40 => self.fixture.advance(self.driver.random.i64(1..6)),
            40..60 => self.driver.step_agents(&mut self.fixture, cluster),
            60..150 => self.run_cluster(cluster),
            _ => return self.act(),
        }
        Ok(())
    }

    fn edit(&mut self) {
        let version = format!("v1.31.{}", self.edits);
        let (clusters, fault): (&[&str], _) = match self.driver.random.u8(..6) {
            0 => return self.ask_for(self.last_sound.clone()),
            1 => (&CLUSTERS, Fault::IstiodCrashes),
            2 | 3 => (&[PICKY], Fault::CannotInstall),
            _ => {
                self.last_sound.clone_from(&version);
                return self.ask_for(version);
            }
        };
        for cluster in clusters {
            self.fixture.platform(cluster).faults.insert(version.clone(), fault);
        }
        self.driver.note(&self.fixture, format!("{version} has {fault:?} on {clusters:?}"));
        self.ask_for(version);
    }

    fn ask_for(&mut self, version: String) {
        self.fixture.patch_istio(json!({"version": version}));
        self.fixture.record_roster();
        self.driver.note(&self.fixture, format!("{version} is asked for"));
        self.target = version;
        self.edits += 1;
        self.in_flight.clear();
    }

    fn run_cluster(&mut self, cluster: &'static str) {
        self.fixture.run_agents(cluster);
        let Some(version) = self.runs(cluster).map(String::from) else { return };
        if version == self.target {
            self.in_flight.remove(cluster);
        }
        if cluster == CANARY {
            self.run_by_canary.insert(version);
        }
    }

    fn act(&mut self) -> Result<(), Violation> {
        if self.driver.begin_pass(&self.fixture, CONTROLLER) {
            if self.driver.process(CONTROLLER).is_up_to_date {
                self.edits_seen = self.edits;
            }
            if let Some(status) = self.driver.process(CONTROLLER).pending_status() {
                self.check_turns(status)?;
            }
        }
        for _ in 0..self.driver.random.usize(..6) {
            let before = CLUSTERS.map(|cluster| self.sent_to(cluster));
            if !self.driver.write(&mut self.fixture, CONTROLLER) {
                break;
            }
            for (cluster, before) in CLUSTERS.into_iter().zip(before) {
                if self.sent_to(cluster) != before {
                    self.check_change(cluster)?;
                }
            }
        }
        Ok(())
    }

    /// A pass that knows of a failure with the target gives it to no further cluster.
    fn check_turns(&self, status: &MeshStatus) -> Result<(), Violation> {
        let turns = |status: &MeshStatus| -> BTreeSet<String> {
            let records = status.rollout.iter().flat_map(|records| &records.istio);
            records.flat_map(|record| &record.updating).map(|update| update.cluster.to_string()).collect()
        };
        let condition =
            status.cluster(PICKY).and_then(|picky| picky.condition(ConditionType::ControlPlaneReady));
        let has_failed = condition.is_some_and(|it| Finding::from(it).reason == Reason::IstioFailed);
        if !has_failed || self.edits_seen != self.edits || self.sent_to(PICKY) != self.target {
            return Ok(());
        }
        let cached =
            self.driver.process(CONTROLLER).caches.meshes[&self.fixture.mesh_key()].view.as_ref().unwrap();
        let before = turns(&cached.decoded().unwrap().status);
        let is_further = |cluster: &String| cluster != FLAKY && self.sent_to(cluster) != self.target;
        if turns(status).difference(&before).any(is_further) {
            Err(Violation::TurnAfterFailure)
        } else {
            Ok(())
        }
    }

    fn check_change(&mut self, cluster: &'static str) -> Result<(), Violation> {
        let version = self.sent_to(cluster);
        self.driver.note(&self.fixture, format!("{cluster} is sent {version}"));
        self.changes += 1;
        if cluster != CANARY && !self.run_by_canary.contains(&version) {
            return Err(Violation::CanaryBypassed);
        }
        if cluster != FLAKY && self.edits_seen == self.edits && self.runs(cluster) != Some(&version) {
            self.in_flight.insert(cluster);
        }
        if self.in_flight.len() > LIMIT { Err(Violation::LimitExceeded) } else { Ok(()) }
    }

    /// The version in the cluster's work.
    fn sent_to(&self, cluster: &str) -> String {
        let work = self.fixture.hub.get("ManifestWork", &self.fixture.work_key(cluster, "istio")).unwrap();
        let mut manifests = work["spec"]["workload"]["manifests"].as_array().unwrap().iter();
        let istio = manifests.find(|manifest| manifest["kind"] == "Istio").unwrap();
        istio["spec"]["version"].as_str().unwrap().into()
    }

    /// The version on the cluster, if that is healthy there.
    fn runs(&self, cluster: &str) -> Option<&str> {
        let faults = &self.fixture.spokes[cluster].platform.as_ref()?.faults;
        self.fixture.istio_version(cluster).filter(|version| !faults.contains_key(*version))
    }
}

#[test]
fn the_canary_the_limit_and_the_stop_hold_and_every_rollout_ends() {
    let seeds = fixture::seeds(0..2);
    let mut changes = 0;
    for seed in seeds.clone() {
        let mut simulation = Simulation::new(seed);
        assert_eq!(simulation.run(), Ok(()), "seed {seed}:\n{}", simulation.driver.history());
        changes += simulation.changes;
    }
    assert!(changes >= 4 * seeds.count(), "only {changes} works were changed among obstacles");
}
