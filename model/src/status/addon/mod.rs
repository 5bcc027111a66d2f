//! Each cluster's ManagedClusterAddOn, which shows OCM's tools what the cluster's MeshMembers say. All meshes on a
//! cluster share it, and nothing follows from it but the [configuration](crate::base::ocm::addon) that it names.

use super::{member_list::ListedMember, printable};
use crate::base::ocm::addon::{ClusterAddon, HubAddon};
use crate::base::{Cluster, Entry};
use jiff::{SignedDuration, Timestamp};
use mesh_api::conditions::Severity;
use mesh_api::ocm::ForeignCondition;
use mesh_api::ocm::addon::{AddonStatus, CONFIG_RESOURCE, ConfigKind, GROUP, HealthCheck};
use mesh_api::status::ConditionStatus::{self, False, True, Unknown};
use mesh_api::{Reason, labels};
use serde::Serialize;

/// A member passes through several waits as it joins or takes a change. Only one that lasts this long is shown.
const SETTLE: SignedDuration = SignedDuration::from_secs(15);
const MAX_MESSAGE: usize = 2048;
const AVAILABLE: &str = "Available";
const DEGRADED: &str = "Degraded";

pub struct Seen<'a> {
    pub on_hub: Option<&'a HubAddon>,
    pub cluster: &'a Entry<Cluster>,
    /// The cluster's MeshMembers, in the order of their meshes.
    pub members: &'a [&'a Entry<ListedMember>],
    pub addon: Option<&'a Entry<ClusterAddon>>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Rest,
    WaitUntil(Timestamp),
    Write(Write),
}

#[derive(Debug, PartialEq)]
pub enum Write {
    Create,
    SetStatus(StatusPatch),
    Delete,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusPatch {
    /// With those of others, since a merge patch replaces the list.
    pub conditions: Vec<ForeignCondition>,
    /// Without `Customized`, the klusterlet would look for a Lease and overwrite `Available`.
    health_check: HealthCheck,
    supported_configs: Vec<ConfigKind>,
}

pub fn next(seen: &Seen, now: Timestamp) -> Step {
    // OCM deletes the add-ons of a cluster that is going, and waits for that.
    let Some(cluster) = seen.cluster.view.as_ref().filter(|it| it.accepted && !seen.cluster.meta.deleting)
    else {
        return Step::Rest;
    };
    if seen.members.iter().any(|member| member.view.as_ref().is_none_or(|member| member.reason.is_empty())) {
        return Step::Rest;
    }
    let not_ready = seen.members.iter().filter(|member| member.view.as_ref().is_some_and(|it| !it.is_ready));
    let worst = not_ready.min_by_key(|member| !is_faulty(member));
    if let Some(waiting) = worst.filter(|member| !is_faulty(member) && now < member.version_seen + SETTLE) {
        return Step::WaitUntil(waiting.version_seen + SETTLE);
    }
    let Some(entry) = seen.addon else {
        let is_ours_to_make = seen.on_hub.is_some_and(|addon| !addon.is_placed);
        return if is_ours_to_make && !seen.members.is_empty() {
            Step::Write(Write::Create)
        } else {
            Step::Rest
        };
    };
    let Some(addon) = entry.view.as_ref().filter(|_| !entry.meta.deleting) else { return Step::Rest };
    // An add-on that names a configuration has a person's work in it.
    let is_ours = entry.meta.label(labels::MANAGED_BY) == Some(labels::PRODUCT) && addon.config.is_none();
    if seen.members.is_empty() && is_ours {
        return Step::Write(Write::Delete);
    }
    let patch = patch(&addon.status, verdict(seen.members, worst.copied()), cluster.offline, now);
    let AddonStatus { conditions, health_check, supported_configs, .. } = &addon.status;
    match (conditions, health_check, supported_configs)
        == (&patch.conditions, &patch.health_check, &patch.supported_configs)
    {
        true => Step::Rest,
        false => Step::Write(Write::SetStatus(patch)),
    }
}

fn is_faulty(member: &Entry<ListedMember>) -> bool {
    let reason = member.view.as_ref().and_then(|member| member.reason.parse::<Reason>().ok());
    reason.is_none_or(|reason| reason.severity() == Severity::Fault)
}

struct Verdict {
    available: ConditionStatus,
    degraded: ConditionStatus,
    reason: String,
    message: String,
}

fn verdict(members: &[&Entry<ListedMember>], worst: Option<&Entry<ListedMember>>) -> Verdict {
    let mesh_of =
        |member: &Entry<ListedMember>| member.meta.mesh().map(|mesh| mesh.to_string()).unwrap_or_default();
    let (available, degraded, reason, message) = match worst
        .and_then(|it| Some((mesh_of(it), it.view.as_ref()?)))
    {
        Some((mesh, member)) => {
            (False, True, member.reason.clone(), format!("in mesh {mesh}: {}", member.message))
        }
        None if members.is_empty() => (False, False, "NoMesh".into(), "no mesh selects this cluster".into()),
        None => {
            let meshes: Vec<_> = members.iter().map(|member| mesh_of(member)).collect();
            (True, False, Reason::Ready.to_string(), format!("ready in mesh {}", meshes.join(", ")))
        }
    };
    Verdict { available, degraded, reason, message: printable(&message, MAX_MESSAGE) }
}

fn patch(live: &AddonStatus, verdict: Verdict, is_offline: bool, now: Timestamp) -> StatusPatch {
    let mut conditions = live.conditions.clone();
    let available = if is_offline { Unknown } else { verdict.available };
    for (type_, status) in [(AVAILABLE, available), (DEGRADED, verdict.degraded)] {
        let unchanged =
            ForeignCondition::find(&live.conditions, type_).filter(|before| before.status == status);
        // OCM writes that status too, in words of its own.
        if status == Unknown && unchanged.is_some() {
            continue;
        }
        let condition = ForeignCondition {
            type_: type_.into(),
            status,
            reason: verdict.reason.clone(),
            message: verdict.message.clone(),
            observed_generation: None,
            last_transition_time: unchanged
                .map_or(format!("{now:.0}"), |before| before.last_transition_time.clone()),
        };
        match conditions.iter_mut().find(|other| other.type_ == type_) {
            Some(before) => *before = condition,
            None => conditions.push(condition),
        }
    }
    StatusPatch {
        conditions,
        health_check: HealthCheck { mode: "Customized".into() },
        supported_configs: vec![ConfigKind { group: GROUP.into(), resource: CONFIG_RESOURCE.into() }],
    }
}

#[cfg(test)]
mod tests;
