//! What of a live object is ours, read from its `managedFields`.
//!
//! Whoever edits a field takes it from us, and whoever adds one never gave it to us. So the fields
//! that we still own equal what we want exactly when there is nothing to write.

use mesh_api::{Digest, Labels, labels};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The fields that we write beside `metadata`. A live object is read through this type before it is
/// compared, which drops whatever defaults the server added.
pub trait Body: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Kinds without such fields are spared a second decoding of each object.
    const HAS_IMMUTABLE_FIELDS: bool = false;

    fn digest(&self) -> Digest {
        Digest::of(self)
    }

    /// The digest of the fields that cannot change without recreating the object.
    fn immutable(&self) -> Option<Digest> {
        None
    }

    /// Whether a message that quotes the body must not be shown.
    fn holds_credentials(&self) -> bool {
        false
    }

    /// A copy with its secret values encrypted, for a kind that has such.
    fn sealed(&self) -> Option<Self> {
        None
    }

    /// Whether part of the body exists only in the live object, which the cache does not keep whole.
    fn needs_live_object(&self) -> bool {
        false
    }

    /// Fills in the part that only the live object has. `None` if that part is gone.
    fn completed_from(self, _live: Self) -> Option<Self> {
        Some(self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Applied {
    /// Our field manager has written to the object.
    pub managed: bool,
    /// The labels that name the object's mesh are as we wrote them.
    pub labelled: bool,
    pub fingerprint: Option<Digest>,
    pub immutable: Option<Digest>,
}

impl Applied {
    pub fn of<B: Body>(object: &Value, manager: &str) -> Self {
        let mut immutable = None;
        if B::HAS_IMMUTABLE_FIELDS {
            immutable = B::deserialize(object).ok().and_then(|body| body.immutable());
        }
        let Some(fields) = fields_of(object, manager) else {
            return Self { immutable, ..Self::default() };
        };
        let ours = project(object, fields);
        let [labels, annotations] = ["labels", "annotations"]
            .map(|map| Labels::deserialize(&ours["metadata"][map]).unwrap_or_default());
        // We set no owner, so one that our manager still has must be taken off.
        let owners: Vec<&str> = (ours["metadata"]["ownerReferences"].as_array().into_iter().flatten())
            .filter_map(|owner| owner["uid"].as_str())
            .filter(|uid| {
                fields["f:metadata"]["f:ownerReferences"].get(format!(r#"k:{{"uid":"{uid}"}}"#)).is_some()
            })
            .collect();
        Self {
            managed: true,
            labelled: labels::mesh_of(&labels).is_some(),
            fingerprint: (B::deserialize(&ours).ok())
                .map(|body| fingerprint(&labels, &annotations, &owners, body.digest())),
            immutable,
        }
    }
}

pub(super) fn fingerprint(labels: &Labels, annotations: &Labels, owners: &[&str], body: Digest) -> Digest {
    Digest::of(&(labels, annotations, owners, body))
}

/// The fields of the object itself that `manager` has applied.
fn fields_of<'a>(object: &'a Value, manager: &str) -> Option<&'a Value> {
    let mut entries = object["metadata"]["managedFields"].as_array()?.iter();
    let entry = entries.find(|entry| {
        entry["manager"] == manager && entry["operation"] == "Apply" && entry.get("subresource").is_none()
    })?;
    Some(&entry["fieldsV1"])
}

/// Keeps the members of `value` that `fields` lists. Lists and atomic maps are kept whole.
fn project(value: &Value, fields: &Value) -> Value {
    match (value.as_object(), fields.as_object()) {
        (Some(members), Some(fields)) if !fields.is_empty() => (fields.iter())
            .filter_map(|(field, inner)| {
                let name = field.strip_prefix("f:")?;
                Some((name.to_owned(), project(members.get(name)?, inner)))
            })
            .collect(),
        _ => value.clone(),
    }
}
