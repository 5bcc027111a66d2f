//! What a controller's own objects tell about a mesh, when neither a roster nor a status does.

use crate::base::{Entry, Managed};
use jiff::Timestamp;
use mesh_api::{ClusterName, MeshKey, labels};
use std::collections::BTreeSet;

pub struct OwnObject {
    /// `None` if the object is no proof of a cluster's membership.
    pub cluster: Option<ClusterName>,
    pub created: Timestamp,
}

impl OwnObject {
    /// `None` for an object that is on its way out, or that we no longer manage.
    pub fn of<V: Managed>(object: &Entry<V>, mesh: &MeshKey) -> Option<Self> {
        let meta = &object.meta;
        let is_managed = object.is_made_for(mesh) && !meta.deleting && meta.label(labels::ORPHANED).is_none();
        is_managed
            .then(|| Self { cluster: V::proves_member(meta, mesh).map(Into::into), created: meta.created })
    }
}

/// The objects of one controller. Callers ask by mesh, since a hub can have tens of thousands.
pub trait OwnObjects {
    /// The meshes that any object is labelled with.
    fn meshes(&self) -> BTreeSet<MeshKey>;

    fn of(&self, mesh: &MeshKey) -> Vec<OwnObject>;

    fn clusters(&self, mesh: &MeshKey) -> BTreeSet<ClusterName> {
        self.of(mesh).into_iter().filter_map(|object| object.cluster).collect()
    }

    /// When the last of the mesh's objects was created.
    fn newest(&self, mesh: &MeshKey) -> Option<Timestamp> {
        self.of(mesh).into_iter().map(|object| object.created).max()
    }
}
