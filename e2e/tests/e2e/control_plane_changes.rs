//! Changes of Istio, on clusters that are as awkward as real ones: Sail is slow and prunes what it does not know, the
//! namespace is restricted, and the work agents report only what they watch.

use crate::{
    control_plane::{EAST_WEST, SYSTEM, VERSION, istio_on, says, with_istio},
    prelude::*,
};
use kube::api::PatchParams;
use mesh_e2e::{
    crds,
    standin::sail::{MISSING_IMAGE, Sail},
    trust::with_issuer,
};
use std::sync::Arc;

/// A ready mesh with Istio on `a` and `b`, and the Sail of `a`, whose turn comes first.
async fn running_istio(sandbox: &Sandbox) -> Result<(Mesh<'_>, Arc<Sail>)> {
    let mut sails = Vec::new();
    for spoke in &sandbox.spokes {
        crds::install(spoke, &crds::SAIL).await?;
        sails.push(sandbox.agents.start_sail(spoke));
        sandbox.agents.change(&spoke.name, |agents| agents.polls = false).await;
        spoke.add_namespace(SYSTEM).await?;
        spoke.all(NAMESPACE).label(SYSTEM, "pod-security.kubernetes.io/enforce", "restricted").await?;
    }
    with_issuer(sandbox).await?;
    let mesh = sandbox.mesh(with_istio()).await?;
    mesh.steady(2).await?;
    Ok((mesh, sails.remove(0)))
}

async fn edit(mesh: &Mesh<'_>, istio: Value) -> Result<()> {
    mesh.edit(json!({"controlPlane": {"istio": istio}})).await
}

async fn proxy_on(sandbox: &Sandbox, cluster: &str) -> Result<String> {
    let gateway = sandbox.spoke(cluster)?.within(DEPLOYMENT, SYSTEM).get(EAST_WEST).await?;
    Ok(text(&gateway["spec"]["template"]["spec"]["containers"][0]["image"]).into())
}

#[tokio::test]
async fn a_change_arrives_only_once_sail_has_installed_it_and_the_gateway_runs_it() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let (mesh, sail) = running_istio(sandbox).await?;
        let (a, b) = (sandbox.spoke("a")?, sandbox.spoke("b")?);
        let (on_b, good) = (istio_on(b).await?["spec"].take(), proxy_on(sandbox, "a").await?);
        assert_eq!(good, "registry.test/proxyv2:1.30.3");

        sail.faults.lock().helm_is_slow = true;
        edit(&mesh, json!({"values": {"global": {"proxy": {"image": MISSING_IMAGE}}}})).await?;
        says(&mesh, "a", "Pending", "waiting for the operator to install").await?;
        assert_eq!(istio_on(a).await?["status"]["state"], "Healthy");
        settle(sandbox).await?;
        assert_eq!(proxy_on(sandbox, "a").await?, good);

        sail.faults.lock().helm_is_slow = false;
        says(&mesh, "a", "GatewayNotReady", "pods are not ready").await?;
        settle(sandbox).await?;
        assert_has(&proxy_on(sandbox, "a").await?, MISSING_IMAGE);
        assert_eq!(istio_on(b).await?["spec"], on_b);

        edit(&mesh, json!({"values": null})).await?;
        mesh.steady(2).await?;
        check!(proxy_on(sandbox, "a").await? == good)
    };
    Options::spokes(&["a", "b"]).run(test).await
}

