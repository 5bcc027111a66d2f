//! Other people's CRDs: the real ones from the folder in `MESH_CRDS`, or else derived from our types.

use crate::{
    kinds::{self, CRD, Kind},
    objects::{items, name},
    server::ApiServer,
    until,
};
use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use kube::{CustomResourceExt, api::PatchParams};
use mesh_api::ocm::{addon, cluster, msa, work};
use serde_json::{Value, json};
use std::{env, fs, path::PathBuf};

pub const OCM_HUB: [Kind; 8] = [
    kinds::CLUSTER,
    kinds::SET,
    kinds::BINDING,
    kinds::ADDON,
    kinds::HUB_ADDON,
    kinds::ADDON_CONFIG,
    kinds::MSA,
    kinds::WORK,
];

pub const SAIL: [Kind; 4] = [kinds::GATEWAY, kinds::ISTIO_CNI, kinds::ISTIO_REVISION, kinds::ISTIO];

/// The defaults of the real CRDs that an agent or a controller relies on, by kind and field.
const DEFAULTS: [(&str, &str, &str); 2] = [
    ("ManagedServiceAccount", "spec.rotation.validity", "8640h0m0s"),
    ("ManifestWork", "spec.manifestConfigs[].feedbackScrapeType", "Poll"),
];

/// Has the subfolders `hub`, `spoke` and `sail`, with a file `<plural>.yaml` for each kind.
pub fn real_folder() -> Option<PathBuf> {
    env::var_os("MESH_CRDS").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// A CRD for one of the collections that istiod reads, which keeps every field.
pub fn without_schema(kind: &mesh_api::link::Collection) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |(index, name)| json!({"name": name, "served": true, "storage": index == 0, "schema": schema, "subresources": {"status": {}}});
    json!({
        "metadata": {
            "name": format!("{}.{}", kind.resource, kind.group),
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": kind.group, "scope": "Namespaced", "names": {"plural": kind.resource, "kind": kind.kind},
            "versions": Vec::from_iter(kind.versions.iter().enumerate().map(version)),
        },
    })
}

pub async fn install(server: &ApiServer, kinds: &[Kind]) -> Result<()> {
    let definitions = kinds.iter().map(|kind| definition(*kind)).collect::<Result<Vec<_>>>()?;
    try_join_all(definitions.iter().map(|crd| add(server, crd))).await.map(drop)
}

/// Returns once it is served.
pub async fn add(server: &ApiServer, crd: &Value) -> Result<()> {
    server.all(CRD).apply(crd).await?;
    until("a CRD established", async || {
        let live = server.all(CRD).get(name(crd)).await?;
        let conditions = items(&live["status"]["conditions"]);
        ensure!(
            conditions
                .iter()
                .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
        );
        Ok(())
    })
    .await
}

/// Gives the hub the ManifestWork CRD of OCM 0.16.1, and returns once it refuses `conditionRules`.
pub async fn downgrade_works(hub: &ApiServer) -> Result<()> {
    add(hub, &oldest_work_definition()?).await?;
    let rule = json!({"condition": "Probe", "type": "CEL", "celExpressions": ["true"]});
    let id = json!({"resource": "secrets", "name": "probe"});
    let spec = json!({"manifestConfigs": [{"resourceIdentifier": id, "conditionRules": [rule]}]});
    let probe = json!({"metadata": {"name": "probe"}, "spec": spec});
    let dry_run = PatchParams::apply("sandbox").dry_run();
    until("the older schema in force", async || {
        let answer = hub.within(kinds::WORK, "default").apply_as(&dry_run, &probe).await;
        let refusal = answer.err().context("the hub accepts conditionRules")?.to_string();
        ensure!(refusal.contains("field not declared in schema"), "{refusal}");
        Ok(())
    })
    .await
}

fn oldest_work_definition() -> Result<Value> {
    if let Some(folder) = real_folder() {
        let file = "older/manifestworks-v0.16.1.yaml";
        let yaml =
            fs::read_to_string(folder.join(file)).with_context(|| format!("MESH_CRDS lacks {file}"))?;
        return Ok(serde_saphyr::from_str(&yaml)?);
    }
    let mut crd = definition(kinds::WORK)?;
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let config = "/properties/spec/properties/manifestConfigs/items";
    // Server-side apply accepts unknown fields below any level that preserves them.
    for level in ["", "/properties/spec", config] {
        let schema = root.pointer_mut(level).and_then(Value::as_object_mut).context("another schema")?;
        schema.remove("x-kubernetes-preserve-unknown-fields");
    }
    let fields = root.pointer_mut(&format!("{config}/properties")).and_then(Value::as_object_mut);
    let newer = ["conditionRules", "feedbackScrapeType"];
    fields.context("another schema")?.retain(|name, _| !newer.contains(&name.as_str()));
    Ok(crd)
}

