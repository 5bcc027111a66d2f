//! Random joins, leaves, rotations, edits, revocations and kills. `make chaos` runs it for longer.

use crate::{prelude::*, topology::star};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mesh_e2e::objects::namespace;
use std::collections::BTreeSet;

const CLUSTERS: usize = 12;
const BURSTS_PER_ROUND: usize = 4;
const STEPS_PER_BURST: usize = 10;

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().unwrap())
}

/// A token that a reader was seen to hold.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Held {
    reader: String,
    source: String,
    account: String,
}

/// A link as `withdrawn` spells it.
fn link(reader: &str, source: &str) -> String {
    format!("{reader}<{source}")
}

struct Chaos<'a> {
    sandbox: &'a Sandbox,
    mesh: Mesh<'a>,
    random: fastrand::Rng,
    all: Vec<String>,
    members: BTreeSet<String>,
    /// With a topology, everyone reads the cores and the cores read everyone.
    has_topology: bool,
    cores: BTreeSet<String>,
    offline: BTreeSet<String>,
    /// Links that have been unwanted, and not seen working since. They may be withdrawn or dead.
    broken: BTreeSet<String>,
    /// Links whose reader has been offline and not caught up. Revocation does not wait for those.
    behind: BTreeSet<String>,
    /// How many of the sandbox's withdrawals have been judged.
    judged_withdrawals: usize,
}

impl Chaos<'_> {
    fn wants(&self, reader: &String, source: &String) -> bool {
        let ends = [reader, source];
        reader != source
            && ends.iter().all(|end| self.members.contains(*end))
            && (!self.has_topology || ends.iter().any(|end| self.cores.contains(*end)))
    }

    fn is_excused(&self, reader: &str, source: &str) -> bool {
        let link = link(reader, source);
        self.broken.contains(&link) || self.behind.contains(&link)
    }

    /// How many links are wanted, and how many of those have no excuse.
    fn count_links(&self) -> (usize, usize) {
        let (mut wanted, mut checked) = (0, 0);
        for reader in &self.members {
            for source in self.members.iter().filter(|source| self.wants(reader, source)) {
                wanted += 1;
                checked += usize::from(!self.is_excused(reader, source));
            }
        }
        (wanted, checked)
    }

    async fn step(&mut self) -> Result<()> {
        let (sandbox, random) = (self.sandbox, &mut self.random);
        // The first is always a member and a core, so that every member is a source.
        let cluster = random.choice(&self.all[1..]).unwrap().clone();
        let controller = random.choice(Controller::ALL).unwrap();
        match random.u8(..14) {
            0 if self.members.len() > 3 && self.members.remove(&cluster) => sandbox.leave(&cluster).await?,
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
            6 => {
                let is_online = random.bool();
                sandbox.set_online(&cluster, is_online).await?;
                if is_online {
                    self.offline.remove(&cluster);
                } else {
                    self.behind.extend(self.all.iter().map(|source| link(&cluster, source)));
                    self.offline.insert(cluster);
                }
            }
            7 => sandbox.kill(controller),
            8 => {
                self.has_topology = !self.has_topology;
                self.mesh.edit(json!({"topology": self.has_topology.then(star)})).await?;
            }
            9 => {
                let is_core = !self.cores.remove(&cluster) && self.cores.insert(cluster.clone());
                sandbox.hub.all(CLUSTER).label(&cluster, "tier", is_core.then_some("core")).await?;
            }
            10 => drop(
                self.mesh
                    .api()
                    .annotate("prod", labels::ROTATE_IDENTITIES, random.u32(..).to_string())
                    .await?,
            ),
            _ => sandbox.start(controller).await?.ready().await?,
        }
        let pairs = self.all.iter().flat_map(|reader| self.all.iter().map(move |source| (reader, source)));
        let unwanted: Vec<_> = pairs.filter(|(reader, source)| !self.wants(reader, source)).collect();
        self.broken.extend(unwanted.iter().map(|(reader, source)| link(reader, source)));
        Ok(())
    }

    /// Looks at one reader. A secret that was there before and after its account was missed was dead.
    async fn check_no_token_is_dead(&self, reader: &String) -> Result<Vec<Held>> {
        let mut held = Vec::new();
        let before = self.mesh.held_by(reader).await?;
        let accounts = self.sandbox.hub.all(MSA).list("").await?;
        for (source, kubeconfig) in self.mesh.held_by(reader).await? {
            let is_excused = self.is_excused(reader, &source);
            let claims = BASE64_URL_SAFE_NO_PAD.decode(kubeconfig.rsplit('.').nth(1).context("no token")?)?;
            let claims: Value = serde_json::from_slice(&claims)?;
            let account = text(&claims["sub"]).rsplit(':').next().context("no subject")?;
            let is_its =
                |object: &Value| object["metadata"]["namespace"] == *source && name(object) == account;
            let is_dead = before.get(&source) == Some(&kubeconfig) && !accounts.iter().any(is_its);
            ensure!(is_excused || !is_dead, "{reader} holds a dead token for {source}");
            held.push(Held { reader: reader.clone(), source, account: account.into() });
        }
        Ok(held)
    }

    /// Returns only with a failure.
    async fn keep_checking(&self) -> Result<()> {
        for reader in self.all.iter().cycle() {
            self.check_no_token_is_dead(reader).await?;
            // Without a pause, the looks take most of the API server from the controllers that they watch.
            tokio::time::sleep(std::time::Duration::from_millis(60)).await;
        }
        Ok(())
    }

    /// Those that run are left alone, since a restart would heal a lost wake-up.
    async fn start_killed_controllers(&self) -> Result<()> {
        for controller in Controller::ALL {
            if self.sandbox.replica(controller).is_err() {
                self.sandbox.start(controller).await?.ready().await?;
            }
        }
        Ok(())
    }

    /// Fails if a link was withdrawn while it had no excuse.
    async fn judge_withdrawals(&mut self) -> Result<()> {
        // Withdrawals are seen in order, so all earlier ones are known once this marker's is.
        let marker = format!("marker-{}", self.sandbox.agents.withdrawals().len());
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": marker}});
        let spec = json!({"workload": {"manifests": [manifest]}});
        let works = self.sandbox.hub.within(WORK, "default");
        works.create(&json!({"metadata": {"name": marker}, "spec": spec})).await?;
        works.delete(&marker).await?;
        until("the marker withdrawn", async || {
            check!(self.sandbox.agents.withdrawals().iter().any(|withdrawal| withdrawal.name == marker))
        })
        .await?;

        let withdrawn = withdrawn(self.sandbox);
        for link in &withdrawn[self.judged_withdrawals..] {
            ensure!(self.broken.contains(link), "{link} was withdrawn while it was wanted");
        }
        self.judged_withdrawals = withdrawn.len();
        Ok(())
    }

    /// Ends the excuse of each wanted link that works again, and returns all that the members hold.
    async fn end_excuses(&mut self) -> Result<Vec<Held>> {
        // Until then, a controller may still act on a view in which the link was unwanted.
        self.start_killed_controllers().await?;
        tokio::select! {
            result = settle(self.sandbox) => result?,
            result = self.keep_checking() => result?,
        }
        let mut all_held = Vec::new();
        for reader in &self.members {
            all_held.extend(self.check_no_token_is_dead(reader).await?);
        }
        self.judge_withdrawals().await?;

        let accounts = self.sandbox.hub.all(MSA).list("").await?;
        for held in &all_held {
            let of_source = accounts.iter().filter(|account| namespace(account) == held.source);
            let identities: Vec<_> = of_source.map(name).collect();
            let link = link(&held.reader, &held.source);
            if self.wants(&held.reader, &held.source) && identities.contains(&held.account.as_str()) {
                self.broken.remove(&link);
            }
            // A round that began without this reader may still end without it.
            if !self.offline.contains(&held.reader) && identities == [&held.account] {
                self.behind.remove(&link);
            }
        }
        Ok(all_held)
    }

    async fn bring_all_online(&mut self) -> Result<()> {
        while let Some(cluster) = self.offline.pop_first() {
            self.sandbox.set_online(&cluster, true).await?;
        }
        Ok(())
    }

    /// `reads` also waits for each source to have one identity.
    async fn converged(&self) -> Result<()> {
        self.mesh.steady(self.members.len()).await?;
        for reader in &self.members {
            let sources = self.members.iter().filter(|source| self.wants(reader, source));
            self.mesh.reads(reader, &sources.map(String::as_str).collect::<Vec<_>>()).await?;
        }
        self.mesh.leaves_nothing_but_for(&self.members.iter().map(String::as_str).collect::<Vec<_>>()).await
    }
}

