//! The objects that decide membership, as far as the user may read them.

use crate::hub::Hub;
use anyhow::Result;
use jiff::Timestamp;
use mesh_api::labels;
use mesh_api::roster::ROSTER;
use mesh_model::base::{Entries, Entry, View};
use mesh_model::members::{Fleet, preview::assume};
use serde_json::Value;
use std::sync::Arc;

#[derive(Default)]
pub struct VisibleFleet {
    pub fleet: Fleet,
    pub hidden: Hidden,
}

#[derive(Default)]
pub struct Hidden {
    /// The clusters are hidden, or their sets, without which nobody can tell which clusters a mesh has.
    pub clusters: bool,
    pub bindings: bool,
    pub other_namespaces: bool,
    /// Rosters also count as hidden where the controllers' namespace lacks one that it should have.
    pub rosters: bool,
}

impl VisibleFleet {
    /// `namespaces` are tried one by one where the whole hub is forbidden. `named` are the meshes that the user has
    /// read by name, which RBAC may allow without a list.
    pub async fn fetch(
        hub: &Hub,
        namespaces: &[&str],
        named: impl IntoIterator<Item = &Value>,
    ) -> Result<Self> {
        let ours = format!("labelSelector={}%3D{ROSTER}", labels::CONTENT);
        let ((meshes, are_all), (bindings, _), clusters, sets, rosters) = futures::try_join!(
            list_widely(hub, namespaces),
            list_widely(hub, namespaces),
            list(hub, None, ""),
            list(hub, None, ""),
            list(hub, Some(&hub.controller_namespace), &ours),
        )?;
        let mut hidden = Hidden {
            clusters: clusters.is_none() || sets.is_none(),
            bindings: bindings.is_none(),
            other_namespaces: !are_all,
            rosters: rosters.is_none(),
        };
        let mut fleet = Fleet {
            meshes: meshes.unwrap_or_else(|| entries(named)),
            clusters: clusters.unwrap_or_default(),
            sets: sets.unwrap_or_default(),
            bindings: bindings.unwrap_or_default(),
            rosters: rosters.unwrap_or_default(),
            ..Fleet::default()
        };
        // With a wrong --controller-namespace there is no roster, and nothing would seem to be withdrawn.
        if fleet.rosters.is_empty() {
            fleet.rosters = assume::rosters(&fleet);
            hidden.rosters |= !fleet.rosters.is_empty();
        }
        if hidden.bindings {
            fleet.bindings = assume::bindings(&fleet);
        }
        Ok(Self { fleet, hidden })
    }
}

impl Hidden {
    /// What a preview had to assume.
    pub fn notes(&self) -> Vec<String> {
        let notes = [
            (
                self.clusters,
                "You may not list ManagedClusters or their sets, so labels and opt-outs are unknown.",
            ),
            (self.bindings, "You may not list ManagedClusterSetBindings, so the set is taken to be bound."),
            (
                self.other_namespaces,
                "You may not list other namespaces' meshes, which may have a cluster first.",
            ),
            (
                self.rosters,
                "No roster could be read, so recent withdrawals, which count towards a hold, are left out.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }
}

pub fn entries<'a, V: View>(objects: impl IntoIterator<Item = &'a Value>) -> Entries<V> {
    let decoded = objects.into_iter().filter_map(|object| Entry::decode(object, Timestamp::UNIX_EPOCH));
    decoded.map(Arc::new).collect()
}

async fn list<V: View>(hub: &Hub, namespace: Option<&str>, query: &str) -> Result<Option<Entries<V>>> {
    Ok(hub.list::<V::Object>(namespace, query).await?.as_ref().map(entries))
}

/// Also returns whether the objects are all that the hub has.
async fn list_widely<V: View>(hub: &Hub, namespaces: &[&str]) -> Result<(Option<Entries<V>>, bool)> {
    if let Some(all) = list(hub, None, "").await? {
        return Ok((Some(all), true));
    }
    let mut found = Vec::new();
    for namespace in namespaces {
        let Some(some) = list::<V>(hub, Some(namespace), "").await? else { return Ok((None, false)) };
        found.extend(some.iter().cloned());
    }
    Ok((Some(found.into_iter().collect()), false))
}
