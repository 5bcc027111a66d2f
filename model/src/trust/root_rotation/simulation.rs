//! Names roots, takes them back and names them again, while the [`Driver`] runs the controllers.
//!
//! After every step, each CA that a workload may hold a certificate from has to chain to a root that every
//! workload trusts. Once the obstacles are gone, the mesh has to arrive at the root that was named last.

use super::admin::{Admin, SOAK};
use crate::fixture::{self, Driver, Fixture, Sabotage};
use fastrand::Rng;
use jiff::SignedDuration;
use mesh_api::{Controller, Mode, labels};
use serde_json::json;
use std::ops::Range;

/// The last joins later, and the one before it may leave.
const CLUSTERS: [&str; 4] = ["a", "b", "leaver", "joiner"];
const STEPS: usize = 900;
/// A root that waits for `Dropping` to end takes four phases, each of which may wait for advice and then for a soak.
const MAX_ROUNDS: usize = 40;

#[derive(Debug, PartialEq)]
enum Violation {
    CallFails,
    CacertsInUseIsGone,
    OwnCacertsChanged,
    RotationNeverEnds,
}

struct Simulation {
    admin: Admin,
    driver: Driver,
    named: usize,
    /// How many times the phase or its target changed while there were obstacles.
    turns: usize,
}

impl Simulation {
    fn new(seed: u64, sabotage: Sabotage) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut admin = Admin::new(Driver::mode_for(seed), &CLUSTERS[..3]);
        for cluster in &CLUSTERS[..3] {
            admin.fixture.istio(cluster).has_multiroot = random.u8(..4) != 0;
            admin.fixture.spoke(cluster).work_agent.applies_after_reporting = random.bool();
        }
        match random.u8(..6) {
            0 => admin.fixture.spoke("b").istio = None,
            1 => admin.give_own_cacerts("b"),
            2 => {
                admin.give_own_cacerts("b");
                admin.fixture.label("b", labels::TRUST, "disabled");
            }
            _ => {}
        }
        admin.fixture.converge();
        let mut driver = Driver::new(random, &admin.fixture);
        driver.sabotage = sabotage;
        Self { admin, driver, named: 0, turns: 0 }
    }

    fn run(&mut self) -> Result<(), Violation> {
        self.name(1);
        let mut phase = None;
        for _ in 0..STEPS {
            self.step();
            if let Some(record) = &self.admin.fixture.status().root {
                let target = self.admin.roots.iter().position(|root| root.sha256() == record.sha256);
                let now = Some((record.phase, target));
                if std::mem::replace(&mut phase, now) != now {
                    self.turns += 1;
                    self.note(format!("{now:?}"));
                }
            }
            check(&self.admin.fixture, &self.own())?;
        }
        self.recover()
    }

    fn step(&mut self) {
        let cluster = self.any_cluster();
        // The last two controllers run the rotation.
        let controller = Controller::ALL[self.driver.pick(&[0, 1, 2, 2, 2, 3, 3, 3])];
        let fixture = &mut self.admin.fixture;
        match self.driver.random.u8(..100) {
            0 | 1 => self.disturb(cluster),
            2 => self.driver.restart(fixture, controller),
            3..9 => fixture.advance(self.driver.random.i64(1..SOAK / 2)),
            9..13 => self.admin.follow_advice(cluster),
            13..19 => fixture.run_cert_manager(cluster),
            19..28 => self.driver.step_agents(fixture, cluster),
            28 => fixture.apply_again(cluster),
            29..50 => _ = fixture.run_agents(cluster),
            50..53 => self.start_istio_on_joiner(),
            53..60 => self.admin.fixture.set_online(cluster, true),
            _ => self.driver.act(fixture, controller),
        }
    }

    fn disturb(&mut self, cluster: &'static str) {
        let fixture = &mut self.admin.fixture;
        let what = match self.driver.random.u8(..14) {
            0 | 1 => {
                let root = self.driver.random.usize(..3);
                return self.name(root);
            }
            2 | 3 => {
                fixture.set_online(cluster, false);
                "goes offline"
            }
            4 => {
                fixture.spoke(cluster).is_paused = true;
                "hangs, and the hub still takes it for reachable"
            }
            5 => {
                fixture.patch_mesh(json!({"status": null}));
                "and all others lose their status"
            }
            6 | 7 => {
                fixture.renew(cluster);
                "has its CA renewed"
            }
            8 | 9 => {
                fixture.restart_istiod(cluster);
                "restarts istiod"
            }
            10 => {
                fixture.lose_sealing_key(cluster);
                "loses its sealing key"
            }
            11 if cluster == "leaver" => {
                fixture.leave(cluster);
                "leaves"
            }
            12 if cluster == "a" => {
                let is_relayed = fixture.mesh().spec.security.discovery.mode == Mode::Relayed;
                fixture.set_mode(if is_relayed { Mode::Direct } else { Mode::Relayed });
                "and all others change their mode"
            }
            13 if !fixture.spokes.contains_key("joiner") => {
                fixture.add_cluster("joiner");
                "is joined by another"
            }
            _ => return,
        };
        self.note(format!("{cluster} {what}"));
    }

    fn name(&mut self, root: usize) {
        self.named = root;
        self.admin.move_to(root);
        self.note(format!("root {root} is named"));
    }

    /// Istio is installed once the cluster has its CA.
    fn start_istio_on_joiner(&mut self) {
        let fixture = &mut self.admin.fixture;
        let lacks_istio = fixture.spokes.get("joiner").is_some_and(|spoke| spoke.istio.is_none());
        if lacks_istio && fixture.cacerts_text("joiner", "ca.crt").is_some() {
            fixture.install_istio("joiner");
            self.note("joiner starts Istio".into());
        }
    }

    fn clusters(&self) -> &'static [&'static str] {
        &CLUSTERS[..self.admin.fixture.spokes.len()]
    }

    fn any_cluster(&mut self) -> &'static str {
        self.driver.pick(self.clusters())
    }

    /// Brings every cluster back, and does no more than what the status asks for.
    fn recover(&mut self) -> Result<(), Violation> {
        self.note("the obstacles go".into());
        self.clusters().iter().for_each(|cluster| self.admin.fixture.set_online(cluster, true));
        for _ in 0..MAX_ROUNDS {
            let (own, mut outcome) = (self.own(), Ok(()));
            self.admin.fixture.converge_checking(|fixture| {
                if outcome.is_ok() {
                    outcome = check(fixture, &own);
                }
            });
            outcome?;
            if self.admin.has_arrived_at(self.named) {
                return Ok(());
            }
            self.note(format!("{:?}", self.admin.progress()));
            self.start_istio_on_joiner();
            self.clusters().iter().for_each(|cluster| self.admin.follow_advice(cluster));
            check(&self.admin.fixture, &self.own())?;
            self.admin.fixture.advance(SOAK);
        }
        Err(Violation::RotationNeverEnds)
    }

    fn own(&self) -> Vec<(&'static str, String)> {
        self.admin.own.iter().map(|(cluster, ca)| (*cluster, ca.pem())).collect()
    }

    fn note(&mut self, what: String) {
        self.driver.note(&self.admin.fixture, what);
    }
}

