//! `preview`: what applying some files would do. Nothing is stored.

mod applied;
mod documents;
mod dry_run;
mod files;
pub mod render;
#[cfg(test)]
mod tests;
pub mod view;

use crate::cli::{FailOn, Format, PreviewArgs};
use crate::fleet::{VisibleFleet, entries};
use crate::hub::{Hub, Seen, global_path};
use crate::members::{MeshWithMembers, decode};
use crate::{Answer, issuer, output};
use anyhow::{Context, Result, bail, ensure};
use documents::Documents;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::Resource;
use mesh_api::MeshKey;
use mesh_api::ocm::cluster::{ManagedCluster, ManagedClusterSet};
use mesh_model::members::Fleet;
use serde_json::Value;
use std::collections::BTreeMap;
use view::Preview;

const READS_AT_ONCE: usize = 16;
const UNCHECKED: &str = "You may not edit meshes, so the hub has not checked the values in the file.";

pub async fn run(hub: &Hub, args: &PreviewArgs, format: Format) -> Result<Answer> {
    let objects = args.filename.iter().map(|path| files::read(path, args.recursive));
    let documents = Documents::sort(objects.collect::<Result<Vec<_>>>()?.concat(), &hub.namespace)?;
    let namespaces = documents.meshes.keys().map(|key| key.namespace.as_str());
    let namespaces: Vec<_> =
        namespaces.chain(documents.meshes.is_empty().then_some(&*hub.namespace)).collect();
    let mut stored = BTreeMap::new();
    for key in documents.meshes.keys() {
        stored.extend(hub.find_mesh(key).await?.map(|mesh| (key, mesh)));
    }
    let visible = VisibleFleet::fetch(hub, &namespaces, stored.values()).await?;
    ensure!(
        !visible.hidden.clusters || (documents.clusters.is_empty() && !documents.meshes.is_empty()),
        "you may not list ManagedClusters and their sets, so a change of those cannot be previewed"
    );

    let (mut accepted, mut members, mut is_checked) = (Vec::new(), BTreeMap::new(), true);
    for (key, file) in &documents.meshes {
        let has_namespace = documents.namespaces.contains(&key.namespace);
        let answer = as_stored(hub, key, stored.remove(key), file, has_namespace).await;
        let (mesh, by_the_hub) = answer.with_context(|| format!("the dry run of mesh {key} failed"))?;
        accepted.push(mesh);
        is_checked &= by_the_hub;
        if visible.hidden.clusters && visible.fleet.mesh(key).is_some() {
            members.insert(key.clone(), MeshWithMembers::fetch(hub, key).await?.members);
        }
    }
    let clusters = all_as_stored::<ManagedCluster>(hub, &documents.clusters).await?;
    let sets = match visible.hidden.clusters {
        true => documents.sets.into_values().collect(),
        false => all_as_stored::<ManagedClusterSet>(hub, &documents.sets).await?,
    };
    let edit = Fleet {
        meshes: entries(&accepted),
        clusters: entries(&clusters),
        sets: entries(&sets),
        bindings: entries(&documents.bindings),
        ..Fleet::default()
    };
    let mut preview = Preview::of(&visible, &edit, &members, documents.skipped, Timestamp::now());
    preview.not_seen.extend((!is_checked).then(|| UNCHECKED.into()));
    for mesh in &accepted {
        let mesh = decode(mesh)?;
        if !preview.skipped.contains(&issuer::name(&mesh)) && issuer::exists(hub, &mesh).await? == Some(false)
        {
            preview.note_missing_issuer(&mesh.key, &issuer::name(&mesh));
        }
    }
    output::show(&preview, format, render::page)?;
    Ok(match args.fail_on {
        FailOn::Change => !preview.differs,
        FailOn::Withdrawal => !preview.may_withdraw,
    }
    .into())
}

/// Also returns whether the hub has checked it.
async fn as_stored(
    hub: &Hub,
    key: &MeshKey,
    stored: Option<Value>,
    file: &Value,
    has_namespace: bool,
) -> Result<(Value, bool)> {
    let mut file = file.clone();
    if let Some(stored) = &stored {
        file["spec"] = applied::spec(stored, &file);
        file["metadata"]["annotations"] = applied::merged(stored, &file, &["metadata", "annotations"]);
    }
    match dry_run::apply(hub, key, stored.is_some(), &file, has_namespace).await {
        Err(error) if dry_run::lacks_the_right(&error) => {
            Ok((applied::mesh(stored, &file, Timestamp::now())?, false))
        }
        answer => Ok((answer?, true)),
    }
}

async fn all_as_stored<K: Resource<DynamicType = ()>>(
    hub: &Hub,
    files: &BTreeMap<String, Value>,
) -> Result<Vec<Value>> {
    let objects = stream::iter(files).map(|(name, file)| object_as_stored::<K>(hub, name, file));
    objects.buffered(READS_AT_ONCE).try_collect().await
}

async fn object_as_stored<K: Resource<DynamicType = ()>>(
    hub: &Hub,
    name: &str,
    file: &Value,
) -> Result<Value> {
    let kind = K::kind(&());
    let stored = match hub.get(&global_path::<K>(name)).await? {
        Seen::Found(stored) => Some(stored),
        Seen::Missing => None,
        Seen::Forbidden => bail!("you may not read {kind} {name}"),
    };
    let mut texts =
        ["labels", "annotations"].into_iter().filter_map(|part| file["metadata"][part].as_object()).flatten();
    if let Some((key, _)) = texts.find(|(_, value)| !value.is_string() && !value.is_null()) {
        bail!("{key} of {kind} {name} is no string; put its value in quotes");
    }
    Ok(applied::object(stored, file, Timestamp::now()))
}