#[tokio::test]
async fn no_member_that_stays_loses_a_peer_that_stays() -> Result<()> {
    let all: Vec<_> = (0..CLUSTERS).map(|n| format!("c{n}")).collect();
    Options { hub_only: all.clone(), ..Options::default() }
        .run_in_both_modes(async |sandbox| {
            let seed = setting("MESH_CHAOS_SEED", 1);
            println!("seed {seed}");
            sandbox.hub.all(CLUSTER).label(&all[0], "tier", "core").await?;
            let mut chaos = Chaos {
                sandbox,
                mesh: sandbox.mesh(json!({})).await?,
                random: fastrand::Rng::with_seed(seed),
                members: all.iter().cloned().collect(),
                has_topology: false,
                cores: [all[0].clone()].into(),
                offline: BTreeSet::new(),
                broken: BTreeSet::new(),
                behind: BTreeSet::new(),
                judged_withdrawals: 0,
                all: all.clone(),
            };
            chaos.converged().await?;
            let (mut seen, mut revoked) = (BTreeSet::new(), 0);
            let (mut wanted_links, mut checked_links) = (0, 0);
            for round in 0..setting("MESH_CHAOS_ROUNDS", 1) {
                for _ in 0..BURSTS_PER_ROUND {
                    for _ in 0..STEPS_PER_BURST {
                        chaos.step().await?;
                        let reader = chaos.random.choice(&chaos.all).unwrap();
                        seen.extend(chaos.check_no_token_is_dead(reader).await?);
                    }
                    let (wanted, checked) = chaos.count_links();
                    wanted_links += wanted;
                    checked_links += checked;
                    seen.extend(chaos.end_excuses().await?);
                }
                chaos.bring_all_online().await?;
                tokio::select! {
                    result = chaos.converged() => result?,
                    result = chaos.keep_checking() => result?,
                }
                for held in seen.extract_if(.., |held| !chaos.wants(&held.reader, &held.source)) {
                    assert!(
                        !chaos.mesh.accounts(&held.source).await?.contains(&held.account),
                        "{held:?} is not revoked"
                    );
                    revoked += 1;
                }
                seen.extend(chaos.end_excuses().await?);
                let (wanted, checked) = chaos.count_links();
                assert_eq!(checked, wanted, "an excuse outlasted round {round}");
            }
            println!("{checked_links} of {wanted_links} wanted links were checked through a whole burst");
            assert!(checked_links * 3 >= wanted_links, "most links were excused");
            assert!(!withdrawn(sandbox).is_empty(), "no link was ever broken");
            assert!(chaos.mesh.status().await?.revocation.is_some_and(|record| record.rounds > 0));
            assert!(revoked > 0, "no token of a broken link was ever seen");
            Ok(())
        })
        .await
}
