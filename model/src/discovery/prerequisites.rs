//! What the controllers would say of a cluster or a mesh, for someone who asks before they do.

use super::staging::endpoint::Endpoint;
use crate::base::{Cluster, Entry, Mesh};
use crate::members::{Fleet, Member, set};
use mesh_api::Finding;
use mesh_api::roster::{Enrolled, Terms};
use std::sync::Arc;

/// Why peers would have no way to reach the cluster.
pub fn endpoint_problem(cluster: &Arc<Entry<Cluster>>) -> Option<Finding> {
    let uid = Some(cluster.meta.uid.clone());
    let enrolled = Enrolled { uid, terms: Terms::default(), network: None, ..Enrolled::default() };
    Endpoint::of(&Member::new(&cluster.meta.key.name.as_str().into(), &enrolled, Some(cluster))).err()
}

/// Why the mesh cannot use the set that it names.
pub fn set_problem(fleet: &Fleet, mesh: &Mesh) -> Option<Finding> {
    set::usable_by(fleet, mesh).err()
}
