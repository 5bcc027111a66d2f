//! One object in a ManifestWork.

use crate::digest::Digest;
use k8s_openapi::ByteString;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};
use std::{collections::BTreeMap, sync::Arc};

/// An object of any kind. Cheap to clone and to compare, since a remote secret goes to every peer.
#[derive(Clone)]
pub struct Manifest {
    object: Arc<Value>,
    /// Keys that are added to the object's `data` when it is written.
    parts: Vec<DataPart>,
    digest: Digest,
}

/// Some keys of a Secret's data, encoded and digested once for all the Secrets that have them.
#[derive(Clone)]
pub struct DataPart {
    entries: Arc<Map<String, Value>>,
    digest: Digest,
}

impl DataPart {
    pub fn new(data: BTreeMap<String, ByteString>) -> Self {
        let entries: Map<_, _> = data.into_iter().map(|(key, value)| (key, json!(value))).collect();
        Self { digest: digest_of_data(&entries), entries: Arc::new(entries) }
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

fn digest_of_data(data: &Map<String, Value>) -> Digest {
    data.iter().fold(Digest::default(), |sum, entry| sum.and(Digest::of(&entry)))
}

impl Manifest {
    pub fn of(object: &impl Serialize) -> Self {
        Self::from(serde_json::to_value(object).unwrap_or_default())
    }

    /// For a Secret without data of its own. No two parts may have the same key.
    pub fn with_data(self, parts: Vec<DataPart>) -> Self {
        let digest = parts.iter().fold(self.digest, |sum, part| sum.and(part.digest));
        Self { parts, digest, ..self }
    }

    /// Stands for the manifest with this digest that the live work has. It must be replaced before a write.
    pub fn placeholder(digest: Digest) -> Self {
        Self { object: Arc::new(Value::Null), parts: Vec::new(), digest }
    }

    pub fn is_placeholder(&self) -> bool {
        self.object.is_null()
    }

    pub fn kind(&self) -> Option<&str> {
        self.object["kind"].as_str()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.object["metadata"]["namespace"].as_str()
    }

    pub fn object(&self) -> &Value {
        &self.object
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn name(&self) -> Option<&str> {
        self.object["metadata"]["name"].as_str()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["labels"][key].as_str()
    }
}

impl From<Value> for Manifest {
    fn from(mut object: Value) -> Self {
        // The data is digested key by key, to give the same result as `with_data`.
        let data = object.as_object_mut().and_then(|fields| fields.remove("data"));
        let mut digest = Digest::of(&object);
        if let Some(data) = data {
            digest = digest.and(data.as_object().map_or_else(|| Digest::of(&data), digest_of_data));
            object["data"] = data;
        }
        Self { object: Arc::new(object), parts: Vec::new(), digest }
    }
}

impl std::fmt::Debug for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Manifest").field("name", &self.name()).finish_non_exhaustive()
    }
}

impl Serialize for Manifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.parts.is_empty() {
            return self.object.serialize(serializer);
        }
        let mut object = Value::clone(&self.object);
        object["data"] = self.parts.iter().flat_map(|part| Map::clone(&part.entries)).collect();
        object.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_from_parts_has_the_digest_of_what_is_stored() {
        let part = |key: &str, value: &str| DataPart::new([(key.into(), ByteString(value.into()))].into());
        let secret = |parts| Manifest::of(&json!({"kind": "Secret"})).with_data(parts);
        let planned = secret(vec![part("b", "2"), part("a", "1")]);
        assert_eq!(json!(planned), json!({"kind": "Secret", "data": {"a": "MQ==", "b": "Mg=="}}));
        assert_eq!(Manifest::of(&planned).digest(), planned.digest());
        assert_ne!(secret(vec![part("b", "1"), part("a", "2")]).digest(), planned.digest());
    }
}
