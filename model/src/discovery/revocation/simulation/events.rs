//! What can happen in one step: to a cluster, to the mesh, or in a controller.

use super::{CLUSTERS, Simulation};
use mesh_api::{Controller, Mode, labels};
use serde_json::json;

impl Simulation {
    pub(super) fn step(&mut self) {
        let (controller, cluster) = (self.driver.pick(&Controller::ALL), self.driver.pick(&CLUSTERS));
        match self.driver.random.u8(..170) {
            0 | 1 => self.disturb(cluster),
            2 | 3 => self.driver.restart(&self.fixture, controller),
            4..10 => self.fixture.advance(self.driver.random.i64(1..30)),
            10..90 => self.driver.step_agents(&mut self.fixture, cluster),
            _ => self.driver.act(&mut self.fixture, controller),
        }
    }

    fn disturb(&mut self, cluster: &'static str) {
        match self.driver.random.u8(..10) {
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
            _ if self.driver.random.bool() => self.fixture.advance(3600),
            _ => {
                let request = json!({labels::ROTATE_IDENTITIES: self.driver.random.u32(..).to_string()});
                self.fixture.patch_mesh(json!({"metadata": {"annotations": request}}));
            }
        }
    }

    pub(super) fn change_mode(&mut self) {
        self.fixture.set_mode(if self.is_relayed() { Mode::Direct } else { Mode::Relayed });
    }

    pub(super) fn change_membership(&mut self) {
        let cluster = self.driver.pick(&CLUSTERS[1..]);
        if !self.members.contains(cluster) {
            self.members.insert(cluster);
            self.fixture.rejoin(cluster);
        } else if self.members.len() > 2 {
            self.members.remove(cluster);
            self.were_out.insert(cluster);
            self.fixture.leave(cluster);
        }
    }
}
