use super::*;
use crate::base::{Desired, Owner};
use crate::fixture::{Ca, Fixture, assert_finding, entry, report};
use CacertsStep::*;
use Next::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::ByteString;
use mesh_api::link::{SEALED_CA, SealingKey};
use mesh_api::staged::{CA_CHAIN, CA_KEY, CA_ROOT};
use serde_json::{Value, json};
use std::sync::LazyLock;

const FOUND: [Found; 4] = [Found::Ours, Found::Foreign, Found::Missing, Found::Unknown];
const MODES: [Mode; 2] = [Mode::Direct, Mode::Relayed];

static MESH: LazyLock<MeshKey> = LazyLock::new(|| MeshKey::new("team", "prod"));
static ROOT: LazyLock<String> = LazyLock::new(|| Ca::root(2040).pem());

fn material(chain: &str) -> Material {
    let parts = [(CA_CHAIN, chain), (CA_KEY, "key"), (CA_ROOT, &ROOT)];
    Material {
        data: parts.map(|(key, text)| (key.into(), ByteString(text.into()))).into(),
        expiry: None,
        request: None,
    }
}

fn document(work: &Desired<Work>) -> Value {
    json!(work.document(&Owner { controller: Controller::Manifestwork, mesh: MESH.clone() }, None))
}

fn cacerts(live: Option<&Entry<Work>>) -> Cacerts<'_> {
    Cacerts::new(&MESH, "a", "istio-system", live)
}

/// What the agent sees while it has a work with the CA `sent`.
#[derive(Clone, Copy, Default)]
struct Seen<'a> {
    /// In `cacerts`.
    chain: &'a str,
    published: Option<&'a str>,
    has_istiod: bool,
    goes_with_sealed_secret: bool,
}

fn live(step: CacertsStep, found: Found, seen: Seen) -> Entry<Work> {
    let recipient = step.is_sealed().then(|| SealingKey::generate(None).recipient);
    let mut work = document(&cacerts(None).work(step, Some(&material("sent")), recipient));
    work["metadata"]["finalizers"] = json!(["agent"]);
    let (available, owner) = match found {
        Found::Ours => ("True", crate::work::claim::owner(&MESH)),
        Found::Foreign => ("True", "another".into()),
        Found::Missing => ("False", crate::work::claim::owner(&MESH)),
        Found::Unknown => ("Unknown", crate::work::claim::owner(&MESH)),
    };
    let [root, chain] = [&ROOT, seen.chain].map(|pem| BASE64_STANDARD.encode(pem));
    let owning_secret = if seen.goes_with_sealed_secret { SEALED_CA } else { "" };
    let feedback = [("owner", &*owner), ("root", &root), ("chain", &chain), ("owningSecret", owning_secret)];
    work["status"] = report(&work, available, &feedback, Default::default());
    for (index, is_there) in [(1, seen.published.is_some()), (2, seen.has_istiod)] {
        let available = if is_there { "True" } else { "False" };
        let status =
            report(&work, available, &[("root", seen.published.unwrap_or_default())], Default::default());
        let mut manifest = status["resourceStatus"]["manifests"][0].clone();
        manifest["resourceMeta"] = work["spec"]["manifestConfigs"][index]["resourceIdentifier"].clone();
        work["status"]["resourceStatus"]["manifests"].as_array_mut().unwrap().push(manifest);
    }
    entry(work)
}

/// The next step for each of [`FOUND`].
fn next(step: CacertsStep, seen: Seen, decide: impl Fn(&Cacerts) -> Next) -> [Next; 4] {
    FOUND.map(|found| decide(&cacerts(Some(&live(step, found, seen)))))
}

#[test]
fn a_work_overwrites_only_a_secret_that_is_ours() {
    let lets_go = [Keep, Go(Create), Keep, Keep];
    for (step, with_ca, without_ca) in [
        (Look, [WriteOwned, Create, Create, Create], [Keep; 4]),
        (Create, [WriteOwned, Create, Create, Create], [Keep; 4]),
        (Adopt, [WriteOwned, Create, Create, Create], lets_go),
        (WriteOwned, [WriteOwned, Create, Create, WriteOwned], [Go(Adopt), Go(Create), Keep, Keep]),
        (RestOwned, [WriteOwned, Create, RestOwned, RestOwned], lets_go),
        (RestOrphaned, [WriteOwned, Create, RestOrphaned, RestOrphaned], lets_go),
    ] {
        let with = |ca: Option<&Material>| next(step, Seen::default(), |cacerts| cacerts.next_direct(ca));
        assert_eq!(with(Some(&material("sent"))), with_ca.map(Go), "{step}");
        assert_eq!(with(None), without_ca, "{step}");
    }
}

