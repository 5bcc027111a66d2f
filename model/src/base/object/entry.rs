//! One cached object.

use super::applied::Applied;
use jiff::Timestamp;
use mesh_api::{Digest, Kind, Labels, MeshKey, ObjectKey, labels};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use std::sync::Arc;

/// A cluster can give each object in its hub namespace a megabyte of labels or owners, which take ten times that in memory.
const MAX_LABELS: usize = 1000;
const MAX_OWNERS: usize = 8;

/// The part of an object that a controller reads. A change that leaves it equal wakes nobody.
pub trait View: PartialEq + Send + Sync + Sized + 'static {
    type Object: Kind + DeserializeOwned;
    /// Objects per page of a list, which bounds the memory that a list takes.
    const PAGE: u32 = 200;

    fn of(object: Self::Object) -> Self;

    /// The error is dropped, since it may quote the object.
    fn decode(object: &Value) -> Option<Self> {
        Self::Object::deserialize(object).ok().map(Self::of)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub key: ObjectKey,
    pub uid: String,
    pub generation: i64,
    pub created: Timestamp,
    pub deleting: bool,
    pub has_finalizers: bool,
    /// The object is being deleted with `--cascade=orphan`.
    pub is_orphaning: bool,
    /// The UIDs of the first few owners.
    pub owners: Vec<String>,
    pub labels: Labels,
    /// Only the annotations with our prefix are kept.
    pub annotations: Labels,
}

impl Meta {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The value is trimmed. A blank annotation counts as absent.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// What the status keeps of an annotation that asks for something each time it changes.
    pub fn request(&self, key: &str) -> Option<String> {
        self.annotation(key).map(|value| Digest::of(value).short())
    }

    pub fn mesh(&self) -> Option<MeshKey> {
        labels::mesh_of(&self.labels)
    }
}

pub struct Entry<V> {
    pub meta: Meta,
    /// `None` for an object that exists but cannot be decoded.
    pub view: Option<Arc<V>>,
    /// What this controller has applied to the object, in a cache that backs an applier.
    pub applied: Applied,
    pub version: u64,
    /// When this process first saw an object with this UID.
    pub first_seen: Timestamp,
    /// When this process first saw this version.
    pub version_seen: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawMeta {
    name: String,
    namespace: Option<String>,
    uid: String,
    resource_version: String,
    generation: i64,
    creation_timestamp: Timestamp,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
    owner_references: Vec<RawOwner>,
    labels: Labels,
    annotations: Labels,
}

#[derive(Deserialize)]
struct RawOwner {
    uid: String,
}

/// Those that we rely on come first.
fn at_most_max_labels(labels: Labels) -> Labels {
    let is_relied_on = |key: &str| {
        labels::is_ours(key) || [labels::MANAGED_BY, labels::COMPONENT, labels::CLUSTER_SET].contains(&key)
    };
    let (relied_on, others): (Vec<_>, Vec<_>) = labels.into_iter().partition(|(key, _)| is_relied_on(key));
    relied_on.into_iter().chain(others).take(MAX_LABELS).collect()
}

impl<V: View> Entry<V> {
    /// `None` only for what is no Kubernetes object at all.
    pub fn decode(object: &Value, now: Timestamp) -> Option<Self> {
        let mut raw = RawMeta::deserialize(object.get("metadata")?).ok()?;
        raw.annotations.retain(|key, _| labels::is_ours(key));
        Some(Self {
            meta: Meta {
                key: ObjectKey { namespace: raw.namespace, name: raw.name },
                uid: raw.uid,
                generation: raw.generation,
                created: raw.creation_timestamp,
                deleting: raw.deletion_timestamp.is_some(),
                has_finalizers: !raw.finalizers.is_empty(),
                is_orphaning: raw.finalizers.iter().any(|finalizer| finalizer == "orphan"),
                owners: raw
                    .owner_references
                    .into_iter()
                    .take(MAX_OWNERS)
                    .map(|owner| format!("{:.64}", owner.uid))
                    .collect(),
                labels: at_most_max_labels(raw.labels),
                annotations: raw.annotations,
            },
            view: V::decode(object).map(Arc::new),
            applied: Applied::default(),
            version: raw.resource_version.parse().unwrap_or_default(),
            first_seen: now,
            version_seen: now,
        })
    }

    /// Stands for an object that is missing.
    pub fn placeholder(key: ObjectKey) -> Self {
        let meta = Meta { key, ..Meta::default() };
        Self {
            meta,
            view: None,
            applied: Applied::default(),
            version: 0,
            first_seen: Timestamp::UNIX_EPOCH,
            version_seen: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn reads_the_same_as(&self, other: &Self) -> bool {
        self.meta == other.meta && self.view == other.view && self.applied == other.applied
    }
}
