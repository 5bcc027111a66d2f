//! The stand-ins' habits and controls, on which other tests rely.

use crate::{prelude::*, trust};
use mesh_e2e::standin::{
    istiod::{Gap, Installation, Istiod},
    kubelet::{Kubelet, UNPULLABLE_IMAGE},
};

#[tokio::test]
async fn the_switches_make_the_stand_ins_awkward() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        an_old_work_agent_restores_what_it_reports_missing(sandbox).await?;
        a_failed_issuance_is_tried_again_only_on_renewal(sandbox).await
    };
    Options::spokes(&["a"]).run(test).await
}

async fn an_old_work_agent_restores_what_it_reports_missing(sandbox: &Sandbox) -> Result<()> {
    sandbox.agents.change("a", |agent| agent.applies_after_status_write = true).await;
    let metadata = json!({"name": "restored", "namespace": "default"});
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let work = json!({"metadata": {"name": "old"}, "spec": {"workload": {"manifests": [manifest]}}});
    sandbox.hub.within(WORK, "a").create(&work).await?;
    let config_maps = sandbox.spoke("a")?.within(CONFIG_MAP, "default");
    until("the object", async || config_maps.get("restored").await).await?;
    config_maps.delete("restored").await?;
    until("the object again", async || config_maps.get("restored").await).await.map(drop)
}

async fn a_failed_issuance_is_tried_again_only_on_renewal(sandbox: &Sandbox) -> Result<()> {
    trust::with_issuer(sandbox).await?;
    let certificates = sandbox.hub.within(CERTIFICATE, "team");
    let secrets = sandbox.hub.within(SECRET, "team");
    let request = async |name: &str| {
        let spec = json!({
            "isCA": true,
            "commonName": name,
            "secretName": name,
            "duration": "24h",
            "issuerRef": {"name": "root"},
        });
        certificates.create(&json!({"metadata": {"name": name}, "spec": spec})).await
    };
    sandbox.agents.refuse_issuance(true);
    request("first").await?;
    until("the failure", async || {
        check!(certificates.get("first").await?["status"]["lastFailureTime"].is_string())
    })
    .await?;
    sandbox.agents.refuse_issuance(false);

    until("the back-off", async || check!(sandbox.agents.last_errors().contains("backing off"))).await?;
    request("second").await?;
    until("the second issued", async || secrets.get("second").await).await?;
    secrets.gone("first").await?;
    certificates.annotate("first", "renewal", "now").await?;
    until("the first issued", async || secrets.get("first").await).await.map(drop)
}

#[tokio::test]
async fn the_kubelet_runs_agents_and_istiod_reads_through_them() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        Installation::fitting("a").apply(sandbox.spoke("a")?).await?;
        let (kubelet, istiod) = (sandbox.kubelet("a")?, mesh.istiod("a").await?);
        mesh.converged(&["a", "b"]).await?;
        istiod.synced(&["b"]).await?;
        until("Istio reported", async || {
            check!(mesh.report_of("a").await?.istio.is_some_and(|istio| istio.network == "a"))
        })
        .await?;

        pods_roll_only_to_an_image_that_can_be_pulled(sandbox, kubelet).await?;
        kubelet.hold_down().await;
        let available = r#"agent_available{mesh_namespace="team",mesh="prod",managed_cluster="a"}"#;
        let delivery = sandbox.replica(Controller::Manifestwork)?;
        until("the agent missed", async || check!(delivery.metric(available).await? == 0.0)).await?;
        kubelet.release().await;
        a_new_endpoint_arrives(sandbox, &istiod).await?;
        assert_eq!((istiod.gaps(), istiod.denials()), (vec![], vec![]));

        mesh.delete().await?;
        kubelet.ready_pods(0).await?;
        istiod.synced(&[]).await?;
        check!(istiod.gaps() == [Gap::Lost("b".into())], "{:?}", istiod.gaps())
    };
    Options::spokes(&["a", "b"]).run(test).await
}

async fn pods_roll_only_to_an_image_that_can_be_pulled(sandbox: &Sandbox, kubelet: &Kubelet) -> Result<()> {
    let pids = || kubelet.pods().iter().map(|pod| pod.pid()).collect::<Vec<_>>();
    kubelet.ready_pods(2).await?;
    let before = pids();
    sandbox.hub.all(CLUSTER).annotate("a", labels::AGENT_IMAGE, UNPULLABLE_IMAGE).await?;
    let deployments = sandbox.spoke("a")?.within(DEPLOYMENT, "istio-system");
    until("the rollout stuck", async || {
        check!(deployments.get(link::AGENT).await?["status"]["updatedReplicas"].is_null())
    })
    .await?;
    assert!(pids().iter().any(|pid| before.contains(pid)));

    let next = "registry.test/mirror:2";
    sandbox.hub.all(CLUSTER).annotate("a", labels::AGENT_IMAGE, next).await?;
    until("the rollout done", async || {
        assert!(kubelet.pods().iter().any(|pod| pod.is_ready()), "no replica is ready");
        check!(kubelet.pods().iter().filter(|pod| pod.is_ready() && pod.image() == next).count() == 2)
    })
    .await
}

async fn a_new_endpoint_arrives(sandbox: &Sandbox, istiod: &Istiod) -> Result<()> {
    let slice = json!({"metadata": {"name": "later"}, "addressType": "IPv4", "endpoints": []});
    sandbox.spoke("b")?.within(ENDPOINT_SLICE, "default").create(&slice).await?;
    istiod.sees("b", "default/later").await
}

#[tokio::test]
async fn a_hub_only_cluster_plays_its_link_agent() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(ABC).await?;
        assert_eq!(sandbox.agents.tally().remote_secrets, 6);
        let ready_clusters = async |expected: &str| {
            let check = async || check!(mesh.status().await?.ready_clusters.as_deref() == Some(expected));
            until(&format!("{expected} ready"), check).await
        };
        sandbox.agents.change("a", |agent| agent.link_agent_available = false).await;
        ready_clusters("2/3").await?;
        sandbox.agents.change("b", |agent| agent.link_report = Some("{}".into())).await;
        ready_clusters("1/3").await?;
        mesh.says_of("c", "LinksHealthy", "Linked").await?;

        sandbox.agents.change("b", |agent| agent.link_report = None).await;
        mesh.edit(json!({"security": {"discovery": {"mode": "Direct"}}})).await?;
        mesh.converged(ABC).await?;
        until("the agent withdrawn", async || check!(mesh.works("c", "agent").await?.is_empty())).await
    };
    Options::hub_only(ABC).run(test).await
}
