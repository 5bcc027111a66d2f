use super::{render, view::Status};
use crate::controllers::Installation;
use crate::samples::*;
use insta::assert_snapshot;
use serde_json::{Value, json};

fn ready() -> Value {
    mesh(&["a"], &[condition("Ready", "True", "Ready", "")])
}

fn status(mesh: &Value, members: &[Value], installation: &Installation) -> Status {
    Status::of(&with_members(mesh, Some(members)), installation, now())
}

#[test]
fn five_causes_on_500_clusters_fit_one_screen() {
    let causes = [
        ("AddonMissing", "the managed-serviceaccount add-on is not enabled; run `clusteradm addon enable`"),
        (
            "ClusterUnreachable",
            "the hub has lost contact with it; peers keep what they have; check its klusterlet",
        ),
        ("LinkFailing", "its link to cluster-007 fails: the connection times out; check the firewall"),
        ("AgentUnavailable", "its link agent has no pod that is ready"),
        ("IstioMismatch", "its istiod calls it Kubernetes"),
    ];
    let members = (0..500).map(|index| {
        let status = match causes.get(index % 7) {
            Some((reason, message)) => json!({
                "ready": if *reason == "IstioMismatch" { "True" } else { "False" },
                "reason": reason,
                "message": message,
                "failingLinks": [{"source": "cluster-007", "cause": "timeout"}],
            }),
            None => json!({"drained": index == 5}),
        };
        member(&format!("cluster-{index:03}"), status)
    });
    let mut mesh = mesh(
        &["cluster-001"],
        &[
            condition("Ready", "False", "AddonMissing", "286 of 500 clusters not ready"),
            condition("Withdrawing", "True", "Delayed", "1 cluster, 998 links will go"),
            condition("Progressing", "True", "RollingOut", "Istio v1.30.3 is on 12 of 500 clusters"),
            condition("RootRotating", "True", "Adding", "waiting for cluster-001"),
            condition("Revoked", "False", "RevocationPending", "1 identity is exposed"),
        ],
    );
    mesh["status"]["clusterStatus"][0]["identity"]["exposed"] = true.into();
    mesh["status"]["rollout"] =
        json!({"istio": {"updating": [{"cluster": "cluster-013", "revision": "", "since": NOW}]}});
    let status = status(&mesh, &members.collect::<Vec<_>>(), &installation());
    let text = render::page(&status).text();
    let rows: usize = text.lines().map(|line| line.len().div_ceil(80).max(1)).sum();
    assert!(rows <= 40, "{rows} rows of 80 columns");
    assert_snapshot!(format!("{text}\n{}", render::progress(&status)));
}

#[test]
fn ready_is_not_believed_when_it_is_stale_or_a_controller_is_down() {
    let members = [member("a", json!({}))];
    assert!(status(&ready(), &members, &installation()).ready);

    let mut edited = ready();
    edited["metadata"]["generation"] = 2.into();
    let stale = status(&edited, &members, &Installation { namespace: "system".into(), ..Default::default() });

    let mut installation = installation();
    installation.leases.as_mut().unwrap()[2]["spec"]["renewTime"] = "2029-12-31T23:58:00.000000Z".into();
    let down = status(&ready(), &members, &installation);
    assert!(!stale.ready && !down.ready);
    assert_snapshot!([stale, down].map(|status| render::page(&status).text()).join("\n---\n"));

    // Without its Deployment, it was switched off.
    installation.deployments.as_mut().unwrap().remove(2);
    assert!(!status(&ready(), &members, &installation).ready, "its Deployment was only deleted");
    let mut tidied = ready();
    tidied["status"]["conditions"].as_array_mut().unwrap().remove(2);
    assert!(status(&tidied, &members, &installation).ready);

    installation.leases = Some(Vec::new());
    installation.deployments.as_mut().unwrap()[0]["status"] = json!({"unavailableReplicas": 1});
    assert!(!status(&tidied, &members, &installation).ready, "its pod never started");
}

#[test]
fn without_members_the_status_is_used_and_its_escapes_are_removed() {
    let mut mesh = mesh(&["a", "b"], &[condition("Ready", "False", "ClusterSetNotBound", "bind it")]);
    for (index, message) in ["", "no\u{1b}[2J token\r\nMesh is ready"].into_iter().enumerate() {
        mesh["status"]["clusterStatus"][index]["conditions"] =
            json!([condition("TokenIssued", "False", "TokenFailed", message)]);
    }
    assert_snapshot!(render::page(&Status::of(&with_members(&mesh, None), &installation(), now())).text());
}

#[test]
fn each_cause_of_a_cluster_is_listed_and_any_fault_keeps_the_mesh_from_being_ready() {
    let other = json!([{"reason": "GatewayNotReady", "message": "no ready pod"}]);
    let members = [member("a", json!({"ready": "False", "reason": "RootMismatch", "otherCauses": other}))];
    let mesh = mesh(&[], &[condition("Ready", "True", "Ready", "")]);
    let status = Status::of(&with_members(&mesh, Some(&members)), &installation(), now());
    assert_eq!(
        Vec::from_iter(status.causes.iter().map(|cause| &cause.reason)),
        ["RootMismatch", "GatewayNotReady"]
    );
    assert!(!status.ready);
}
