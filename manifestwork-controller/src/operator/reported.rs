//! Looks up what the work agent has reported about the objects of an installation.

use super::{
    manifests::{INSTALLED_CSV, OWNER},
    olm::{ClusterServiceVersion, Subscription},
    state::CsvKey,
    steps::Installation,
};
use crate::claim::{self, Found};
use k8s_openapi::api::core::v1::Namespace;
use mesh_common::{
    hub::Kind,
    ocm::{
        work::ResourceId,
        work_view::{Presence, Sighting},
    },
};
use std::collections::BTreeSet;

impl Installation<'_> {
    pub(super) fn sighting<K: Kind>(&self, namespace: &str, name: &str) -> Option<&Sighting> {
        self.work.sighting(&ResourceId::of::<K>(namespace, name))
    }

    pub(super) fn present<K: Kind>(&self, namespace: &str, name: &str) -> Option<&Sighting> {
        self.sighting::<K>(namespace, name).filter(|object| object.presence == Presence::Present)
    }

    pub(super) fn find<K: Kind>(&self, namespace: &str, name: &str) -> Found {
        claim::found(self.sighting::<K>(namespace, name), OWNER)
    }

    pub(super) fn find_namespace(&self, name: &str) -> Found {
        self.find::<Namespace>("", name)
    }

    pub(super) fn our_subscription(&self) -> Option<&Sighting> {
        self.sighting::<Subscription>(&self.state.settings.namespace, &self.state.settings.name)
    }

    pub(super) fn find_our_subscription(&self) -> Found {
        claim::found(self.our_subscription(), OWNER)
    }

    /// The ClusterServiceVersion that a Subscription names, once the agent has been asked about it.
    pub(super) fn csv_of(&self, subscription: &Sighting) -> Option<&Sighting> {
        let name = object_name(subscription, INSTALLED_CSV)?;
        self.sighting::<ClusterServiceVersion>(&subscription.id.namespace, name)
    }

    /// What all the Subscriptions in the work name as installed. `None` while the agent has not said.
    pub(super) fn installed_csvs(&self) -> Option<BTreeSet<CsvKey>> {
        if self.work.sightings.is_empty() {
            return None;
        }
        let mut csvs = BTreeSet::new();
        for subscription in self.work.sightings.iter().filter(|object| is_a::<Subscription>(object)) {
            if subscription.presence == Presence::Unknown {
                return None;
            }
            if let Some(name) = object_name(subscription, INSTALLED_CSV) {
                csvs.insert(CsvKey { namespace: subscription.id.namespace.clone(), name: name.into() });
            }
        }
        Some(csvs)
    }

    pub(super) fn lacks_olm(&self) -> bool {
        self.work.sightings.iter().any(|object| object.presence == Presence::KindNotInstalled)
    }
}

pub fn is_a<K: Kind>(object: &Sighting) -> bool {
    object.id == ResourceId::of::<K>(&object.id.namespace, &object.id.name)
}

/// A feedback value, if it is a valid name. It goes into a manifest, where a bad name would have the
/// hub refuse the whole work.
pub fn object_name<'a>(object: &'a Sighting, feedback: &str) -> Option<&'a str> {
    let is_allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-');
    let is_valid_part = |part: &str| !part.is_empty() && part.chars().all(is_allowed);
    object.value(feedback).filter(|name| name.len() <= 253 && name.split('.').all(is_valid_part))
}

/// A feedback value, if it is one short word, as phases and reasons are. It goes into a message.
pub fn word<'a>(object: &'a Sighting, feedback: &str) -> Option<&'a str> {
    let text = object.value(feedback)?;
    let is_word = (1..=48).contains(&text.len()) && text.chars().all(|letter| letter.is_ascii_alphanumeric());
    is_word.then_some(text)
}
