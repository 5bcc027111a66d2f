//! What a mesh's admin does and sees in the tests of a rotation.

use crate::fixture::{Ca, Fixture, WORKLOAD_LIFE};
use mesh_api::records::RootPhase;
use mesh_api::{ConditionType, Finding, Mode};
use serde_json::json;
use std::collections::BTreeMap;

/// In seconds. It is barely long enough.
pub const SOAK: i64 = WORKLOAD_LIFE.as_secs() + 5;

pub struct Admin {
    pub fixture: Fixture,
    /// The mesh starts with the first.
    pub roots: [Ca; 3],
    /// The CA of each cluster that has its own `cacerts`.
    pub own: BTreeMap<&'static str, Ca>,
}

impl Admin {
    /// Each cluster has its CA, and an istiod with `ISTIO_MULTIROOT_MESH`.
    pub fn new(mode: Mode, clusters: &[&str]) -> Self {
        let roots = [(); 3].map(|()| Ca::root(2040));
        let mut fixture = Fixture::trusting(&roots[0], mode, clusters);
        fixture.patch_trust(json!({"rootRotation": {"soak": format!("{SOAK}s")}}));
        for cluster in clusters {
            fixture.install_istio(cluster);
        }
        Self { fixture, roots, own: BTreeMap::new() }
    }

    /// Under the first root.
    pub fn give_own_cacerts(&mut self, cluster: &'static str) {
        let ca = self.roots[0].child("own", 2035);
        self.fixture.put_own_cacerts(cluster, &ca, &self.roots[0].pem());
        self.own.insert(cluster, ca);
    }

    /// Has the issuer sign with this root, and names it.
    pub fn move_to(&mut self, root: usize) {
        self.fixture.use_issuer(&self.roots[root]);
        self.fixture.patch_trust(json!({"root": self.roots[root].sha256()}));
    }

    pub fn phase(&self) -> Option<RootPhase> {
        self.fixture.status().root.as_ref()?.phase
    }

    pub fn progress(&self) -> Option<Finding> {
        self.fixture.status().condition(ConditionType::RootRotating).map(Finding::from)
    }

    /// Does for the cluster what `RootRotating` asks, if anything.
    pub fn follow_advice(&mut self, cluster: &'static str) {
        let (Some(progress), Some(record)) = (self.progress(), self.fixture.status().root.clone()) else {
            return;
        };
        let says = |text: &str| progress.message.contains(&format!("{cluster}: {text}"));
        if says("its istiod has not loaded the roots; restart istiod") {
            self.fixture.restart_istiod(cluster);
        }
        let Some(ca) = self.own.get_mut(cluster) else { return };
        let target = self.roots.iter().find(|root| root.sha256() == record.sha256).unwrap();
        let roots = match record.phase {
            Some(RootPhase::Adding) if says("it has its own cacerts; append the new root") => {
                record.certificate
            }
            Some(RootPhase::Signing) if says("it has its own cacerts; give that a CA under the new root") => {
                *ca = target.child("own", 2035);
                record.certificate
            }
            Some(RootPhase::Dropping) if says("it has its own cacerts; take the old root out") => {
                target.pem()
            }
            _ => return,
        };
        self.fixture.put_own_cacerts(cluster, ca, &roots);
    }

    /// Whether the rotation is over, and every member's `cacerts` and istiod have this root alone.
    pub fn has_arrived_at(&self, root: usize) -> bool {
        let (fixture, root) = (&self.fixture, &self.roots[root]);
        let mut members = fixture.spokes.iter().filter(|(name, _)| fixture.is_in_the_set(name));
        let is_recorded =
            fixture.status().root.as_ref().is_some_and(|record| record.certificate == root.pem());
        is_recorded
            && (self.phase(), self.progress()) == (None, None)
            && members.all(|(name, spoke)| {
                let roots =
                    fixture.cacerts_text(name, "ca.crt").or(fixture.cacerts_text(name, "root-cert.pem"));
                let mut loaded = spoke.istio.iter().map(|istio| &istio.loaded);
                roots == Some(root.pem())
                    && loaded.all(|loaded| loaded.roots == root.pem() && loaded.signs_under(root))
                    && !fixture.hub.works.contains_key(&fixture.work_key(name, "roots"))
            })
    }
}
