//! What can happen in one step: to a cluster, to the mesh, or in a controller.

use super::{CLUSTERS, Process, Simulation};
use crate::fixture::Action;
use mesh_api::{controllers::Controller, labels, spec::Mode};
use serde_json::json;

/// A cache of each kind falls behind on its own.
const KINDS: usize = 7;

impl Simulation {
    pub(super) fn step(&mut self) {
        let (process, cluster) = (self.random.usize(..4), self.any_cluster());
        match self.random.u32(..230) {
            0 | 1 => self.disturb(),
            2 | 3 => self.restart(process),
            4..=9 => self.fixture.advance(self.random.i64(1..30)),
            10..=69 => self.refresh(process),
            70..=84 => {
                self.fixture.spokes.get_mut(cluster).unwrap().sync_accounts(cluster, &mut self.fixture.hub)
            }
            85..=119 => {
                if let Some(work) = self.random.choice(self.fixture.hub.keys("ManifestWork", cluster)) {
                    self.fixture.spokes.get_mut(cluster).unwrap().sync_work(&work, &mut self.fixture.hub);
                }
            }
            120..=134 => self.fixture.run_link_agent(cluster),
            135..=149 => self.fixture.feed_report_back(cluster),
            _ => self.act(process),
        }
    }

    fn disturb(&mut self) {
        let cluster = self.any_cluster();
        match self.random.u8(..10) {
            0 | 1 => self.change_membership(),
            2 | 3 => {
                self.were_offline.insert(cluster);
                self.fixture.set_online(cluster, false);
            }
            4 => self.fixture.set_online(cluster, true),
            // Its agents hang, and the hub still takes it for reachable.
            5 => self.fixture.spoke(cluster).is_paused = true,
            6 => self.fixture.patch_mesh(json!({"status": null})),
            7 => self.change_mode(),
            // An agent that has proved a link is not stopped, since the link may depend on it.
            8 => {
                let agent = &mut self.fixture.spoke(cluster).link_agent;
                agent.cannot_start = agent.proved.is_empty();
            }
            _ if self.random.bool() => self.fixture.advance(3600),
            _ => {
                let request = json!({labels::ROTATE_IDENTITIES: self.random.u32(..).to_string()});
                self.fixture.patch_mesh(json!({"metadata": {"annotations": request}}));
            }
        }
    }

    pub(super) fn change_mode(&mut self) {
        self.fixture.set_mode(if self.is_relayed() { Mode::Direct } else { Mode::Relayed });
    }

    pub(super) fn change_membership(&mut self) {
        let cluster = CLUSTERS[self.random.usize(1..CLUSTERS.len())];
        if !self.members.contains(cluster) {
            self.members.insert(cluster);
            self.fixture.rejoin(cluster);
        } else if self.members.len() > 2 {
            self.members.remove(cluster);
            self.were_out.insert(cluster);
            self.fixture.leave(cluster);
        }
    }

    fn any_cluster(&mut self) -> &'static str {
        CLUSTERS[self.random.usize(..CLUSTERS.len())]
    }

    /// A crash loses the rest of the pass. The next leader lists everything first.
    pub(super) fn restart(&mut self, process: usize) {
        self.processes[process] = Process { caches: self.fixture.hub.clone(), ..Process::default() };
    }

    /// Some of the controller's watches catch up.
    fn refresh(&mut self, process: usize) {
        let (caches, hub) = (&mut self.processes[process].caches, &self.fixture.hub);
        for _ in 0..4 {
            match self.random.usize(..KINDS) {
                0 => caches.meshes.clone_from(&hub.meshes),
                1 => caches.clusters.clone_from(&hub.clusters),
                2 => caches.accounts.clone_from(&hub.accounts),
                3 => caches.works.clone_from(&hub.works),
                4 => caches.tokens.clone_from(&hub.tokens),
                5 => caches.rosters.clone_from(&hub.rosters),
                _ => caches.staged.clone_from(&hub.staged),
            }
        }
    }

    /// The controller starts a pass, or makes the next writes of the one that it is in.
    pub(super) fn act(&mut self, index: usize) {
        let (process, fixture) = (&mut self.processes[index], &mut self.fixture);
        if process.actions.is_empty() {
            let (controller, now) = (Controller::ALL[index], fixture.now());
            let planned =
                fixture.settings.plan(controller, &fixture.key, &process.caches, now, &mut process.throttle);
            process.actions = planned.actions.into();
            // A pass with other writes usually leaves the status to the next one.
            if process.actions.len() > 1 && self.random.bool() {
                process.actions.retain(|action| !matches!(action, Action::Status { .. }));
            }
        }
        for _ in 0..self.random.usize(..4) {
            let Some(mut action) = process.actions.pop_front() else { return };
            if let Action::Status { status, .. } = &mut action {
                (self.sabotage)(status);
            }
            action.carry_out(&mut fixture.hub, &mut process.caches);
        }
    }
}
