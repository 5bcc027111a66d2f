//! The steps as a table.

use super::view::{Outcome, Walk};
use crate::output::{BAD, GOOD, NOTICE, PLAIN, Page};

pub fn page(walk: &Walk) -> Page {
    let Walk { mesh, from, to, .. } = walk;
    let mut page = Page::default();
    match walk.broken_step() {
        Some(step) => page.line(BAD, format!("Calls from {from} to {to} in {mesh} fail at: {}", step.name)),
        None => page.line(GOOD, format!("No broken step was found from {from} to {to} in {mesh}")),
    }
    page.line(PLAIN, "");
    let rows = walk.steps.iter().map(|step| {
        let (style, word, message) = match &step.outcome {
            Outcome::Ok(message) => (GOOD, "ok", message),
            Outcome::Unknown(message) => (NOTICE, "unknown", message),
            Outcome::Broken(message) => (BAD, "BROKEN", message),
        };
        (style, [word.into(), step.name.into(), message.clone()])
    });
    page.table(&rows.collect::<Vec<_>>());
    page.not_seen(walk.not_seen);
    page
}
