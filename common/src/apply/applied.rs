//! What of a live object is ours, read from its `managedFields`.
//!
//! Whoever edits a field takes it from us, and whoever adds one never gave it to us. So the fields
//! that we still own equal what we want exactly when there is nothing to write.

use super::Body;
use crate::{
    digest::Digest,
    labels::{self, Labels},
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Applied {
    /// Our field manager has written to it.
    pub managed: bool,
    /// The labels that name its mesh are as we wrote them.
    pub labelled: bool,
    pub(super) fingerprint: Option<Digest>,
    pub(super) immutable: Option<Digest>,
}

impl Applied {
    pub fn of<B: Body>(object: &Value, manager: &str) -> Self {
        let immutable = B::HAS_IMMUTABLE_FIELDS.then(|| B::deserialize(object).ok()?.immutable()).flatten();
        let Some(fields) = fields_of(object, manager) else {
            return Self { immutable, ..Self::default() };
        };
        let ours = project(object, fields);
        let [labels, annotations] = ["labels", "annotations"]
            .map(|map| Labels::deserialize(&ours["metadata"][map]).unwrap_or_default());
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

fn fields_of<'a>(object: &'a Value, manager: &str) -> Option<&'a Value> {
    (object["metadata"]["managedFields"].as_array()?.iter())
        .find(|it| it["manager"] == manager && it["operation"] == "Apply" && it.get("subresource").is_none())
        .map(|it| &it["fieldsV1"])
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
