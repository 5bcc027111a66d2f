//! Istio and the east-west gateway, with the stand-in for Sail.

use crate::{
    operator::{HOME, PACKAGE},
    prelude::*,
    reader::probing_often,
};
use futures::future::try_join_all;
use mesh_e2e::{
    crds,
    pki::Pair,
    server::ApiServer,
    standin::sail::{Faults, Sail},
    trust::{sign_with, trusting, with_issuer},
};
use std::sync::Arc;

const AB: &[&str] = &["a", "b"];
pub const VERSION: &str = "v1.30.3";
pub const SYSTEM: &str = "istio-system";
pub const EAST_WEST: &str = "multicluster-mesh-eastwest";
const THEIR_GATEWAY: &str = "istio-eastwestgateway";
const GATEWAY_KINDS: [Kind; 3] = [DEPLOYMENT, GATEWAY, SERVICE];

#[tokio::test]
async fn four_lines_take_bare_clusters_to_ready_and_istio_outlives_its_mesh() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        try_join_all(sandbox.spokes.iter().map(|spoke| sandbox.agents.start_olm_with_sail(spoke))).await?;
        let sails: Vec<_> = sandbox.spokes.iter().map(|spoke| sandbox.agents.start_sail(spoke)).collect();
        sandbox.agents.start_issuer().await?;
        let mut spec = with_istio();
        spec["operator"] = json!({});
        let mesh = sandbox.mesh(spec.clone()).await?;

        each_part_waits_for_the_one_before(sandbox, &mesh, &sails).await?;
        nothing_is_written_at_rest(sandbox).await?;
        an_unknown_version_stops_at_the_first_cluster(sandbox, &mesh).await?;

        let foundations = foundations(sandbox).await?;
        sandbox.leave("b").await?;
        mesh.leaves_nothing_but_for(&["a"]).await?;
        only_the_gateways_went(sandbox, &foundations).await?;
        sandbox.move_to_set("b", "fleet").await?;
        all_is_taken_up(sandbox, &mesh, &foundations).await?;

        delete_cluster(sandbox, "b").await?;
        mesh.leaves_nothing_but_for(&["a"]).await?;
        only_the_gateways_went(sandbox, &foundations).await?;
        mesh.delete().await?;
        mesh.leaves_nothing_but_for(&[]).await?;
        only_the_gateways_went(sandbox, &foundations).await?;
        sandbox.add_cluster("b", "fleet").await?;
        let mesh = sandbox.mesh(spec).await?;
        all_is_taken_up(sandbox, &mesh, &foundations).await?;
        a_new_version_reaches_all(sandbox, &mesh).await
    };
    probing_often(AB).without_grace().run(test).await
}

#[tokio::test]
async fn a_users_sail_may_come_late_and_what_the_user_made_is_left_alone() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let (spoke, clusters) = (sandbox.spoke("a")?, sandbox.hub.all(CLUSTER));
        // It has no API server, and is there only as a reader.
        for part in [labels::CONTROL_PLANE, labels::TRUST] {
            clusters.label("b", part, labels::DISABLED).await?;
        }
        for cluster in AB {
            clusters.label(cluster, labels::ISTIO_NETWORK, "flat").await?;
        }
        with_issuer(sandbox).await?;
        let mut spec = with_istio();
        spec["controlPlane"]["istio"]["cni"] = "Enabled".into();
        spec["controlPlane"]["istio"]["values"] = json!({"global": {"hub": "mirror.test"}});
        let mesh = sandbox.mesh(spec).await?;

        says(&mesh, "a", "SailMissing", "install Sail").await?;
        mesh.links(AB).await?;
        mesh.says_of("a", "TrustDelivered", "Delivered").await?;

        // Otherwise our Istio could come between the CRDs and theirs.
        sandbox.agents.change("a", |agents| agents.work_agent = false).await;
        install_their_istio(sandbox, spoke).await?;
        let their_gateway = install_their_gateway(spoke).await?;
        their_istio_and_cni_stay_until_they_delete_them(sandbox, &mesh).await?;
        the_gateway_follows_networks_and_links(sandbox, &mesh).await?;
        a_second_mesh_is_refused(sandbox, &mesh).await?;
        check!(gateway_objects(spoke, THEIR_GATEWAY).await? == their_gateway)
    };
    Options::spokes(&["a"]).and_hub_only(&["b"]).direct().run(test).await
}

pub fn with_istio() -> Value {
    let mut spec = trusting();
    spec["controlPlane"] = json!({"istio": {"version": VERSION}});
    spec
}

