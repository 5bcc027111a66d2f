use super::{facts::Facts, render, view::Checks};
use crate::fleet::{Hidden, entries};
use crate::samples::*;
use insta::assert_snapshot;
use serde_json::{Value, json};

fn healthy(mesh: &Value) -> Facts {
    Facts {
        has_ocm: true,
        work_schema: Some(
            json!({"spec": {"conditionRules": {}, "type": {"enum": ["ServerSideApply", "ReadOnly"]}}}),
        ),
        has_accounts: true,
        has_cert_manager: true,
        has_meshes: true,
        issuers: Vec::new(),
        addons: Some(["a", "b", "c"].map(String::from).into()),
        visible: fleet(mesh),
        installation: installation(),
    }
}

#[test]
fn each_missing_prerequisite_is_named_with_its_fix() {
    let mut mesh = mesh(&["a", "b", "c"], &[]);
    mesh["spec"]["security"] = json!({"trust": {"certManager": {"issuerRef": {"name": "root"}}}});
    mesh["spec"]["operator"] = json!({});

    let mut broken = healthy(&mesh);
    broken.work_schema = Some(json!({"type": {"enum": ["ServerSideApply"]}}));
    broken.has_cert_manager = false;
    broken.addons = Some(["a".into()].into());
    broken.visible.fleet.bindings = Default::default();
    broken.visible.fleet.clusters = entries(&["a", "b", "c"].map(|name| cluster(name, "https://127.0.0.1")));

    let old = Facts { work_schema: Some(json!({})), ..healthy(&mesh) };

    mesh["status"]["clusterStatus"][1]["conditions"] =
        json!([condition("TokenIssued", "False", "AddonMissing", "enable it")]);
    let mut author = Facts { addons: None, ..healthy(&mesh) };
    author.installation.leases = None;
    author.visible.hidden = Hidden { clusters: true, bindings: true, other_namespaces: true, rosters: true };

    let all = [healthy(&mesh), broken, old, author, Facts::default()].map(|facts| Checks::of(&facts, now()));
    assert_eq!(all.each_ref().map(|checks| checks.passed), [true, false, false, false, false]);
    assert_snapshot!(all.map(|checks| render::page(&checks).text()).join("\n---\n"));
}

#[test]
fn a_cluster_needs_a_url_if_any_of_its_meshes_dials_its_api_server() {
    let (dialling, mut published) = (mesh(&["a", "b", "c"], &[]), mesh(&["a", "b", "c"], &[]));
    published["metadata"]["name"] = "staging".into();
    published["spec"]["controlPlane"] = json!({"namespace": "staging"});
    published["spec"]["publisher"] = json!({"serviceType": "LoadBalancer"});
    let passes = |meshes: &[&Value]| {
        let mut facts = healthy(&published);
        facts.visible.fleet.meshes = entries(meshes.iter().copied());
        facts.visible.fleet.clusters =
            entries(&["a", "b", "c"].map(|name| cluster(name, "https://127.0.0.1")));
        Checks::of(&facts, now()).passed
    };
    assert!(passes(&[&published]) && !passes(&[&dialling, &published]));
}
