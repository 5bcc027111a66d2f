//! The mesh operator, installed through OLM.
//!
//! A cluster has one installation and one work for it, whatever the number of its meshes. The work
//! carries the labels of one of those meshes, and only that mesh's passes write it.

mod finding;
mod health;
mod manifests;
mod reported;
mod state;
mod steps;
mod survey;

use crate::base::{
    Desired, Entry, Mesh, Work, Written, check_applied,
    ocm::work::{OPERATOR_WORK, is_polled},
};
use crate::members::{Member, Memberships, Pass};
use crate::status::Report;
use crate::work::{
    WorkContent, Works,
    rollout::{Candidate, Component, Rollout, revision},
};
use mesh_api::spec::Operator;
use mesh_api::{ConditionType, Finding, MeshKey, ObjectKey, Reason};
use reported::Installation;
use state::{OperatorStep, STATE, State};
use std::sync::Arc;
use survey::Survey;

pub fn plan(pass: &Pass, works: &mut Works) -> Report {
    let wanting =
        pass.members().iter().filter_map(|member| Some((member, member.settings.operator.as_ref()?)));
    let (left_out, members): (Vec<_>, Vec<_>) =
        wanting.partition(|(member, _)| member.is_absent || member.terms.own_operator);
    let base = pass.mesh.spec.operator.as_ref();
    if base.is_none() && members.is_empty() && left_out.is_empty() {
        return Report::default();
    }
    let installations: Vec<_> = members
        .into_iter()
        .map(|(member, settings)| (member, settings, Shared::on(&member.name, pass.memberships, works)))
        .collect();
    let candidates: Vec<_> = installations
        .iter()
        .map(|(member, settings, shared)| shared.candidate(pass, member, settings))
        .collect();
    let (rollout, mut report) = Rollout::plan(pass, Component::Operator, base, &candidates);
    for (member, _) in left_out {
        let reason = if member.is_absent { Reason::ClusterNotFound } else { Reason::Disabled };
        report.set(&member.name, ConditionType::OperatorInstalled, reason.into());
    }
    for ((member, settings, shared), candidate) in installations.iter().zip(&candidates) {
        let installed = shared.live.and_then(|live| State::of(live)).map(|state| state.settings);
        // The last good settings must not bring back an operator that has moved to another namespace.
        let chosen =
            rollout.settings_for(candidate, settings).filter(|it| it.namespace == settings.namespace);
        let paced = match shared.is_managed_by(&pass.mesh.key) {
            true => chosen.as_deref().or(installed.as_ref()).unwrap_or(settings),
            false => settings,
        };
        if shared.is_not_installed() {
            report.platform_of(&member.name).lacks_operator = true;
        }
        let written = shared.plan(&pass.mesh.key, Some(paced), works);
        let finding = shared.conflict(settings).unwrap_or_else(|| check(paced, written.as_ref()));
        report.set(&member.name, ConditionType::OperatorInstalled, member.unless_offline(finding));
    }
    report
}

fn check(settings: &Operator, written: Option<&Written<Work>>) -> Finding {
    let Some(written) = written else { return Reason::Pending.because("removing the previous operator") };
    let of_installation = written.as_ref().ok().and_then(|live| {
        let state = State::of(live).filter(|state| state.settings == *settings)?;
        Installation { state, work: live.view.as_ref()? }.finding()
    });
    (of_installation.or(check_applied(written).err()))
        .unwrap_or(Reason::Pending.because("looking at what the cluster has installed"))
}

/// Withdraws a work that this mesh no longer wants, unless another mesh wants it.
pub fn withdraw(mesh: &MeshKey, cluster: &str, memberships: &Memberships, works: &mut Works) {
    Shared::on(cluster, memberships, works).plan(mesh, None, works);
}

/// Keeps a mesh that is gone from orphaning an installation that another mesh is to take over.
pub fn leave_to_others(cluster: &str, memberships: &Memberships, works: &mut Works) {
    let shared = Shared::on(cluster, memberships, works);
    if shared.manager.is_some() || shared.is_frozen {
        let _ = works.keep(&shared.key);
    }
}

/// One cluster's installation.
struct Shared<'a> {
    key: ObjectKey,
    live: Option<&'a Arc<Entry<Work>>>,
    /// Some mesh installs Istio there.
    runs_istio: bool,
    /// The mesh whose settings count, with those.
    manager: Option<(&'a Mesh, &'a Operator)>,
    /// A mesh that may still want the installation as it is cannot say so: it is undecodable, or waits to be withdrawn.
    is_frozen: bool,
}

