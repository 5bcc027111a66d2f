//! The namespace's Secrets, sorted by what they are to the link agent.

use super::{
    local_ca::LocalCa,
    objects::Notes,
    proof::Access,
    secrets::{Data, LocalSecret, RelayIdentity, is_made_by},
};
use crate::base::{Entries, Entry};
use mesh_api::link::{AgentConfig, Failure, Link, SealingKey, direct_secret_name};
use mesh_api::{ClusterName, Controller, Mode, labels};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use url::Url;

pub type SecretEntry = Arc<Entry<LocalSecret>>;

pub struct Inventory<'a> {
    pub settings: &'a AgentConfig,
    pub listed: BTreeMap<&'a ClusterName, &'a Link>,
    pub left: BTreeSet<&'a ClusterName>,
    pub identity: Option<&'a RelayIdentity>,
    /// The identity's Secret, even one that cannot be used.
    pub identity_secret: Option<&'a SecretEntry>,
    pub sealing_key: Option<&'a SealingKey>,
    /// The key's Secret, even one that cannot be read.
    pub sealing_key_secret: Option<&'a SecretEntry>,
    /// The hub's Secret, and the CA in it if that can be opened.
    pub sealed_ca: Option<(&'a SecretEntry, Option<&'a Data>)>,
    pub cacerts: Option<(&'a SecretEntry, &'a LocalCa)>,
    pub last_good: BTreeMap<&'a ClusterName, LastGood<'a>>,
    pub remotes: Vec<OwnRemote<'a>>,
    /// An istiod here can be the control plane of other clusters, for which it needs the rights of a hand-made secret.
    pub serves_remotes: bool,
    /// Other people's Secrets, under each of their keys.
    others: BTreeMap<&'a str, Vec<OtherSecret<'a>>>,
}

pub struct LastGood<'a> {
    pub entry: &'a SecretEntry,
    pub access: Option<&'a Access>,
    pub notes: Notes,
}

pub struct OwnRemote<'a> {
    pub entry: &'a SecretEntry,
    pub source: &'a ClusterName,
    pub data: &'a Data,
}

pub struct OtherSecret<'a> {
    pub entry: &'a SecretEntry,
    pub origin: Origin,
    server: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The hub's direct secret for the ID.
    Hub,
    /// A secret as istioctl makes it, for this ID alone.
    HandMade,
    Unknown,
}

pub fn is_read_by_istiod(secret: &SecretEntry) -> bool {
    secret.meta.label(labels::ISTIO_MULTICLUSTER) == Some("true")
}

impl<'a> Inventory<'a> {
    pub fn new(settings: &'a AgentConfig, secrets: &'a Entries<LocalSecret>) -> Self {
        let stored_key = secrets.iter().find_map(|entry| match entry.view.as_deref()? {
            LocalSecret::SealingKey(key) => Some((entry, key.as_ref())),
            _ => None,
        });
        let mut inventory = Self {
            settings,
            listed: BTreeMap::new(),
            left: BTreeSet::new(),
            identity: None,
            identity_secret: None,
            sealing_key: stored_key.and_then(|(_, key)| key),
            sealing_key_secret: stored_key.map(|(entry, _)| entry),
            sealed_ca: None,
            cacerts: None,
            last_good: BTreeMap::new(),
            remotes: Vec::new(),
            serves_remotes: false,
            others: BTreeMap::new(),
        };
        for entry in secrets.iter() {
            inventory.add(entry);
        }
        inventory
    }

    fn add(&mut self, entry: &'a SecretEntry) {
        let Some(view) = entry.view.as_deref() else { return };
        match view {
            LocalSecret::Links(_) | LocalSecret::SealedCa(_)
                if entry.meta.mesh().is_some_and(|mesh| mesh.to_string() != self.settings.mesh) => {}
            LocalSecret::SealingKey(_) => {}
            LocalSecret::SealedCa(_) if entry.meta.deleting => {}
            LocalSecret::SealedCa(sealed) => {
                self.sealed_ca = Some((entry, sealed.read(self.sealing_key).as_ref()))
            }
            LocalSecret::Cacerts(ca) => self.cacerts = Some((entry, ca)),
            LocalSecret::Links(sealed) => {
                let group = sealed.read(self.sealing_key);
                self.left.extend(group.left.keys());
                for (source, link) in &group.links {
                    self.list(source, link);
                }
            }
            LocalSecret::Identity(identity) => {
                (self.identity_secret, self.identity) = (Some(entry), identity.as_ref())
            }
            LocalSecret::LastGood { source, access } => {
                let notes = Notes::read(&entry.meta);
                self.last_good.insert(source, LastGood { entry, access: access.as_ref(), notes });
            }
            LocalSecret::Remote { source, data } => self.remotes.push(OwnRemote { entry, source, data }),
            LocalSecret::Other { keys, server } => {
                for key in keys {
                    let origin = origin(entry, keys);
                    self.others.entry(key).or_default().push(OtherSecret {
                        entry,
                        origin,
                        server: server.as_deref(),
                    });
                }
            }
        }
    }

