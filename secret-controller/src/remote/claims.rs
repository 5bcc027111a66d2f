//! What must be unique within a mesh: each source's endpoint, its ID and its slot.

use super::{ADDRESS, Source};
use mesh_common::{
    fleet::Mesh,
    labels,
    staged::{self, RemoteSecret},
    status::{ConditionType, Finding, Reason},
};
use std::collections::{HashMap, HashSet};

/// Turns the endpoint of each source that asks for another's address or ID into an error.
pub fn refuse_duplicates(mesh: &Mesh, sources: &mut [Source]) {
    let (mut addresses, mut ids) = (HashMap::new(), HashMap::new());
    for source in sources.iter() {
        let name = &source.member.name;
        match (source.staged, &source.endpoint) {
            (Some(staged), endpoint) => {
                // It lets go of an address by asking for another, so that two clusters can swap.
                let address = staged.meta.annotation(ADDRESS);
                let kept = address.filter(|held| endpoint.as_ref().map_or(true, |it| it.address == *held));
                addresses.extend(kept.map(|it| (it.to_owned(), name)));
                ids.extend(RemoteSecret::read(staged).map(|it| (it.id.to_owned(), name)));
            }
            // Its staged Secret is lost and cannot be made again, but its peers still hold one.
            (None, Err(_)) if source.member.is_source && source.record.serial.is_some() => {
                let id = source.member.meta().annotation(labels::CLUSTER_ID).unwrap_or(name);
                ids.entry(id.to_owned()).or_insert(name);
            }
            _ => {}
        }
    }
    // The status remembers who lost before, in case the staged Secrets are gone.
    let mut contenders: Vec<&mut Source> = sources.iter_mut().collect();
    contenders.sort_by_cached_key(|source| {
        let before = source.member.status(mesh).and_then(|it| it.condition(ConditionType::RemoteSecretReady));
        let lost_before = before.is_some_and(|it| {
            matches!(Finding::from(it).reason, Reason::DuplicateEndpoint | Reason::DuplicateClusterID)
        });
        let borrows_id = source.endpoint.as_ref().is_ok_and(|endpoint| endpoint.id != *source.member.name);
        (lost_before, borrows_id, source.member.meta().created)
    });
    for source in contenders {
        let (Ok(endpoint), name) = (&source.endpoint, &source.member.name) else { continue };
        if let Some(holder) = addresses.get(&endpoint.address).filter(|holder| **holder != name) {
            source.endpoint = Err(Reason::DuplicateEndpoint.because(format!(
                "cluster {holder} already has this URL; set annotation {}",
                labels::API_SERVER
            )));
        } else if let Some(holder) = ids.get(&endpoint.id).filter(|holder| **holder != name) {
            source.endpoint = Err(Reason::DuplicateClusterID.because(format!(
                "cluster {holder} already has the ID {}; set annotation {}",
                endpoint.id,
                labels::CLUSTER_ID
            )));
        } else {
            addresses.insert(endpoint.address.clone(), name);
            ids.insert(endpoint.id.clone(), name);
        }
    }
}

/// Moving a secret between works deletes it on the way, so a member keeps its slot for as long as
/// the status or its staged Secret remembers it.
pub fn assign_slots(sources: &mut [Source]) {
    let remembered =
        sources.iter().map(|it| it.recorded.map(|record| record.slot).or(it.staged.and_then(staged::slot)));
    for (slot, source) in assign(remembered.collect()).into_iter().zip(sources) {
        source.record.slot = slot;
    }
}

fn assign(remembered: Vec<Option<u16>>) -> Vec<u16> {
    let mut taken = HashSet::new();
    let kept: Vec<_> = remembered.into_iter().map(|slot| slot.filter(|slot| taken.insert(*slot))).collect();
    let mut free = (0..=u16::MAX).filter(|slot| !taken.contains(slot));
    kept.into_iter().map(|slot| slot.or_else(|| free.next()).unwrap_or_default()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn slots_are_kept_and_gaps_are_filled() {
        assert_eq!(super::assign(vec![None, Some(2), Some(0), None, Some(2)]), [1, 2, 0, 3, 4]);
    }
}
