//! The writes to Secrets that the link agent can ask for.

use super::{inventory::SecretEntry, secrets::Data};
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::OwnerReference};
use mesh_api::labels::Labels;
use serde_json::{Value, json};

/// A write to an existing Secret is refused if that has changed since it was read.
#[derive(Clone)]
pub enum Write {
    Create(Secret),
    /// A dry run comes before a deletion that only this creation makes good, which admission may refuse.
    DryRun(Secret),
    Update(SecretEntry, Secret),
    Amend(SecretEntry, Amendment),
    Delete(SecretEntry),
    /// Sets Istio's label to true, so that istiod reads the Secret.
    SwitchOn(SecretEntry),
    /// Sets that label to false. To istiod the Secret is then gone.
    SwitchOff(SecretEntry),
}

/// Sets these keys, annotations and owners, and leaves all else as it is.
#[derive(Clone, Default)]
pub struct Amendment {
    pub data: Data,
    pub annotations: Labels,
    pub owners: Vec<OwnerReference>,
}

impl Amendment {
    pub fn of_owners(owners: Vec<OwnerReference>) -> Self {
        Self { owners, ..Self::default() }
    }

    /// As a JSON merge patch.
    pub fn to_patch(&self) -> Value {
        json!({"metadata": {"annotations": self.annotations, "ownerReferences": self.owners}, "data": self.data})
    }
}

/// Writes that are made in order, up to the first that fails.
pub type Sequence = Vec<Write>;

/// Deletes the Secrets, and goes on with `next` only if they will be gone at once. istiod still reads one that a
/// finalizer keeps.
pub fn delete_then<'a>(
    secrets: impl IntoIterator<Item = &'a SecretEntry>,
    next: impl IntoIterator<Item = Write>,
) -> Sequence {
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
