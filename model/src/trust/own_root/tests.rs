//! Clusters stop getting their CA in every way, and some come back, while the [`Driver`] runs the controllers.

use super::job::Timing;
use crate::base::Certificates;
use crate::fixture::{self, Ca, Driver, Fixture, WORKLOAD_LIFE};
use fastrand::Rng;
use jiff::SignedDuration;
use mesh_api::{ConditionType, Controller, Mode, ObjectKey, Reason, labels, link::CACERTS};
use serde_json::json;
use std::collections::BTreeSet;

const CA_LIFE: SignedDuration = SignedDuration::from_mins(22);
const MEMBER: &str = "member";
const LEAVER: &str = "leaver";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    OnTheMeshsRoot,
    Adding,
    Signing,
    OnItsOwn,
}

#[derive(Clone, Copy, Debug)]
enum Exit {
    LeavesTheSet,
    IsDeleted,
    OptsOut,
    TrustIsRemoved,
    MeshIsDeleted,
}

const EXITS: [Exit; 5] =
    [Exit::LeavesTheSet, Exit::IsDeleted, Exit::OptsOut, Exit::TrustIsRemoved, Exit::MeshIsDeleted];

/// Its issuer renews nothing, so every CA runs out.
fn fleet() -> (Fixture, Ca) {
    let (mut fixture, root) = (Fixture::in_mode(Mode::Relayed, &[MEMBER, LEAVER]), Ca::root(2040));
    fixture.ca_life = Some(CA_LIFE);
    fixture.use_issuer(&root);
    fixture.patch_trust(json!({"rootRotation": {"soak": format!("{}s", WORKLOAD_LIFE.as_secs() + 5)}}));
    fixture.converge();
    for cluster in [MEMBER, LEAVER] {
        fixture.install_istio(cluster);
    }
    fixture.converge();
    (fixture, root)
}

fn stage(fixture: &Fixture, cluster: &str) -> Stage {
    let read = |key| Certificates::from_pem(fixture.cacerts_text(cluster, key).unwrap().as_bytes()).unwrap();
    let (chain, roots) = (read("tls.crt"), read("ca.crt"));
    match (chain.without_own_root().is_empty(), roots.each().count()) {
        (false, _) if roots.without_own_root() == roots => Stage::OnTheMeshsRoot,
        (false, _) => Stage::Adding,
        (true, 1) => Stage::OnItsOwn,
        (true, _) => Stage::Signing,
    }
}

fn exit(fixture: &mut Fixture, how: Exit) {
    match how {
        Exit::LeavesTheSet => fixture.leave(LEAVER),
        // OCM deletes the works at once, so no step of ours comes between.
        Exit::IsDeleted => {
            let deleted = json!({"metadata": {"deletionTimestamp": fixture.now()}});
            fixture.hub.patch("ManagedCluster", &ObjectKey::global(LEAVER), deleted);
            for work in fixture.hub.keys("ManifestWork", LEAVER) {
                fixture.hub.delete("ManifestWork", &work);
            }
        }
        Exit::OptsOut => fixture.label(LEAVER, labels::TRUST, labels::DISABLED),
        Exit::TrustIsRemoved => fixture.patch_trust(json!({"certManager": null})),
        Exit::MeshIsDeleted => fixture.hub.remove("MultiClusterMesh", &fixture.mesh_key()),
    }
}

/// Each cluster's job runs once. Somebody restarts an istiod if its job asks for that.
fn minute(fixture: &mut Fixture, mut meanwhile: impl FnMut(&mut Fixture)) {
    for cluster in [MEMBER, LEAVER] {
        if fixture.run_own_root_job(cluster) {
            fixture.restart_istiod(cluster);
        }
    }
    for _ in 0..6 {
        meanwhile(fixture);
        fixture.advance(10);
        assert!(fixture.failing_call_among(|name| name == LEAVER).is_none(), "at {}", fixture.now());
    }
}

