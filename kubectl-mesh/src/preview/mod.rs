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
use crate::hub::{Hub, Seen, cluster_path};
use crate::members::{MeshWithMembers, decode};
use crate::{Answer, issuer, output};
use anyhow::{Context, Result, bail, ensure};
use documents::Documents;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mesh_api::MeshKey;
use mesh_model::members::Fleet;
use serde_json::Value;
use std::collections::BTreeMap;
use view::Preview;

const CLUSTERS_AT_ONCE: usize = 16;
const UNCHECKED: &str = "You may not edit meshes, so the hub has not checked the values in the file.";

pub async fn run(hub: &Hub, args: &PreviewArgs, format: Format) -> Result<Answer> {
    let objects = args.filename.iter().map(|path| files::read(path, args.recursive));
    let documents = Documents::sort(objects.collect::<Result<Vec<_>>>()?.concat(), &hub.namespace)?;
    let namespaces = documents.meshes.keys().map(|key| key.namespace.as_str());
    let namespaces: Vec<_> =
        namespaces.chain(documents.meshes.is_empty().then_some(&*hub.namespace)).collect();
    let visible = VisibleFleet::fetch(hub, &namespaces).await?;
    ensure!(
        !visible.hidden.clusters || (documents.clusters.is_empty() && !documents.meshes.is_empty()),
        "you may not list ManagedClusters and their sets, so a change of those cannot be previewed"
    );

    let (mut accepted, mut members, mut is_checked) = (Vec::new(), BTreeMap::new(), true);
    for (key, file) in &documents.meshes {
        let answer = as_stored(hub, key, file, documents.namespaces.contains(&key.namespace)).await;
        let (mesh, by_the_hub) = answer.with_context(|| format!("the dry run of mesh {key} failed"))?;
        accepted.push(mesh);
        is_checked &= by_the_hub;
        if visible.hidden.clusters && visible.fleet.mesh(key).is_some() {
            members.insert(key.clone(), MeshWithMembers::fetch(hub, key).await?.members);
        }
    }
    let clusters = stream::iter(&documents.clusters).map(|(name, file)| cluster_as_stored(hub, name, file));
    let clusters: Vec<_> = clusters.buffered(CLUSTERS_AT_ONCE).try_collect().await?;
    let edit = Fleet {
        meshes: entries(&accepted),
        clusters: entries(&clusters),
        sets: entries(&documents.sets),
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
async fn as_stored(hub: &Hub, key: &MeshKey, file: &Value, has_namespace: bool) -> Result<(Value, bool)> {
    let (stored, mut file) = (hub.find_mesh(key).await?, file.clone());
    if let Some(stored) = &stored {
        file["spec"] = applied::spec(stored, &file);
    }
    match dry_run::apply(hub, key, stored.as_ref(), &file, has_namespace).await {
        Err(error) if dry_run::lacks_the_right(&error) => {
            Ok((applied::mesh(stored, &file, Timestamp::now())?, false))
        }
        answer => Ok((answer?, true)),
    }
}

async fn cluster_as_stored(hub: &Hub, name: &str, file: &Value) -> Result<Value> {
    let stored = match hub.get(&cluster_path(name)).await? {
        Seen::Found(stored) => Some(stored),
        Seen::Missing => None,
        Seen::Forbidden => bail!("you may not read ManagedCluster {name}"),
    };
    let mut texts =
        ["labels", "annotations"].into_iter().filter_map(|part| file["metadata"][part].as_object()).flatten();
    if let Some((key, _)) = texts.find(|(_, value)| !value.is_string() && !value.is_null()) {
        bail!("{key} of cluster {name} is no string; put its value in quotes");
    }
    Ok(applied::cluster(stored, file, Timestamp::now()))
}