impl<'a> Shared<'a> {
    /// An installation stays as it is while any mesh wants it so. Otherwise the mesh whose labels the work
    /// has may change it, and after that the oldest mesh decides.
    fn on(cluster: &str, memberships: &'a Memberships<'a>, works: &Works<'a>) -> Self {
        let key = ObjectKey::namespaced(cluster, OPERATOR_WORK);
        let live = works.live().get(&key);
        let labelled_with = live.and_then(|work| work.meta.mesh());
        let installed = live.and_then(|live| State::of(live)).map(|state| state.settings);

        let meshes = memberships.fleet.cluster(cluster).map(|cluster| memberships.meshes_on(cluster));
        let meshes = meshes.unwrap_or_default();
        let wants_it =
            |(_, member): &(&Mesh, &Member)| member.settings.operator.is_some() && !member.terms.own_operator;
        let wanting: Vec<_> = meshes.iter().filter_map(|(_, known)| *known).filter(wants_it).collect();
        let present = wanting.iter().filter(|(_, member)| !member.is_absent);
        let present = present.filter_map(|(mesh, member)| Some((*mesh, member.settings.operator.as_ref()?)));
        let manager = present.min_by_key(|(mesh, settings)| {
            let wants_a_change = Some(*settings) != installed.as_ref();
            let is_newcomer = Some(&mesh.key) != labelled_with.as_ref();
            (wants_a_change, is_newcomer, mesh.created, &mesh.key)
        });
        let mut unknown = meshes.iter().filter(|(_, known)| known.is_none()).map(|(mesh, _)| *mesh);
        let is_frozen = match manager {
            Some(_) => unknown.any(|mesh| Some(mesh) == labelled_with.as_ref()),
            None => unknown.next().is_some() || !wanting.is_empty(),
        };
        let runs_istio = (meshes.iter().filter_map(|(_, known)| *known))
            .any(|(mesh, member)| member.terms.gets_istio(&mesh.spec));
        Self { key, live, runs_istio, manager, is_frozen }
    }

    /// Whether the cluster has answered, and has no OLM or an operator of its own.
    fn is_not_installed(&self) -> bool {
        let installation = self
            .live
            .and_then(|live| Some(Installation { state: State::of(live)?, work: live.view.as_ref()? }));
        installation.is_some_and(|installation| {
            installation.state.step == OperatorStep::Look
                && matches!(installation.survey(), Survey::DoNotInstall(_))
        })
    }

    fn is_managed_by(&self, mesh: &MeshKey) -> bool {
        !self.is_frozen && self.manager.is_some_and(|(manager, _)| manager.key == *mesh)
    }

    /// Only the mesh that manages an installation paces its changes.
    fn candidate<'m>(&self, pass: &Pass, member: &'m Member, settings: &Operator) -> Candidate<'m> {
        let live = if self.is_managed_by(&pass.mesh.key) { self.live } else { None };
        let installed = live.and_then(|live| State::of(live)).filter(|state| state.claim().is_ours());
        let finding = match (&installed, live) {
            (Some(state), Some(live)) => check(&state.settings, Some(&Ok(live.clone()))),
            _ => Reason::Pending.because("its operator is not installed yet"),
        };
        Candidate {
            member,
            wanted: revision(settings),
            has: installed.map(|state| revision(&state.settings)),
            is_reported: live
                .and_then(|live| live.view.as_ref())
                .is_some_and(|work| !work.observed.is_empty()),
            is_polled: is_polled(live),
            health: if finding.is_ok() { Ok(()) } else { Err(finding) },
        }
    }

    /// Does `mesh`'s part: writes the work, or leaves it to another mesh. `settings` are those that the mesh
    /// wants there now. Returning `None` lets the work be deleted.
    fn plan(&self, mesh: &MeshKey, settings: Option<&Operator>, works: &mut Works) -> Option<Written<Work>> {
        let is_its_turn = !self.is_frozen && self.manager.is_none_or(|(manager, _)| manager.key == *mesh);
        if !is_its_turn {
            return Some(works.keep(&self.key));
        }
        let Some(live) = self.live else {
            return Some(works.apply(self.work(&State::new(settings?))));
        };
        let work = match &live.view {
            Some(work) if !live.meta.deleting => work,
            _ => return Some(works.keep(&self.key)),
        };
        let next = match State::of(live) {
            Some(state) => Installation { state, work }.next(settings, self.runs_istio),
            None => settings.map(State::new),
        };
        // A mesh deletes only what has its own labels, so a new manager first takes the work as it is.
        let is_ours = live.applied.labelled && live.meta.mesh().as_ref() == Some(mesh);
        let next = match next {
            None if !is_ours => State::of(live),
            next => next,
        };
        Some(works.apply(self.work(&next?)))
    }

    fn conflict(&self, settings: &Operator) -> Option<Finding> {
        let (manager, _) = self.manager.filter(|(_, theirs)| *theirs != settings)?;
        Some(Reason::OperatorConfigConflict.because(format!(
            "mesh {} has installed the operator there with other settings; make spec.operator match",
            manager.key
        )))
    }

    fn work(&self, state: &State) -> Desired<Work> {
        (WorkContent::Operator.work(
            &self.key.namespace().into(),
            OPERATOR_WORK.into(),
            manifests::spec(state),
        ))
        .annotation(STATE, serde_json::to_string(state).unwrap_or_default())
        .shared()
    }
}

#[cfg(test)]
mod tests;