fn assert_is_done(fixture: &Fixture) {
    assert_eq!(stage(fixture, LEAVER), Stage::OnItsOwn);
    let cacerts = fixture.cacerts(LEAVER).unwrap();
    assert!(!cacerts["metadata"].to_string().contains("mesh"), "{}", cacerts["metadata"]);
    assert_eq!(Vec::from_iter(fixture::data_of(cacerts).into_keys()), ["ca.crt", "tls.crt", "tls.key"]);
    for kind in ["CronJob", "ServiceAccount", "Role", "RoleBinding", "ConfigMap"] {
        assert_eq!(fixture.spokes[LEAVER].objects.named(kind, super::NAME), None);
    }
}

#[test]
fn a_cluster_that_no_longer_gets_its_ca_is_on_its_own_root_before_that_expires() {
    for (how, has_multiroot) in EXITS.into_iter().zip([true, true, false, true, false]) {
        let (mut fixture, _) = fleet();
        fixture.istio(LEAVER).has_multiroot = has_multiroot;
        exit(&mut fixture, how);
        fixture.converge();
        let mut stages = Vec::new();
        for _ in 0..CA_LIFE.as_mins() + 3 {
            minute(&mut fixture, |fixture| _ = fixture.run_agents(LEAVER));
            assert!(!fixture.has_expired_ca(LEAVER), "{how:?}");
            stages.push(stage(&fixture, LEAVER));
        }
        assert_eq!(stages[5], Stage::OnTheMeshsRoot, "{how:?} leaves time to come back");
        assert_is_done(&fixture);
    }
}

#[test]
fn no_call_fails_with_a_return_in_any_phase_and_no_member_ever_moves() {
    let mut returns = BTreeSet::new();
    for seed in fixture::seeds(0..8) {
        let (mut fixture, root) = fleet();
        let mut driver = Driver::new(Rng::with_seed(seed), &fixture);
        let returns_in =
            [Stage::OnTheMeshsRoot, Stage::Adding, Stage::Signing, Stage::OnItsOwn][seed as usize % 4];
        let direct_from = (seed % 8 >= 4).then(|| driver.random.i64(1..8));
        exit(&mut fixture, driver.pick(&[Exit::LeavesTheSet, Exit::OptsOut]));
        fixture.converge();
        fixture.ca_life = None;
        for minutes in 0..CA_LIFE.as_mins() + 5 {
            if direct_from == Some(minutes) {
                fixture.set_mode(Mode::Direct);
            }
            if minutes > 2 && stage(&fixture, LEAVER) == returns_in {
                returns.insert(returns_in);
                fixture.rejoin(LEAVER);
                fixture.label(LEAVER, labels::TRUST, json!(null));
            }
            minute(&mut fixture, |fixture| {
                for _ in 0..12 {
                    let (controller, cluster) =
                        (driver.pick(&Controller::ALL), driver.pick(&[MEMBER, LEAVER]));
                    driver.act(fixture, controller);
                    fixture.run_cert_manager(cluster);
                    driver.step_agents(fixture, cluster);
                }
                fixture.run_agents(driver.pick(&[MEMBER, LEAVER]));
                assert_eq!(stage(fixture, MEMBER), Stage::OnTheMeshsRoot, "seed {seed}");
            });
            assert!(!fixture.has_expired_ca(LEAVER), "seed {seed}");
        }
        fixture.converge();
        let delivered = fixture.says_of(LEAVER, ConditionType::TrustDelivered).reason;
        if stage(&fixture, LEAVER) == Stage::OnTheMeshsRoot {
            assert_eq!(
                (delivered, fixture.cacerts_text(LEAVER, "ca.crt")),
                (Reason::Delivered, Some(root.pem()))
            );
            assert_eq!(fixture::data_of(fixture.cacerts(LEAVER).unwrap()).len(), 3);
        } else {
            // A return during `Adding` may come too late, by less than the time that a CA takes to arrive.
            assert_ne!(returns_in, Stage::OnTheMeshsRoot, "seed {seed}");
            assert_eq!(delivered, Reason::ForeignCACerts, "seed {seed}");
            assert_is_done(&fixture);
        }
        assert_eq!(fixture.own_root_job(MEMBER).is_some(), direct_from.is_none(), "seed {seed}");
    }
    assert_eq!(returns.len(), 4);
}

