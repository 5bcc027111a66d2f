//! `why`: walks the way of a call from one cluster to another, up to the first broken step.

mod render;
mod service;
#[cfg(test)]
mod tests;
mod view;

use crate::cli::{Connection, Format, WhyArgs};
use crate::hub::Hub;
use crate::members::MeshWithMembers;
use crate::{Answer, output};
use anyhow::{Context, Result, bail, ensure};
use mesh_api::spec::MultiClusterMesh;
use service::ServiceFacts;
use view::Walk;

pub async fn run(hub: &Hub, connection: &Connection, args: &WhyArgs, format: Format) -> Result<Answer> {
    ensure!(args.from != args.to, "name two clusters, since a call within one needs no link");
    let key = match &args.mesh {
        Some(name) => hub.key(name),
        None => hub.key(&only_mesh(hub).await?),
    };
    let (mesh, service) =
        futures::try_join!(MeshWithMembers::fetch(hub, &key), ServiceFacts::fetch(connection, args))?;
    let walk = Walk::of(&mesh, &args.from, &args.to, service.as_ref());
    output::show(&walk, format, render::page)?;
    Ok(walk.broken_step().is_none().into())
}

async fn only_mesh(hub: &Hub) -> Result<String> {
    let namespace = &hub.namespace;
    let meshes = hub.list::<MultiClusterMesh>(Some(namespace), "").await?;
    let meshes =
        meshes.with_context(|| format!("you may not list the meshes of {namespace}; pass --mesh or -n"))?;
    match &Vec::from_iter(meshes.iter().filter_map(|mesh| mesh["metadata"]["name"].as_str()))[..] {
        [only] => Ok((*only).into()),
        [] => bail!(
            "namespace {namespace} has no mesh; -n chooses another, and `kubectl get mcm -A` lists them"
        ),
        several => bail!("choose one of {} with --mesh", output::some_of(several)),
    }
}
