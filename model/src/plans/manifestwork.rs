//! manifestwork-controller's plan: the works that carry what is staged to each member, and the mesh's `Ready`.

use super::ready;
use crate::base::ocm::addon::Addons;
use crate::base::{Changes, Entries, Live, Owner, SecretData, Work, Writes};
use crate::discovery::{
    agent::{AgentSettings, WantedPods},
    delivery,
};
use crate::members::{Member, Memberships, Pass, deletion::Removal};
use crate::platform::{istio, operator};
use crate::status::Report;
use crate::trust::{cacerts, own_root::JobPods, root_rotation};
use crate::work::{WorkContent, Works, rollout};
use jiff::SignedDuration;
use mesh_api::{ConditionType, Controller, Finding, MeshKey, Reason};

/// Nothing tells of a CRD that is installed later.
const LOOK_FOR_CONFIGS: SignedDuration = SignedDuration::from_mins(1);

pub struct Snapshot {
    /// The mesh's works, and the operator's work on each member, whichever mesh has that.
    pub works: Live<Work>,
    pub staged: Entries<SecretData>,
    pub addons: Addons,
}

pub fn plan(pass: &Pass, snapshot: &Snapshot, agent: &AgentSettings) -> (Writes<Work>, Report) {
    let mut works = Works::new(pass.changes(Controller::Manifestwork, &snapshot.works), pass.now);
    let wanted_pods = WantedPods::new(pass, agent, &snapshot.addons);
    // Works are written in this order. Discovery has the namespace, without which all else would fail at first.
    let delivery::Delivered { mut report, broken_calls, images } =
        delivery::plan(pass, &snapshot.staged, &snapshot.works, &wanted_pods, &mut works);
    let cas =
        cacerts::plan(pass, &snapshot.staged, &JobPods { settings: agent, images: &images }, &mut works);
    let operators = operator::plan(pass, &mut works);
    // Istio waits for the operator and the CA.
    let prerequisites = |member: &Member| istio::Prerequisites {
        awaits_operator: (operators.finding(&member.name, ConditionType::OperatorInstalled))
            .is_some_and(|operator| operator.reason == Reason::Pending),
        has_mesh_ca: cas
            .report
            .finding(&member.name, ConditionType::TrustDelivered)
            .is_some_and(Finding::is_ok),
    };
    let istios = istio::plan(pass, prerequisites, &broken_calls, &mut works);

    [cas.report, operators, istios.report].into_iter().for_each(|later| report.merge(later));
    if let Some(record) = &mut report.records.discovery {
        record.exposed_cas = cas.exposed;
    }
    for member in pass.members() {
        // What the link agent has seen outranks what we have sent.
        let shown = report.member(&member.name);
        shown.root = shown.root.take().or(cas.roots.get(&member.name).cloned());
        shown.istio_version = shown.istio_version.take().or(istios.versions.get(&member.name).cloned());
        // The version is unknown while a link agent restarts.
        if shown
            .istio_version
            .as_deref()
            .map_or(pass.platform(member).loses_roots, root_rotation::loses_roots)
        {
            report.platform_of(&member.name).loses_roots = true;
        }
    }
    report.events = withdraw(&pass.mesh.key, pass.memberships, &mut works);

    // What a member's undecodable work holds is unknown, so it may be a secret that must stay.
    for work in works.unwanted() {
        if work.view.is_none() && pass.membership.member(work.meta.key.namespace()).is_some() {
            let _ = works.keep(&work.meta.key);
        }
    }
    report.requeue_at(works.next_nudge);
    report.requeue_at(wanted_pods.lacks_a_config().then(|| pass.now + LOOK_FOR_CONFIGS));
    report.warning = report.warning.take().or(rollout::check_canary(pass));
    ready::derive(pass, &mut report);
    (works.prune(), report)
}

/// Cleans up after a mesh that is gone. Also returns what a person should know.
pub fn sweep(
    mesh: &MeshKey,
    memberships: &Memberships,
    snapshot: &Snapshot,
    removal: Removal,
) -> (Writes<Work>, Vec<Finding>) {
    let owner = Owner { controller: Controller::Manifestwork, mesh: mesh.clone() };
    let mut works = Works::new(Changes::new(owner, &snapshot.works), memberships.now);
    for work in works.unwanted().iter().filter(|work| WorkContent::of(work) == Some(WorkContent::Operator)) {
        operator::leave_to_others(work.meta.key.namespace(), memberships, &mut works);
    }
    works.orphan(removal);
    let events = withdraw(mesh, memberships, &mut works);
    (works.prune(), events)
}

/// Some works cannot simply be deleted when they are no longer wanted.
fn withdraw(mesh: &MeshKey, memberships: &Memberships, works: &mut Works) -> Vec<Finding> {
    let mut events = Vec::new();
    for work in works.unwanted() {
        match WorkContent::of(&work) {
            _ if work.view.as_ref().is_some_and(|work| work.orphans_all()) => {}
            Some(WorkContent::Cacerts) => events.extend(cacerts::withdraw(mesh, &work, works)),
            Some(WorkContent::Operator) => {
                operator::withdraw(mesh, work.meta.key.namespace(), memberships, works)
            }
            Some(WorkContent::Gateway) => istio::withdraw_gateway(mesh, &work, works),
            _ => {}
        }
    }
    events
}

#[cfg(test)]
mod sealing_tests;
#[cfg(test)]
mod tests;
