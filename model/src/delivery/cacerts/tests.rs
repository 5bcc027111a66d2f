use super::*;
use crate::fixture::{Ca, Fixture, assert_finding, entry, report};
use Step::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

const FOUND: [Found; 4] = [Found::Ours, Found::Foreign, Found::Missing, Found::Unknown];

fn mesh() -> MeshKey {
    MeshKey::new("team", "prod")
}

fn document(work: &Desired<Work>) -> serde_json::Value {
    let controller = mesh_api::controllers::Controller::Manifestwork;
    json!(work.document(&crate::object::Owner { controller, mesh: mesh() }, None))
}

fn live(step: Step, found: Found) -> Entry<Work> {
    live_with(step, found, "", None, false)
}

/// `root` is in the Secret, `loaded` is what istiod has published, and `has_istiod` says that its Deployment is there.
fn live_with(step: Step, found: Found, root: &str, loaded: Option<&str>, has_istiod: bool) -> Entry<Work> {
    let mesh = mesh();
    let cacerts = Cacerts::new(&mesh, "a", "istio-system", None);
    let mut work = document(&cacerts.work(step, None));
    work["metadata"]["finalizers"] = json!(["agent"]);
    let (available, owner) = match found {
        Found::Ours => ("True", cacerts.owner()),
        Found::Foreign => ("True", "another".into()),
        Found::Missing => ("False", cacerts.owner()),
        Found::Unknown => ("Unknown", cacerts.owner()),
    };
    let root = BASE64_STANDARD.encode(root);
    work["status"] = report(&work, available, &[("owner", &owner), ("root", &root)], Default::default());
    for (index, is_there) in [(1, loaded.is_some()), (2, has_istiod)] {
        let available = if is_there { "True" } else { "False" };
        let status = report(&work, available, &[("root", loaded.unwrap_or_default())], Default::default());
        let mut manifest = status["resourceStatus"]["manifests"][0].clone();
        manifest["resourceMeta"] = work["spec"]["manifestConfigs"][index]["resourceIdentifier"].clone();
        work["status"]["resourceStatus"]["manifests"].as_array_mut().unwrap().push(manifest);
    }
    entry(work)
}

fn release(live: &Entry<Work>) -> Option<Step> {
    Cacerts::new(&mesh(), "a", "istio-system", Some(live)).release(live)
}

fn step_of(work: Desired<Work>) -> Step {
    document(&work)["metadata"]["annotations"][STEP].as_str().unwrap().parse().unwrap()
}

#[test]
fn the_key_goes_only_into_a_secret_that_is_ours() {
    for (step, with_ca, without_ca) in [
        (Claim, [Own, Claim, Claim, Claim], [None; 4]),
        (Own, [Own, Claim, Claim, Own], [None, Some(Claim), None, None]),
        (Look, [Own, Claim, Claim, Claim], [None; 4]),
        (Adopt, [Own, Claim, Claim, Claim], [None; 4]),
    ] {
        for (column, found) in FOUND.into_iter().enumerate() {
            let mesh = mesh();
            let live = live(step, found);
            let cacerts = Cacerts::new(&mesh, "a", "istio-system", Some(&live));
            let work = cacerts.deliver(Some([(CA_KEY.into(), Default::default())].into())).unwrap();
            let has_key = work.body.spec.workload.manifests[0].object()["data"].is_object();
            assert_eq!(has_key, with_ca[column] == Own, "{step} {found:?}");
            assert_eq!(step_of(work), with_ca[column], "{step} {found:?}");
            assert_eq!(cacerts.deliver(None).map(step_of), without_ca[column], "{step} {found:?}");
        }
    }
}

#[test]
fn a_released_work_takes_our_secret_along_and_no_other() {
    for (step, expected) in [
        (Claim, [Some(Adopt), None, Some(Look), Some(Look)]),
        (Own, [None, Some(Leave), Some(Look), Some(Look)]),
        (Lend, [Some(Adopt), None, Some(Look), Some(Look)]),
        (Leave, [Some(Adopt), None, Some(Look), Some(Leave)]),
        (Look, [Some(Adopt), None, None, Some(Look)]),
        (Adopt, [None, Some(Leave), Some(Look), Some(Adopt)]),
    ] {
        for (found, expected) in FOUND.into_iter().zip(expected) {
            let mut live = live(step, found);
            assert_eq!(release(&live), expected, "{step} {found:?}");
            live.meta.has_finalizers = false;
            assert!(release(&live).is_none());
        }
    }
}

#[test]
fn a_ca_that_istiod_uses_is_lent_and_then_left() {
    let (ours, other) = (Ca::root(2040).pem(), Ca::root(2040).pem());
    let both = format!("{other}{ours}");
    for (loaded, has_istiod, is_in_use) in [
        (Some(&*ours), true, true),
        (Some(&*both), true, true),
        (Some(&*other), true, false),
        (None, true, true),
        (None, false, false),
    ] {
        let at = |step| live_with(step, Found::Ours, &ours, loaded, has_istiod);
        for step in [Claim, Own, Lend] {
            let (mesh, live) = (mesh(), at(step));
            let work = Cacerts::new(&mesh, "a", "istio-system", Some(&live)).deliver(Some(Data::new()));
            assert_eq!(work.map(step_of), Some(if is_in_use { Lend } else { Own }), "{step} {loaded:?}");
        }
        let expected = match is_in_use {
            true => [Some(Leave), Some(Leave), Some(Leave), None],
            false => [None, Some(Adopt), None, Some(Adopt)],
        };
        assert_eq!([Own, Lend, Adopt, Leave].map(|step| release(&at(step))), expected, "{loaded:?}");
    }
}

#[test]
fn a_cluster_gets_another_root_only_when_that_is_accepted() {
    let (old, new) = (Ca::root(2040), Ca::root(2040));
    let live = live_with(Claim, Found::Ours, &old.pem(), None, false);
    let mut fixture = Fixture::new(&["a"]);
    let check = |fixture: &Fixture, root: &Ca| {
        fixture.with_memberships(|memberships| {
            let crate::pass::Subject::Known(pass) = crate::pass::Subject::of(memberships, &mesh()) else {
                panic!()
            };
            let material = [(CA_ROOT.into(), k8s_openapi::ByteString(root.pem().into()))].into();
            Cacerts::new(&mesh(), "a", "istio-system", Some(&live)).check_root(&pass, material).err()
        })
    };
    assert_eq!(check(&fixture, &old), None);
    assert_finding(&check(&fixture, &new).unwrap(), Reason::RootChanged, &old.sha256());
    fixture.patch_mesh(json!({"metadata": {"annotations": {labels::ACCEPT_ROOT: new.sha256()}}}));
    assert_eq!(check(&fixture, &new), None);
}

#[test]
fn a_work_for_another_namespace_is_released_and_not_rewritten() {
    let mut fixture = Fixture::new(&["a"]);
    fixture.ask_for_trust();
    fixture.converge();
    fixture.issue("a", &Ca::root(2040));
    fixture.converge();
    let key = fixture.work_key("a", NAME);
    let earlier = json!({"metadata": {"annotations": {NAMESPACE: "earlier", STEP: "own"}}});
    fixture.hub.patch("ManifestWork", &key, earlier);
    fixture.converge();
    let secret = &fixture.hub.get("ManifestWork", &key).unwrap()["spec"]["workload"]["manifests"][0];
    assert_eq!(secret["metadata"], json!({"name": NAME, "namespace": "earlier"}));
}
