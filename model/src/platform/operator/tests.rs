use super::{state::OperatorStep, *};
use crate::fixture::{Fixture, entry, observed};
use k8s_openapi::api::core::v1::Namespace;
use mesh_api::Controller;
use mesh_api::ocm::work::ResourceId;
use mesh_api::olm::Subscription;
use serde_json::json;

type Found = Option<&'static [(&'static str, &'static str)]>;

const OURS: Found = Some(&[("owner", "operator"), ("installedCSV", "v1"), ("currentCSV", "v2")]);
const FOREIGN: Found = Some(&[]);
const MISSING: Found = None;

#[test]
fn each_step_follows_from_what_the_agent_found() {
    use OperatorStep::*;
    let claim = |group| Claim { group };
    let own = |group| Own { group };
    let retire = Retire { versions: ["v1".into(), "v2".into()].into() };
    let cases = [
        // The step, the namespace, the Subscription, and the next step if wanted and if not.
        (Look, MISSING, MISSING, Prepare, None),
        (Look, OURS, MISSING, claim(false), None),
        (Look, FOREIGN, FOREIGN, Look, None),
        (Look, OURS, OURS, own(false), Some(own(false))),
        (Prepare, OURS, MISSING, claim(true), None),
        (Prepare, FOREIGN, MISSING, claim(false), None),
        (claim(true), OURS, OURS, own(true), Some(own(true))),
        (claim(true), OURS, FOREIGN, Look, Some(Look)),
        (claim(true), OURS, MISSING, claim(true), None),
        (own(true), OURS, OURS, own(true), Some(retire.clone())),
        (own(true), OURS, FOREIGN, claim(true), Some(claim(true))),
        (own(true), OURS, MISSING, claim(true), None),
        (retire.clone(), OURS, OURS, retire.clone(), Some(retire)),
    ];
    let settings = Operator::default();
    let other_package = Operator { name: "other".into(), ..Operator::default() };
    for (row, (step, namespace, subscription, if_wanted, if_not)) in cases.into_iter().enumerate() {
        let work = work_with(vec![
            observed(ResourceId::of::<Namespace>("", &settings.namespace), namespace),
            observed(ResourceId::of::<Subscription>(&settings.namespace, &settings.name), subscription),
        ]);
        let installation = Installation { state: State { step, ..State::new(&settings) }, work: &work };
        let next = |wanted| json!(installation.next(wanted, false).map(|state| state.step));
        assert_eq!(next(Some(&settings)), json!(if_wanted), "row {row}");
        assert_eq!(next(None), json!(if_not), "row {row}");
        assert_eq!(next(Some(&other_package)), json!(if_not), "row {row}");
    }
}

#[test]
fn a_second_mesh_takes_the_installation_only_when_the_first_lets_go() {
    for (patch, manager, reason) in [
        (json!({}), "prod", Reason::OperatorConfigConflict),
        (json!({"operator": {"channel": "fast"}}), "prod", Reason::Pending),
        (json!({"operator": null}), "second", Reason::Pending),
        (json!({"clusterSet": null}), "prod", Reason::Pending),
    ] {
        let mut fixture = Fixture::new(&["a"]);
        fixture.patch_mesh(json!({"spec": {"operator": {}}}));
        fixture.converge();
        fixture.patch_mesh(json!({"spec": patch}));
        fixture.record_roster();
        fixture.add_mesh("team", "second");
        fixture.key = MeshKey::new("team", "second");
        let spec = json!({"controlPlane": {"namespace": "other"}, "operator": {"channel": "fast"}});
        fixture.patch_mesh(json!({"spec": spec}));
        fixture.run(Controller::Manifestwork);
        let work = &fixture.hub.works[&ObjectKey::namespaced("a", OPERATOR_WORK)];
        assert_eq!(work.meta.mesh().unwrap().name, manager, "{patch}");
        assert_eq!(fixture.says_of("a", ConditionType::OperatorInstalled).reason, reason, "{patch}");
    }
}

#[test]
fn an_operator_that_was_there_first_stops_the_installation() {
    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
    let cases: [(Found, Found, Option<Reason>); 7] = [
        // The operator's CRD, a Subscription in another namespace, and the finding.
        (MISSING, MISSING, None),
        (Some(&[]), MISSING, Some(Reason::OcmTooOld)),
        (Some(&[("OperatorLabels", "")]), MISSING, Some(Reason::ForeignOperator)),
        (MISSING, Some(&[("package", "other")]), Some(Reason::ForeignOperator)),
        (MISSING, Some(&[("package", "sail"), ("channel", "fast")]), Some(Reason::ForeignOperator)),
        (MISSING, Some(&[("package", "sail")]), Some(Reason::Pending)),
        (MISSING, Some(&[("package", "sail"), ("installedCSV", "v1")]), Some(Reason::UsingExisting)),
    ];
    let settings = Operator { name: "sail".into(), ..Operator::default() };
    for (crd, subscription, expected) in cases {
        let csv = ResourceId::of::<mesh_api::olm::ClusterServiceVersion>("operators", "v1");
        let work = work_with(vec![
            observed(ResourceId::of::<CustomResourceDefinition>("", mesh_api::istio::ISTIO_CRD), crd),
            observed(ResourceId::of::<Subscription>("operators", "my-sail"), subscription),
            observed(csv, Some(&[("phase", "Succeeded")])),
        ]);
        let installation = Installation { state: State::new(&settings), work: &work };
        assert_eq!(
            installation.finding().map(|finding| finding.reason),
            expected,
            "{crd:?} {subscription:?}"
        );
        let keeps_looking = installation.next(Some(&settings), false).unwrap().step == OperatorStep::Look;
        assert_eq!(keeps_looking, expected.is_some());
    }
}

fn work_with(observed: Vec<crate::base::ocm::work::Observed>) -> Work {
    let unreported = entry::<Work>(json!({"metadata": {}, "spec": {}}));
    let mut work = std::sync::Arc::into_inner(unreported.view.unwrap()).unwrap();
    work.observed = observed;
    work
}