/// `own` has the CA of each cluster with its own `cacerts`.
fn check(fixture: &Fixture, own: &[(&str, String)]) -> Result<(), Violation> {
    if fixture.failing_call().is_some() {
        return Err(Violation::CallFails);
    }
    if own.iter().any(|(cluster, ca)| fixture.cacerts_text(cluster, "ca-cert.pem").as_ref() != Some(ca)) {
        return Err(Violation::OwnCacertsChanged);
    }
    match fixture.spokes.iter().any(|(name, spoke)| spoke.istio.is_some() && fixture.cacerts(name).is_none())
    {
        true => Err(Violation::CacertsInUseIsGone),
        false => Ok(()),
    }
}

/// The first violation and its seed, or else how often the phase changed among obstacles.
fn simulate(seeds: Range<u64>, sabotage: Sabotage) -> Result<usize, (Violation, u64)> {
    let mut turns = 0;
    for seed in seeds {
        let mut simulation = Simulation::new(seed, sabotage);
        if let Err(violation) = simulation.run() {
            let fixture = &simulation.admin.fixture;
            println!("{}", simulation.driver.history());
            println!("at {}: {:?} {}", fixture.now(), fixture.failing_call(), json!(fixture.status()));
            return Err((violation, seed));
        }
        turns += simulation.turns;
    }
    Ok(turns)
}

#[test]
fn no_call_fails_and_every_rotation_ends() {
    let seeds = fixture::seeds(0..3);
    let turns = simulate(seeds.clone(), |_| {}).unwrap();
    assert!(turns >= 3 * seeds.count(), "the phase changed only {turns} times among obstacles");
}

#[test]
fn without_the_soak_a_call_fails() {
    let call_it_soaked: Sabotage = |status| {
        let staged = status.root.iter_mut().flat_map(|record| &mut record.staged);
        let started = status.root_soak.iter_mut().flat_map(|record| &mut record.started);
        staged.chain(started).for_each(|time| *time -= SignedDuration::from_secs(SOAK));
    };
    assert_eq!(
        simulate(0..20, call_it_soaked).map_err(|(violation, _)| violation),
        Err(Violation::CallFails)
    );
}
