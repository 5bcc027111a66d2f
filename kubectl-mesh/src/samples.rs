//! Objects for the tests, as a hub would return them.

use crate::controllers::Installation;
use crate::members::{MeshWithMembers, decode};
use jiff::Timestamp;
use mesh_api::{Controller, labels};
use serde_json::{Value, json};

pub const NOW: &str = "2030-01-01T00:00:00Z";

pub fn now() -> Timestamp {
    NOW.parse().unwrap()
}

pub fn condition(type_: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({
        "type": type_, "status": status, "reason": reason, "message": message,
        "lastTransitionTime": NOW, "observedGeneration": 1,
    })
}

/// `team/prod` on the set `fleet`, with each controller's summary and these conditions.
pub fn mesh(clusters: &[&str], conditions: &[Value]) -> Value {
    let summaries = Controller::ALL.map(|one| condition(one.summary().as_ref(), "True", "Ready", ""));
    let identity = json!({"uid": "", "readerOf": 1, "sourceOf": 1});
    let clusters: Vec<_> =
        clusters.iter().map(|name| json!({"clusterName": name, "identity": identity})).collect();
    let conditions = [&summaries[..], conditions].concat();
    json!({
        "apiVersion": "mesh.open-cluster-management.io/v1alpha1",
        "kind": "MultiClusterMesh",
        "metadata": {"namespace": "team", "name": "prod", "uid": "uid", "generation": 1},
        "spec": {"clusterSet": "fleet"},
        "status": {
            "conditions": conditions,
            "clusterStatus": clusters,
            "revocation": {"rounds": 0, "secretsReadable": false, "firstNameSpent": false},
        },
    })
}

/// A member that is ready, but for what `status` says.
pub fn member(cluster: &str, status: Value) -> Value {
    let mut whole = json!({"ready": "True", "reason": "Ready", "topology": {"readerOf": 1, "sourceOf": 1}});
    whole.as_object_mut().unwrap().extend(status.as_object().unwrap().clone());
    json!({"metadata": {}, "spec": {"mesh": "prod", "cluster": cluster}, "status": whole})
}

pub fn with_members(mesh: &Value, members: Option<&[Value]>) -> MeshWithMembers {
    MeshWithMembers::new(decode(mesh).unwrap(), members)
}

pub fn cluster(name: &str, url: &str) -> Value {
    json!({
        "metadata": {"name": name, "uid": name, "labels": {labels::CLUSTER_SET: "fleet", "name": name}},
        "spec": {"hubAcceptsClient": true, "managedClusterClientConfigs": [{"url": url}]},
    })
}

/// The mesh with the members a, b and c, and their set and binding.
pub fn fleet(mesh: &Value) -> crate::fleet::VisibleFleet {
    use crate::fleet::entries;
    let named = json!({"metadata": {"name": "fleet"}, "spec": {}});
    let binding =
        json!({"metadata": {"namespace": "team", "name": "fleet"}, "spec": {"clusterSet": "fleet"}});
    let mut fleet = mesh_model::members::fleet::Fleet {
        meshes: entries([mesh]),
        clusters: entries(&["a", "b", "c"].map(|name| cluster(name, &format!("https://{name}.test")))),
        sets: entries([&named]),
        bindings: entries([&binding]),
        ..Default::default()
    };
    fleet.rosters = mesh_model::members::preview::assume::rosters(&fleet);
    crate::fleet::VisibleFleet { fleet, hidden: Default::default() }
}

/// Four controllers that have just renewed their Leases.
pub fn installation() -> Installation {
    let spec = json!({"holderIdentity": "pod", "leaseDurationSeconds": 15, "renewTime": "2030-01-01T00:00:00.000000Z"});
    let objects = Controller::ALL.map(|one| json!({"metadata": {"name": one.manager()}, "spec": spec}));
    Installation {
        namespace: "system".into(),
        leases: Some(objects.to_vec()),
        deployments: Some(objects.to_vec()),
    }
}
