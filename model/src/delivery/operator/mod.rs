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

use super::content::WorkContent;
use crate::{
    membership::{Member, Memberships},
    mesh::Mesh,
    object::{Desired, Entry, Written},
    ocm::{
        work::{Work, check_applied},
        works::Works,
    },
    pass::Pass,
    status::Report,
};
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    names::{MeshKey, ObjectKey},
    spec::Operator,
};
use reported::Installation;
pub use state::WORK_NAME;
use state::{STATE, State};

pub fn plan(pass: &Pass, works: &mut Works, report: &mut Report) {
    let Some(settings) = &pass.mesh.spec.operator else { return };
    for member in pass.members() {
        let mut finding = Finding::from(Reason::Disabled);
        if member.is_absent {
            finding = Reason::ClusterNotFound.into();
        } else if !member.share.own_operator {
            let shared = Shared::on(&member.name, pass.memberships, works);
            let written = shared.plan(&pass.mesh.key, works);
            finding = member.unless_offline(shared.check(settings, written.as_ref()));
        }
        report.set(&member.name, ConditionType::OperatorInstalled, finding);
    }
}

/// For a work of this mesh's that it no longer wants. Another mesh may.
pub fn withdraw(mesh: &MeshKey, cluster: &str, memberships: &Memberships, works: &mut Works) {
    Shared::on(cluster, memberships, works).plan(mesh, works);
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
    live: Option<&'a Entry<Work>>,
    /// The mesh whose settings count.
    manager: Option<&'a Mesh>,
    /// A mesh that may still want it as it is cannot say so: it is undecodable, or waits to be withdrawn.
    is_frozen: bool,
}

impl<'a> Shared<'a> {
    /// An installation stays as it is while any mesh wants it so. Otherwise the mesh whose labels the work
    /// has may change it, and after that the oldest mesh decides.
    fn on(cluster: &str, memberships: &'a Memberships<'a>, works: &Works<'a>) -> Self {
        let key = ObjectKey::namespaced(cluster, WORK_NAME);
        let live = works.live().get(&key).map(AsRef::as_ref);
        let labelled_with = live.and_then(|work| work.meta.mesh());
        let installed = live.and_then(State::of).map(|state| state.settings);

        let meshes = memberships.fleet.cluster(cluster).map(|cluster| memberships.meshes_on(cluster));
        let meshes = meshes.unwrap_or_default();
        let wants_it =
            |(mesh, member): &(&Mesh, &Member)| mesh.spec.operator.is_some() && !member.share.own_operator;
        let wanting: Vec<_> = meshes.iter().filter_map(|(_, known)| *known).filter(wants_it).collect();
        let present = wanting.iter().filter(|(_, member)| !member.is_absent).map(|(mesh, _)| *mesh);
        let manager = present.min_by_key(|mesh| {
            let wants_a_change = mesh.spec.operator != installed;
            let is_newcomer = Some(&mesh.key) != labelled_with.as_ref();
            (wants_a_change, is_newcomer, mesh.created, &mesh.key)
        });
        let mut unknown = meshes.iter().filter(|(_, known)| known.is_none()).map(|(mesh, _)| *mesh);
        let is_frozen = match manager {
            Some(_) => unknown.any(|mesh| Some(mesh) == labelled_with.as_ref()),
            None => unknown.next().is_some() || !wanting.is_empty(),
        };
        Self { key, live, manager, is_frozen }
    }

    /// Does `mesh`'s part: writes the work, or leaves it to another mesh. `None` lets it be deleted.
    fn plan(&self, mesh: &MeshKey, works: &mut Works) -> Option<Written<Work>> {
        let is_its_turn = !self.is_frozen && self.manager.is_none_or(|manager| manager.key == *mesh);
        if !is_its_turn {
            return Some(works.keep(&self.key));
        }
        let settings = self.manager.and_then(|manager| manager.spec.operator.as_ref());
        let Some(live) = self.live else {
            return Some(works.apply(self.work(&State::new(settings?))));
        };
        let work = match &live.view {
            Some(work) if !live.meta.deleting => work,
            _ => return Some(works.keep(&self.key)),
        };
        let next = match State::of(live) {
            Some(state) => Installation { state, work }.next(settings),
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

    fn check(&self, settings: &Operator, written: Option<&Written<Work>>) -> Finding {
        if let Some(manager) = self.manager.filter(|manager| manager.spec.operator.as_ref() != Some(settings))
        {
            return Reason::OperatorConfigConflict.because(format!(
                "mesh {} has installed the operator there with other settings; make spec.operator match",
                manager.key
            ));
        }
        let Some(written) = written else { return Reason::Pending.because("removing the previous operator") };
        let of_installation = written.as_ref().ok().and_then(|live| {
            let state = State::of(live).filter(|state| state.settings == *settings)?;
            Installation { state, work: live.view.as_ref()? }.finding()
        });
        (of_installation.or(check_applied(written).err()))
            .unwrap_or(Reason::Pending.because("looking at what the cluster has installed"))
    }

    fn work(&self, state: &State) -> Desired<Work> {
        (WorkContent::Operator.work(&self.key.namespace().into(), WORK_NAME.into(), manifests::spec(state)))
            .annotation(STATE, serde_json::to_string(state).unwrap_or_default())
            .shared()
    }
}

#[cfg(test)]
mod tests;