/// Waits until the cluster's `ControlPlaneReady` has this reason and says this.
pub async fn says(mesh: &Mesh<'_>, cluster: &str, reason: &str, part: &str) -> Result<()> {
    until(&format!("{reason} with {part:?}"), async || {
        let message = mesh.says_of(cluster, "ControlPlaneReady", reason).await?;
        check!(message.contains(part), "{message}")
    })
    .await
}

async fn set_version(mesh: &Mesh<'_>, version: &str) -> Result<()> {
    mesh.edit(json!({"controlPlane": {"istio": {"version": version}}})).await
}

pub async fn istio_on(spoke: &ApiServer) -> Result<Value> {
    spoke.all(ISTIO).get("default").await
}

/// Those that exist.
async fn gateway_objects(spoke: &ApiServer, name: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for kind in GATEWAY_KINDS {
        objects.extend(spoke.within(kind, SYSTEM).find(name).await?);
    }
    Ok(objects)
}

async fn has_gateway(spoke: &ApiServer, is_wanted: bool) -> Result<()> {
    let wanted = if is_wanted { GATEWAY_KINDS.len() } else { 0 };
    until(&format!("{wanted} objects of our gateway on {}", spoke.name), async || {
        check!(gateway_objects(spoke, EAST_WEST).await?.len() == wanted)
    })
    .await
}

/// Each part is held up in turn, and the hub has then not sent the next one.
async fn each_part_waits_for_the_one_before(
    sandbox: &Sandbox,
    mesh: &Mesh<'_>,
    sails: &[Arc<Sail>],
) -> Result<()> {
    let spoke = sandbox.spoke("a")?;
    let change = |change: fn(&mut Faults)| sails.iter().for_each(|sail| change(&mut sail.faults.lock()));
    let has_not_sent = async |work: &str| {
        settle(sandbox).await?;
        sandbox.hub.within(WORK, "a").gone(&mesh.key.name_for(work)).await
    };
    change(|faults| {
        *faults =
            Faults { istiod_is_down: true, gateways_are_down: true, no_address: true, helm_is_slow: false }
    });

    mesh.says_of("a", "OperatorInstalled", "Installed").await?;
    says(mesh, "a", "Pending", "waiting for its CA").await?;
    has_not_sent("gateway").await?;
    spoke.all(ISTIO).gone("default").await?;

    let root = Pair::root("root")?;
    sign_with(sandbox, &root, &root).await?;
    says(mesh, "a", "IstioNotReady", "no pod of istiod is ready; if this lasts, see `kubectl").await?;
    mesh.publishes("a", &[&root]).await?;
    has_not_sent("gateway").await?;

    change(|faults| faults.istiod_is_down = false);
    says(mesh, "a", "GatewayNotReady", "pods are not ready").await?;
    sandbox.hub.within(WORK, "a").get(&mesh.key.name_for("gateway")).await?;
    has_not_sent("gateway-service").await?;

    change(|faults| faults.gateways_are_down = false);
    says(mesh, "a", "GatewayNotReady", "install a load balancer").await?;
    sandbox.hub.within(WORK, "a").get(&mesh.key.name_for("gateway-service")).await?;

    // With a link now, istiod would hand out pod addresses on another network.
    for cluster in AB {
        mesh.explains_of(cluster, "LinksHealthy", "GatewayAwaited", "waits until that cluster's gateway")
            .await?;
        assert!(mesh.remote_secrets(cluster).await?.is_empty());
    }

    mesh.explains("Ready", "GatewayNotReady", "install a load balancer").await?;

    change(|faults| faults.no_address = false);
    mesh.converged(AB).await?;
    for spoke in &sandbox.spokes {
        let name = &spoke.name;
        says(mesh, name, "Running", VERSION).await?;
        mesh.publishes(name, &[&root]).await?;
        has_gateway(spoke, true).await?;
        let global = json!({"meshID": "prod", "multiCluster": {"clusterName": name}, "network": name});
        assert_eq!(istio_on(spoke).await?["spec"]["values"]["global"], global);
        assert_eq!(
            spoke.all(NAMESPACE).get(SYSTEM).await?["metadata"]["labels"][labels::ISTIO_NETWORK],
            *name
        );
    }
    Ok(())
}

/// A restart has every controller plan everything again.
async fn nothing_is_written_at_rest(sandbox: &Sandbox) -> Result<()> {
    until("every work applied and looked at", async || {
        let works = sandbox.hub.all(WORK).list("").await?;
        for work in &works {
            let conditions = items(&work["status"]["conditions"]);
            let is_current =
                |condition: &Value| condition["observedGeneration"] == work["metadata"]["generation"];
            ensure!(conditions.len() >= 2 && conditions.iter().all(is_current), "{}", name(work));
        }
        settle(sandbox).await?;
        check!(sandbox.hub.all(WORK).list("").await? == works, "a work has changed meanwhile")
    })
    .await?;
    let mark = sandbox.audit.mark()?;
    sandbox.kill_all();
    sandbox.roll_out().await?;
    for controller in Controller::ALL {
        let replica = sandbox.replica(controller)?;
        until("a first pass", async || replica.metric("passes_total").await).await?;
    }
    settle(sandbox).await?;
    let writes = sandbox.audit.writes_since(mark)?;
    check!(writes.is_empty(), "{writes:?}")
}

