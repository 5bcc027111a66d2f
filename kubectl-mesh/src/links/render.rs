//! Links as a table, and as a Graphviz drawing.

use super::view::{LinkRow, Links, State};
use crate::output::{BAD, GOOD, HEADING, NOTICE, PLAIN, Page, some_of};
use anstyle::Style;

pub fn page(links: &Links) -> Page {
    let Links { mesh, working, failing, unknown, .. } = links;
    let mut page = Page::default();
    let whose = links.cluster.map(|cluster| format!("{cluster} in ")).unwrap_or_default();
    let style = if *failing > 0 { BAD } else { GOOD };
    page.line(
        style,
        format!("Links of {whose}{mesh}: {working} working, {failing} failing, {unknown} unknown"),
    );
    page.line(PLAIN, "");
    match links.cluster {
        Some(_) => each_link(&mut page, links),
        None => each_reader(&mut page, links),
    }
    if *failing > 0 {
        page.line(PLAIN, "");
        page.line(PLAIN, "`kubectl mesh status` has the fixes.");
    }
    page.not_seen(links.not_seen);
    page
}

fn each_link(page: &mut Page, links: &Links) {
    let mut rows = vec![(HEADING, ["READER", "SOURCE", "STATE"].map(String::from))];
    rows.extend(links.links.iter().map(|link| {
        let state = match link.state {
            State::Failing(_) => format!("failing ({})", word(link.state)),
            state => word(state).into(),
        };
        (style(link.state), [link.reader.to_string(), link.source.to_string(), state])
    }));
    page.table(&rows);
}

fn each_reader(page: &mut Page, links: &Links) {
    let mut rows = vec![(HEADING, ["READER", "WORKING", "READS", "FAILING"].map(String::from))];
    for reader in &links.clusters {
        let start = links.links.partition_point(|link| link.reader < *reader);
        let own = links.links[start..].iter().take_while(|link| link.reader == *reader);
        let own: Vec<&LinkRow> = own.filter(|link| link.state != State::Drained).collect();
        let sources: Vec<_> = own.iter().map(|link| link.source).collect();
        let failing = own.iter().filter(|link| matches!(link.state, State::Failing(_)));
        let failing: Vec<_> = failing.map(|link| format!("{} ({})", link.source, word(link.state))).collect();
        let working = match own.iter().any(|link| link.state == State::Unknown) {
            true => "?".into(),
            false => (own.len() - failing.len()).to_string(),
        };
        let row =
            [reader.to_string(), format!("{working}/{}", own.len()), some_of(&sources), some_of(&failing)];
        rows.push((if failing.is_empty() { PLAIN } else { BAD }, row));
    }
    page.table(&rows);
}

/// An arrow goes from the reader to its source, as calls do.
pub fn dot(links: &Links) -> Page {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let mut page = Page::default();
    page.line(PLAIN, format!("digraph {} {{", quoted(&links.mesh)));
    links.clusters.iter().for_each(|cluster| page.line(PLAIN, format!("  {};", quoted(cluster))));
    for link in &links.links {
        let attributes = match link.state {
            State::Working => String::new(),
            State::Failing(_) => format!(" [color=red, label={}]", quoted(word(link.state))),
            State::Unknown => " [style=dashed]".into(),
            State::Drained => " [style=dotted, label=\"drained\"]".into(),
        };
        page.line(PLAIN, format!("  {} -> {}{attributes};", quoted(link.reader), quoted(link.source)));
    }
    page.line(PLAIN, "}");
    page
}

fn word(state: State) -> &'static str {
    match state {
        State::Working => "working",
        State::Failing(cause) => cause.into(),
        State::Unknown => "unknown",
        State::Drained => "drained",
    }
}

fn style(state: State) -> Style {
    match state {
        State::Working => PLAIN,
        State::Failing(_) => BAD,
        State::Unknown | State::Drained => NOTICE,
    }
}
