use super::{down, page, plan};
use crate::members::decode;
use crate::samples::*;
use insta::assert_snapshot;
use mesh_api::{Controller, labels};
use serde_json::{Value, json};

fn trusting() -> Value {
    let message = "1 cluster, 4 links would go: cluster c left the ManagedClusterSet. Undo that, or confirm";
    let mut mesh = mesh(&["a", "b", "c"], &[condition("Withdrawing", "True", "NeedsConfirmation", message)]);
    mesh["spec"]["security"] = json!({"trust": {"certManager": {"issuerRef": {"name": "root"}}}});
    mesh["status"]["withdrawal"] = json!({"id": "1234", "amount": {"clusters": 1, "links": 4}, "clusters": ["c"], "causes": ["cluster c left the ManagedClusterSet"]});
    mesh
}

#[test]
fn each_action_shows_its_consequence() {
    let (mesh, visible) = (decode(&trusting()).unwrap(), fleet(&trusting()));
    let fingerprint = format!("sha256 Fingerprint={}", ["AB"; 32].join(":"));
    let plans = [
        plan::confirm(&mesh, Some("1234")).unwrap(),
        plan::revoke(&mesh, now()).unwrap(),
        plan::accept_root(&mesh, &fingerprint, now()).unwrap(),
        plan::drain(&visible, "a", cluster("a", "https://a.test"), true, now()),
        plan::drain(&visible, "a", cluster("a", "https://a.test"), false, now()),
    ];
    let written = &plans[2].write.as_ref().unwrap().patch["metadata"]["annotations"][labels::ACCEPT_ROOT];
    assert_eq!(*written, format!("{} {NOW}", "ab".repeat(32)));
    assert!(plans[4].write.is_none());
    assert_snapshot!(plans.map(|plan| page(&plan).text()).join("---\n"));
}

#[test]
fn what_would_not_count_is_refused() {
    let root = "ab".repeat(32);
    let edited = |edit: &dyn Fn(&mut Value)| {
        let mut mesh = trusting();
        edit(&mut mesh);
        decode(&mesh).unwrap()
    };
    let unbound =
        decode(&mesh(&[], &[condition("Ready", "False", "ClusterSetNotBound", "bind it")])).unwrap();
    let pinned = edited(&|mesh| mesh["spec"]["security"]["trust"]["root"] = root.as_str().into());
    let without_staging = edited(&|mesh| {
        mesh["status"]["conditions"].as_array_mut().unwrap().retain(|it| it["type"] != "SecretsReady");
    });
    assert!(page(&plan::confirm(&without_staging, None).unwrap()).text().contains("stay valid"));
    for (plan, expected) in [
        (plan::revoke(&without_staging, now()), "secret-controller has not reported"),
        (plan::accept_root(&without_staging, &root, now()), "secret-controller has not reported"),
        (plan::confirm(&edited(&|_| {}), Some("9999")), "no withdrawal with the ID 9999"),
        (plan::confirm(&edited(&|mesh| mesh["status"]["withdrawal"]["id"] = "".into()), None), "no ID"),
        (plan::revoke(&edited(&|mesh| mesh["spec"]["suspend"] = true.into()), now()), "suspended"),
        (plan::revoke(&unbound, now()), "frozen"),
        (plan::revoke(&edited(&|mesh| drop(mesh["status"]["revocation"].take())), now()), "has not reported"),
        (plan::accept_root(&unbound, &root, now()), "has no spec.security.trust"),
        (plan::accept_root(&pinned, &root, now()), "would win"),
        (plan::accept_root(&edited(&|_| {}), &root[1..], now()), "no SHA-256"),
    ] {
        let error = plan.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn an_undecodable_object_stops_a_revocation_only_if_it_stops_the_whole_mesh() {
    for (stopped, counts) in [(&Controller::ALL[..], false), (&[Controller::Secret], true)] {
        let mut mesh = trusting();
        for summary in mesh["status"]["conditions"].as_array_mut().unwrap() {
            if stopped.iter().any(|controller| summary["type"] == controller.summary().as_ref()) {
                (summary["status"], summary["reason"]) = ("False".into(), "Undecodable".into());
            }
        }
        assert_eq!(plan::revoke(&decode(&mesh).unwrap(), now()).is_ok(), counts);
    }
}

#[test]
fn a_controller_whose_deployment_was_deleted_is_named_as_down() {
    let mut installation = installation();
    installation.deployments.as_mut().unwrap().remove(0);
    installation.leases.as_mut().unwrap()[0]["spec"]["holderIdentity"] = "".into();
    let plan = plan::revoke(&decode(&trusting()).unwrap(), now()).unwrap();
    assert_eq!(down(&installation, &plan.meshes, now()), [Controller::Msa.name()]);
}

#[test]
fn a_soak_that_is_shorter_than_a_workloads_certificate_is_pointed_out() {
    let mut mesh = trusting();
    mesh["spec"]["security"]["trust"]["rootRotation"] = json!({"soak": "10s"});
    let plan = plan::accept_root(&decode(&mesh).unwrap(), &"ab".repeat(32), now()).unwrap();
    assert!(page(&plan).text().contains("Calls will fail"));
}

#[test]
fn confirm_waits_for_a_status_that_shows_the_last_edit() {
    let mut mesh = mesh(&["a", "b", "c"], &[]);
    let mut visible = fleet(&mesh);
    assert!(plan::shows_its_withdrawal(&decode(&mesh).unwrap(), &visible, now()));

    visible.fleet.clusters = crate::fleet::entries(&["a", "b"].map(|name| cluster(name, "https://any.test")));
    assert!(!plan::shows_its_withdrawal(&decode(&mesh).unwrap(), &visible, now()));
    assert!(plan::shows_its_withdrawal(&decode(&trusting()).unwrap(), &visible, now()));

    mesh["metadata"]["generation"] = 2.into();
    assert!(!plan::shows_its_withdrawal(&decode(&mesh).unwrap(), &fleet(&mesh), now()));
}
