//! The mesh operator, installed through OLM.
//!
//! A cluster has one installation and one work for it, whatever the number of its meshes. The work
//! carries the labels of the mesh that holds it, and only that mesh's passes write it.

mod finding;
mod health;
mod manifests;
mod olm;
mod reported;
mod state;
mod steps;
mod survey;

use crate::{
    content::WorkContent,
    wanted::{Check, Wanted},
};
use mesh_common::{
    api::Operator,
    apply::{Applier, Desired, Written},
    fleet::{Fleet, Mesh},
    labels,
    membership::{Tenancy, opts_out},
    names::{MeshKey, ObjectKey},
    ocm::work_view::{Work, check_applied},
    runtime::Pass,
    status::{ConditionType, Finding, Reason, Report},
    watch::Entry,
};
use state::{STATE, State};
use std::sync::Arc;
use steps::Installation;

/// Also of the ClusterRole and the OperatorGroup.
const WORK_NAME: &str = "multicluster-mesh-operator";

pub fn plan<'a>(
    pass: &Pass<'a>,
    applier: &Applier<Work>,
    tenancy: &Tenancy<'a>,
    wanted: &mut Wanted,
    report: &mut Report,
) -> Vec<Check<'a>> {
    let Some(settings) = &pass.mesh.spec.operator else { return Vec::new() };
    let members = pass.takers(labels::OPERATOR, ConditionType::OperatorInstalled, report);
    let checks = members.into_iter().map(|member| -> Check {
        let key = ObjectKey::namespaced(&member.name, WORK_NAME);
        let shared = Shared::on(&member.name, applier.cache.get(&key), pass.fleet, tenancy);
        shared.plan(&pass.mesh.key, wanted);
        (
            member,
            ConditionType::OperatorInstalled,
            Box::new(move |works| shared.check(settings, &works.get(&key))),
        )
    });
    checks.collect()
}

/// One cluster's installation.
pub struct Shared<'a> {
    cluster: &'a str,
    live: Option<Arc<Entry<Work>>>,
    holder: Option<&'a Mesh>,
    /// The work belongs to a mesh that cannot be decoded, so whether that still wants it is unknown.
    is_frozen: bool,
}

impl<'a> Shared<'a> {
    /// An installation stays as it is while any mesh wants it so. Otherwise its holder may change it,
    /// and after that the oldest mesh decides.
    pub fn on(
        cluster: &'a str,
        live: Option<Arc<Entry<Work>>>,
        fleet: &Fleet,
        tenancy: &Tenancy<'a>,
    ) -> Self {
        let held_by = live.as_ref().and_then(|work| work.meta.mesh());
        let installed = live.as_deref().and_then(State::of).map(|state| state.settings);
        let meshes = (fleet.cluster(cluster).filter(|it| !opts_out(&it.meta, labels::OPERATOR)))
            .map_or_else(Vec::new, |cluster| tenancy.meshes_on(cluster));
        let holder = (meshes.into_iter().filter(|mesh| mesh.spec.operator.is_some())).min_by_key(|mesh| {
            (mesh.spec.operator != installed, Some(&mesh.key) != held_by.as_ref(), mesh.created, &mesh.key)
        });
        let is_frozen = held_by.and_then(|mesh| fleet.mesh(&mesh)).is_some_and(|mesh| mesh.view.is_none());
        Self { cluster, live, holder: holder.map(Arc::as_ref), is_frozen }
    }

    /// Adds `mesh`'s part: to write the work, to leave it to another mesh, or to let it be deleted.
    pub fn plan(&self, mesh: &MeshKey, wanted: &mut Wanted) {
        let is_its_turn = !self.is_frozen && self.holder.is_none_or(|holder| holder.key == *mesh);
        let settings = self.holder.and_then(|holder| holder.spec.operator.as_ref());
        let Some(live) = &self.live else {
            wanted.desired.extend(settings.filter(|_| is_its_turn).map(|it| self.work(&State::new(it))));
            return;
        };
        let Some(work) = live.view.as_ref().filter(|_| is_its_turn && !live.meta.deleting) else {
            wanted.untouched.insert(live.meta.key.clone(), Ok(live.clone()));
            return;
        };
        let next = match State::of(live) {
            Some(state) => Installation { state, work }.next(settings),
            None => settings.map(State::new),
        };
        // A mesh deletes only what has its own labels, so a new holder first takes the work as it is.
        let is_ours = live.applied.labelled && live.meta.mesh().as_ref() == Some(mesh);
        let next = next.or_else(|| State::of(live).filter(|_| !is_ours));
        wanted.desired.extend(next.map(|state| self.work(&state)));
    }

    fn check(&self, settings: &Operator, written: &Written<Work>) -> Finding {
        if let Some(holder) = self.holder.filter(|holder| holder.spec.operator.as_ref() != Some(settings)) {
            return Reason::OperatorConfigConflict.because(format!(
                "mesh {} has installed the operator there with other settings; make spec.operator match",
                holder.key
            ));
        }
        let current = written.as_ref().ok().filter(|live| !live.meta.deleting).and_then(|live| {
            let state = State::of(live).filter(|state| state.settings == *settings)?;
            Installation { state, work: live.view.as_ref()? }.finding()
        });
        // An object that is only looked for may well be missing.
        let is_installing = written
            .as_deref()
            .ok()
            .and_then(State::of)
            .is_some_and(|it| matches!(it.step, state::Step::Own { .. }));
        let trouble =
            check_applied(written).err().filter(|it| is_installing || it.reason != Reason::ObjectMissing);
        current.or(trouble).unwrap_or(Reason::Pending.because("looking at what the cluster has installed"))
    }

    fn work(&self, state: &State) -> Desired<Work> {
        (WorkContent::Operator.work(&self.cluster.into(), WORK_NAME.into(), manifests::spec(state)))
            .annotation(STATE, serde_json::to_string(state).unwrap_or_default())
            .shared()
    }
}