pub fn definition(kind: Kind) -> Result<Value> {
    if let Some(folder) = real_folder() {
        let file = format!("{}.yaml", kind.resource().plural);
        let read = |side| fs::read_to_string(folder.join(side).join(&file));
        let found = read("hub").or_else(|_| read("spoke")).or_else(|_| read("sail"));
        let yaml = found.with_context(|| format!("MESH_CRDS lacks {file}"))?;
        return Ok(serde_saphyr::from_str(&yaml)?);
    }
    let typed = match kind.name {
        "ManagedCluster" => cluster::ManagedCluster::crd(),
        "ManagedClusterSet" => cluster::ManagedClusterSet::crd(),
        "ManagedClusterSetBinding" => cluster::ManagedClusterSetBinding::crd(),
        "ManagedClusterAddOn" => addon::ManagedClusterAddOn::crd(),
        "ManagedServiceAccount" => msa::ManagedServiceAccount::crd(),
        "ManifestWork" => work::ManifestWork::crd(),
        "Istio" | "IstioCNI" => return Ok(of_sail(kind)),
        _ => return Ok(schemaless(kind)),
    };
    let mut crd = serde_json::to_value(typed)?;
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    loosen(schema);
    for (_, path, default) in DEFAULTS.iter().filter(|(name, ..)| *name == kind.name) {
        field(schema, path)["default"] = (*default).into();
    }
    Ok(crd)
}

/// Sail's CRDs list the versions of Istio that it can install, and prune every value that they do not know. These
/// know the keys at the top, and the commonest under `pilot`.
fn of_sail(kind: Kind) -> Value {
    let only = |keys: &str| {
        let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
        let properties: Value = keys.split_whitespace().map(|key| (key, anything.clone())).collect();
        json!({"type": "object", "properties": properties})
    };
    let mut values = only("cni global");
    if kind.name == "Istio" {
        values = only("base compatibilityVersion global meshConfig profile sidecarInjectorWebhook telemetry");
        values["properties"]["pilot"] = only(
            "affinity autoscaleEnabled autoscaleMax autoscaleMin cni deploymentLabels env image nodeSelector \
             podAnnotations podLabels replicaCount resources seccompProfile tolerations traceSampling",
        );
    }
    let mut crd = schemaless(kind);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = json!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": {"version": {"type": "string", "enum": ["v1.30.3", "v1.30.2"]}, "values": values},
    });
    crd
}

/// Edits the schema of an installed kind. The server takes a moment to follow.
pub async fn edit_schema(server: &ApiServer, kind: Kind, edit: impl Fn(&mut Value)) -> Result<()> {
    let mut versions = server.all(CRD).get(&kind.crd_name()).await?["spec"]["versions"].take();
    for version in versions.as_array_mut().context("no versions")? {
        edit(&mut version["schema"]["openAPIV3Schema"]);
    }
    server.all(CRD).patch(&kind.crd_name(), json!({"spec": {"versions": versions}})).await.map(drop)
}

/// The part of a schema at a dotted path, in which `[]` stands for a list's items.
pub fn field<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(schema, |schema, part| match part.strip_suffix("[]") {
        Some(list) => &mut schema["properties"][list]["items"],
        None => &mut schema["properties"][part],
    })
}

pub fn schemaless(kind: Kind) -> Value {
    let resource = kind.resource();
    let is_global = [
        "ClusterManagementAddOn",
        "AppliedManifestWork",
        "ClusterIssuer",
        "ManagedCluster",
        "ManagedClusterSet",
        "Istio",
        "IstioCNI",
        "IstioRevision",
    ]
    .contains(&kind.name);
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "metadata": {"name": kind.crd_name()},
        "spec": {
            "group": resource.group,
            "scope": if is_global { "Cluster" } else { "Namespaced" },
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [{
                "name": resource.version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": anything},
            }],
        },
    })
}

/// Our types are subsets, and their defaults are for reading only.
fn loosen(schema: &mut Value) {
    let Some(members) = schema.as_object_mut() else { return };
    members.remove("default");
    if members.get("type").is_some_and(|type_| type_ == "object") {
        members.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    members.values_mut().for_each(loosen);
}
