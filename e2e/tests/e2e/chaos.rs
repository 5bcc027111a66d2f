//! Random joins, leaves, rotations, edits and kills. `make chaos` runs it for longer.

use crate::prelude::*;
use std::collections::BTreeSet;

const CLUSTERS: usize = 16;

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().unwrap())
}

struct Chaos<'a> {
    sandbox: &'a Sandbox,
    mesh: Mesh<'a>,
    random: fastrand::Rng,
    all: Vec<String>,
    members: BTreeSet<String>,
    /// Those that left at some time in this round.
    moved: BTreeSet<String>,
}

impl Chaos<'_> {
    async fn step(&mut self) -> Result<()> {
        let (sandbox, random) = (self.sandbox, &mut self.random);
        let cluster = random.choice(&self.all).unwrap().clone();
        let controller = random.choice(Controller::ALL).unwrap();
        match random.u8(..10) {
            0 if self.members.len() > 3 && self.members.remove(&cluster) => {
                sandbox.leave(&cluster).await?;
                self.moved.insert(cluster);
            }
            1 | 2 => {
                sandbox.move_to_set(&cluster, "fleet").await?;
                self.members.insert(cluster);
            }
            3 => sandbox.agents.change(&cluster, |agent| agent.rotations += 1).await,
            4 => {
                let validity = format!("{}h", random.u32(1..999));
                self.mesh.edit(json!({"security": {"discovery": {"tokenValidity": validity}}})).await?;
            }
            5 => {
                if let Ok(staged) = self.mesh.staged(&cluster, "remote-secret").await {
                    sandbox.hub.within(SECRET, OUR_NAMESPACE).delete(name(&staged)).await?;
                }
            }
            6 => sandbox.set_online(&cluster, random.bool()).await?,
            7 => sandbox.kill(controller),
            _ => sandbox.start(controller).await?.ready().await?,
        }
        Ok(())
    }

    async fn calm_down(&mut self) -> Result<()> {
        for cluster in &self.all {
            self.sandbox.set_online(cluster, true).await?;
        }
        self.sandbox.roll_out().await?;
        let members: Vec<_> = self.members.iter().map(String::as_str).collect();
        self.mesh.converged(&members).await?;
        self.mesh.leaves_nothing_but_for(&members).await
    }
}

#[tokio::test]
async fn no_member_that_stays_loses_a_peer_that_stays() -> Result<()> {
    let all: Vec<_> = (0..CLUSTERS).map(|n| format!("c{n}")).collect();
    Options { paper: all.clone(), ..Options::default() }
        .run(async |sandbox| {
            let seed = setting("MESH_CHAOS_SEED", 1);
            println!("seed {seed}");
            let mut chaos = Chaos {
                sandbox,
                mesh: sandbox.mesh(json!({})).await?,
                random: fastrand::Rng::with_seed(seed),
                members: all.iter().cloned().collect(),
                moved: BTreeSet::new(),
                all,
            };
            for round in 0..setting("MESH_CHAOS_ROUNDS", 2) {
                let before = withdrawn(sandbox).len();
                chaos.moved.clear();
                for _ in 0..40 {
                    chaos.step().await?;
                }
                chaos.calm_down().await?;
                for link in &withdrawn(sandbox)[before..] {
                    assert!(
                        link.split('<').any(|end| chaos.moved.contains(end)),
                        "round {round} lost {link}"
                    );
                }
            }
            assert!(!withdrawn(sandbox).is_empty(), "nobody ever left");
            Ok(())
        })
        .await
}
