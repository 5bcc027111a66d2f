//! Looks up what the work agent has reported about the objects of an installation.

use super::{
    manifests::{INSTALLED_CSV, OWNER},
    state::{CsvKey, State},
};
use crate::base::{Observed, Presence, Work};
use crate::work::claim::{self, Found};
use k8s_openapi::api::core::v1::Namespace;
use mesh_api::Kind;
use mesh_api::names::is_dns_subdomain;
use mesh_api::ocm::work::ResourceId;
use mesh_api::olm::{ClusterServiceVersion, Subscription};
use std::collections::BTreeSet;

/// One cluster's stored state, together with the work agent's report on it.
pub struct Installation<'a> {
    pub state: State,
    pub work: &'a Work,
}

impl Installation<'_> {
    pub(super) fn observed<K: Kind>(&self, namespace: &str, name: &str) -> Option<&Observed> {
        self.work.observed(&ResourceId::of::<K>(namespace, name))
    }

    pub(super) fn present<K: Kind>(&self, namespace: &str, name: &str) -> Option<&Observed> {
        self.observed::<K>(namespace, name).filter(|object| object.is_present())
    }

    pub(super) fn find<K: Kind>(&self, namespace: &str, name: &str) -> Found {
        claim::found(self.observed::<K>(namespace, name), OWNER)
    }

    pub(super) fn find_namespace(&self, name: &str) -> Found {
        self.find::<Namespace>("", name)
    }

    pub(super) fn our_subscription(&self) -> Option<&Observed> {
        self.observed::<Subscription>(&self.state.settings.namespace, &self.state.settings.name)
    }

    pub(super) fn find_our_subscription(&self) -> Found {
        claim::found(self.our_subscription(), OWNER)
    }

    /// The ClusterServiceVersion that a Subscription names, once the work agent has been asked about it.
    pub(super) fn csv_of(&self, subscription: &Observed) -> Option<&Observed> {
        let name = object_name(subscription, INSTALLED_CSV)?;
        self.observed::<ClusterServiceVersion>(&subscription.id.namespace, name)
    }

    /// What all the Subscriptions in the work name as installed. Returns `None` while the work agent has not said.
    pub(super) fn installed_csvs(&self) -> Option<BTreeSet<CsvKey>> {
        if self.work.observed.is_empty() {
            return None;
        }
        let mut csvs = BTreeSet::new();
        for subscription in self.work.observed.iter().filter(|object| is_a::<Subscription>(object)) {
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
        self.work.observed.iter().any(|object| object.presence == Presence::KindNotInstalled)
    }
}

fn is_a<K: Kind>(object: &Observed) -> bool {
    object.id == ResourceId::of::<K>(&object.id.namespace, &object.id.name)
}

/// A feedback value, if it is a valid name. It goes into a manifest, where a bad name would have the
/// hub refuse the whole work.
pub fn object_name<'a>(object: &'a Observed, feedback: &str) -> Option<&'a str> {
    object.value(feedback).filter(|name| is_dns_subdomain(name))
}

/// A feedback value, if it is one short word, as phases and reasons are. It goes into a message.
pub fn word<'a>(object: &'a Observed, feedback: &str) -> Option<&'a str> {
    let text = object.value(feedback)?;
    let is_word = (1..=48).contains(&text.len()) && text.chars().all(|letter| letter.is_ascii_alphanumeric());
    is_word.then_some(text)
}
