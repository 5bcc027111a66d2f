//! Which meshes can be affected by news about some clusters, so that no other mesh needs a pass.

use super::{fleet::Fleet, set, stored_roster::StoredRoster};
use crate::base::StoredMesh;
use mesh_api::{ClusterName, Labels, MeshKey};
use std::collections::BTreeSet;

/// Something has changed about this cluster, or about what a mesh has on it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterNews {
    pub name: ClusterName,
    /// The labels before a change of the ManagedCluster itself.
    pub earlier_labels: Option<Labels>,
}

impl ClusterNews {
    pub fn about(name: &str) -> Self {
        Self { name: name.into(), earlier_labels: None }
    }
}

/// The meshes that have one of these clusters, ask for one, or did until now, and any that cannot be read.
pub fn meshes_concerned(fleet: &Fleet, news: &BTreeSet<ClusterNews>) -> BTreeSet<MeshKey> {
    let present = news.iter().filter_map(|news| Some(&fleet.cluster(&news.name)?.meta.labels));
    let earlier = news.iter().filter_map(|news| news.earlier_labels.as_ref());
    let all_labels: Vec<_> = present.chain(earlier).collect();

    let mut concerned = BTreeSet::new();
    for entry in fleet.meshes.iter() {
        let is_concerned = entry.view.as_deref().and_then(StoredMesh::decoded).is_none_or(|mesh| {
            let selector = fleet.set(&mesh.spec.cluster_set).and_then(|set| set.view.as_deref());
            news.iter().any(|news| mesh.status.cluster(&news.name).is_some())
                || selector
                    .is_some_and(|set| all_labels.iter().any(|labels| set::selects(&mesh.spec, set, labels)))
        });
        if is_concerned {
            concerned.insert(MeshKey::from(&entry.meta.key));
        }
    }
    for entry in fleet.rosters.iter() {
        if let Some(StoredRoster(Some(roster))) = entry.view.as_deref()
            && !news.iter().any(|news| roster.clusters.contains_key(&news.name))
        {
            continue;
        }
        concerned.extend(entry.meta.mesh());
    }
    concerned
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;
    use mesh_api::labels;
    use serde_json::json;

    fn concerned(fixture: &Fixture, name: &str, earlier_set: Option<&str>) -> usize {
        let earlier_labels = earlier_set.map(|set| labels::from_pairs([(labels::CLUSTER_SET, set)]));
        meshes_concerned(&fixture.hub.fleet(), &[ClusterNews { name: name.into(), earlier_labels }].into())
            .len()
    }

    #[test]
    fn a_mesh_is_concerned_with_what_it_selects_selected_or_still_has() {
        let mut fixture = Fixture::new(&["a", "b"]);
        fixture.leave("b");
        assert_eq!([concerned(&fixture, "a", None), concerned(&fixture, "b", None)], [1, 0]);
        assert_eq!(
            [concerned(&fixture, "b", Some("fleet")), concerned(&fixture, "b", Some("other"))],
            [1, 0]
        );

        fixture.record_roster();
        fixture.rejoin("b");
        fixture.patch_mesh(json!({"spec": {"clusterSelector": {"matchLabels": {"tier": "core"}}}}));
        assert_eq!([concerned(&fixture, "a", None), concerned(&fixture, "b", None)], [1, 0]);
    }
}
