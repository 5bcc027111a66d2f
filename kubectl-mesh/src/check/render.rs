//! The checks as a table.

use super::view::{Checks, Outcome};
use crate::output::{BAD, GOOD, NOTICE, PLAIN, Page, some_of};

pub fn page(checks: &Checks) -> Page {
    let mut rows = Vec::new();
    for check in &checks.checks {
        let (style, word) = match check.result {
            Outcome::Ok => (GOOD, "ok"),
            Outcome::Note => (PLAIN, "note"),
            Outcome::Unknown => (NOTICE, "unknown"),
            Outcome::Missing => (BAD, "MISSING"),
        };
        match check.affected.first() {
            None => rows.push((style, [word.into(), check.name.into(), check.message.clone()])),
            Some(first) => {
                rows.push((style, [word.into(), check.name.into(), some_of(&check.affected)]));
                rows.push((PLAIN, [String::new(), String::new(), format!("{first}: {}", check.message)]));
            }
        }
    }
    let mut page = Page::default();
    page.table(&rows);
    page
}
