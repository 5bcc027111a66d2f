//! The control-plane namespace. No work ever owns it, since the work agent would delete it with all it holds.

use super::content::WorkContent;
use crate::base::{Desired, Mesh, Work};
use crate::members::Member;
use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use mesh_api::ocm::work::{Ownership, Strategy, WorkSpec};
use mesh_api::{MeshKey, ObjectKey, labels};

pub fn work_key(mesh: &Mesh, member: &Member) -> ObjectKey {
    ObjectKey::namespaced(&member.name, work_name(&mesh.key))
}

pub fn work_name(mesh: &MeshKey) -> String {
    mesh.name_for("namespace")
}

pub fn work(mesh: &Mesh, member: &Member) -> Desired<Work> {
    // An existing namespace is only changed when the ManagedCluster names its network.
    let strategy =
        if member.network_label.is_some() { Strategy::ServerSideApply } else { Strategy::CreateOnly };
    let mut spec = WorkSpec::default();
    spec.add(&object(mesh, member), strategy, Ownership::Orphaned);
    WorkContent::Namespace.work(&member.name, work_key(mesh, member).name, spec)
}

pub fn object(mesh: &Mesh, member: &Member) -> Namespace {
    let metadata = ObjectMeta {
        name: Some(mesh.spec.control_plane.namespace.clone()),
        labels: Some(labels::from_pairs([(labels::ISTIO_NETWORK, member.network())])),
        ..ObjectMeta::default()
    };
    Namespace { metadata, ..Namespace::default() }
}
