//! `preview`: what applying a file would do. Nothing is stored.

mod documents;
mod dry_run;
pub mod render;
#[cfg(test)]
mod tests;
pub mod view;

use crate::cli::Format;
use crate::fleet::{VisibleFleet, entries};
use crate::hub::Hub;
use crate::members::MeshWithMembers;
use crate::{Answer, output};
use anyhow::{Context, Result};
use documents::Documents;
use jiff::Timestamp;
use mesh_model::members::Fleet;
use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};
use view::Preview;

pub async fn run(hub: &Hub, files: &[PathBuf], format: Format) -> Result<Answer> {
    let mut objects = Vec::new();
    for file in files {
        let parsed = read(file).and_then(|bytes| documents::parse(&bytes));
        objects.extend(parsed.with_context(|| format!("cannot read {}", file.display()))?);
    }
    let documents = Documents::sort(objects, &hub.namespace)?;
    let namespaces: Vec<_> = documents.meshes.keys().map(|key| key.namespace.as_str()).collect();
    let visible = VisibleFleet::fetch(hub, &namespaces).await?;

    let (mut accepted, mut members) = (Vec::new(), BTreeMap::new());
    for (key, mesh) in &documents.meshes {
        let answer = dry_run::apply(hub, key, mesh, documents.namespaces.contains(&key.namespace)).await;
        accepted.push(answer.with_context(|| format!("the dry run of mesh {key} failed"))?);
        if visible.hidden.clusters && visible.fleet.mesh(key).is_some() {
            members.insert(key.clone(), MeshWithMembers::fetch(hub, key).await?.members);
        }
    }
    let edit = Fleet {
        meshes: entries(&accepted),
        sets: entries(&documents.sets),
        bindings: entries(&documents.bindings),
        ..Fleet::default()
    };
    let preview = Preview::of(&visible, &edit, &members, documents.skipped, Timestamp::now());
    output::show(&preview, format, render::page)?;
    Ok((!preview.differs).into())
}

fn read(file: &Path) -> Result<Vec<u8>> {
    if file != Path::new("-") {
        return Ok(std::fs::read(file)?);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}
