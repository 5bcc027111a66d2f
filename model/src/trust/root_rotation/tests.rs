//! One case at a time, through the real plans. No call may fail in any of them, unless the test says so.

use super::admin::{Admin, SOAK};
use crate::fixture::{Fixture, assert_finding};
use mesh_api::conditions::ConditionType::{CertificateIssued, Ready, SecretsReady, TrustDelivered};
use mesh_api::link::LocalIstio;
use mesh_api::records::RootPhase::{self, Adding, Dropping, Signing};
use mesh_api::spec::Mode::{Direct, Relayed};
use mesh_api::staged::{CA_CHAIN, CA_ROOT};
use mesh_api::{Controller, Mode, ObjectKey, Reason, labels};
use serde_json::json;

const AB: &[&str] = &["a", "b"];
const PHASES: [RootPhase; 3] = [Adding, Signing, Dropping];
const HOUR: i64 = 3600;

impl Admin {
    /// On the way to the second root, at the start of this phase.
    fn at(phase: RootPhase, mode: Mode, clusters: &[&str]) -> Self {
        let mut admin = Self::new(mode, clusters);
        admin.start();
        for _ in PHASES.into_iter().take_while(|earlier| *earlier != phase) {
            admin.wait(SOAK);
        }
        assert_eq!(admin.phase(), Some(phase));
        admin
    }

    fn start(&mut self) {
        self.move_to(1);
        self.wait(0);
    }

    fn wait(&mut self, seconds: i64) -> Option<RootPhase> {
        self.fixture.advance(seconds);
        self.fixture.converge_checking(|fixture| assert_eq!(fixture.failing_call(), None));
        self.phase()
    }

    /// Returns the phases on the way.
    fn finish(&mut self, root: usize) -> Vec<RootPhase> {
        let mut phases = Vec::from_iter(self.wait(0));
        while let Some(phase) = self.wait(SOAK) {
            phases.push(phase);
            assert!(phases.len() < 8, "{:?}", self.progress());
        }
        assert!(self.has_arrived_at(root), "{:#?}", self.fixture.status());
        phases
    }

    #[track_caller]
    fn assert_says(&self, reason: Reason, text: &str) {
        assert_finding(&self.progress().unwrap(), reason, text);
    }

    fn bundle(&self, roots: &[usize]) -> Option<String> {
        Some(roots.iter().map(|root| self.roots[*root].pem()).collect())
    }

    fn signer(&self, cluster: &str) -> Option<usize> {
        let loaded = &self.fixture.spokes[cluster].istio.as_ref()?.loaded;
        self.roots.iter().position(|root| loaded.signs_under(root))
    }
}

#[test]
fn each_phase_gives_what_it_says_and_lasts_a_soak() {
    for mode in [Direct, Relayed] {
        let mut admin = Admin::at(Adding, mode, AB);
        for (phase, reason, roots, signer) in [
            (Adding, Reason::Adding, &[0, 1][..], 0),
            (Signing, Reason::Signing, &[0, 1], 1),
            (Dropping, Reason::Dropping, &[1], 1),
        ] {
            assert_eq!(admin.wait(SOAK - 10), Some(phase));
            admin.assert_says(reason, &admin.roots[1].sha256());
            assert_eq!(admin.fixture.says(Ready).reason, Reason::Ready);
            assert_eq!(admin.fixture.cacerts_text("b", CA_ROOT), admin.bundle(roots));
            assert_eq!(admin.signer("b"), Some(signer));
            admin.wait(10);
        }
        assert!(admin.has_arrived_at(1));
    }
}

#[test]
fn an_offline_cluster_holds_each_phase_until_it_is_back_or_out() {
    let mut admin = Admin::new(Relayed, AB);
    admin.fixture.set_online("b", false);
    admin.start();
    for phase in [Adding, Signing] {
        assert_eq!(admin.wait(10 * SOAK), Some(phase));
        admin.assert_says(Reason::RotationHeld, "b: it is offline; bring it back, or take it out");
        admin.fixture.set_online("b", true);
        admin.wait(0);
        // It has the phase now, and goes away in the moment in which the next one begins.
        admin.fixture.advance(SOAK);
        admin.fixture.run(Controller::Secret);
        admin.fixture.set_online("b", false);
        admin.wait(0);
    }
    assert_eq!(admin.wait(10 * SOAK), Some(Dropping));
    admin.fixture.leave("b");
    assert_eq!(admin.finish(1), [Dropping]);
}

