//! The caches of the kinds that a controller writes, as evidence of where its meshes are.

use crate::watch::Cache;
use mesh_api::names::MeshKey;
use mesh_model::{
    base::object::Managed,
    members::own_objects::{Trace, Traces},
};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Default)]
pub struct OwnObjects(pub Vec<Arc<dyn Traces + Send + Sync>>);

impl Traces for OwnObjects {
    fn meshes(&self) -> BTreeSet<MeshKey> {
        self.0.iter().flat_map(|kind| kind.meshes()).collect()
    }

    fn of(&self, mesh: &MeshKey) -> Vec<Trace> {
        self.0.iter().flat_map(|kind| kind.of(mesh)).collect()
    }
}

impl<V: Managed> Traces for Cache<V> {
    fn meshes(&self) -> BTreeSet<MeshKey> {
        Cache::meshes(self).into_iter().collect()
    }

    fn of(&self, mesh: &MeshKey) -> Vec<Trace> {
        self.of_mesh(mesh).iter().filter_map(|object| Trace::of(object, mesh)).collect()
    }
}
