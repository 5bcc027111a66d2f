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
use anyhow::{Result, ensure};
use service::ServiceFacts;
use view::Walk;

pub async fn run(hub: &Hub, connection: &Connection, args: &WhyArgs, format: Format) -> Result<Answer> {
    ensure!(args.from != args.to, "name two clusters, since a call within one needs no link");
    let key = hub.key(args.mesh.as_deref()).await?;
    let (mesh, service) =
        futures::try_join!(MeshWithMembers::fetch(hub, &key), ServiceFacts::fetch(connection, args))?;
    let walk = Walk::of(&mesh, &args.from, &args.to, service.as_ref());
    output::show(&walk, format, render::page)?;
    Ok(walk.broken_step().is_none().into())
}
