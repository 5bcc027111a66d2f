//! Carries out on a real API server what the model of the work agent decides.

use super::race::Race;
use crate::{
    kinds::{self, APPLIED_WORK},
    objects::{Objects, name},
};
use anyhow::Result;
use kube::{
    Client,
    api::{GroupVersionKind, PatchParams},
    discovery::pinned_kind,
};
use mesh_api::ocm::work::{Strategy, WorkSpec, WorkStatus};
use mesh_model::standin::{
    apply::{self, Header, Release, Write},
    report::{Found, Outcome},
};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Spoke(pub Client);

pub fn owner_name(work: &str) -> String {
    format!("stand-in-{work}")
}

impl Spoke {
    fn objects(&self, header: &Header) -> Objects {
        Objects::new(self.0.clone(), header.resource(), &header.namespace)
    }

    /// An ownerReference to the work's AppliedManifestWork.
    pub async fn owner(&self, work: &str) -> Result<Value> {
        let spec = json!({"hubHash": "stand-in", "manifestWorkName": work});
        let applied = json!({"metadata": {"name": owner_name(work)}, "spec": spec});
        let applied = Objects::new(self.0.clone(), APPLIED_WORK.resource(), "").apply(&applied).await?;
        Ok(json!({
            "apiVersion": APPLIED_WORK.api_version,
            "kind": APPLIED_WORK.name,
            "name": owner_name(work),
            "uid": applied["metadata"]["uid"],
        }))
    }

    pub async fn apply_all(&self, spec: &WorkSpec, owner: &Value, race: &Race<'_>) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for manifest in &spec.workload.manifests {
            let header = Header::of(manifest.object());
            let resource = header.resource();
            let kind = GroupVersionKind::gvk(&resource.group, &resource.version, &resource.kind);
            if pinned_kind(&self.0, &kind).await.is_err() {
                outcomes.push(Outcome::of_unknown_kind(header));
                continue;
            }
            // The real agent lets the server drop an unknown field. That would hide a mistake of ours, except in
            // Sail's kinds, whose values are the user's.
            let objects = self.objects(&header);
            let objects = if resource.group == "sailoperator.io" { objects } else { objects.strict() };
            let applied = apply_one(&objects, manifest.object(), spec, owner, race).await;
            outcomes.push(Outcome {
                header,
                is_known: true,
                error: applied.err().map(|error| error.to_string()),
            });
        }
        outcomes
    }

    pub async fn can_read_all(&self, outcomes: &[Outcome]) -> bool {
        for Outcome { header, is_known, .. } in outcomes {
            if !is_known || self.objects(header).find(&header.name).await.is_err() {
                return false;
            }
        }
        true
    }

    /// Looks for each object that the status lists.
    pub async fn look(&self, status: &WorkStatus) -> Vec<Found> {
        let mut found = Vec::new();
        for meta in status.resource_status.manifests.iter().map(|manifest| &manifest.resource_meta) {
            let resource = kinds::resource(&format!("{}/{}", meta.id.group, meta.version), &meta.kind);
            found.push(
                match Objects::new(self.0.clone(), resource, &meta.id.namespace).find(&meta.id.name).await {
                    Ok(live) => live.map_or(Found::Nothing, Found::Object),
                    Err(_) => Found::Error,
                },
            );
        }
        found
    }

    /// Returns false while an object that is to be deleted is still there.
    pub async fn release(&self, object: &Outcome, owner: &Value) -> Result<bool> {
        if !object.is_known {
            return Ok(true);
        }
        let (objects, name) = (self.objects(&object.header), &object.header.name);
        let live = match objects.find(name).await {
            // The role that let it read this kind went first. The garbage collector takes over.
            Err(error) if crate::objects::code(&error) == Some(403) => return Ok(true),
            found => found?,
        };
        match live.map_or(Release::Leave, |live| apply::release(&live, owner)) {
            Release::Leave => Ok(true),
            Release::SetOwners(owners) => set_owners(&objects, name, owners).await.map(|()| true),
            Release::Delete => {
                objects.delete(name).await?;
                Ok(objects.find(name).await?.is_none())
            }
        }
    }
}

async fn apply_one(
    objects: &Objects,
    manifest: &Value,
    spec: &WorkSpec,
    owner: &Value,
    race: &Race<'_>,
) -> Result<()> {
    let (id, live) = (Header::of(manifest).id(), objects.find(name(manifest)).await?);
    let is_owned = apply::is_owned(spec, &id);
    let written = match apply::write_for(spec, &id, manifest, live.as_ref()) {
        Write::Nothing => return Ok(()),
        Write::Create if !is_owned && is_create_only(spec, manifest) => {
            race.create_orphan(objects, manifest, owner).await?
        }
        Write::Create => objects.create(manifest).await?,
        Write::Adopt => live.unwrap_or_default(),
        Write::ServerSideApply { force } => {
            objects.apply_as(&PatchParams { force, ..PatchParams::apply("work-agent") }, manifest).await?
        }
        Write::Replace(merged) => objects.replace(&merged).await?,
        Write::DeleteAndCreate => {
            objects.delete(name(manifest)).await?;
            objects.create(manifest).await?
        }
    };
    match apply::changed_owners(&written, owner, is_owned) {
        Some(owners) => set_owners(objects, name(manifest), owners).await,
        None => Ok(()),
    }
}

fn is_create_only(spec: &WorkSpec, manifest: &Value) -> bool {
    let config = apply::config_for(spec, &Header::of(manifest).id());
    config.is_some_and(|config| config.update_strategy.type_ == Strategy::CreateOnly)
}

async fn set_owners(objects: &Objects, name: &str, owners: Vec<Value>) -> Result<()> {
    objects.patch(name, json!({"metadata": {"ownerReferences": owners}})).await.map(drop)
}
