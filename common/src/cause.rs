//! Why a write was refused, in our own words.
//!
//! An API server, a webhook or an agent may quote the object in its message, and our objects hold
//! credentials. So such a message is only matched against known phrases, never passed on.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Cause {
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
    #[strum(to_string = "it changed meanwhile")]
    Conflict,
    #[strum(to_string = "the cause is not shown, since it may quote a credential")]
    Other,
}

impl Cause {
    pub fn of(message: &str) -> Self {
        let has = |phrase| message.contains(phrase);
        if has("because it is being terminated") {
            Self::NamespaceTerminating
        } else if has("namespaces \"") && has("not found") {
            Self::NamespaceMissing
        } else if has("exceeded quota") {
            Self::Quota
        } else if has("denied request") || has("denied the request") {
            Self::Admission
        } else if has("failed calling webhook") {
            Self::WebhookDown
        } else if has("is forbidden") {
            Self::Forbidden
        } else if has("doesn't have a resource type") || has("could not find the requested resource") {
            Self::UnknownKind
        } else if has("too large") {
            Self::TooLarge
        } else if has("has been modified") || has("Precondition failed") || has("uid mismatch") {
            Self::Conflict
        } else if has("is invalid") {
            Self::Invalid
        } else {
            Self::Other
        }
    }
}