#[test]
fn an_istiod_that_refuses_the_reload_holds_the_first_and_last_phase_until_it_restarts() {
    let mut admin = Admin::new(Direct, AB);
    admin.fixture.istio("b").has_multiroot = false;
    admin.start();
    // So far it cannot be told from a kubelet that is slow to refresh the Secret, for which no advice is due.
    admin.assert_says(Reason::Adding, "b: its istiod loads the roots once the kubelet has refreshed them");
    for (phase, after) in [(Adding, &[Some(Signing), Some(Dropping)][..]), (Dropping, &[None])] {
        assert_eq!(admin.wait(10 * SOAK), Some(phase));
        admin.assert_says(Reason::RotationHeld, "b: its istiod has not loaded the roots; restart istiod");
        admin.fixture.restart_istiod("b");
        assert_eq!(admin.wait(0), Some(phase));
        assert_eq!(after.iter().map(|_| admin.wait(SOAK)).collect::<Vec<_>>(), after);
    }
    assert!(admin.has_arrived_at(1));
}

#[test]
fn a_cluster_that_publishes_nothing_is_waited_for_unless_it_has_no_istiod() {
    let mut admin = Admin::new(Relayed, AB);
    admin.fixture.istio("b").publishes_nothing = true;
    admin.start();
    assert_eq!(admin.wait(10 * SOAK), Some(Adding));
    admin.assert_says(Reason::RotationHeld, "b: its istiod publishes no roots");
    admin.fixture.spoke("b").istio = None;
    assert_eq!(admin.finish(1), PHASES);
}

#[test]
fn a_cluster_with_its_own_cacerts_holds_each_phase_until_its_admin_has_followed() {
    for (mode, is_disabled) in [(Direct, false), (Relayed, true)] {
        let mut admin = Admin::new(mode, AB);
        admin.give_own_cacerts("b");
        admin.fixture.label("b", labels::TRUST, is_disabled.then_some("disabled"));
        admin.start();
        for phase in PHASES {
            let own = admin.fixture.cacerts("b").unwrap()["data"].clone();
            assert_eq!(admin.wait(2 * SOAK), Some(phase));
            admin.assert_says(Reason::RotationHeld, "b: it has its own cacerts");
            assert_eq!(admin.fixture.cacerts("b").unwrap()["data"], own);
            admin.follow_advice("b");
            admin.wait(0);
            admin.wait(SOAK);
        }
        assert!(admin.has_arrived_at(1));
    }
}

#[test]
fn a_cluster_under_a_root_of_its_own_holds_nothing_up() {
    let mut admin = Admin::new(Direct, AB);
    let other = admin.roots[2].clone();
    admin.fixture.put_own_cacerts("b", &other.child("own", 2035), &other.pem());
    admin.fixture.install_istio("b");
    admin.move_to(1);
    for phase in [Some(Adding), Some(Signing), Some(Dropping), None] {
        admin.fixture.converge();
        assert_eq!(admin.phase(), phase);
        admin.fixture.advance(SOAK);
    }
}

#[test]
fn a_cluster_can_join_and_one_can_leave_in_each_phase() {
    for mode in [Direct, Relayed] {
        let mut admin = Admin::at(Adding, mode, AB);
        for (phase, leaver, joiner) in [(Adding, "b", "c"), (Signing, "a", "d"), (Dropping, "c", "e")] {
            let left_with = admin.fixture.cacerts_text(leaver, CA_CHAIN);
            admin.fixture.leave(leaver);
            admin.fixture.add_cluster(joiner);
            assert_eq!(admin.wait(0), Some(phase));
            if phase == Adding {
                assert_finding(&admin.fixture.says_of(joiner, CertificateIssued), Reason::Pending, "Signing");
                assert_eq!(admin.fixture.cacerts_text(joiner, CA_CHAIN), None);
                admin.wait(SOAK);
            }
            admin.fixture.install_istio(joiner);
            assert_eq!((admin.signer(joiner), admin.fixture.failing_call()), (Some(1), None));
            if phase != Adding {
                admin.wait(SOAK);
            }
            assert_eq!(admin.fixture.cacerts_text(leaver, CA_CHAIN), left_with);
        }
        assert!(admin.has_arrived_at(1));
    }
}

