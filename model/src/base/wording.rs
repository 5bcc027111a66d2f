//! Phrases that many messages share.

use std::fmt::Display;

// A reader's message about a source starts with one of these, and the source's name follows.
pub const ITS_LINK_TO: &str = "its link to";
pub const AWAITING_LINK_TO: &str = "waiting for its link agent to take up the link to";
pub const GATEWAY_OF: &str = "the east-west gateway of";

/// A member is a reader and a source, and the same reasons are said of it in both roles.
pub fn source_named_in(message: &str) -> Option<&str> {
    let rest =
        [ITS_LINK_TO, AWAITING_LINK_TO, GATEWAY_OF].iter().find_map(|start| message.strip_prefix(start))?;
    rest.split_whitespace().next()
}

/// Names the first `shown` of these, as in "a, b and 98 more".
pub fn some_of<T: Display>(names: impl IntoIterator<Item = T>, shown: usize) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(shown).map(|name| name.to_string()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

pub fn counted<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1.into() { "" } else { "s" })
}
