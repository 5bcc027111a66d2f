//! The leader's loop: a pass over all links whenever an object or a finding changes.

use super::{
    local::LocalCluster,
    probe::Context,
    probers::Probers,
    reporter::{Published, Reporter},
    source_reader::Readers,
    writer::Writer,
};
use crate::caches::Caches;
use crate::flags::Flags;
use crate::identity;
use crate::metrics::Metrics;
use crate::relay::Relay;
use crate::traffic;
use futures::future::join_all;
use jiff::Timestamp;
use mesh_api::ClusterName;
use mesh_api::link::{self, AgentConfig, Failure, SealingKey};
use mesh_common::https::dialer::Dialer;
use mesh_common::{client::Client, queue::backoff};
use mesh_model::link_agent::{
    admission::Admission,
    hop,
    inventory::{Inventory, OwnRemote},
    istio, objects,
    plan::{Plan, Snapshot, plan},
    report::{self, Observations},
    traffic::{Flows, Unwatched},
    write::Write,
};
use mesh_model::{base::Entries, link_agent::secrets::LocalSecret};
use std::{collections::BTreeMap, time::Duration};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

/// Dropping the leader stops all probes and writes.
pub struct Leader<'a> {
    flags: &'a Flags,
    caches: &'a Caches,
    relay: &'a Relay,
    metrics: &'a Metrics,
    unwatched: Unwatched,
    probers: Probers,
    writer: Writer,
    reporter: Reporter,
    admission: Admission,
    next_dry_run: Instant,
    local: LocalCluster<'a>,
    /// When a pass is due even if nothing changes.
    next_pass: Instant,
}

impl<'a> Leader<'a> {
    pub fn new(
        flags: &'a Flags,
        client: &Client,
        caches: &'a Caches,
        relay: &'a Relay,
        dialer: &Dialer,
        metrics: &'a Metrics,
    ) -> Self {
        let namespace = &flags.namespace;
        let probers = Probers::new(Context {
            readers: Readers::new(namespace, dialer.clone(), flags.pace()),
            namespace: namespace.clone(),
            pace: flags.pace(),
            watch_silence: flags.watch_silence,
            metrics: metrics.clone(),
            findings_changed: Notify::new(),
        });
        Self {
            flags,
            caches,
            relay,
            metrics,
            unwatched: Unwatched::default(),
            probers,
            writer: Writer {
                client: client.clone(),
                namespace: namespace.clone(),
                cache: caches.secrets.clone(),
            },
            reporter: Reporter::new(client.clone(), caches.clone(), namespace.clone()),
            admission: Admission::default(),
            next_dry_run: Instant::now(),
            local: LocalCluster::new(client.clone(), caches, namespace, flags.probe_interval),
            next_pass: Instant::now(),
        }
    }

    pub async fn lead(mut self) {
        // A standby's watches may have stalled, and miss what its predecessor wrote last.
        self.caches.relist();
        let mut changes = self.caches.changes.subscribe();
        let mut failures = 0;
        loop {
            self.caches.filled().await;
            changes.mark_unchanged();
            self.next_pass = Instant::now() + self.flags.probe_interval;
            if self.pass().await {
                failures = 0;
            } else {
                self.pass_again_by(Instant::now() + backoff(failures));
                failures = failures.saturating_add(1);
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = self.probers.changed() => {}
                () = sleep_until(self.next_pass) => {}
            }
        }
    }

    /// Returns whether every request succeeded.
    async fn pass(&mut self) -> bool {
        let Some((settings, settings_uid)) = self.caches.settings(&self.flags.namespace) else {
            tracing::warn!(
                config_map = link::AGENT,
                "the settings are missing or unreadable; changing nothing"
            );
            self.probers.stop();
            self.metrics.set_links(Default::default());
            return true;
        };
        // A move can take days, and policies change meanwhile.
        if self.next_dry_run <= Instant::now() {
            self.next_dry_run = Instant::now() + self.flags.probe_interval;
            self.admission.passed_dry_run.clear();
        }
        let mut wrote_secrets = self.write_secrets(&settings, &settings_uid).await;
        // A remote secret follows its last-good Secret by one round, which the hub need not hear of.
        if wrote_secrets && !self.caches.is_behind() {
            wrote_secrets = self.write_secrets(&settings, &settings_uid).await;
        }
        self.local.read_namespace_if_due().await;
        let read_nodes = self.local.read_nodes_if_due(settings.gateway_nodes.as_deref()).await;
        let wrote_report = self.write_report(&settings, &settings_uid).await;
        wrote_secrets && read_nodes && wrote_report
    }