async fn an_unknown_version_stops_at_the_first_cluster(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let work_of_b =
        async || anyhow::Ok(mesh.works("b", "istio").await?.pop().context("no work")?["spec"].take());
    let before = work_of_b().await?;
    set_version(mesh, "v1.99.0").await?;
    says(mesh, "a", "UnknownIstioVersion", "change spec.controlPlane.istio.version").await?;
    mesh.explains("Progressing", "RolloutStopped", "stopped at a").await?;
    settle(sandbox).await?;
    assert_eq!(work_of_b().await?, before);
    assert_eq!(istio_on(sandbox.spoke("a")?).await?["spec"]["version"], VERSION);
    assert_eq!(gateway_objects(sandbox.spoke("a")?, EAST_WEST).await?.len(), GATEWAY_KINDS.len());

    set_version(mesh, VERSION).await?;
    says(mesh, "a", "Running", VERSION).await?;
    mesh.steady(2).await
}

async fn a_new_version_reaches_all(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let version = "v1.30.2";
    set_version(mesh, version).await?;
    for spoke in &sandbox.spokes {
        says(mesh, &spoke.name, "Running", version).await?;
        assert_eq!(istio_on(spoke).await?["spec"]["version"], version);
    }
    mesh.steady(2).await
}

/// The UIDs of what workloads depend on, on all spokes.
async fn foundations(sandbox: &Sandbox) -> Result<Vec<Value>> {
    let objects = [
        (ISTIO, "", "default"),
        (DEPLOYMENT, SYSTEM, "istiod"),
        (SECRET, SYSTEM, "cacerts"),
        (SUBSCRIPTION, HOME, PACKAGE),
        (CSV, HOME, &format!("{PACKAGE}.v1.0.0")),
    ];
    let mut uids = Vec::new();
    for spoke in &sandbox.spokes {
        for (kind, namespace, name) in objects {
            let found = spoke.within(kind, namespace).find(name).await?;
            let mut object = found.with_context(|| format!("{} lacks its {}", spoke.name, kind.name))?;
            // The garbage collector could yet take one that has an owner.
            let owners = &object["metadata"]["ownerReferences"];
            ensure!(owners.is_null(), "the {} of {} has the owners {owners}", kind.name, spoke.name);
            uids.push(object["metadata"]["uid"].take());
        }
    }
    Ok(uids)
}

/// OCM deletes the works of a ManagedCluster that goes, in no order.
async fn delete_cluster(sandbox: &Sandbox, cluster: &str) -> Result<()> {
    sandbox.hub.all(CLUSTER).delete(cluster).await?;
    let works = sandbox.hub.within(WORK, cluster);
    try_join_all(works.names("").await?.iter().map(|name| works.delete(name))).await.map(drop)
}

async fn only_the_gateways_went(sandbox: &Sandbox, before: &[Value]) -> Result<()> {
    for spoke in &sandbox.spokes {
        has_gateway(spoke, false).await?;
    }
    assert_eq!(foundations(sandbox).await?, before);
    Ok(())
}

async fn all_is_taken_up(sandbox: &Sandbox, mesh: &Mesh<'_>, before: &[Value]) -> Result<()> {
    for spoke in &sandbox.spokes {
        has_gateway(spoke, true).await?;
        says(mesh, &spoke.name, "Running", VERSION).await?;
        mesh.says_of(&spoke.name, "OperatorInstalled", "Installed").await?;
        mesh.says_of(&spoke.name, "TrustDelivered", "Delivered").await?;
    }
    mesh.steady(2).await?;
    assert_eq!(foundations(sandbox).await?, before);
    Ok(())
}

async fn install_their_istio(sandbox: &Sandbox, spoke: &Arc<ApiServer>) -> Result<()> {
    crds::install(spoke, &crds::SAIL).await?;
    sandbox.agents.start_sail(spoke);
    for (kind, namespace) in [(ISTIO_CNI, "istio-cni"), (ISTIO, SYSTEM)] {
        let spec = json!({"version": "v1.30.2", "namespace": namespace});
        spoke.all(kind).create(&json!({"metadata": {"name": "default"}, "spec": spec})).await?;
    }
    until("their Istio healthy", async || check!(istio_on(spoke).await?["status"]["state"] == "Healthy"))
        .await?;
    Ok(())
}

