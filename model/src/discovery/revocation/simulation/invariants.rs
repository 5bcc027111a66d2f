//! What must hold after every write, and once a round is over.
//!
//! Each cluster is taken to keep every token that it was ever sent, and once it has left, to read every
//! Secret that those tokens open.

use super::{CLUSTERS, Simulation};
use jiff::SignedDuration;
use serde_json::json;

#[derive(Debug, PartialEq)]
pub enum Violation {
    LeaverReadsSuccessor,
    ReaderHoldsDeadToken,
    RoundNeverEnds,
    ReaderLosesLink,
    RelayedTokenReadsSecrets,
}

impl Simulation {
    pub(super) fn check(&mut self) -> Result<(), Violation> {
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
            let manifests = work["spec"]["workload"]["manifests"].as_array().into_iter().flatten();
            known.extend(manifests.flat_map(|manifest| fixture.spokes[cluster].tokens_in(manifest)));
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
            let (spoke, agent) =
                (&self.fixture.spokes[&token.cluster], &self.fixture.spokes[reader].link_agent);
            let is_relayed = agent.proved.get(source).is_some_and(|proved| proved.token == *token);
            if !(spoke.allows(token, "endpointslices") || (is_relayed && spoke.allows_publisher(token))) {
                return self.violation(Violation::ReaderHoldsDeadToken, format!("{reader} has {token:?}"));
            }
        }
        Ok(())
    }

    pub(super) fn check_leavers_are_locked_out(&self) -> Result<(), Violation> {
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

    pub(super) fn check_secrets_are_closed(&self) -> Result<(), Violation> {
        let mut tokens = self.known.values().flatten();
        match tokens.find(|token| self.fixture.spokes[&token.cluster].allows(token, "secrets")) {
            Some(token) if self.is_relayed() => {
                self.violation(Violation::RelayedTokenReadsSecrets, format!("{token:?}"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn violation(&self, violation: Violation, detail: String) -> Result<(), Violation> {
        println!("{}", self.driver.history());
        println!("at {}: {violation:?}: {detail}", self.fixture.now());
        Err(violation)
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
        if self.noted != state {
            self.driver.note(&self.fixture, &state);
            self.noted = state;
        }
    }
}