    async fn write_secrets(&mut self, settings: &AgentConfig, settings_uid: &str) -> bool {
        let secrets = self.caches.secrets.all();
        let mut inventory = self.inventory(settings, &secrets);
        inventory.identity = inventory.identity.filter(|stored| {
            self.relay.identity().as_ref() == Some(*stored) || identity::acceptor(stored).is_some()
        });
        self.follow(&inventory);
        let (findings, relay_url, now) = (self.probers.findings(), self.flags.relay_url(), Timestamp::now());
        let Plan { mut sequences, next_drop } = plan(&Snapshot {
            inventory: &inventory,
            findings: &findings,
            gateways: &self.probers.gateways(),
            admission: &self.admission,
            istiod_is_cut_off: self.hop_obstacle().is_some(),
            ca_usage: &istio::ca_usage(&self.caches.istiods.all(), &self.caches.config_maps.all()),
            settings_uid,
            relay_url: &relay_url,
            now,
        });
        if let Some(wait) = next_drop.and_then(|time| Duration::try_from(time.duration_since(now)).ok()) {
            self.pass_again_by(Instant::now() + wait.min(self.flags.probe_interval));
        }
        sequences.extend(self.mend_identity(&inventory, settings_uid).map(|write| vec![write]));
        if inventory.needs_sealing_key() {
            let secret = objects::sealing_key(settings_uid, &SealingKey::generate(settings.renew_key_after));
            sequences.push(vec![match inventory.sealing_key_secret {
                Some(live) => Write::Update(live.clone(), secret),
                None => Write::Create(secret),
            }]);
        }
        let written = join_all(sequences.into_iter().map(|sequence| self.writer.carry_out(sequence))).await;
        let is_complete = written.iter().all(|outcome| outcome.is_complete);
        self.admission.record_round(written.into_iter().flat_map(|outcome| outcome.answers));
        is_complete
    }

    fn inventory<'s>(&self, settings: &'s AgentConfig, secrets: &'s Entries<LocalSecret>) -> Inventory<'s> {
        let mut inventory = Inventory::new(settings, secrets);
        inventory.serves_remotes = istio::serves_remotes(&self.caches.istiods.all());
        inventory
    }

    fn follow(&mut self, inventory: &Inventory) {
        let istio = self.local.istio(&self.reporter.stored().unwrap_or_default());
        let network = istio.map(|istio| istio.network).filter(|network| !network.is_empty());
        self.probers.follow(inventory, network.as_deref());
    }

    /// A spoilt identity is put back as the relay has it, since a new one means replacing every remote secret.
    fn mend_identity(&self, inventory: &Inventory, settings_uid: &str) -> Option<Write> {
        let is_exposed = (inventory.identity_secret)
            .is_some_and(|live| objects::must_renew_identity(&live.meta, inventory.settings));
        if inventory.identity.is_some() && !is_exposed {
            return None;
        }
        let remembered =
            if is_exposed { None } else { inventory.identity_secret.and_then(|_| self.relay.identity()) };
        let identity = remembered.map_or_else(identity::generate, Ok);
        let identity =
            identity.inspect_err(|error| tracing::error!(%error, "cannot make the relay's identity"));
        let secret = objects::identity(settings_uid, &identity.ok()?, inventory.settings);
        Some(match inventory.identity_secret {
            Some(live) => Write::Update(live.clone(), secret),
            None => Write::Create(secret),
        })
    }

    /// The sources that istiod is to watch and does not, each with whether that has lasted.
    fn find_unwatched(&mut self, inventory: &Inventory, flows: &Flows) -> BTreeMap<ClusterName, bool> {
        let (istiods, now, pace) = (self.caches.istiods.all(), Instant::now().into_std(), self.flags.pace());
        let is_to_be_watched =
            |remote: &&OwnRemote| remote.data.keys().any(|id| istio::is_to_watch(&istiods, id));
        let expected = inventory.remotes.iter().filter(is_to_be_watched).map(|remote| remote.source);
        self.unwatched.follow(expected, flows, now);
        if let Some(time) = self.unwatched.next_change(now, pace) {
            self.pass_again_by(time.into());
        }
        self.unwatched.with_whether_it_has_lasted(now, pace)
    }

    fn hop_obstacle(&self) -> Option<Failure> {
        hop::obstacle(
            istio::pod_networks(&self.caches.istiods.all()),
            &self.caches.policies.all(),
            &self.flags.relay_url(),
        )
    }

    /// Reads the Secrets again, so that the report tells what was written and not what was meant to be.
    async fn write_report(&mut self, settings: &AgentConfig, settings_uid: &str) -> bool {
        let secrets = self.caches.secrets.all();
        let inventory = self.inventory(settings, &secrets);
        self.follow(&inventory);
        let previous = self.reporter.stored().unwrap_or_default();
        let flows =
            traffic::of_all_replicas(self.caches, &self.flags.namespace, self.relay.flows(self.flags.pace()));
        let seen = Observations {
            findings: self.probers.findings(),
            gateways: self.probers.gateways(),
            unwatched: self.find_unwatched(&inventory, &flows),
            flows,
            istio: self.local.istio(&previous),
            hop_obstacle: self.hop_obstacle(),
            gateway_nodes: settings.gateway_nodes.as_ref().and(self.local.gateway_nodes(&previous)),
        };
        let report = report::compose(&inventory, &self.admission, &seen, &previous, Timestamp::now());
        let links =
            inventory.listed.iter().map(|(source, link)| (*source, report::is_up(&report, link.slot)));
        self.metrics.set_links(links.collect());
        match self.reporter.publish(settings_uid, &report).await {
            Ok(Published::Done) => {}
            Ok(Published::NotBefore(time)) => self.pass_again_by(time),
            Err(error) => {
                tracing::warn!(%error, "cannot write the report; retrying");
                return false;
            }
        }
        true
    }

    fn pass_again_by(&mut self, time: Instant) {
        self.next_pass = self.next_pass.min(time);
    }
}
