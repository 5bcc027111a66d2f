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
use crate::output::{self, PLAIN};
use anyhow::Result;
use jiff::Timestamp;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use view::Status;

/// A Lease that runs out causes no event, so a watch of the objects would miss a dead controller.
const POLL: Duration = Duration::from_secs(2);

pub async fn run(hub: &Hub, args: &StatusArgs, format: Format) -> Result<Answer> {
    let mut status = fetch(hub, &args.mesh).await?;
    if args.wait && timeout(args.timeout, wait(hub, &args.mesh, &mut status)).await.is_err() {
        output::note(output::BAD, format!("Not ready after {:?}", args.timeout));
    }
    while output::show(&status, format, render::page)? && args.watch {
        status = next(hub, &args.mesh, &status).await;
        if format == Format::Text {
            output::write(&format!("\n--- {:.0}\n", Timestamp::now()))?;
        }
    }
    Ok(status.ready.into())
}

async fn fetch(hub: &Hub, mesh: &str) -> Result<Status> {
    let key = hub.key(mesh);
    let (mesh, installation) =
        futures::try_join!(MeshWithMembers::fetch(hub, &key), Installation::fetch(hub))?;
    Ok(Status::of(&mesh, &installation, Timestamp::now()))
}

async fn wait(hub: &Hub, mesh: &str, status: &mut Status) {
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
async fn next(hub: &Hub, mesh: &str, last: &Status) -> Status {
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
