//! From the Secrets that exist and what the probes found, the writes that are due.

use super::{
    admission::Admission,
    cacerts,
    gateway::GatewayFindings,
    inventory::{Inventory, SecretEntry},
    kubeconfig,
    objects::{self, Notes},
    proof::Findings,
    remote::{self, Wanted},
    write::{Amendment, Sequence, Write, delete_then},
};
use crate::base::ca_usage::CaUsage;
use jiff::{SignedDuration, Timestamp};
use mesh_api::{ClusterName, Mode};
use std::collections::{BTreeMap, BTreeSet};

pub struct Snapshot<'a> {
    pub inventory: &'a Inventory<'a>,
    pub findings: &'a BTreeMap<ClusterName, Findings>,
    pub gateways: &'a BTreeMap<ClusterName, GatewayFindings>,
    pub admission: &'a Admission,
    /// Something keeps istiod from the relay, so no other Secret may be replaced with ours.
    pub istiod_is_cut_off: bool,
    pub ca_usage: &'a CaUsage,
    pub settings_uid: &'a str,
    pub relay_url: &'a str,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct Plan {
    /// The sequences need not wait for each other.
    pub sequences: Vec<Sequence>,
    /// When the next unlisted source is to be dropped.
    pub next_drop: Option<Timestamp>,
}

pub fn plan(snapshot: &Snapshot) -> Plan {
    let inventory = snapshot.inventory;
    let mut sources: BTreeSet<&ClusterName> = inventory.listed.keys().copied().collect();
    sources.extend(inventory.last_good.keys());
    sources.extend(inventory.remotes.iter().map(|remote| remote.source));
    let (dropped, kept): (Vec<_>, Vec<_>) =
        sources.into_iter().partition(|source| snapshot.is_dropped(source));

    let mut sequences = Vec::new();
    for source in dropped {
        let remotes = inventory.remotes_of(source).into_iter().map(|remote| remote.entry);
        sequences.push(delete_then(
            remotes.chain(inventory.last_good.get(source).map(|stored| stored.entry)),
            None,
        ));
    }
    match inventory.settings.mode {
        Mode::Relayed => sequences.extend(snapshot.remote_secrets(&kept)),
        Mode::Direct => {
            sequences.extend(
                inventory.direct_secrets().map(|(id, direct)| remote::hand_back(inventory, id, direct)),
            );
        }
    }
    sequences
        .extend(kept.iter().filter_map(|source| snapshot.store_last_good(source)).map(|write| vec![write]));
    sequences.push(Vec::from_iter(cacerts::plan(inventory, snapshot.ca_usage, snapshot.now)));
    sequences.retain(|sequence| !sequence.is_empty());
    if sequences.is_empty() {
        sequences.extend(snapshot.restore_owners().map(|write| vec![write]));
    }
    Plan { sequences, next_drop: kept.iter().filter_map(|source| snapshot.grace_ends(source)).min() }
}