#[test]
fn only_the_steps_that_deliver_in_the_clear_have_the_key_in_the_clear() {
    let recipient = SealingKey::generate(None).recipient;
    for step in [
        Look,
        KeepSealed,
        Create,
        WriteOwned,
        WriteOrphaned,
        RestOwned,
        RestOrphaned,
        SealedOwned,
        SealedOrphaned,
        Adopt,
        Orphan,
    ] {
        for recipient in [None, Some(recipient)] {
            let work = document(&cacerts(None).work(step, Some(&material("sent")), recipient));
            let mut manifests = work["spec"]["workload"]["manifests"].as_array().unwrap().iter();
            let has_key = manifests.any(|manifest| manifest["data"][CA_KEY].is_string());
            assert_eq!(
                has_key,
                [WriteOwned, WriteOrphaned, RestOwned, RestOrphaned].contains(&step),
                "{step}"
            );
        }
    }
}

#[test]
fn a_work_overwrites_only_on_a_fresh_report_and_until_the_secret_is_up_to_date() {
    for (step, has, staged, expected) in [
        (WriteOwned, "sent", "sent", RestOwned),
        (RestOwned, "sent", "sent", RestOwned),
        (RestOwned, "sent", "renewed", RestOwned),
        (RestOwned, "older", "sent", WriteOwned),
    ] {
        let live = live(step, Found::Ours, Seen { chain: has, ..Seen::default() });
        assert_eq!(cacerts(Some(&live)).next_direct(Some(&material(staged))), Go(expected), "{step} {has}");
    }
}

#[test]
fn a_ca_is_sealed_only_for_a_cluster_without_its_own_and_once_no_work_owns_cacerts() {
    for (step, with_key, without_key) in [
        (Look, [Go(SealedOwned), Go(Look), Go(SealedOwned), Keep], [Keep, Go(Look), Keep, Keep]),
        (KeepSealed, [Go(SealedOwned), Go(Look), Go(SealedOwned), Keep], [Keep, Go(Look), Keep, Keep]),
        (
            SealedOwned,
            [Go(SealedOwned), Go(Look), Go(SealedOwned), Go(SealedOwned)],
            [Keep, Go(Look), Keep, Keep],
        ),
        (
            RestOwned,
            [RestOrphaned, Create, RestOrphaned, RestOrphaned].map(Go),
            [WriteOwned, Create, RestOwned, RestOwned].map(Go),
        ),
        (
            RestOrphaned,
            [Go(SealedOwned), Go(Create), Go(SealedOwned), Keep],
            [WriteOwned, Create, RestOrphaned, RestOrphaned].map(Go),
        ),
    ] {
        let with =
            |key| next(step, Seen::default(), |cacerts| cacerts.next_relayed(Some(&material("sent")), key));
        assert_eq!([with(true), with(false)], [with_key, without_key], "{step}");
    }
}

#[test]
fn a_released_work_takes_our_secret_along_and_no_other() {
    for (step, expected) in [
        (Create, [Go(Adopt), Delete, Go(Look), Go(Look)]),
        (WriteOwned, [Delete, Go(Orphan), Go(Look), Go(Look)]),
        (RestOwned, [Delete, Go(Orphan), Go(Look), Go(Look)]),
        (WriteOrphaned, [Go(Adopt), Delete, Go(Look), Go(Look)]),
        (RestOrphaned, [Go(Adopt), Delete, Go(Look), Go(Look)]),
        (Orphan, [Go(Adopt), Delete, Go(Look), Go(Orphan)]),
        (Look, [Go(Adopt), Delete, Delete, Go(Look)]),
        (Adopt, [Delete, Go(Orphan), Go(Look), Go(Adopt)]),
        (SealedOwned, [Delete, Go(SealedOrphaned), Delete, Keep]),
        (KeepSealed, [Delete, Go(SealedOrphaned), Delete, Keep]),
    ] {
        let seen =
            Seen { goes_with_sealed_secret: [SealedOwned, KeepSealed].contains(&step), ..Seen::default() };
        assert_eq!(next(step, seen, |cacerts| cacerts.next_on_the_way_out()), expected, "{step}");
        let mut never_applied = live(step, Found::Foreign, seen);
        never_applied.meta.has_finalizers = false;
        assert_eq!(cacerts(Some(&never_applied)).next_on_the_way_out(), Delete);
    }
}

#[test]
fn a_ca_that_istiod_uses_is_lent_and_then_left() {
    let other = Ca::root(2040).pem();
    let both = format!("{other}{}", *ROOT);
    for (published, has_istiod, is_in_use) in [
        (Some(&**ROOT), true, true),
        (Some(&*both), true, true),
        (Some(&*other), true, false),
        (None, true, true),
        (None, false, false),
    ] {
        let seen = Seen { published, has_istiod, goes_with_sealed_secret: true, ..Seen::default() };
        let at = |step| live(step, Found::Ours, seen);
        for step in [Create, WriteOwned, WriteOrphaned] {
            let next = cacerts(Some(&at(step))).next_direct(Some(&material("sent")));
            assert_eq!(next, Go(if is_in_use { WriteOrphaned } else { WriteOwned }), "{step} {published:?}");
        }
        let expected = match is_in_use {
            true => [Go(Orphan), Go(Orphan), Go(Orphan), Delete, Go(SealedOrphaned)],
            false => [Delete, Go(Adopt), Delete, Go(Adopt), Delete],
        };
        let next = [WriteOwned, WriteOrphaned, Adopt, Orphan, SealedOwned]
            .map(|step| cacerts(Some(&at(step))).next_on_the_way_out());
        assert_eq!(next, expected, "{published:?}");
    }
}

