//! Which ManagedServiceAccount a member's peers read it with.

use crate::{
    controllers::Controller,
    membership::Member,
    names::ObjectKey,
    ocm::msa::Msa,
    runtime::Pass,
    status::{Finding, Reason},
    watch::{Cache, Entry},
};
use std::sync::Arc;

/// msa-controller's own, or else the newest that a user has labelled with the mesh.
pub fn account(pass: &Pass, member: &Member, msas: &Cache<Msa>) -> Result<Arc<Entry<Msa>>, Finding> {
    let mesh = &pass.mesh.key;
    if pass.enabled.has(Controller::Msa) {
        let account = msas.get(&ObjectKey::namespaced(&member.name, mesh.reader_name()));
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
