//! A preview as text.

use super::view::{MeshPreview, Outcome, Preview};
use crate::output::{BAD, GOOD, HEADING, NOTICE, PLAIN, Page, some_of};
use anstyle::Style;
use mesh_api::roster::Amount;
use mesh_model::base::wording::counted;
use mesh_model::members::withdrawal::count;
use serde_json::Value;

const CAUSES_SHOWN: usize = 8;

pub fn page(preview: &Preview) -> Page {
    let mut page = Page::default();
    preview.meshes.iter().for_each(|one| mesh(&mut page, one));
    if preview.meshes.is_empty() {
        page.line(HEADING, "No mesh would change");
    }
    if !preview.skipped.is_empty() {
        page.line(PLAIN, format!("Not previewed: {}", some_of(&preview.skipped)));
    }
    page.not_seen(&preview.not_seen);
    page
}

fn mesh(page: &mut Page, mesh: &MeshPreview) {
    let verdict = match (mesh.new, mesh.differs) {
        (true, _) => "would be created",
        (false, true) => "would change",
        (false, false) => "would not change",
    };
    page.line(HEADING, format!("Mesh {} {verdict}", mesh.mesh));
    let shown = |value: &Value| if value.is_null() { "(unset)".into() } else { value.to_string() };
    for field in &mesh.fields {
        page.line(NOTICE, format!("  ~ {}: {} -> {}", field.path, shown(&field.from), shown(&field.to)));
    }
    match &mesh.effect {
        Some(outcome) => lines(outcome).into_iter().for_each(|(style, line)| page.line(style, line)),
        None if mesh.differs => page.line(
            NOTICE,
            "  ? Which clusters would join or leave depends on their labels; ask someone who may list them.",
        ),
        None => {}
    }
}

pub fn lines(outcome: &Outcome) -> Vec<(Style, String)> {
    let mut lines = Vec::new();
    if outcome.added != Amount::default() {
        lines.push((GOOD, format!("  + Adds {}", count(outcome.added))));
    }
    if !outcome.joining.is_empty() {
        lines.push((PLAIN, format!("      joining: {}", some_of(&outcome.joining))));
    }
    if outcome.called_off > 0 {
        lines.push((GOOD, format!("  + Calls off {}", counted(outcome.called_off, "waiting withdrawal"))));
    }
    if !outcome.withdrawals.is_empty() {
        let when =
            if outcome.held { "held until `kubectl mesh confirm`" } else { "after the withdrawal delay" };
        lines.push(match outcome.withdrawn == Amount::default() {
            true => (NOTICE, format!("  > Applies a change, {when}")),
            false => (BAD, format!("  - Withdraws {}, {when}", count(outcome.withdrawn))),
        });
        let causes = outcome.withdrawals.iter().take(CAUSES_SHOWN);
        lines.extend(causes.map(|withdrawal| (PLAIN, format!("      {}", withdrawal.cause))));
        if outcome.withdrawals.len() > CAUSES_SHOWN {
            let more = outcome.withdrawals.len() - CAUSES_SHOWN;
            lines.push((PLAIN, format!("      and {more} more, which -o json lists")));
        }
    }
    lines.extend(outcome.consequences.iter().map(|text| (NOTICE, format!("  > {text}"))));
    if let Some(first) = outcome.excluded.first() {
        let clusters: Vec<_> = outcome.excluded.iter().filter_map(|remark| remark.cluster.as_ref()).collect();
        lines.push((BAD, format!("  ! Cannot have {}", some_of(&clusters))));
        lines.push((PLAIN, format!("      {}: {}", first.reason, first.message)));
    }
    let findings = outcome.findings.iter();
    lines.extend(findings.map(|finding| (NOTICE, format!("  ! {}: {}", finding.reason, finding.message))));
    lines
}