#[test]
fn a_cluster_that_returns_with_an_old_ca_that_the_hub_has_lost_needs_a_fresh_start() {
    let mut admin = Admin::new(Direct, AB);
    admin.wait(0);
    admin.fixture.leave("b");
    admin.start();
    admin.fixture.rejoin("b");
    admin.wait(0);
    assert_eq!(admin.wait(10 * SOAK), Some(Adding));
    admin.assert_says(Reason::RotationHeld, "has the hub lost its CA under the old root");
    admin.move_to(0);
    admin.wait(0);
    admin.move_to(1);
    assert_eq!(admin.finish(1), PHASES);
}

#[test]
fn a_renewal_a_restart_and_a_lost_status_do_no_harm_in_any_phase() {
    for mode in [Direct, Relayed] {
        let mut admin = Admin::at(Adding, mode, AB);
        for phase in PHASES {
            let before = admin.fixture.cacerts_text("a", CA_CHAIN);
            admin.fixture.renew("a");
            admin.fixture.restart_istiod("b");
            assert_eq!(admin.wait(0), Some(phase));
            // The issuer has moved on, so its CAs are of no use yet in the first phase.
            assert_eq!(admin.fixture.cacerts_text("a", CA_CHAIN) == before, phase == Adding);

            // The status has the start of the soak, which therefore begins again.
            admin.fixture.advance(SOAK / 2);
            admin.fixture.patch_mesh(json!({"status": null}));
            admin.wait(0);
            assert_eq!(admin.wait(SOAK / 2), Some(phase));
            admin.wait(SOAK / 2);
        }
        assert!(admin.has_arrived_at(1));
    }
}

#[test]
fn naming_the_old_root_walks_back_from_each_phase() {
    for (phase, mode, way_back) in
        [(Adding, Relayed, &PHASES[2..]), (Signing, Direct, &PHASES[1..]), (Dropping, Relayed, &PHASES)]
    {
        let mut admin = Admin::at(phase, mode, AB);
        admin.move_to(0);
        assert_eq!(admin.finish(0), way_back);
    }
}

#[test]
fn a_third_root_is_added_at_once_or_when_the_old_one_is_gone() {
    for (phase, mode) in [(Adding, Direct), (Signing, Relayed), (Dropping, Direct)] {
        let mut admin = Admin::at(phase, mode, AB);
        admin.move_to(2);
        admin.wait(0);
        if phase == Dropping {
            assert_finding(
                &admin.fixture.says(SecretsReady),
                Reason::RotationHeld,
                "once the old root is gone",
            );
            admin.wait(SOAK);
        }
        let roots = if phase == Dropping { &[1, 2][..] } else { &[0, 1, 2] };
        assert_eq!(admin.fixture.cacerts_text("a", CA_ROOT), admin.bundle(roots));
        assert_eq!(admin.finish(2), PHASES);
    }
}

/// The CA of `b` has 744 hours left, and is needed for two soaks.
fn with_a_short_lived_ca(soak: &str) -> Admin {
    let mut admin = Admin::new(Direct, AB);
    admin.fixture.answer("b", &admin.roots[0].child("b", 2030), &admin.roots[0].pem());
    admin.fixture.patch_trust(json!({"rootRotation": {"soak": soak}}));
    admin.wait(0);
    admin
}

const EXPIRES_FIRST: &str = "The old CA of b expires at 2030-02-01";

#[test]
fn an_old_ca_that_would_expire_first_is_named_at_the_start() {
    for (soak, reason, text) in
        [("380h", Reason::CaExpiresFirst, EXPIRES_FIRST), ("370h", Reason::Adding, "")]
    {
        let mut admin = with_a_short_lived_ca(soak);
        admin.start();
        admin.assert_says(reason, text);
    }
}

