//! A status as text. No message is wrapped, since a broken line would spoil the command in it.

use super::view::{ControllerState, Level, Problem, Status};
use crate::controllers::Liveness;
use crate::output::{BAD, GOOD, NOTICE, PLAIN, Page, some_of};
use mesh_model::base::wording::counted;

pub fn page(status: &Status) -> Page {
    let mut page = Page::default();
    page.line(if status.ready { GOOD } else { BAD }, headline(status));
    if !status.current {
        let generation = status.generation;
        page.line(
            NOTICE,
            format!("The status is stale: nothing has been reported on generation {generation}."),
        );
    }
    controllers(&mut page, status);
    if !status.drained.is_empty() {
        page.line(NOTICE, format!("Drained: {}", some_of(&status.drained)));
    }
    for (level, heading, style) in [
        (Level::Fault, "Needs a fix", BAD),
        (Level::Waiting, "Waiting", NOTICE),
        (Level::Warning, "Warnings", NOTICE),
    ] {
        let causes = status.causes.iter().filter(|cause| cause.level == level);
        for (index, cause) in causes.enumerate() {
            if index == 0 {
                page.heading(heading);
            }
            page.line(style, format!("  {}", title(cause)));
            match &cause.example {
                Some(cluster) => page.line(PLAIN, format!("    {cluster}: {}", cause.message)),
                None if cause.message.is_empty() => {}
                None => page.line(PLAIN, format!("    {}", cause.message)),
            }
        }
    }
    in_progress(&mut page, status);
    page.not_seen(&status.not_seen);
    page
}

/// One line, for someone who waits.
pub fn progress(status: &Status) -> String {
    let blocking = status.causes.iter().filter(|cause| cause.level != Level::Warning);
    let mut parts: Vec<_> = blocking
        .map(|cause| match cause.clusters.len() {
            0 => cause.reason.clone(),
            clusters => format!("{clusters} {}", cause.reason),
        })
        .collect();
    let late = status.controllers.iter().filter(|one| !one.current || one.liveness == Liveness::Down);
    parts.extend(late.map(|controller| format!("waiting for {}", controller.name)));
    format!("{}/{} clusters ready; {}", status.ready_clusters, status.clusters, parts.join(", "))
}

fn headline(status: &Status) -> String {
    let Status { namespace, name, ready_clusters, clusters, .. } = status;
    let verdict = if status.ready { "ready" } else { "not ready" };
    format!(
        "Mesh {namespace}/{name} is {verdict}: {ready_clusters} of {} ready",
        counted(*clusters, "cluster")
    )
}

fn title(cause: &Problem) -> String {
    let failure = cause.failure.map(|failure| format!(" ({})", <&str>::from(failure))).unwrap_or_default();
    match cause.clusters.len() {
        0 => cause.reason.clone(),
        number => {
            format!(
                "{}{failure} on {}: {}",
                cause.reason,
                counted(number, "cluster"),
                some_of(&cause.clusters)
            )
        }
    }
}

fn controllers(page: &mut Page, status: &Status) {
    let names = |applies: fn(&ControllerState) -> bool| {
        let chosen = status.controllers.iter().filter(|controller| applies(controller));
        chosen.map(|controller| controller.name).collect::<Vec<_>>().join(", ")
    };
    let down = names(|controller| controller.liveness == Liveness::Down);
    if !down.is_empty() {
        page.line(BAD, format!("Down, so what follows may be out of date: {down}"));
        page.line(PLAIN, format!("  See `kubectl -n {} get pods`", status.controller_namespace));
    }
    let behind = names(|controller| !controller.current && controller.liveness != Liveness::Down);
    if !behind.is_empty() {
        page.line(NOTICE, format!("No report on generation {} yet from: {behind}", status.generation));
    }
    if status.controllers.iter().all(|controller| controller.liveness == Liveness::Running) {
        page.line(PLAIN, format!("Running: {}", counted(status.controllers.len(), "controller")));
    }
}

fn in_progress(page: &mut Page, status: &Status) {
    if !status.in_progress.is_empty() {
        page.heading("In progress");
    }
    for process in &status.in_progress {
        let waits = match process.waits_for.as_slice() {
            [] => String::new(),
            clusters => format!(", waits for {}", some_of(clusters)),
        };
        page.line(NOTICE, format!("  {} ({}){waits}", process.condition, process.reason));
        page.line(PLAIN, format!("    {}", process.message));
    }
}
