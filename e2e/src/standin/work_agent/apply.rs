//! The agent's four update strategies, and its idea of ownership.

use super::{race::Race, report::Outcome};
use crate::{
    kinds::{self, APPLIED_WORK},
    objects::{Objects, items, name},
    standin::work_summary::Header,
};
use anyhow::Result;
use kube::{
    Client,
    api::{ApiResource, GroupVersionKind, PatchParams},
    discovery::pinned_kind,
};
use mesh_api::ocm::work::{ManifestConfig, Propagation, ResourceId, Strategy, WorkSpec};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Spoke(pub Client);

pub fn owner_name(work: &str) -> String {
    format!("stand-in-{work}")
}

/// An identifier that matches nothing silently means `Update`.
pub fn config_for<'a>(spec: &'a WorkSpec, id: &ResourceId) -> Option<&'a ManifestConfig> {
    spec.manifest_configs.iter().find(|config| config.resource_identifier == *id)
}

impl Spoke {
    pub fn objects(&self, resource: &ApiResource, namespace: &str) -> Objects {
        Objects::new(self.0.clone(), resource.clone(), namespace)
    }

    /// An ownerReference to the work's AppliedManifestWork.
    pub async fn owner(&self, work: &str) -> Result<Value> {
        let spec = json!({"hubHash": "stand-in", "manifestWorkName": work});
        let applied = json!({"metadata": {"name": owner_name(work)}, "spec": spec});
        let uid = self.objects(&APPLIED_WORK.resource(), "").apply(&applied).await?["metadata"]["uid"].take();
        Ok(json!({
            "apiVersion": APPLIED_WORK.api_version,
            "kind": APPLIED_WORK.name,
            "name": owner_name(work),
            "uid": uid,
        }))
    }

    pub async fn apply_all(&self, spec: &WorkSpec, owner: &Value, race: &Race<'_>) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for manifest in &spec.workload.manifests {
            let header = Header::of(manifest.object());
            let guess = kinds::resource(&header.api_version, &header.kind);
            let found =
                pinned_kind(&self.0, &GroupVersionKind::gvk(&guess.group, &guess.version, &guess.kind)).await;
            let mut outcome =
                Outcome { resource: found.ok().map(|(resource, _)| resource), header, error: None };
            outcome.error = match &outcome.resource {
                None => Some(format!("the server doesn't have a resource type {:?}", outcome.header.kind)),
                Some(resource) => {
                    // The real agent lets the server drop an unknown field. That would hide a mistake of ours, except
                    // in Sail's kinds, whose values are the user's.
                    let objects = self.objects(resource, &outcome.header.namespace);
                    let objects =
                        if resource.group == "sailoperator.io" { objects } else { objects.strict() };
                    let applied = apply(&objects, manifest.object(), spec, &outcome.id(), owner, race).await;
                    applied.err().map(|error| error.to_string())
                }
            };
            outcomes.push(outcome);
        }
        outcomes
    }

    pub async fn can_read_all(&self, outcomes: &[Outcome]) -> bool {
        for Outcome { header, resource, .. } in outcomes {
            let Some(resource) = resource else { return false };
            if self.objects(resource, &header.namespace).find(&header.name).await.is_err() {
                return false;
            }
        }
        true
    }

    /// Deletes the object if this work owns it and no other does, whatever the work's deleteOption
    /// says by now. False while it is still there.
    pub async fn release(&self, object: &Outcome, owner: &Value) -> Result<bool> {
        let Some(resource) = &object.resource else { return Ok(true) };
        let (objects, name) = (self.objects(resource, &object.header.namespace), &object.header.name);
        let live = match objects.find(name).await {
            // The role that let it read this kind went first. The garbage collector takes over.
            Err(error) if crate::objects::code(&error) == Some(403) => return Ok(true),
            found => found?,
        };
        let Some(live) = live.filter(|live| owners(live).contains(owner)) else { return Ok(true) };
        if owners(&live).iter().any(|other| other != owner && other["kind"] == APPLIED_WORK.name) {
            set_owner(&objects, &live, owner, false).await?;
            return Ok(true);
        }
        objects.delete(name).await?;
        Ok(objects.find(name).await?.is_none())
    }
}

async fn apply(
    objects: &Objects,
    manifest: &Value,
    spec: &WorkSpec,
    id: &ResourceId,
    owner: &Value,
    race: &Race<'_>,
) -> Result<()> {
    let strategy = config_for(spec, id).map(|config| config.update_strategy.clone()).unwrap_or_default();
    // Orphaning only means that the owner is left off now. Its rules match exactly.
    let is_owned = match spec.delete_option.propagation_policy {
        Propagation::Foreground => true,
        Propagation::Orphan => false,
        Propagation::SelectivelyOrphan => {
            !spec.delete_option.selectively_orphans.iter().any(|orphans| orphans.orphaning_rules.contains(id))
        }
    };
    let live = match (strategy.type_, objects.find(name(manifest)).await?) {
        (Strategy::ReadOnly, _) => return Ok(()),
        (Strategy::ServerSideApply, _) => {
            let force = strategy.server_side_apply.is_some_and(|options| options.force);
            objects.apply_as(&PatchParams { force, ..PatchParams::apply("work-agent") }, manifest).await?
        }
        (Strategy::CreateOnly, None) if !is_owned => race.create_orphan(objects, manifest, owner).await?,
        (_, None) => objects.create(manifest).await?,
        (Strategy::CreateOnly, Some(live)) => live,
        (Strategy::Update, Some(live)) => update(objects, manifest, &live).await?,
    };
    set_owner(objects, &live, owner, is_owned).await
}

/// Content is replaced whole. Labels and annotations are merged, and never removed.
async fn update(objects: &Objects, manifest: &Value, live: &Value) -> Result<Value> {
    let secret_type = |secret: &Value| secret["type"].as_str().unwrap_or("Opaque").to_owned();
    if manifest["kind"] == "Secret"
        && (live["immutable"] == true || secret_type(live) != secret_type(manifest))
    {
        objects.delete(name(live)).await?;
        return objects.create(manifest).await;
    }
    let mut merged = manifest.clone();
    merged["metadata"] = live["metadata"].clone();
    for map in ["labels", "annotations"] {
        for (key, value) in manifest["metadata"][map].as_object().into_iter().flatten() {
            merged["metadata"][map][key] = value.clone();
        }
    }
    objects.replace(&merged).await
}

fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

async fn set_owner(objects: &Objects, live: &Value, owner: &Value, is_owned: bool) -> Result<()> {
    if owners(live).contains(owner) != is_owned {
        let others = owners(live).iter().filter(|other| *other != owner);
        let all: Vec<_> = others.chain(is_owned.then_some(owner)).collect();
        objects.patch(name(live), json!({"metadata": {"ownerReferences": all}})).await?;
    }
    Ok(())
}
