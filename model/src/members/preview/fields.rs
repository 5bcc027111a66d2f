//! The fields in which two versions of a mesh differ.

use crate::base::{Entry, StoredMesh};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A value is null where the field is not set.
#[derive(Debug, PartialEq, Serialize)]
pub struct FieldChange {
    pub path: String,
    pub from: Value,
    pub to: Value,
}

/// Compares the spec and our own annotations, since nothing else counts.
pub fn changed_fields(before: &Entry<StoredMesh>, after: &Entry<StoredMesh>) -> Vec<FieldChange> {
    let spec = |entry: &Entry<StoredMesh>| {
        json!(entry.view.as_deref().and_then(StoredMesh::decoded).map(|mesh| &mesh.spec))
    };
    let annotations = |entry: &Entry<StoredMesh>| json!(entry.meta.annotations);
    let mut changes = compare("metadata.annotations", &annotations(before), &annotations(after));
    changes.extend(compare("spec", &spec(before), &spec(after)));
    changes
}

fn compare(path: &str, from: &Value, to: &Value) -> Vec<FieldChange> {
    match (from, to) {
        _ if from == to => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            keys.into_iter().flat_map(|key| compare(&format!("{path}.{key}"), &from[key], &to[key])).collect()
        }
        _ => vec![FieldChange { path: path.into(), from: from.clone(), to: to.clone() }],
    }
}
