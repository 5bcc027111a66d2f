use super::*;
use crate::fixture::{entry, report};
use Step::*;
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
    work["status"] = report(&work, available, &[("owner", &owner)], Default::default());
    entry(work)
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
        (Own, [None, Some(Claim), Some(Look), Some(Look)]),
        (Look, [Some(Adopt), None, None, Some(Look)]),
        (Adopt, [None, Some(Claim), Some(Look), Some(Adopt)]),
    ] {
        for (found, expected) in FOUND.into_iter().zip(expected) {
            let mut live = live(step, found);
            assert_eq!(Cacerts::release(&mesh(), &live).map(step_of), expected, "{step} {found:?}");
            live.meta.has_finalizers = false;
            assert!(Cacerts::release(&mesh(), &live).is_none());
        }
    }
}