/// As in Sail's guide. Returns its objects once they have their status.
async fn install_their_gateway(spoke: &ApiServer) -> Result<Vec<Value>> {
    let pods = json!({"istio": "eastwestgateway"});
    let template = json!({
        "metadata": {"labels": pods, "annotations": {"inject.istio.io/templates": "gateway"}},
        "spec": {"serviceAccountName": "istiod", "containers": [{"name": "istio-proxy", "image": "auto"}]},
    });
    let port = json!({"number": 15443, "name": "tls", "protocol": "TLS"});
    let server = json!({"port": port, "hosts": ["*.local"], "tls": {"mode": "AUTO_PASSTHROUGH"}});
    for (kind, spec) in [
        (DEPLOYMENT, json!({"selector": {"matchLabels": pods}, "template": template})),
        (GATEWAY, json!({"selector": pods, "servers": [server]})),
        (SERVICE, json!({"type": "LoadBalancer", "selector": pods, "ports": [{"port": 15443}]})),
    ] {
        spoke
            .within(kind, SYSTEM)
            .create(&json!({"metadata": {"name": THEIR_GATEWAY}, "spec": spec}))
            .await?;
    }
    until("their gateway running", async || {
        let objects = gateway_objects(spoke, THEIR_GATEWAY).await?;
        ensure!(objects.iter().any(|object| object["status"]["readyReplicas"] == 1));
        ensure!(objects.iter().any(|object| object["status"]["loadBalancer"]["ingress"].is_array()));
        Ok(objects)
    })
    .await
}

/// Lets the paused work agent go on.
async fn their_istio_and_cni_stay_until_they_delete_them(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let spoke = sandbox.spoke("a")?;
    let cnis = spoke.all(ISTIO_CNI);
    let (their_istio, their_cni) = (istio_on(spoke).await?, cnis.get("default").await?);
    sandbox.agents.change("a", |agents| agents.work_agent = true).await;
    says(mesh, "a", "ForeignIstio", "its own Istio named default").await?;
    assert_eq!(istio_on(spoke).await?, their_istio);

    spoke.all(ISTIO).delete("default").await?;
    says(mesh, "a", "ForeignIstio", "ConfigMap istio-system/istio-ca-root-cert").await?;
    spoke.within(CONFIG_MAP, SYSTEM).delete("istio-ca-root-cert").await?;
    says(mesh, "a", "ForeignIstio", "its own IstioCNI").await?;
    assert_eq!(istio_on(spoke).await?["spec"]["version"], VERSION);
    assert_eq!(cnis.get("default").await?, their_cni);

    cnis.delete("default").await?;
    says(mesh, "a", "Running", VERSION).await?;
    let ours = cnis.get("default").await?["spec"].take();
    assert_eq!([&ours["version"], &ours["values"]["global"]["hub"]], [VERSION, "mirror.test"]);
    mesh.steady(2).await
}

async fn the_gateway_follows_networks_and_links(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let (spoke, clusters) = (sandbox.spoke("a")?, sandbox.hub.all(CLUSTER));
    settle(sandbox).await?;
    sandbox.hub.within(WORK, "a").gone(&mesh.key.name_for("gateway")).await?;

    clusters.label("b", labels::ISTIO_NETWORK, "far").await?;
    has_gateway(spoke, true).await?;
    clusters.label("b", labels::ISTIO_NETWORK, "flat").await?;
    has_gateway(spoke, false).await?;

    clusters.label("a", labels::ISTIO_NETWORK, "near").await?;
    mesh.confirm(&mesh.withdrawing("NeedsConfirmation").await?).await?;
    has_gateway(spoke, true).await?;
    until("Istio on the new network", async || {
        check!(istio_on(spoke).await?["spec"]["values"]["global"]["network"] == "near")
    })
    .await?;
    let on = |network: &str| json!({"matchLabels": {labels::ISTIO_NETWORK: network}});
    mesh.edit(json!({"topology": {"links": [{"readers": on("near"), "sources": on("flat")}]}})).await?;
    has_gateway(spoke, false).await?;
    mesh.steady(2).await
}

async fn a_second_mesh_is_refused(sandbox: &Sandbox, first: &Mesh<'_>) -> Result<()> {
    let spoke = sandbox.spoke("a")?;
    let before = istio_on(spoke).await?;
    let mut spec = with_istio();
    spec["controlPlane"]["namespace"] = "other".into();
    let second = sandbox.mesh_named("team", "second", spec).await?;
    second.says_of("a", "TrustDelivered", "Delivered").await?;
    says(&second, "a", "ForeignIstio", "another mesh's Istio").await?;
    second.delete().await?;
    second.leaves_nothing_but_for(&[]).await?;
    assert_eq!(istio_on(spoke).await?, before);
    first.ready().await
}
