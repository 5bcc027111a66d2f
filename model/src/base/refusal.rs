//! Why a write was refused, in words that are safe to show.
//!
//! An API server, a webhook or a work agent may quote the object in its message. Where the object holds a credential,
//! the message is only searched for known phrases, field paths and the name of a policy.

use mesh_api::Reason;
use mesh_api::names::is_dns_subdomain;
use std::fmt;

const MAX_MESSAGE: usize = 1024;
const MAX_FIELDS: usize = 3;

/// How much of a refusal may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disclosure {
    Full,
    /// The object holds a credential.
    Redacted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub cause: RefusalKind,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum RefusalKind {
    #[strum(to_string = "its namespace is being deleted")]
    NamespaceTerminating,
    #[strum(to_string = "its namespace does not exist")]
    NamespaceMissing,
    #[strum(to_string = "a ResourceQuota is used up")]
    Quota,
    #[strum(to_string = "an admission policy or webhook denied it")]
    Admission,
    #[strum(to_string = "an admission webhook does not answer")]
    WebhookDown,
    #[strum(to_string = "RBAC forbids it")]
    Forbidden,
    #[strum(to_string = "its kind is not installed")]
    UnknownKind,
    #[strum(to_string = "it is too large")]
    TooLarge,
    #[strum(to_string = "it is invalid")]
    Invalid,
    #[strum(to_string = "its CRD lacks a field")]
    UnknownField,
    #[strum(
        to_string = "the hub needs OCM 1.0 (ACM 2.15) or later for spec.operator; upgrade it, or remove that"
    )]
    NoConditionRules,
    #[strum(to_string = "the hub needs OCM 0.14 (ACM 2.11) or later; upgrade it")]
    NoReadOnly,
    #[strum(to_string = "it changed meanwhile")]
    Conflict,
    #[strum(to_string = "the hub is overloaded")]
    Overloaded,
    #[strum(to_string = "the cause is not shown, since it may quote a credential")]
    Other,
}

/// The first row whose phrases are all in a message gives its cause. Admission comes first, since the rest
/// of its message is the policy's to write.
const PHRASES: &[(&[&str], RefusalKind)] = &[
    (&["denied request"], RefusalKind::Admission),
    (&["denied the request"], RefusalKind::Admission),
    (&["failed calling webhook"], RefusalKind::WebhookDown),
    (&["because it is being terminated"], RefusalKind::NamespaceTerminating),
    (&["namespaces \"", "not found"], RefusalKind::NamespaceMissing),
    (&["exceeded quota"], RefusalKind::Quota),
    (&["is forbidden"], RefusalKind::Forbidden),
    (&["doesn't have a resource type"], RefusalKind::UnknownKind),
    (&["could not find the requested resource"], RefusalKind::UnknownKind),
    (&["too large"], RefusalKind::TooLarge),
    (&["has been modified"], RefusalKind::Conflict),
    (&["Precondition failed"], RefusalKind::Conflict),
    (&["uid mismatch"], RefusalKind::Conflict),
    (&["conditionRules: field not declared in schema"], RefusalKind::NoConditionRules),
    (&["updateStrategy.type: Unsupported value: \"ReadOnly\""], RefusalKind::NoReadOnly),
    (&["field not declared in schema"], RefusalKind::UnknownField),
    (&["is invalid"], RefusalKind::Invalid),
    (&["Too many requests"], RefusalKind::Overloaded),
];

/// What Kubernetes writes after the path of a field that it refuses.
const FIELD_ERRORS: &[&str] = &[
    ": Invalid value",
    ": Required value",
    ": Unsupported value",
    ": Duplicate value",
    ": Forbidden",
    ": Too long",
    ": Too many",
    ": field not declared in schema",
];

impl RefusalKind {
    fn of(message: &str) -> Self {
        let row = PHRASES.iter().find(|(phrases, _)| phrases.iter().all(|phrase| message.contains(phrase)));
        row.map_or(Self::Other, |(_, cause)| *cause)
    }
}