impl Snapshot<'_> {
    /// A restore of the cluster loses the owners, and tokens and keys would then outlive its departure.
    fn restore_owners(&self) -> impl Iterator<Item = Write> {
        let lacks_owner = |secret: &&SecretEntry| {
            !secret.meta.deleting && !secret.meta.owners.iter().any(|uid| uid == self.settings_uid)
        };
        let amendment = Amendment::of_owners(vec![objects::owner(self.settings_uid)]);
        (self.inventory.own_secrets().filter(lacks_owner))
            .map(move |secret| Write::Amend(secret.clone(), amendment.clone()))
    }

    fn is_dropped(&self, source: &ClusterName) -> bool {
        let inventory = self.inventory;
        if inventory.last_good.get(source).is_some_and(|stored| stored.notes.mesh != inventory.settings.mesh)
        {
            return true;
        }
        if inventory.listed.contains_key(source) {
            return false;
        }
        let has_nothing_to_relay_with = inventory.access(source).is_none();
        let grace_is_over = self.grace_ends(source).is_some_and(|end| end <= self.now);
        inventory.left.contains(source) || has_nothing_to_relay_with || grace_is_over
    }

    fn unlisted_since(&self, source: &ClusterName) -> Option<Timestamp> {
        if self.inventory.listed.contains_key(source) {
            return None;
        }
        Some(self.inventory.last_good.get(source)?.notes.unlisted_since.unwrap_or(self.now))
    }

    fn grace_ends(&self, source: &ClusterName) -> Option<Timestamp> {
        let seconds = i64::try_from(self.inventory.settings.restore_grace_seconds).ok()?;
        self.unlisted_since(source)?.checked_add(SignedDuration::from_secs(seconds)).ok()
    }

    fn store_last_good(&self, source: &ClusterName) -> Option<Write> {
        let proved = self.findings.get(source).and_then(|findings| findings.proved.as_ref());
        let access = proved.or(self.inventory.access(source))?;
        let notes = Notes {
            mesh: self.inventory.settings.mesh.clone(),
            unlisted_since: self.unlisted_since(source),
            contested: self.contested(source),
            has_gateway: self.inventory.expects_gateway(source),
        };
        let secret = || objects::last_good(self.settings_uid, source, access, &notes);
        match self.inventory.last_good.get(source) {
            None => Some(Write::Create(secret())),
            Some(stored) if stored.access == Some(access) && stored.notes == notes => None,
            Some(stored) => Some(Write::Update(stored.entry.clone(), secret())),
        }
    }

    /// The note stays for as long as the remote secret that it names.
    fn contested(&self, source: &ClusterName) -> Option<String> {
        let noted = self.inventory.last_good.get(source)?.notes.contested.as_ref();
        let has_rival = !self.inventory.rivals(&self.inventory.access(source)?.id).is_empty();
        let mut names =
            self.inventory.remotes_of(source).into_iter().map(|remote| &remote.entry.meta.key.name);
        names.find(|name| has_rival || noted == Some(name)).cloned()
    }

    fn remote_secrets(&self, sources: &[&ClusterName]) -> Vec<Sequence> {
        let Some(identity) = self.inventory.identity else { return Vec::new() };
        let mut sequences = Vec::new();
        for (id, source) in self.owners_of_ids(sources) {
            let wanted = Wanted {
                source,
                id,
                kubeconfig: kubeconfig::render(self.relay_url, identity, source, id),
                link_works: !self.istiod_is_cut_off
                    && self.findings.get(source).is_some_and(Findings::works_now),
                lacks_gateway: self.lacks_gateway(source),
                passed_dry_run: self.admission.passed_dry_run.contains(source),
            };
            sequences.push(remote::point_at_relay(self.inventory, self.settings_uid, wanted));
        }
        sequences
    }

    fn lacks_gateway(&self, source: &ClusterName) -> bool {
        self.inventory.expects_gateway(source)
            && !self.gateways.get(source).is_some_and(|found| found.has_address)
    }

    /// A source that is unlisted, or not yet proved under its new ID, can still have the ID of another.
    /// The one that the hub lists with it wins.
    fn owners_of_ids<'a>(&'a self, sources: &[&'a ClusterName]) -> BTreeMap<&'a str, &'a ClusterName> {
        let mut owners = BTreeMap::new();
        for &source in sources {
            let Some(access) = self.inventory.access(source) else { continue };
            let listed = self.inventory.listed.get(source).and_then(|link| link.credential.as_ref());
            let is_listed_with_it = listed.is_some_and(|credential| credential.id == access.id);
            let has_secret =
                self.inventory.remotes_of(source).iter().any(|remote| remote.data.contains_key(&access.id));
            let rank = (is_listed_with_it, has_secret);
            let best = owners.entry(access.id.as_str()).or_insert((rank, source));
            if rank > best.0 {
                *best = (rank, source);
            }
        }
        owners.into_iter().map(|(id, (_, source))| (id, source)).collect()
    }
}
