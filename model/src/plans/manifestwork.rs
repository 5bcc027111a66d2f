//! manifestwork-controller's plan: the works that carry what is staged to each member, and the mesh's `Ready`.

use super::ready;
use crate::{
    base::{
        object::{Changes, Entries, Live, Owner, Writes},
        ocm::work::Work,
        staged::SecretData,
    },
    discovery::{agent::AgentSettings, delivery},
    members::{Memberships, Pass, deletion::Removal},
    platform::{istio, operator},
    status::Report,
    trust::{cacerts, root_rotation},
    work::{content::WorkContent, rollout, works::Works},
};
use mesh_api::{conditions::Finding, controllers::Controller, names::MeshKey};

pub struct Snapshot {
    /// The mesh's works, and the operator's work on each member, whichever mesh has that.
    pub works: Live<Work>,
    pub staged: Entries<SecretData>,
}

pub fn plan(pass: &Pass, snapshot: &Snapshot, agent: &AgentSettings) -> (Writes<Work>, Report) {
    let mut report = Report::new(pass.now);
    let mut works = Works::new(pass.changes(Controller::Manifestwork, &snapshot.works), pass.now);
    // The namespace is among the first, or the agent's first try at each Secret would fail.
    delivery::plan(pass, &snapshot.staged, &snapshot.works, agent, &mut works, &mut report);
    cacerts::plan(pass, &snapshot.staged, &mut works, &mut report);
    operator::plan(pass, &mut works, &mut report);
    istio::plan(pass, &mut works, &mut report);
    for member in pass.members() {
        // The version is unknown while a link agent restarts.
        let version = report.member(&member.name).istio_version.as_deref();
        if version.map_or(pass.platform(member).loses_roots, root_rotation::loses_roots) {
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
    report.warning = report.warning.take().or(rollout::check_canary(pass));
    ready::derive(pass, &mut report);
    (works.prune(), report)
}

/// For a mesh that is gone.
/// Also returns what a person should know.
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
            _ if work.view.as_ref().is_some_and(|work| work.orphans_all) => {}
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