#[test]
fn an_old_ca_that_would_expire_while_a_phase_is_blocked_is_named_in_time() {
    for (has_started_to_soak, hours_to_spare) in [(false, 544), (true, 644)] {
        let mut admin = with_a_short_lived_ca("100h");
        admin.fixture.set_online("a", has_started_to_soak);
        admin.start();
        admin.fixture.set_online("a", false);
        admin.wait(0);
        admin.wait((hours_to_spare - 1) * HOUR);
        admin.assert_says(Reason::RotationHeld, "a: it is offline");
        admin.wait(HOUR);
        admin.assert_says(Reason::CaExpiresFirst, EXPIRES_FIRST);
    }
}

#[test]
fn a_root_that_was_renewed_with_its_key_needs_no_soak() {
    for mode in [Direct, Relayed] {
        let mut admin = Admin::new(mode, AB);
        admin.roots[1] = admin.roots[0].renewed(2050);
        admin.fixture.patch_trust(json!({"rootRotation": {"soak": "25h"}}));
        admin.start();
        assert!(admin.has_arrived_at(1), "{:?}", admin.progress());
    }
}

#[test]
fn immediate_switches_at_once_also_in_the_middle_of_a_rotation() {
    for (mut admin, root) in [(Admin::new(Direct, AB), 1), (Admin::at(Signing, Relayed, AB), 2)] {
        admin.fixture.patch_trust(json!({"rootRotation": {"strategy": "Immediate"}}));
        admin.move_to(root);
        admin.fixture.converge();
        assert_eq!((admin.phase(), admin.fixture.cacerts_text("a", CA_ROOT)), (None, admin.bundle(&[root])));
        AB.iter().for_each(|cluster| admin.fixture.restart_istiod(cluster));
        assert!(admin.has_arrived_at(root) && admin.fixture.failing_call().is_some());
        admin.fixture.advance(SOAK);
        assert_eq!(admin.fixture.failing_call(), None);
    }
}

#[test]
fn the_root_in_the_spec_wins_over_the_annotation() {
    let mut admin = Admin::new(Direct, &["a"]);
    admin.fixture.use_issuer(&admin.roots[1]);
    admin.fixture.renew("a");
    admin.fixture.patch_trust(json!({"root": admin.roots[0].sha256()}));
    let annotations = json!({labels::ACCEPT_ROOT: admin.roots[1].sha256()});
    admin.fixture.patch_mesh(json!({"metadata": {"annotations": annotations}}));
    admin.wait(0);
    assert!(admin.has_arrived_at(0));
    admin.fixture.patch_trust(json!({"root": null}));
    assert_eq!(admin.finish(1), PHASES);
}

#[test]
fn without_manifestwork_controller_a_phase_soaks_from_when_it_is_staged() {
    let mut admin = Admin::new(Direct, AB);
    admin.fixture.settings.enabled.0.retain(|controller| *controller != Controller::Manifestwork);
    admin.start();
    for (phase, roots) in [(Adding, &[0, 1][..]), (Signing, &[0, 1]), (Dropping, &[1])] {
        assert_eq!(admin.wait(SOAK - 10), Some(phase));
        assert_eq!(admin.fixture.staged_text("a", "cacerts", CA_ROOT), admin.bundle(roots));
        admin.wait(10);
    }
    assert_eq!(admin.phase(), None);
}

fn lose_both_records(fixture: &mut Fixture, and_the_works: bool) {
    fixture.patch_mesh(json!({"status": null}));
    fixture.hub.remove("Secret", &ObjectKey::namespaced("system", fixture.key.name_for("root")));
    for cluster in AB {
        fixture.renew(cluster);
        if and_the_works {
            fixture.hub.remove("ManifestWork", &fixture.work_key(cluster, "cacerts"));
        }
    }
}

