//! One object in a ManifestWork.

use crate::{
    digest::Digest,
    link::{Recipient, SEALED, SEALED_TO},
};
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
    /// Without one, the values that are to be sealed are not written at all.
    recipient: Option<Recipient>,
    digest: Digest,
}

/// Some keys of a Secret's data, encoded and digested once for all the Secrets that have them.
#[derive(Clone)]
pub struct DataPart {
    entries: Arc<Map<String, Value>>,
    /// A key and its value.
    to_seal: Option<Arc<(String, String)>>,
    digest: Digest,
}

impl DataPart {
    pub fn new(data: BTreeMap<String, ByteString>) -> Self {
        let entries: Map<_, _> = data.into_iter().map(|(key, value)| (key, json!(value))).collect();
        Self { digest: digest_of_data(&entries), entries: Arc::new(entries), to_seal: None }
    }

    /// The value of `secret_key` is only ever written sealed. Its digest stands in for it.
    pub fn sealing(mut data: BTreeMap<String, ByteString>, secret_key: &str) -> Self {
        let Some(value) = data.remove(secret_key) else { return Self::new(data) };
        let value = String::from_utf8_lossy(&value.0).into_owned();
        data.insert(format!("{secret_key}.digest"), ByteString(Digest::of(&value).short().into_bytes()));
        Self { to_seal: Some(Arc::new((secret_key.into(), value))), ..Self::new(data) }
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

fn digest_of_data(data: &Map<String, Value>) -> Digest {
    let compared = data.iter().filter(|(key, _)| *key != SEALED);
    compared.fold(Digest::default(), |sum, entry| sum.and(Digest::of(&entry)))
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

    /// Like [`Self::with_data`], and names the key that [`Self::sealed`] encrypts the secret values to.
    pub fn with_sealed_data(self, mut parts: Vec<DataPart>, recipient: Recipient) -> Self {
        parts.push(DataPart::new([(SEALED_TO.into(), recipient.to_json())].into()));
        Self { recipient: Some(recipient), ..self }.with_data(parts)
    }

    /// The manifest as it is sent, with its secret values encrypted. Each call gives other bytes.
    pub fn sealed(&self) -> Self {
        let mut sealed = self.clone();
        if let Some(recipient) = sealed.recipient.take() {
            let values = self.parts.iter().filter_map(|part| part.to_seal.as_deref());
            let values = values.map(|(key, value)| (key.as_str(), value.as_str())).collect();
            // A cluster that reports an unusable key gets nothing, and holds no revocation up with a failing write.
            let ciphertext = ByteString(recipient.seal(&values).unwrap_or_default());
            sealed.parts.push(DataPart::new([(SEALED.into(), ciphertext)].into()));
        }
        sealed
    }

    /// For a manifest that was read from a work.
    pub fn sealed_to(&self) -> Option<Recipient> {
        serde_json::from_slice(&ByteString::deserialize(self.object["data"].get(SEALED_TO)?).ok()?.0).ok()
    }

    /// Stands for the manifest with this digest that the live work has. It must be replaced before a write.
    pub fn placeholder(digest: Digest) -> Self {
        Self { object: Arc::new(Value::Null), parts: Vec::new(), recipient: None, digest }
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
        Self { object: Arc::new(object), parts: Vec::new(), recipient: None, digest }
    }
}

impl std::fmt::Debug for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Manifest").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// The parts' secret values are never serialized. They leave only through [`Manifest::sealed`].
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

    #[test]
    fn a_sealed_secret_changes_only_with_its_values_or_its_recipient() {
        let (key, other_key) =
            (crate::link::SealingKey::generate(None), crate::link::SealingKey::generate(None));
        let secret = |token: &str, recipient| {
            let part = DataPart::sealing([("token".into(), ByteString(token.into()))].into(), "token");
            Manifest::of(&json!({"kind": "Secret"})).with_sealed_data(vec![part], recipient)
        };
        let stored = Manifest::of(&secret("one", key.recipient).sealed());
        let data = BTreeMap::deserialize(&stored.object()["data"]).unwrap();
        assert!(!data.contains_key("token") && key.open(&data)["token"].0 == b"one");
        assert_eq!(stored.sealed_to(), Some(key.recipient));
        assert_eq!(stored.digest(), secret("one", key.recipient).digest());
        assert_ne!(stored.digest(), secret("two", key.recipient).digest());
        assert_ne!(stored.digest(), secret("one", other_key.recipient).digest());
    }
}
