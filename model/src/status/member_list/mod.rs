//! A mesh's MeshMembers. They follow from manifestwork-controller's report, and only the clusters' add-ons follow from them.

use super::printable;
use crate::base::{Body, Changes, Desired, Live, Managed, Meta, Owner, View, Writes};
use mesh_api::member::{self, MemberSpec, MemberStatus, MeshMember};
use mesh_api::names::is_dns_label;
use mesh_api::status::ConditionStatus;
use mesh_api::{ClusterName, Controller, Finding, MeshKey, ObjectKey};
use mesh_api::{Reason, conditions::Severity, member::OtherCause};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MAX_MESSAGE: usize = 1024;

/// What the cluster's add-on shows of a MeshMember.
#[derive(PartialEq)]
pub struct ListedMember {
    pub is_ready: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub struct MemberBody {
    spec: MemberSpec,
    status: MemberStatus,
}

impl View for ListedMember {
    type Object = MeshMember;

    fn of(member: MeshMember) -> Self {
        let MemberStatus { ready, reason, message, .. } = member.status.unwrap_or_default();
        Self { is_ready: ready == ConditionStatus::True, reason, message }
    }
}

impl Body for MemberBody {}

impl Managed for ListedMember {
    type Body = MemberBody;

    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool {
        meta.key.namespace() == mesh.namespace && meta.key.name.starts_with(&member::name(mesh, ""))
    }
}

pub fn plan(
    mesh: &MeshKey,
    members: &BTreeMap<ClusterName, MemberStatus>,
    live: &Live<ListedMember>,
) -> Writes<ListedMember> {
    let mut changes = Changes::new(Owner { controller: Controller::Manifestwork, mesh: mesh.clone() }, live);
    // A cluster with any other name cannot be a member, and its name may not fit in a label.
    for (cluster, status) in members.iter().filter(|(cluster, _)| is_dns_label(cluster)) {
        let key = ObjectKey::namespaced(&mesh.namespace, member::name(mesh, cluster));
        let spec = MemberSpec { mesh: mesh.name.clone(), cluster: cluster.clone() };
        let _ = changes.apply(Desired::new(key, Some(cluster), MemberBody { spec, status: status.clone() }));
    }
    changes.prune()
}

/// `findings` is all that the verdict was chosen from.
pub fn note_verdict(status: &mut MemberStatus, verdict: &Finding, findings: &[Finding]) {
    status.ready = if verdict.is_ok() { ConditionStatus::True } else { ConditionStatus::False };
    status.reason = verdict.reason.to_string();
    status.message = printable(&verdict.message, MAX_MESSAGE);
    if matches!(verdict.reason, Reason::Drained | Reason::ClusterNotFound) {
        return;
    }
    let needs_a_fix =
        |finding: &&Finding| finding.reason.severity() != Severity::Ok && !finding.reason.is_an_effect();
    let mut others: Vec<_> = findings.iter().filter(needs_a_fix).collect();
    others.sort_by_key(|finding| (!finding.is_fault(), finding.is_ok()));
    for other in others {
        let reason = other.reason.to_string();
        let is_new = status.causes().all(|(known, _)| known != reason);
        if is_new && status.other_causes.len() < MemberStatus::MAX_OTHER_CAUSES {
            status.other_causes.push(OtherCause { reason, message: printable(&other.message, MAX_MESSAGE) });
        }
    }
}

/// The fingerprints as a MeshMember shows them.
pub(crate) fn abbreviate(fingerprints: &[String]) -> Option<String> {
    let starts: Vec<_> = fingerprints.iter().map(|fingerprint| format!("{fingerprint:.16}")).collect();
    (!starts.is_empty()).then(|| printable(&starts.join(","), MAX_MESSAGE))
}

#[cfg(test)]
mod tests;
