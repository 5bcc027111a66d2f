//! What the hub would store for a file, worked out without asking it.

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use mesh_api::MeshSpec;
use serde_json::{Value, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn new_object(file: &Value, now: Timestamp) -> Value {
    let Value::Object(mut metadata) = file["metadata"].clone() else { return file.clone() };
    metadata.extend([("uid".into(), "new".into()), ("creationTimestamp".into(), format!("{now:.0}").into())]);
    json!({"apiVersion": file["apiVersion"], "kind": file["kind"], "metadata": metadata, "spec": {}})
}

fn last_applied(stored: &Value) -> Value {
    let annotation = stored["metadata"]["annotations"][LAST_APPLIED].as_str();
    annotation.and_then(|json| json.parse().ok()).unwrap_or_default()
}

/// The spec that the file leaves. `kubectl apply` keeps the fields that no earlier file had, such as patched ones.
/// Where something else has written the mesh, the file is taken as the whole spec, which misses no withdrawal.
pub fn spec(stored: &Value, file: &Value) -> Value {
    let last = last_applied(stored);
    let mut managers = stored["metadata"]["managedFields"].as_array().into_iter().flatten();
    let is_applied_on_the_server =
        managers.any(|entry| entry["operation"] == "Apply" && entry["fieldsV1"]["f:spec"].is_object());
    if !last["spec"].is_object() || is_applied_on_the_server || is_saved_whole(file) {
        return file["spec"].clone();
    }
    let mut spec = stored["spec"].clone();
    remove_dropped(&mut spec, &last["spec"], &file["spec"]);
    json_patch::merge(&mut spec, &file["spec"]);
    spec
}

/// Removes each field that the last file had and this one lacks.
fn remove_dropped(stored: &mut Value, last: &Value, file: &Value) {
    let (Some(fields), Some(last)) = (stored.as_object_mut(), last.as_object()) else { return };
    fields.retain(|name, _| !last.contains_key(name) || file.get(name).is_some());
    for (name, field) in fields {
        remove_dropped(field, last.get(name).unwrap_or(&Value::Null), &file[name]);
    }
}

/// A file that was saved from `kubectl get` has every field.
fn is_saved_whole(file: &Value) -> bool {
    file["metadata"]["uid"].is_string()
}

/// For someone who may not ask for a dry run. The hub's rules on values are not checked.
pub fn mesh(stored: Option<Value>, file: &Value, now: Timestamp) -> Result<Value> {
    // The hub drops a null, as YAML makes of a key whose children are all commented out.
    let mut spec = json!({});
    json_patch::merge(&mut spec, &file["spec"]);
    let mut unknown = Vec::new();
    let spec: MeshSpec =
        serde_ignored::deserialize(spec, |path| unknown.push(format!("spec.{path}").replace(".?", "")))
            .map_err(|error| anyhow!("spec: {error}"))?;
    ensure!(unknown.is_empty(), "unknown field {}", unknown.join(", "));
    let mut mesh = stored.unwrap_or_else(|| new_object(file, now));
    mesh["spec"] = json!(spec);
    mesh["metadata"]["annotations"] = file["metadata"]["annotations"].clone();
    Ok(mesh)
}

/// A ManagedCluster or a set. Applying a file takes away what an earlier apply gave, and keeps what others have added.
pub fn object(stored: Option<Value>, file: &Value, now: Timestamp) -> Value {
    let before = stored.unwrap_or_else(|| new_object(file, now));
    let mut object = before.clone();
    for part in ["labels", "annotations"] {
        object["metadata"][part] = merged(&before, file, &["metadata", part]);
    }
    object["spec"] = merged(&before, file, &["spec"]);
    object
}

/// The map at `path` once the file is applied.
pub fn merged(stored: &Value, file: &Value, path: &[&str]) -> Value {
    let at = |object: &Value| {
        path.iter().fold(object, |value, key| &value[key]).as_object().cloned().unwrap_or_default()
    };
    let last = at(&last_applied(stored));
    let managers = stored["metadata"]["managedFields"].as_array().into_iter().flatten();
    let applied_on_the_server: Vec<_> = managers
        .filter(|entry| entry["operation"] == "Apply")
        .map(|entry| path.iter().fold(&entry["fieldsV1"], |fields, key| &fields[format!("f:{key}")]))
        .collect();
    let was_applied = |key: &str| {
        is_saved_whole(file)
            || last.contains_key(key)
            || applied_on_the_server.iter().any(|fields| fields[format!("f:{key}")].is_object())
    };
    let mut merged: Value = at(stored).into_iter().filter(|(key, _)| !was_applied(key)).collect();
    json_patch::merge(&mut merged, &at(file).into());
    merged
}