#[test]
fn a_hub_that_lost_both_records_changes_no_root_until_it_is_told_to() {
    for (mut admin, and_the_works) in [
        (Admin::new(Direct, AB), true),
        (Admin::new(Relayed, AB), false),
        (Admin::at(Adding, Direct, AB), false),
        (Admin::at(Adding, Relayed, AB), true),
    ] {
        admin.wait(0);
        let before = admin.fixture.cacerts("a").unwrap()["data"].clone();
        admin.fixture.use_issuer(&admin.roots[1]);
        lose_both_records(&mut admin.fixture, and_the_works);
        admin.wait(0);
        admin.wait(3 * SOAK);
        assert_eq!(admin.fixture.cacerts("a").unwrap()["data"], before);
        assert_finding(&admin.fixture.says_of("a", TrustDelivered), Reason::RootChanged, "Immediate");

        admin.fixture.patch_trust(json!({"rootRotation": {"strategy": "Immediate"}}));
        admin.move_to(1);
        admin.fixture.converge();
        assert_eq!(admin.fixture.cacerts_text("a", CA_ROOT), admin.bundle(&[1]));
    }
}

#[test]
fn adding_does_not_go_on_soaking_once_every_old_ca_has_expired() {
    let mut admin = with_a_short_lived_ca("800h");
    admin.fixture.leave("a");
    admin.start();
    admin.fixture.advance(745 * HOUR);
    admin.fixture.converge();
    assert_eq!(admin.phase(), Some(Signing));
}

#[test]
fn no_longer_naming_the_root_does_not_start_the_soak_again() {
    let mut admin = Admin::at(Adding, Direct, AB);
    admin.wait(SOAK / 2);
    admin.fixture.patch_trust(json!({"root": null}));
    admin.fixture.patch_mesh(json!({"metadata": {"annotations": null}}));
    admin.wait(0);
    assert_eq!(admin.wait(SOAK / 2), Some(Signing));
}

#[test]
fn no_root_is_added_while_a_member_runs_an_istio_that_keeps_only_the_last() {
    let mut admin = Admin::new(Relayed, AB);
    let run = |admin: &mut Admin, version: &str| {
        let istio = LocalIstio { version: version.into(), cluster_id: "b".into(), ..LocalIstio::default() };
        admin.fixture.spoke("b").link_agent.istio = Some(istio);
        admin.wait(0)
    };
    run(&mut admin, "1.25.1");
    admin.start();
    assert_eq!(admin.wait(SOAK), None);
    assert_finding(&admin.fixture.says(SecretsReady), Reason::RotationHeld, "b runs Istio 1.24.4 or 1.25.1");
    admin.fixture.spoke("b").link_agent.istio = None;
    assert_eq!(admin.wait(0), None);
    assert_eq!(run(&mut admin, "1.25.2"), Some(Adding));
    admin.finish(1);
}

#[test]
fn a_hub_from_an_old_backup_brings_no_dropped_root_back_until_a_person_asks() {
    for has_status in [true, false] {
        let mut admin = Admin::new(Mode::Relayed, &["a", "b"]);
        admin.move_to(0);
        admin.fixture.converge();
        let backup = admin.fixture.hub.clone();
        admin.move_to(1);
        while !admin.has_arrived_at(1) {
            admin.fixture.converge();
            admin.fixture.advance(SOAK);
        }

        let fixture = &mut admin.fixture;
        fixture.restore_hub(backup);
        fixture.use_issuer(&admin.roots[0]);
        if !has_status {
            fixture.patch_mesh(json!({"status": null}));
        }
        fixture.converge();
        assert_eq!(fixture.cacerts_text("a", "ca.crt"), Some(admin.roots[1].pem()));
        assert_finding(
            &fixture.says(mesh_api::ConditionType::Ready),
            Reason::CaRefused,
            "a root that the mesh has dropped",
        );

        fixture.patch_trust(json!({"rootRotation": {"strategy": "Immediate"}}));
        fixture.converge();
        assert_eq!(fixture.cacerts_text("a", "ca.crt"), Some(admin.roots[0].pem()));
        assert_eq!(fixture.says_of("a", mesh_api::ConditionType::TrustDelivered).reason, Reason::Delivered);
    }
}
