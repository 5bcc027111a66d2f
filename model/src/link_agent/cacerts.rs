//! Keeps the Secret `cacerts` equal to the CA that the hub has sent.
//!
//! Only a `cacerts` with the mesh's `owner` label is changed, in the version that was read, so a user's own is safe.
//! While no istiod uses ours, the hub's Secret owns it, and withdrawing that Secret deletes both.

use super::{
    inventory::{Inventory, SecretEntry},
    local_ca::roots_in,
    write::Write,
};
use crate::base::{ca_usage::CaUsage, staged::Data};
use k8s_openapi::{
    api::core::v1::Secret,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use mesh_api::link::{CACERTS, SEALED_CA};
use mesh_api::{Digest, Mode, labels};

pub fn plan(inventory: &Inventory, usage: &CaUsage) -> Option<Write> {
    let Mode::Relayed = inventory.settings.mode else { return None };
    let (sent, ca) = inventory.sealed_ca?;
    let mesh = sent.meta.label(labels::OWNER)?;
    let runs_istio = sent.meta.label(labels::RUNS_ISTIO).is_some();
    // A CA that may be in use has no owner at all, so that nothing takes it along.
    let owners_for = |roots: &[String], present: &[OwnerReference]| {
        if runs_istio || usage.covers(roots) { Vec::new() } else { with_owner(present, sent) }
    };
    let Some((live, local)) = inventory.cacerts else {
        return Some(Write::Create(cacerts(mesh, ca?.clone(), owners_for(&roots_in(ca?), &[]))));
    };
    if live.meta.deleting {
        return None;
    }
    if live.meta.label(labels::OWNER) != Some(mesh) {
        // A user who takes `cacerts` over by removing the label must not lose it to the garbage collector.
        let others: Vec<_> = local.owners.iter().filter(|owner| owner.name != SEALED_CA).cloned().collect();
        return (others != local.owners).then(|| Write::Amend(live.clone(), None, others));
    }
    let new_ca = ca.filter(|ca| Digest::of(ca) != local.digest);
    let roots = [local.roots.clone(), new_ca.map(roots_in).unwrap_or_default()].concat();
    let owners = owners_for(&roots, &local.owners);
    (new_ca.is_some() || owners != local.owners).then(|| Write::Amend(live.clone(), new_ca.cloned(), owners))
}

/// On the move to `Direct` a work owns `cacerts` too, and must keep it when the hub's Secret goes.
fn with_owner(present: &[OwnerReference], sent: &SecretEntry) -> Vec<OwnerReference> {
    let sent = owner(sent);
    if present.contains(&sent) {
        return present.to_vec();
    }
    present.iter().filter(|owner| owner.name != SEALED_CA).cloned().chain([sent]).collect()
}

fn owner(sent: &SecretEntry) -> OwnerReference {
    OwnerReference {
        api_version: "v1".into(),
        kind: "Secret".into(),
        name: SEALED_CA.into(),
        uid: sent.meta.uid.clone(),
        ..OwnerReference::default()
    }
}

fn cacerts(mesh: &str, ca: Data, owners: Vec<OwnerReference>) -> Secret {
    let metadata = ObjectMeta {
        name: Some(CACERTS.into()),
        labels: Some(labels::from_pairs([(labels::MANAGED_BY, labels::PRODUCT), (labels::OWNER, mesh)])),
        owner_references: Some(owners),
        ..ObjectMeta::default()
    };
    Secret { metadata, data: Some(ca), ..Secret::default() }
}
