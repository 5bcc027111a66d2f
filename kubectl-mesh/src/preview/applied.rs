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
    merge_metadata(&mut mesh, file, "annotations");
    Ok(mesh)
}

/// Applying a file takes away what an earlier apply gave, and keeps what OCM has added.
pub fn cluster(stored: Option<Value>, file: &Value, now: Timestamp) -> Value {
    let mut cluster = stored.unwrap_or_else(|| new_object(file, now));
    let metadata = cluster["metadata"].clone();
    let last = last_applied(&cluster);
    let managers = metadata["managedFields"].as_array().into_iter().flatten();
    let applies: Vec<_> = managers.filter(|entry| entry["operation"] == "Apply").collect();
    let is_whole = is_saved_whole(file);
    for part in ["labels", "annotations"] {
        let is_owned = |key: &str, entry: &Value| {
            entry["fieldsV1"]["f:metadata"][format!("f:{part}")][format!("f:{key}")].is_object()
        };
        let was_applied = |key: &str| {
            is_whole
                || last["metadata"][part][key].is_string()
                || applies.iter().any(|entry| is_owned(key, entry))
        };
        cluster["metadata"][part]
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, _| !was_applied(key)));
        merge_metadata(&mut cluster, file, part);
    }
    let was_applied = |key: &str| {
        let is_owned = |entry: &&Value| entry["fieldsV1"]["f:spec"][format!("f:{key}")].is_object();
        is_whole || !last["spec"][key].is_null() || applies.iter().any(is_owned)
    };
    cluster["spec"].as_object_mut().into_iter().for_each(|spec| spec.retain(|key, _| !was_applied(key)));
    if file["spec"].is_object() {
        json_patch::merge(&mut cluster["spec"], &file["spec"]);
    }
    cluster
}

fn merge_metadata(object: &mut Value, file: &Value, part: &str) {
    let given = file["metadata"][part].as_object().cloned().unwrap_or_default();
    json_patch::merge(&mut object["metadata"][part], &given.into());
}