impl Refusal {
    pub fn new(message: &str, disclosure: Disclosure) -> Self {
        let cause = RefusalKind::of(message);
        // Whoever refuses an object can also quote another one.
        let disclosure = if has_encoded_data(message) { Disclosure::Redacted } else { disclosure };
        let text = match (cause, disclosure) {
            (RefusalKind::NoConditionRules | RefusalKind::NoReadOnly | RefusalKind::Overloaded, _) => {
                cause.to_string()
            }
            (_, Disclosure::Full) => shorten(message, MAX_MESSAGE).replace(char::is_control, " "),
            (RefusalKind::Admission | RefusalKind::WebhookDown, Disclosure::Redacted) => {
                match policy_name(message) {
                    Some(name) => format!("{cause}: {name}"),
                    None => cause.to_string(),
                }
            }
            (_, Disclosure::Redacted) => match field_paths(message).as_slice() {
                [] => cause.to_string(),
                paths => format!("{cause}: {}", paths.join(", ")),
            },
        };
        Self { cause, text }
    }

    /// A failure that we describe ourselves.
    pub fn own(text: impl Into<String>) -> Self {
        Self { cause: RefusalKind::Other, text: text.into() }
    }

    /// A refusal by the API server, or by a proxy in front of it.
    pub fn with_code(code: u16, message: &str, disclosure: Disclosure) -> Self {
        let refusal = match code {
            429 => Self { cause: RefusalKind::Overloaded, text: RefusalKind::Overloaded.to_string() },
            _ => Self::new(message, disclosure),
        };
        Self { text: format!("{refusal} (HTTP {code})"), ..refusal }
    }

    /// The text in at most `max_bytes` and in quotes, without the words that only name the object.
    pub fn quoted(&self, max_bytes: usize) -> String {
        let text = self.text.trim_start_matches("Failed to apply manifest: ");
        let pod_refusal = text.strip_prefix("pods \"").and_then(|rest| rest.split_once("\" is forbidden: "));
        quote(pod_refusal.map_or(text, |(_, reason)| reason), max_bytes)
    }

    /// The reason to report when the hub refused one of our writes so.
    pub fn reason(&self) -> Reason {
        match self.cause {
            RefusalKind::NoConditionRules | RefusalKind::NoReadOnly => Reason::OcmTooOld,
            _ => Reason::WriteFailed,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// For a cluster's own words. Backticks mark our commands, so its words have none, and cannot end their quotes.
pub fn quote(text: &str, max_bytes: usize) -> String {
    let text = shorten(text, max_bytes).replace(['"', '`'], "'").replace(char::is_control, " ");
    format!("\"{text}\"")
}

/// Cuts in the middle. A refusal begins with who refused, and ends with why.
fn shorten(text: &str, max_bytes: usize) -> String {
    const GAP: &str = " ... ";
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(max_bytes / 4)];
    let tail_bytes = max_bytes.saturating_sub(head.len() + GAP.len());
    format!("{head}{GAP}{}", &text[text.ceil_char_boundary(text.len() - tail_bytes)..])
}

/// Whether the message has a run of base64 as long as a line of PEM. Names are in lower case, and fields are shorter.
fn has_encoded_data(message: &str) -> bool {
    let mut runs = message.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/-_".contains(letter));
    runs.any(|run| run.len() >= 64 && run.contains(|letter: char| letter.is_ascii_uppercase()))
}

/// The API server names the webhook or policy before it passes their message on, so the first name counts.
fn policy_name(message: &str) -> Option<&str> {
    let starts = ["webhook \"", "ValidatingAdmissionPolicy '"]
        .into_iter()
        .filter_map(|opening| Some(message.find(opening)? + opening.len()));
    let name = message[starts.min()?..].split(['"', '\'']).next()?;
    is_dns_subdomain(name).then_some(name)
}

fn field_paths(message: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for (end, _) in FIELD_ERRORS.iter().flat_map(|error| message.match_indices(error)) {
        let word = message[..end].rsplit(char::is_whitespace).next().unwrap_or_default();
        let path = word.trim_start_matches(['[', '.']);
        if is_field_path(path) && !paths.contains(&path) && paths.len() < MAX_FIELDS {
            paths.push(path);
        }
    }
    paths
}

/// The check is so strict that no token, key or base64 of one passes for a path.
fn is_field_path(text: &str) -> bool {
    let mut names = text.split(['.', '[', ']']);
    let is_name = |name: &str| {
        name.len() <= 40 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    text.len() <= 160
        && matches!(names.next(), Some("metadata" | "spec" | "data" | "type" | "immutable"))
        && names.all(is_name)
}

#[cfg(test)]
mod tests;
