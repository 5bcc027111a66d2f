//! Keeps the Secret `cacerts` equal to the last CA from the hub that has passed the [guard](super::ca_guard).
//!
//! Only a `cacerts` with the mesh's `owner` label is changed, in the version that was read, so a user's own is safe.
//! While no istiod uses ours, the hub's Secret owns it, and withdrawing that Secret deletes both.

use super::{
    ca_guard,
    inventory::{Inventory, SecretEntry},
    local_ca::LocalCa,
    write::{Amendment, Write},
};
use crate::base::authority::{self, certificates_in};
use crate::base::{Certificates, ca_usage::CaUsage, staged::Data};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use mesh_api::link::{CA_HISTORY, CACERTS, CaHistory, CaRefusal, ROOT_REQUEST, RefusedCa, SEALED_CA};
use mesh_api::{Mode, labels, labels::Labels, staged::CA_ROOT};
use serde_json::json;

pub fn plan(inventory: &Inventory, usage: &CaUsage, now: Timestamp) -> Option<Write> {
    let Mode::Relayed = inventory.settings.mode else { return None };
    let (sent, _) = inventory.sealed_ca?;
    let mesh = sent.meta.label(labels::OWNER)?;
    let runs_istio = sent.meta.label(labels::RUNS_ISTIO).is_some();
    // A CA that may be in use has no owner at all, so that nothing takes it along.
    let owners_for = |roots: &Certificates, present: &[OwnerReference]| {
        if runs_istio || usage.covers(&roots.fingerprints()) { Vec::new() } else { with_owner(present, sent) }
    };
    let new_ca = new_ca(inventory, now).and_then(|(ca, verdict)| Some((ca, verdict.ok()?)));
    let Some((live, local)) = inventory.cacerts else {
        let (ca, history) = new_ca?;
        let owners = owners_for(&certificates_in(ca, CA_ROOT), &[]);
        return Some(Write::Create(cacerts(mesh, ca.clone(), &history, owners)));
    };
    if live.meta.deleting {
        return None;
    }
    if live.meta.label(labels::OWNER) != Some(mesh) {
        // A user who takes `cacerts` over by removing the label must not lose it to the garbage collector.
        let others: Vec<_> = local.owners.iter().filter(|owner| owner.name != SEALED_CA).cloned().collect();
        return (others != local.owners).then(|| Write::Amend(live.clone(), Amendment::of_owners(others)));
    }

    // A `cacerts` from the time of Direct, or of format 2, gets its history without a new CA.
    let unchanged = || (Data::new(), CaHistory { chain: local.chain.sha256(), ..local.history.clone() });
    let (data, history) = new_ca.map_or_else(unchanged, |(ca, history)| (ca.clone(), history));
    let mut roots = local.roots.clone();
    roots.merge(&certificates_in(&data, CA_ROOT));
    let owners = owners_for(&roots, &local.owners);
    let is_due = !data.is_empty() || owners != local.owners || history != local.history;
    is_due.then(|| Write::Amend(live.clone(), Amendment { data, annotations: noting(&history), owners }))
}

pub fn refused(inventory: &Inventory, now: Timestamp) -> Option<RefusedCa> {
    let (ca, verdict) = new_ca(inventory, now)?;
    Some(RefusedCa { digest: authority::digest(ca), why: verdict.err()? })
}

/// The hub's CA if `cacerts` lacks it, with what the guard says.
fn new_ca<'a>(inventory: &Inventory<'a>, now: Timestamp) -> Option<(&'a Data, Result<CaHistory, CaRefusal>)> {
    let (sent, ca) = inventory.sealed_ca?;
    let (ca, local) = (ca?, inventory.cacerts.map(|(_, local)| local));
    if local.is_some_and(|local: &LocalCa| local.is(ca)) {
        return None;
    }
    let request = sent.meta.annotation(ROOT_REQUEST).and_then(|text| serde_json::from_str(text).ok());
    Some((ca, ca_guard::check(ca, request, local, now)))
}

fn noting(history: &CaHistory) -> Labels {
    [(CA_HISTORY.to_owned(), json!(history).to_string())].into()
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

fn cacerts(mesh: &str, ca: Data, history: &CaHistory, owners: Vec<OwnerReference>) -> Secret {
    let metadata = ObjectMeta {
        name: Some(CACERTS.into()),
        labels: Some(labels::from_pairs([(labels::MANAGED_BY, labels::PRODUCT), (labels::OWNER, mesh)])),
        annotations: Some(noting(history)),
        owner_references: Some(owners),
        ..ObjectMeta::default()
    };
    Secret { metadata, data: Some(ca), ..Secret::default() }
}
