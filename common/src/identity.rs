//! Which ManagedServiceAccount a member's peers read it with.
//!
//! Revocation replaces it. msa-controller's ledger, in the mesh's status, says which identities a
//! cluster has, and every other controller's record names the identity that it is about.

use crate::{
    api::IdentityRecord,
    controllers::Controller,
    membership::Member,
    names::{MeshKey, ObjectKey},
    ocm::msa::Msa,
    runtime::Pass,
    status::{Finding, Reason},
    watch::{Cache, Entry},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

/// The serial, as a label on a ManagedServiceAccount and as an annotation on a staged Secret.
pub const SERIAL: &str = "mesh.open-cluster-management.io/identity";

/// Numbers a cluster's identities. The first is 0, and each later one is higher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Serial(i64);

impl Serial {
    /// Taken from the clock, so that a name does not come back after the ledger has forgotten a
    /// cluster. An agent that was offline would keep that name's tokens valid.
    pub fn successor(self, now: Timestamp) -> Self {
        Self(now.as_second().max(self.0.saturating_add(1)))
    }

    pub fn is_first(&self) -> bool {
        self.0 == 0
    }

    /// From a label or an annotation.
    pub fn parse(text: Option<&str>) -> Self {
        Self(text.and_then(|text| text.parse().ok()).unwrap_or_default())
    }

    pub fn account_name(self, mesh: &MeshKey) -> String {
        if self.is_first() { mesh.reader_name() } else { format!("{}-{self}", mesh.reader_name()) }
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `None` while msa-controller is off or has not seen the cluster.
pub fn ledger<'a>(pass: &Pass<'a>, member: &Member) -> Option<&'a IdentityRecord> {
    member.status(pass.mesh)?.identity.as_ref().filter(|_| pass.enabled.has(Controller::Msa))
}

/// msa-controller's with this serial, or without it the newest that a user has labelled with the mesh.
pub fn account(
    pass: &Pass,
    member: &Member,
    msas: &Cache<Msa>,
    serial: Option<Serial>,
) -> Result<Arc<Entry<Msa>>, Finding> {
    let mesh = &pass.mesh.key;
    if pass.enabled.has(Controller::Msa) {
        let account =
            serial.and_then(|it| msas.get(&ObjectKey::namespaced(&member.name, it.account_name(mesh))));
        return (account.filter(|account| account.meta.mesh().as_ref() == Some(mesh)))
            .ok_or_else(|| Reason::Pending.because("waiting for its ManagedServiceAccount"));
    }
    (msas.in_namespace(&member.name).into_iter())
        .filter(|account| account.meta.mesh().as_ref() == Some(mesh))
        .max_by_key(|account| account.meta.created)
        .ok_or_else(|| {
            Reason::IdentityMissing.because(
                "msa-controller is off; create a ManagedServiceAccount with this mesh's mesh-name and \
                 mesh-namespace labels",
            )
        })
}
