//! What must be unique within a mesh: each source's address, its ID and its slot.

use super::{
    endpoint::Endpoint,
    source::{ADDRESS, Source},
};
use crate::base::staged::{self, RemoteSecret};
use crate::members::Pass;
use mesh_api::{ClusterName, Finding, Reason, labels};
use std::collections::{HashMap, HashSet};

#[derive(Default)]
struct Owners<'a> {
    addresses: HashMap<String, &'a ClusterName>,
    ids: HashMap<String, &'a ClusterName>,
}

/// Turns the endpoint of each source that asks for another's address or ID into an error, and drops each
/// fallback at another's address.
pub fn refuse_duplicates(sources: &mut [Source]) {
    let mut owners = Owners::default();
    sources.iter().for_each(|source| owners.add_incumbent(source));

    // The status remembers who lost before, in case the staged Secrets are gone.
    let mut by_precedence: Vec<&mut Source> = sources.iter_mut().collect();
    by_precedence.sort_by_cached_key(|source| {
        let lost_before = source.recorded.is_some_and(|record| record.duplicate);
        let borrows_id = source.endpoint.as_ref().is_ok_and(|endpoint| endpoint.id != *source.member.name);
        (lost_before, borrows_id, source.member.meta().created)
    });
    for source in by_precedence {
        // Private API servers often have the same address.
        let is_taken = |endpoint: &Endpoint| {
            owners.addresses.get(&endpoint.address).is_some_and(|owner| **owner != source.member.name)
        };
        if source.has_own_address && source.endpoint.as_ref().is_ok_and(is_taken) {
            source.endpoint = Ok(Endpoint::without_api_server(source.member));
        }
        if let Ok(endpoint) = &source.endpoint
            && let Err(duplicate) = owners.add(&source.member.name, endpoint)
        {
            source.endpoint = Err(duplicate);
        }
    }
    for source in sources {
        let name = &source.member.name;
        if let Ok(endpoint) = &mut source.endpoint {
            endpoint.fallbacks.retain(|fallback| {
                owners.addresses.get(&fallback.address).is_none_or(|owner| *owner == name)
            });
        }
    }
}

pub fn is_duplicate(source: &Source) -> bool {
    let reason = source.endpoint.as_ref().err().map(|finding| finding.reason);
    matches!(reason, Some(Reason::DuplicateEndpoint | Reason::DuplicateClusterID))
}

impl<'a> Owners<'a> {
    fn add_incumbent(&mut self, source: &Source<'a>) {
        let name = &source.member.name;
        let Some(staged) = source.staged else {
            // The source's staged Secret is lost and cannot be made again, but its peers still have one.
            if source.member.is_source && source.endpoint.is_err() && source.in_use.is_some() {
                self.ids.entry(source.member.cluster_id().to_owned()).or_insert(name);
            }
            return;
        };
        if let Some(address) = staged.meta.annotation(ADDRESS) {
            // A source lets go of an address by asking for another, so that two clusters can swap.
            let asks_for_another = source.endpoint.as_ref().is_ok_and(|endpoint| endpoint.address != address);
            if !asks_for_another {
                self.addresses.insert(address.to_owned(), name);
            }
        }
        if let Ok(secret) = RemoteSecret::read(staged) {
            self.ids.insert(secret.id.to_owned(), name);
        }
    }

    fn add(&mut self, name: &'a ClusterName, endpoint: &Endpoint) -> Result<(), Finding> {
        if let Some(owner) = self.addresses.get(&endpoint.address).filter(|owner| **owner != name) {
            return Err(Reason::DuplicateEndpoint.because(format!(
                "cluster {owner} already has this URL; set annotation {}",
                labels::API_SERVER
            )));
        }
        if let Some(owner) = self.ids.get(&endpoint.id).filter(|owner| **owner != name) {
            return Err(Reason::DuplicateClusterID.because(format!(
                "cluster {owner} already has the ID {}; set annotation {}",
                endpoint.id,
                labels::CLUSTER_ID
            )));
        }
        self.addresses.insert(endpoint.address.clone(), name);
        self.ids.insert(endpoint.id.clone(), name);
        Ok(())
    }
}

/// Returns each source's slot. Moving a secret between works deletes it on the way, so a member keeps its slot for
/// as long as the status, its staged Secret or the roster remembers it.
pub fn slots(pass: &Pass, sources: &[Source]) -> Vec<u16> {
    let remembered = |source: &Source| {
        let in_roster = pass.roster().clusters.get(&source.member.name).and_then(|enrolled| enrolled.slot);
        source.recorded.map(|record| record.slot).or(source.staged.and_then(staged::slot)).or(in_roster)
    };
    assign(sources.iter().map(remembered).collect())
}

fn assign(mut remembered: Vec<Option<u16>>) -> Vec<u16> {
    let mut taken = HashSet::new();
    for slot in &mut remembered {
        match *slot {
            Some(number) if taken.contains(&number) => *slot = None,
            Some(number) => drop(taken.insert(number)),
            None => {}
        }
    }
    let mut free = (0..=u16::MAX).filter(|slot| !taken.contains(slot));
    remembered.into_iter().map(|slot| slot.or_else(|| free.next()).unwrap_or_default()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn slots_are_kept_and_gaps_are_filled() {
        assert_eq!(super::assign(vec![None, Some(2), Some(0), None, Some(2)]), [1, 2, 0, 3, 4]);
    }
}
