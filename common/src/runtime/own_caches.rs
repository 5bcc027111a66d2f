//! The caches of the kinds that a controller writes, as evidence of where its meshes are.

use crate::watch::Cache;
use mesh_api::MeshKey;
use mesh_model::base::Managed;
use mesh_model::members::own_objects::{OwnObject, OwnObjects};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Default)]
pub struct OwnCaches(pub Vec<Arc<dyn OwnObjects + Send + Sync>>);

impl OwnObjects for OwnCaches {
    fn meshes(&self) -> BTreeSet<MeshKey> {
        self.0.iter().flat_map(|kind| kind.meshes()).collect()
    }

    fn of(&self, mesh: &MeshKey) -> Vec<OwnObject> {
        self.0.iter().flat_map(|kind| kind.of(mesh)).collect()
    }
}

impl<V: Managed> OwnObjects for Cache<V> {
    fn meshes(&self) -> BTreeSet<MeshKey> {
        Cache::meshes(self).into_iter().collect()
    }

    fn of(&self, mesh: &MeshKey) -> Vec<OwnObject> {
        self.of_mesh(mesh).iter().filter_map(|object| OwnObject::of(object, mesh)).collect()
    }
}
