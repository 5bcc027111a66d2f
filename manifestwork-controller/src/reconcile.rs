//! What manifestwork-controller watches. Its decisions are in [`mesh_model::plans::manifestwork`].

use crate::addons::AddonCaches;
use mesh_api::{Controller, MeshKey, ObjectKey, labels, staged};
use mesh_common::{
    apply::{Applier, Batch},
    runtime::{Reconciler, Runtime},
    watch::{Cache, Filter, Watch},
};
use mesh_model::base::{SecretData, Work, ocm::work::OPERATOR_WORK};
use mesh_model::discovery::agent::AgentSettings;
use mesh_model::members::{Member, Memberships, Pass, deletion::Removal};
use mesh_model::plans::manifestwork::{self, Snapshot};
use mesh_model::status::{
    Report,
    member_list::{self, ListedMember},
};
use mesh_model::work::WorkContent;
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

/// An upgrade may start this controller before the CRD of MeshMember, or its right to that, is there.
const LOOK_FOR_CRD: Duration = Duration::from_secs(10);

pub struct Delivery {
    works: Arc<Applier<Work>>,
    staged: Arc<Cache<SecretData>>,
    members: Arc<Applier<ListedMember>>,
    addons: AddonCaches,
    agent: AgentSettings,
}

impl Delivery {
    pub fn watch(runtime: &mut Runtime, agent: AgentSettings) -> Self {
        let (wake_its_mesh, wake_on_its_cluster) = (runtime.wake_labelled(), runtime.wake_on_its_cluster());
        let ours = Filter::labels(labels::made_by(Controller::Manifestwork));
        let works = Watch::applied_by(Controller::Manifestwork, ours.clone(), move |old, new| {
            wake_its_mesh(old, new);
            // All meshes on a cluster share its operator.
            if new.or(old).and_then(WorkContent::of) == Some(WorkContent::Operator) {
                wake_on_its_cluster(old, new);
            }
        });
        let staged = Filter::labels(staged::selector()).within(runtime.namespace());
        let addons = AddonCaches::watch(runtime);
        let (wake_its_mesh, addons_changed) = (runtime.wake_labelled(), addons.changed.clone());
        let members = Watch::applied_by(Controller::Manifestwork, ours, move |old, new| {
            wake_its_mesh(old, new);
            addons_changed.wake(());
        });
        let members = runtime.start_applier(members.dispensable());
        let (caches, client, listed) = (addons.clone(), runtime.client(), members.cache().clone());
        runtime.while_leading(move |clusters| caches.maintain(client, listed, clusters));
        Self {
            works: runtime.applier_for(works),
            staged: runtime.watch_labelled(staged),
            members,
            addons,
            agent,
        }
    }

    fn snapshot(&self, mesh: &MeshKey, members: &[Member]) -> Snapshot {
        let mut works = self.works.live(mesh);
        let operator_works = members
            .iter()
            .filter_map(|member| self.works.cache().get(&ObjectKey::namespaced(&member.name, OPERATOR_WORK)));
        works.objects = works.objects.iter().cloned().chain(operator_works).collect();
        Snapshot { works, staged: self.staged.of_mesh(mesh), addons: self.addons.snapshot() }
    }
}

impl Reconciler for Delivery {
    fn plan(&self, pass: &Pass) -> (Vec<Batch>, Report) {
        let (writes, report) =
            manifestwork::plan(pass, &self.snapshot(&pass.mesh.key, pass.members()), &self.agent);
        (vec![self.works.schedule(writes)], report)
    }

    fn sweep(&self, mesh: &MeshKey, memberships: &Memberships, removal: Removal) -> Vec<Batch> {
        let (writes, events) = manifestwork::sweep(mesh, memberships, &self.snapshot(mesh, &[]), removal);
        events.iter().for_each(|event| tracing::warn!(reason = %event.reason, "{}", event.message));
        vec![self.works.schedule(writes)]
    }

    fn show(&self, mesh: &MeshKey, report: Option<&Report>) -> Option<Batch> {
        if !self.members.cache().is_installed() {
            return report.map(|_| Batch { run: None, retry_at: Some(Instant::now() + LOOK_FOR_CRD) });
        }
        let none = Default::default();
        let members = report.map_or(&none, |report| &report.members);
        Some(self.members.schedule(member_list::plan(mesh, members, &self.members.live(mesh))))
    }
}