#[tokio::test]
async fn what_a_cluster_drops_refuses_or_cannot_use_stops_the_rollout_there() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let (mesh, sail) = running_istio(sandbox).await?;
        let (a, b) = (sandbox.spoke("a")?, sandbox.spoke("b")?);
        let on_b = istio_on(b).await?["spec"].take();
        let node = |type_| json!({"addresses": [{"type": type_, "address": sail.address()}]});
        a.all(NODE).create(&json!({"metadata": {"name": "node"}, "status": node("InternalIP")})).await?;

        let pilot =
            json!({"traceSampling": 0.5, "affinity": {}, "podLabels": {"a.b/c": "d"}, "replicaCuont": 3});
        let unconfined = json!({"seccompProfile": {"type": "Unconfined"}});
        for (istio, reason, text) in [
            (json!({"values": {"pilot": pilot}}), "ValuesDropped", "no effect: pilot.replicaCuont; correct"),
            (json!({"values": {"pilot": unconfined}}), "PodRefused", "violates PodSecurity"),
            (json!({"gateway": {"serviceType": "NodePort"}}), "GatewayUnusable", "ExternalIP"),
        ] {
            let mut whole = mesh.api().get("prod").await?;
            whole["spec"]["controlPlane"]["istio"] = istio;
            whole["spec"]["controlPlane"]["istio"]["version"] = VERSION.into();
            let spec = json!([{"op": "replace", "path": "/spec", "value": whole["spec"]}]).to_string();
            sandbox.hub.kubectl(&["-n", "team", "patch", "mcm", "prod", "--type=json", "-p", &spec]).await?;
            says(&mesh, "a", reason, text).await?;
            mesh.explains("Progressing", "RolloutStopped", "stopped at a").await?;
            assert_eq!(istio_on(b).await?["spec"], on_b);
            assert_eq!(a.within(SERVICE, SYSTEM).get(EAST_WEST).await?["spec"]["type"], "LoadBalancer");
        }

        a.all(NODE).patch_status("node", node("ExternalIP")).await?;
        says(&mesh, "a", "Running", VERSION).await?;
        check!(a.within(SERVICE, SYSTEM).get(EAST_WEST).await?["spec"]["type"] == "NodePort")
    };
    // An agent can ask for the nodes in the moment before its new role counts.
    Options { expects_forbidden: true, ..Options::spokes(&["a", "b"]) }.run(test).await
}

#[tokio::test]
async fn what_cannot_work_on_any_cluster_is_refused_when_it_is_applied() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        let try_out = async |mut istio: Value| {
            istio["version"] = VERSION.into();
            let spec = json!({"clusterSet": "fleet", "controlPlane": {"istio": istio}});
            let dry_run = PatchParams::apply("user").force().dry_run();
            mesh.api().apply_as(&dry_run, &json!({"metadata": {"name": "prod"}, "spec": spec})).await
        };
        until("the policy in force", async || check!(try_out(json!({"values": {"env": {}}})).await.is_err()))
            .await?;
        let networks = json!({"global": {"meshNetworks": {"a": {"gateways": [{"address": "192.0.2.1"}]}}}});
        let cluster_ip = json!({"gateway": {"serviceType": "ClusterIP"}, "values": networks});
        for (istio, advice) in [
            (json!({"values": {"resources": {}, "env": {}}}), "resources: move it to values.pilot.resources"),
            (json!({"values": {"outboundTrafficPolicy": {}}}), "values.meshConfig.outboundTrafficPolicy"),
            (json!({"values": {"gateways": {}}}), "spec.controlPlane.istio.gateway"),
            (json!({"values": {"profile": "ambient"}}), "sidecar mode only"),
            (json!({"gateway": {"serviceType": "ClusterIP"}}), "meshNetworks"),
            (
                json!({"gateway": {"serviceType": "NodePort", "sourceRanges": ["10.0.0.0/8"]}}),
                "only with serviceType",
            ),
            (json!({"gateway": {"resources": {"limits": {"memory": "1GB"}}}}), "limits.memory"),
        ] {
            assert_has(&refusal(try_out(istio).await), advice);
        }
        try_out(json!({"values": {"profile": "stable", "pilot": {"resources": {}}}})).await?;
        try_out(cluster_ip.clone()).await?;
        edit(&mesh, json!({"version": VERSION})).await?;
        assert_has(&refusal(try_out(cluster_ip).await), "meshNetworks first");
        Ok(())
    };
    Options::default().run(test).await
}
