//! The commands that write. Each sets one annotation or label, after showing what follows from it.

mod plan;
#[cfg(test)]
mod tests;

use crate::Answer;
use crate::cli::{Action, Format, OnCluster};
use crate::controllers::{Installation, Liveness};
use crate::fleet::VisibleFleet;
use crate::hub::{Hub, MERGE_PATCH, Seen, global_path};
use crate::members::decode;
use crate::output::{self, GOOD, HEADING, NOTICE, PLAIN, Page};
use anyhow::{Result, bail, ensure};
use http::Method;
use jiff::Timestamp;
use mesh_api::Controller;
use mesh_api::ocm::cluster::ManagedCluster;
use mesh_model::base::Mesh;
use plan::Plan;
use serde::Serialize;
use std::io::{IsTerminal, stdin};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const STATUS_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize)]
struct Output {
    #[serde(flatten)]
    plan: Plan,
    written: bool,
}

pub async fn run(hub: &Hub, action: &Action, format: Format) -> Result<Answer> {
    let mesh = async |name: &Option<String>| decode(&hub.mesh(&hub.key(name.as_deref()).await?).await?);
    let (mut plan, is_agreed) = match action {
        Action::Confirm { on, id } => {
            (plan::confirm(&with_its_withdrawal(hub, on.mesh.as_deref()).await?, id.as_deref())?, on.yes)
        }
        Action::Revoke(on) => (plan::revoke(&mesh(&on.mesh).await?, Timestamp::now())?, on.yes),
        Action::AcceptRoot { on, fingerprint } => {
            (plan::accept_root(&mesh(&on.mesh).await?, fingerprint, Timestamp::now())?, on.yes)
        }
        Action::Drain(on) => (drain(hub, on, true).await?, on.yes),
        Action::Undrain(on) => (drain(hub, on, false).await?, on.yes),
    };
    if plan.write.is_some() {
        plan.down = down(&Installation::fetch(hub).await?, &plan.meshes, Timestamp::now());
    }
    if format == Format::Text {
        page(&plan).print()?;
    } else if !is_agreed && plan.write.is_some() {
        page(&plan).print_to_stderr();
    }
    let mut written = false;
    if let Some(write) = &plan.write
        && (is_agreed || ask()?)
    {
        hub.send(Method::PATCH, &write.path, MERGE_PATCH, Some(&write.patch)).await?;
        written = true;
    }
    let is_declined = plan.write.is_some() && !written;
    output::show(&Output { plan, written }, format, ending)?;
    Ok((!is_declined).into())
}

/// Just after an edit, the status does not show its withdrawal yet.
async fn with_its_withdrawal(hub: &Hub, name: Option<&str>) -> Result<Mesh> {
    let (key, began) = (hub.key(name).await?, Instant::now());
    loop {
        let (mesh, visible) =
            (decode(&hub.mesh(&key).await?)?, VisibleFleet::fetch(hub, &[&key.namespace], []).await?);
        if plan::shows_its_withdrawal(&mesh, &visible, Timestamp::now()) {
            return Ok(mesh);
        }
        ensure!(
            began.elapsed() < STATUS_TIMEOUT,
            "the status of mesh {key} does not show the last edit yet; see `kubectl mesh status`, and try again"
        );
        sleep(STATUS_TIMEOUT / 40).await;
    }
}

/// The names of the controllers that should run and do not.
fn down(installation: &Installation, meshes: &[Mesh], now: Timestamp) -> Vec<&'static str> {
    let is_down = |controller: &Controller| {
        installation.liveness(*controller, now) == Liveness::Down
            && !installation.is_switched_off(*controller, meshes)
    };
    Controller::ALL.into_iter().filter(is_down).map(Controller::name).collect()
}

async fn drain(hub: &Hub, on: &OnCluster, is_drained: bool) -> Result<Plan> {
    let name = &on.cluster;
    let cluster = match hub.get(&global_path::<ManagedCluster>(name)).await? {
        Seen::Found(cluster) => cluster,
        Seen::Missing => bail!("there is no ManagedCluster {name}"),
        Seen::Forbidden => {
            bail!("you may not read ManagedCluster {name}; a drain is a label on it, so ask a hub admin")
        }
    };
    let visible = VisibleFleet::fetch(hub, &[&hub.namespace], []).await?;
    Ok(plan::drain(&visible, name, cluster, is_drained, Timestamp::now()))
}

fn ask() -> Result<bool> {
    ensure!(stdin().is_terminal(), "nothing was changed, since there is no terminal to ask on; pass --yes");
    output::note(HEADING, "Go ahead? [y/N]");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn page(plan: &Plan) -> Page {
    let mut page = Page::default();
    page.line(HEADING, &plan.summary);
    plan.consequences.iter().for_each(|line| page.line(PLAIN, format!("  {line}")));
    page.not_seen(&plan.not_seen);
    page
}

fn ending(report: &Output) -> Page {
    let mut page = Page::default();
    if report.written && !report.plan.down.is_empty() {
        page.line(
            NOTICE,
            format!(
                "Written, but it may have no effect while these are down: {}.",
                report.plan.down.join(", ")
            ),
        );
    } else if report.written {
        page.line(GOOD, "Requested. `kubectl mesh status` shows the progress.");
    } else {
        page.line(NOTICE, "Nothing was changed.");
    }
    page
}