#[test]
fn a_leaver_keeps_cacerts_only_if_its_istiod_uses_it() {
    for mode in MODES {
        let mut fixture = Fixture::trusting(&Ca::root(2040), mode, &["a", "unused", "used", "late"]);
        fixture.install_istio("used");
        fixture.converge();
        // No link agent is left to see this one start.
        fixture.spoke("late").link_agent.cannot_start = true;
        fixture.install_istio("late");
        fixture.run_agents("late");
        ["unused", "used", "late"].into_iter().for_each(|cluster| fixture.leave(cluster));
        fixture.converge();
        for (cluster, keeps_it) in [("unused", false), ("used", true), ("late", true)] {
            assert_eq!(fixture.cacerts(cluster).is_some(), keeps_it, "{mode:?} {cluster}");
            assert_eq!(fixture.hub.keys("ManifestWork", cluster), []);
            let is_about_it =
                |event: &Finding| event.message.starts_with(&format!("cluster {cluster} keeps"));
            assert_eq!(fixture.events.iter().any(is_about_it), keeps_it, "{mode:?} {cluster}");
        }
    }
}

#[test]
fn a_cacerts_that_a_user_puts_in_place_of_ours_is_never_overwritten_or_deleted() {
    let root = Ca::root(2040);
    let own = root.child("own", 2035);
    for mode in MODES {
        let clusters = ["old-agent", "new-agent"];
        let mut fixture = Fixture::trusting(&root, mode, &clusters);
        fixture.spoke("old-agent").work_agent.applies_after_reporting = true;
        for cluster in clusters {
            fixture.put_own_cacerts(cluster, &own, &root.pem());
            // The hub has a new CA to deliver, and still believes that the Secret is ours.
            fixture.renew(cluster);
            fixture.apply_again(cluster);
        }
        let is_intact = |fixture: &Fixture| {
            for cluster in clusters {
                assert_eq!(
                    fixture.cacerts_text(cluster, "ca-key.pem"),
                    Some(own.key()),
                    "{mode:?} {cluster}"
                );
                assert_eq!(fixture.cacerts_text(cluster, CA_KEY), None, "{mode:?} {cluster}");
            }
        };
        fixture.converge_checking(is_intact);
        let delivered = fixture.says_of("old-agent", ConditionType::TrustDelivered);
        assert_finding(&delivered, Reason::ForeignCACerts, "left alone");
        clusters.into_iter().for_each(|cluster| fixture.leave(cluster));
        fixture.converge_checking(is_intact);
        assert!(fixture.hub.works.is_empty());
    }
}

#[test]
fn cacerts_outlasts_the_loss_of_its_work() {
    for mode in MODES {
        let mut fixture = Fixture::trusting(&Ca::root(2040), mode, &["a"]);
        fixture.hub.remove("ManifestWork", &fixture.work_key("a", CACERTS));
        fixture.converge_checking(|fixture| assert!(fixture.cacerts("a").is_some(), "{mode:?}"));
        assert_eq!(fixture.says_of("a", ConditionType::TrustDelivered).reason, Reason::Delivered);
    }
}

#[test]
fn a_deleted_cacerts_comes_back() {
    for mode in MODES {
        let mut fixture = Fixture::trusting(&Ca::root(2040), mode, &["a"]);
        let key = fixture.cacerts_text("a", CA_KEY).unwrap();
        fixture.delete_secret("a", CACERTS);
        fixture.converge();
        assert_eq!(fixture.cacerts_text("a", CA_KEY), Some(key));
    }
}

#[test]
fn a_work_for_another_namespace_is_released_and_not_rewritten() {
    let mut fixture = Fixture::trusting(&Ca::root(2040), Mode::Direct, &["a"]);
    let key = fixture.work_key("a", CACERTS);
    fixture.hub.patch("ManifestWork", &key, json!({"metadata": {"annotations": {NAMESPACE: "earlier"}}}));
    fixture.run(Controller::Manifestwork);
    let secret = &fixture.hub.get("ManifestWork", &key).unwrap()["spec"]["workload"]["manifests"][0];
    assert_eq!(secret["metadata"], json!({"name": CACERTS, "namespace": "earlier"}));
    fixture.converge();
    assert_eq!(fixture.says_of("a", ConditionType::TrustDelivered).reason, Reason::Delivered);
}

#[test]
fn a_ca_is_checked_for_the_trust_domain_that_istio_really_has() {
    let mut fixture = Fixture::trusting(&Ca::permitting_uris_of("cluster.local"), Mode::Relayed, &["a"]);
    for (trust_domain, reason) in [("cluster.local", Reason::Delivered), ("prod", Reason::InvalidCertificate)]
    {
        let istio = mesh_api::link::LocalIstio { trust_domain: trust_domain.into(), ..Default::default() };
        fixture.spoke("a").link_agent.istio = Some(istio);
        fixture.converge();
        assert_eq!(fixture.says_of("a", ConditionType::TrustDelivered).reason, reason);
    }
}
