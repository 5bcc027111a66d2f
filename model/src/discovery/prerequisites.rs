//! What the controllers would say of a cluster or a mesh, for someone who asks before they do.

use super::{publisher::has_own_address, staging::endpoint::Endpoint};
use crate::base::{Cluster, Entry, Mesh};
use crate::members::{Fleet, Member, set};
use mesh_api::roster::{Enrolled, Terms};
use mesh_api::{Finding, MeshSpec, Mode};
use std::sync::Arc;

/// Why peers would have no way to reach the cluster, in a mesh with this spec or else the default one.
pub fn endpoint_problem(spec: Option<&MeshSpec>, cluster: &Arc<Entry<Cluster>>) -> Option<Finding> {
    let uid = Some(cluster.meta.uid.clone());
    let enrolled = Enrolled { uid, terms: Terms::default(), network: None, ..Enrolled::default() };
    let mut member = Member::new(&cluster.meta.key.name.as_str().into(), &enrolled, Some(cluster));
    let has_own_address = match spec {
        Some(spec) => {
            member.settings.publisher =
                spec.publisher_under(&spec.overrides_for(&cluster.meta.labels)).into();
            spec.security.discovery.mode == Mode::Relayed && has_own_address(&member)
        }
        None => has_own_address(&member),
    };
    Endpoint::of(&member, has_own_address).err()
}

/// Why the mesh cannot use the set that it names.
pub fn set_problem(fleet: &Fleet, mesh: &Mesh) -> Option<Finding> {
    set::usable_by(fleet, mesh).err()
}