    /// A source that changes its slot is in two groups for a moment. The newer identity counts.
    fn list(&mut self, source: &'a ClusterName, link: &'a Link) {
        let serial = |link: &Link| link.credential.as_ref().map(|credential| credential.serial);
        let is_newer = match (self.listed.get(source).and_then(|known| serial(known)), serial(link)) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(known), Some(found)) => found > known,
        };
        if is_newer {
            self.listed.insert(source, link);
        }
    }

    pub fn needs_sealing_key(&self) -> bool {
        self.sealing_key.is_none_or(|key| !key.recipient.is_fresh(self.settings.renew_key_after))
    }

    /// What the relay uses for the source, if it was proved for this mesh.
    pub fn access(&self, source: &ClusterName) -> Option<&'a Access> {
        self.last_good.get(source).filter(|stored| stored.notes.mesh == self.settings.mesh)?.access
    }

    /// Whether calls to the source go through a gateway that the mesh installs.
    pub fn expects_gateway(&self, source: &ClusterName) -> bool {
        // The hub says so only along with a token.
        match self.listed.get(source).filter(|link| link.credential.is_some()) {
            Some(link) => link.has_gateway_for(&self.settings.network),
            None => self.last_good.get(source).is_some_and(|stored| stored.notes.has_gateway),
        }
    }

    /// The ID that was proved, or else the one that is listed.
    pub fn id_of(&self, source: &ClusterName) -> Option<&'a str> {
        match self.access(source) {
            Some(access) => Some(&access.id),
            None => Some(&self.listed.get(source)?.credential.as_ref()?.id),
        }
    }

    pub fn remotes_of(&self, source: &ClusterName) -> Vec<&OwnRemote<'a>> {
        self.remotes.iter().filter(|remote| remote.source == source).collect()
    }

    /// The Secrets of others from which istiod could take this ID.
    pub fn rivals(&self, id: &str) -> Vec<&OtherSecret<'a>> {
        self.others.get(id).into_iter().flatten().filter(|other| is_read_by_istiod(other.entry)).collect()
    }

    /// Whether one of our remote secrets has this ID.
    pub fn holds(&self, id: &str) -> bool {
        self.remotes.iter().any(|remote| remote.data.contains_key(id))
    }

    /// Whether istiod has this ID from a direct secret, which the hub removes once the link is reported as proved.
    pub fn awaits_hub(&self, id: &str) -> bool {
        self.settings.mode == Mode::Relayed
            && self.settings.direct_secrets
            && self.rivals(id).iter().any(|rival| rival.origin == Origin::Hub)
            && !self.holds(id)
    }

    /// Whether our secret may take the place of this hand-made secret. One that came after ours would come back again.
    /// And a cluster can choose any ID, so only its name or its proved URL shows that the secret was made for it.
    pub fn may_replace(&self, hand_made: &OtherSecret, source: &ClusterName, id: &str) -> bool {
        let parsed = |url: &str| Url::parse(url.trim_end_matches('/')).ok();
        let has_its_url = |access: &Access| {
            hand_made
                .server
                .and_then(parsed)
                .is_some_and(|server| Some(server) == parsed(&access.endpoint.url))
        };
        !self.serves_remotes
            && !self.holds(id)
            && (id == &**source || self.access(source).is_none_or(has_its_url))
    }

    /// A rival that only its maker may remove, and why.
    pub fn duplicate(&self, source: &ClusterName, id: &str) -> Option<(&'a SecretEntry, Failure)> {
        let stays = |rival: &&OtherSecret| match rival.origin {
            Origin::Hub => false,
            Origin::HandMade => !self.may_replace(rival, source, id),
            Origin::Unknown => true,
        };
        let rival = self.rivals(id).into_iter().find(stays)?;
        let may_serve_it = self.serves_remotes && !self.holds(id);
        Some((rival.entry, if may_serve_it { Failure::Primary } else { Failure::Duplicate }))
    }

    /// All the Secrets that the link agent has made, apart from `cacerts`.
    pub fn own_secrets(&self) -> impl Iterator<Item = &'a SecretEntry> {
        let of_links = self
            .last_good
            .values()
            .map(|stored| stored.entry)
            .chain(self.remotes.iter().map(|remote| remote.entry));
        of_links.chain(self.identity_secret).chain(self.sealing_key_secret)
    }

    /// The hub's direct secret for this ID, with Istio's label or without.
    pub fn direct_secret(&self, id: &str) -> Option<&'a SecretEntry> {
        self.others.get(id)?.iter().find(|other| other.origin == Origin::Hub).map(|other| other.entry)
    }

    pub fn direct_secrets(&self) -> impl Iterator<Item = (&'a str, &'a SecretEntry)> {
        self.others.keys().filter_map(|id| Some((*id, self.direct_secret(id)?)))
    }
}

fn origin(secret: &SecretEntry, keys: &[String]) -> Origin {
    let is_named_for_its_key = matches!(keys, [id] if secret.meta.key.name == direct_secret_name(id));
    if !is_named_for_its_key {
        Origin::Unknown
    } else if is_made_by(Controller::Manifestwork.name(), &secret.meta.labels) {
        Origin::Hub
    } else {
        Origin::HandMade
    }
}
