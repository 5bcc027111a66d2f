//! A value for each of many clusters, where few values differ.

use crate::names::ClusterName;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// It is stored as a list of values, each with its clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Group<T>>", into = "Vec<Group<T>>")]
pub struct ByCluster<T: Clone + PartialEq>(pub BTreeMap<ClusterName, T>);

/// The clusters that have one value.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct Group<T> {
    /// Their names.
    pub clusters: Vec<ClusterName>,
    /// What each of them has.
    pub value: T,
}

impl<T: Clone + PartialEq> ByCluster<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps the cluster's value only if that is not the `usual` one.
    pub fn set(&mut self, cluster: &ClusterName, value: T, usual: &T) {
        match value == *usual {
            true => self.0.remove(cluster),
            false => self.0.insert(cluster.clone(), value),
        };
    }

    pub fn groups(self) -> Vec<Group<T>> {
        let mut groups: Vec<Group<T>> = Vec::new();
        for (cluster, value) in self.0 {
            match groups.iter_mut().find(|group| group.value == value) {
                Some(group) => group.clusters.push(cluster),
                None => groups.push(Group { clusters: vec![cluster], value }),
            }
        }
        groups
    }
}

impl<T: Clone + PartialEq> Default for ByCluster<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone + PartialEq> From<Vec<Group<T>>> for ByCluster<T> {
    fn from(groups: Vec<Group<T>>) -> Self {
        let pairs = groups.into_iter().flat_map(|Group { clusters, value }| {
            clusters.into_iter().map(move |cluster| (cluster, value.clone()))
        });
        Self(pairs.collect())
    }
}

impl<T: Clone + PartialEq> From<ByCluster<T>> for Vec<Group<T>> {
    fn from(values: ByCluster<T>) -> Self {
        values.groups()
    }
}
