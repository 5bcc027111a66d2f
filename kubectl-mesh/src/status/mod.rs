//! `status`: once, whenever it changes, or when the mesh is ready.

mod render;
#[cfg(test)]
mod tests;
mod view;

use crate::Answer;
use crate::cli::{Format, StatusArgs};
use crate::controllers::Installation;
use crate::hub::Hub;
use crate::members::MeshWithMembers;
use crate::output::{self, PLAIN, Page};
use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mesh_api::MeshKey;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use view::Status;

/// A Lease that runs out causes no event, so a watch of the objects would miss a dead controller.
const POLL: Duration = Duration::from_secs(2);
const MESHES_AT_ONCE: usize = 8;

pub async fn run(hub: &Hub, args: &StatusArgs, format: Format) -> Result<Answer> {
    if args.all_namespaces {
        return show_all(hub, format).await;
    }
    let key = hub.key(args.mesh.as_deref()).await?;
    let mut status = fetch(hub, &key).await?;
    if args.wait && timeout(args.timeout, wait(hub, &key, &mut status)).await.is_err() {
        output::note(output::BAD, format!("Not ready after {:?}", args.timeout));
    }
    while output::show(&status, format, render::page)? && args.watch {
        status = next(hub, &key, &status).await;
        if format == Format::Text {
            output::write(&format!("\n--- {:.0}\n", Timestamp::now()))?;
        }
    }
    Ok(status.ready.into())
}

async fn show_all(hub: &Hub, format: Format) -> Result<Answer> {
    let (keys, installation) = futures::try_join!(hub.mesh_keys(None), Installation::fetch(hub))?;
    let keys = keys.context("you may not list the meshes of all namespaces; pass -n instead")?;
    ensure!(!keys.is_empty(), "the hub has no mesh");
    let meshes = stream::iter(&keys).map(|key| MeshWithMembers::fetch(hub, key)).buffered(MESHES_AT_ONCE);
    let all: Vec<_> =
        meshes.map_ok(|mesh| Status::of(&mesh, &installation, Timestamp::now())).try_collect().await?;
    output::show(&all, format, |all| Page::joined(all.iter().map(render::page)))?;
    Ok(all.iter().all(|status| status.ready).into())
}

async fn fetch(hub: &Hub, key: &MeshKey) -> Result<Status> {
    let (mesh, installation) =
        futures::try_join!(MeshWithMembers::fetch(hub, key), Installation::fetch(hub))?;
    Ok(Status::of(&mesh, &installation, Timestamp::now()))
}

async fn wait(hub: &Hub, mesh: &MeshKey, status: &mut Status) {
    let mut said = String::new();
    while !status.ready {
        let progress = render::progress(status);
        if progress != said {
            output::note(PLAIN, &progress);
            said = progress;
        }
        *status = next(hub, mesh, status).await;
    }
}

/// The next status that differs. The hub has answered before, so a failure is reported and outlasted.
async fn next(hub: &Hub, mesh: &MeshKey, last: &Status) -> Status {
    let mut has_failed = false;
    loop {
        sleep(POLL).await;
        match fetch(hub, mesh).await {
            Ok(status) if status != *last || has_failed => return status,
            Ok(_) => {}
            Err(_) if has_failed => {}
            Err(error) => {
                output::complain(&error.context("trying again"));
                has_failed = true;
            }
        }
    }
}
