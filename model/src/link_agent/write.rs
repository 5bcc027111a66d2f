//! The writes to Secrets that the link agent can ask for.

use super::{inventory::SecretEntry, secrets::Data};
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::OwnerReference};

/// A write to an existing Secret is refused if that has changed since it was read.
#[derive(Clone)]
pub enum Write {
    Create(Secret),
    /// A dry run comes before a deletion that only this creation makes good, which admission may refuse.
    DryRun(Secret),
    Update(SecretEntry, Secret),
    /// Sets these keys and these owners, and leaves all else as it is.
    Amend(SecretEntry, Option<Data>, Vec<OwnerReference>),
    Delete(SecretEntry),
    AddIstioLabel(SecretEntry),
    RemoveIstioLabel(SecretEntry),
}

/// Writes that are made in order, up to the first that fails.
pub type Sequence = Vec<Write>;

/// Deletes the Secrets, and goes on with `next` only if they will be gone at once. istiod still reads one that a
/// finalizer keeps.
pub fn delete_then<'a>(secrets: impl IntoIterator<Item = &'a SecretEntry>, next: Option<Write>) -> Sequence {
    let mut sequence = Sequence::new();
    let mut one_lingers = false;
    for secret in secrets {
        one_lingers |= secret.meta.deleting || secret.meta.has_finalizers;
        if !secret.meta.deleting {
            sequence.push(Write::Delete(secret.clone()));
        }
    }
    if !one_lingers {
        sequence.extend(next);
    }
    sequence
}
