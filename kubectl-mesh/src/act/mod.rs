//! The commands that write. Each sets one annotation or label, after showing what follows from it.

mod plan;
#[cfg(test)]
mod tests;

use crate::Answer;
use crate::cli::{Action, Format, OnCluster};
use crate::fleet::VisibleFleet;
use crate::hub::{Hub, MERGE_PATCH, Seen};
use crate::members::decode;
use crate::output::{self, GOOD, HEADING, NOTICE, PLAIN, Page};
use anyhow::{Result, bail, ensure};
use http::Method;
use jiff::Timestamp;
use plan::Plan;
use serde::Serialize;
use std::io::{IsTerminal, stdin};

#[derive(Serialize)]
struct Output {
    #[serde(flatten)]
    plan: Plan,
    written: bool,
}

pub async fn run(hub: &Hub, action: &Action, format: Format) -> Result<Answer> {
    let mesh = async |name: &str| decode(&hub.mesh(&hub.key(name)).await?);
    let (plan, is_agreed) = match action {
        Action::Confirm { on, id } => (plan::confirm(&mesh(&on.mesh).await?, id.as_deref())?, on.yes),
        Action::Revoke(on) => (plan::revoke(&mesh(&on.mesh).await?, Timestamp::now())?, on.yes),
        Action::AcceptRoot { on, fingerprint } => {
            (plan::accept_root(&mesh(&on.mesh).await?, fingerprint)?, on.yes)
        }
        Action::Drain(on) => (drain(hub, on, true).await?, on.yes),
        Action::Undrain(on) => (drain(hub, on, false).await?, on.yes),
    };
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

async fn drain(hub: &Hub, on: &OnCluster, is_drained: bool) -> Result<Plan> {
    let name = &on.cluster;
    let cluster = match hub.get(&plan::cluster_path(name)).await? {
        Seen::Found(cluster) => cluster,
        Seen::Missing => bail!("there is no ManagedCluster {name}"),
        Seen::Forbidden => {
            bail!("you may not read ManagedCluster {name}; a drain is a label on it, so ask a hub admin")
        }
    };
    let visible = VisibleFleet::fetch(hub, &[&hub.namespace]).await?;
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
    if report.written {
        page.line(GOOD, "Requested. `kubectl mesh status` shows the progress.");
    } else {
        page.line(NOTICE, "Nothing was changed.");
    }
    page
}