#[test]
fn a_ca_from_the_mesh_calls_the_move_off() {
    for mode in [Mode::Relayed, Mode::Direct] {
        let (mut fixture, root) = fleet();
        fixture.leave(LEAVER);
        fixture.converge();
        while stage(&fixture, LEAVER) != Stage::Adding {
            minute(&mut fixture, |_| {});
        }
        fixture.ca_life = None;
        fixture.set_mode(mode);
        fixture.rejoin(LEAVER);
        fixture.converge();
        for _ in 0..CA_LIFE.as_mins() {
            minute(&mut fixture, |_| {});
        }
        assert_eq!(fixture.cacerts_text(LEAVER, "ca.crt"), Some(root.pem()), "{mode:?}");
        assert_eq!(fixture.own_root_job(LEAVER).is_some(), mode == Mode::Relayed);
    }
}

#[test]
fn a_member_stays_as_it_is_while_the_hub_is_down_or_a_change_of_root_is_held() {
    let (mut fixture, _) = fleet();
    let next = Ca::root(2041);
    fixture.use_issuer(&next);
    fixture.patch_trust(json!({"root": next.sha256()}));
    fixture.set_online(LEAVER, false);
    fixture.converge();
    assert_eq!(fixture.says(ConditionType::RootRotating).reason, Reason::RotationHeld);
    let before = [MEMBER, LEAVER].map(|cluster| fixture.cacerts(cluster).cloned());
    for _ in 0..CA_LIFE.as_mins() + 3 {
        minute(&mut fixture, |_| {});
    }
    assert_eq!([MEMBER, LEAVER].map(|cluster| fixture.cacerts(cluster).cloned()), before);
}

#[test]
fn a_cacerts_of_the_users_is_never_touched_and_the_job_goes() {
    let takeovers: [fn(&mut Fixture, &Ca); 3] = [
        |fixture, root| fixture.put_own_cacerts(LEAVER, &root.child("own", 2030), &root.pem()),
        |fixture, _| {
            let mut cacerts = fixture.cacerts(LEAVER).unwrap().clone();
            cacerts["metadata"]["labels"] = json!({});
            fixture.spoke(LEAVER).objects.put_secret(cacerts);
        },
        |fixture, _| fixture.delete_secret(LEAVER, CACERTS),
    ];
    for take_over in takeovers {
        let (mut fixture, root) = fleet();
        fixture.leave(LEAVER);
        fixture.converge();
        take_over(&mut fixture, &root);
        let theirs = fixture.cacerts(LEAVER).cloned();
        fixture.advance(CA_LIFE.as_secs() - 120);
        fixture.run_own_root_job(LEAVER);
        assert_eq!((fixture.cacerts(LEAVER), fixture.own_root_job(LEAVER)), (theirs.as_ref(), None));
    }
}

#[test]
fn without_word_from_istiod_it_signs_only_just_before_the_expiry() {
    let (mut fixture, _) = fleet();
    fixture.istio(LEAVER).publishes_nothing = true;
    fixture.leave(LEAVER);
    fixture.converge();
    let expiry =
        Certificates::from_pem(fixture.cacerts_text(LEAVER, "tls.crt").unwrap().as_bytes()).unwrap().expiry();
    while stage(&fixture, LEAVER) != Stage::Signing {
        minute(&mut fixture, |_| {});
    }
    assert!((2..=3).contains(&expiry.unwrap().duration_since(fixture.now()).as_mins()));
}

#[test]
fn several_runs_fit_in_a_soak_and_in_what_is_left_of_a_ca() {
    for (trust, minutes) in
        [(json!({}), 60), (json!({"caValidity": "1h"}), 2), (json!({"rootRotation": {"soak": "10s"}}), 1)]
    {
        assert_eq!(Timing::of(&serde_json::from_value(trust).unwrap()).period.as_mins(), minutes);
    }
}
