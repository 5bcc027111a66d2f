//! What the link agents see of their sources' east-west gateways, and `kubectl mesh why`.

use crate::{
    members::all_are_linked,
    prelude::*,
    reader::{CONTROL_PLANE, hub_measures},
};
use mesh_e2e::{
    pki::Pair,
    standin::{
        gateway::{GatewayAddress, PORT},
        istiod::Installation,
    },
    tools::binary,
};
use tokio::process::Command;

/// A gateway of the user's own.
struct Gateway<'a> {
    sandbox: &'a Sandbox,
    cluster: &'a str,
    address: GatewayAddress,
}

impl<'a> Gateway<'a> {
    /// It has a ready pod, and no address yet.
    async fn beside_an_istio(sandbox: &'a Sandbox, cluster: &'a str, root: &Pair) -> Result<Self> {
        let spoke = sandbox.spoke(cluster)?;
        sandbox.hub.all(CLUSTER).label(cluster, labels::ISTIO_NETWORK, cluster).await?;
        Installation { roots: Some(root.certificate.clone()), ..Installation::fitting(cluster) }
            .apply(spoke)
            .await?;
        let service = json!({
            "metadata": {"name": "east-west", "labels": {labels::ISTIO_NETWORK: cluster}},
            "spec": {"type": "LoadBalancer", "ports": [{"port": PORT}]},
        });
        spoke.within(SERVICE, CONTROL_PLANE).create(&service).await?;
        let gateway = Self { sandbox, cluster, address: GatewayAddress::default() };
        gateway.set_pod_ready(true).await?;
        Ok(gateway)
    }

    async fn give_address(&self) -> Result<()> {
        let status = json!({"loadBalancer": {"ingress": [{"ip": self.address.ip}]}});
        let services = self.sandbox.spoke(self.cluster)?.within(SERVICE, CONTROL_PLANE);
        services.patch_status("east-west", status).await.map(drop)
    }

    async fn set_pod_ready(&self, is_ready: bool) -> Result<()> {
        let mut slice = slice_of("east-west", is_ready);
        slice["metadata"]["labels"][labels::ISTIO_NETWORK] = self.cluster.into();
        self.sandbox.spoke(self.cluster)?.within(ENDPOINT_SLICE, CONTROL_PLANE).apply(&slice).await.map(drop)
    }
}

fn slice_of(service: &str, is_ready: bool) -> Value {
    let pod = json!({"kind": "Pod", "name": "pod"});
    json!({
        "metadata": {"name": service, "labels": {"kubernetes.io/service-name": service}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["10.1.0.1"], "conditions": {"ready": is_ready}, "targetRef": pod}],
    })
}

/// Waits until the plugin says all of `parts`, and exits with this code.
async fn plugin_says(sandbox: &Sandbox, args: &str, code: i32, parts: &[&str]) -> Result<()> {
    let mut config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "hub", "clusters": [], "users": [], "contexts": []});
    for (name, server) in [("hub", &sandbox.hub), ("a", sandbox.spoke("a")?), ("b", sandbox.spoke("b")?)] {
        let mut own: Value = serde_saphyr::from_str(&std::fs::read_to_string(&server.kubeconfig)?)?;
        own["contexts"][0]["context"] = json!({"cluster": name, "user": name, "namespace": "team"});
        for list in ["clusters", "users", "contexts"] {
            own[list][0]["name"] = name.into();
            config[list].as_array_mut().context("no list")?.push(own[list][0].take());
        }
    }
    let kubeconfig = sandbox.dir.write("fleet.kubeconfig", config.to_string())?;
    until(&format!("`{args}` say {parts:?}"), async || {
        let mut command = Command::new(binary("kubectl-mesh")?);
        let output =
            command.env_clear().env("KUBECONFIG", &kubeconfig).args(args.split(' ')).output().await?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        check!(output.status.code() == Some(code) && parts.iter().all(|part| said.contains(part)), "{said}")
    })
    .await
}

#[tokio::test]
async fn a_gateway_that_is_missing_closed_or_without_pods_is_told_apart_and_named_once() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let (root, mut gateways) = (Pair::root("root")?, Vec::new());
        for cluster in ABC {
            gateways.push(Gateway::beside_an_istio(sandbox, cluster, &root).await?);
        }
        let [a, b, c] = &gateways[..] else { anyhow::bail!("no three gateways") };
        let mesh = sandbox.mesh(json!({"share": {"namespaces": ["shop"]}})).await?;
        mesh.explains_of("c", "LinksHealthy", "GatewayMissing", "add one on c").await?;
        mesh.ready().await?;

        // A gateway with nothing to pass on has no open port.
        for gateway in &gateways {
            gateway.give_address().await?;
        }
        all_are_linked(&mesh, ABC).await?;

        // To the agents, this is an egress policy that allows only API servers.
        for spoke in &sandbox.spokes {
            spoke.add_namespace("shop").await?;
            let service = json!({"metadata": {"name": "cart"}, "spec": {"ports": [{"port": 80}]}});
            spoke.within(SERVICE, "shop").create(&service).await?;
        }
        for cluster in ABC {
            mesh.explains_of(cluster, "LinksHealthy", "GatewayUnchecked", "egress").await?;
        }
        mesh.ready().await?;
        for gateway in [a, b, c] {
            gateway.address.open(PORT).await?;
        }
        all_are_linked(&mesh, ABC).await?;

        c.address.close();
        mesh.explains_of("c", "LinksHealthy", "GatewayUnreachable", "any of its 2 readers").await?;
        all_are_linked(&mesh, &["a", "b"]).await?;
        mesh.says("Ready", "GatewayUnreachable").await?;
        hub_measures(sandbox, "gateway_readers_failing", "c", 2.0).await?;
        plugin_says(sandbox, "why a c", 1, &["fail at: Gateway", "open its port"]).await?;
        plugin_says(sandbox, "why c a", 0, &["No broken step"]).await?;
        c.address.open(PORT).await?;

        c.set_pod_ready(false).await?;
        mesh.explains_of("c", "LinksHealthy", "GatewayNotReady", "has no ready pod").await?;
        plugin_says(sandbox, "links prod", 1, &["4 working, 2 failing", "c (gateway)"]).await?;
        c.set_pod_ready(true).await?;
        all_are_linked(&mesh, ABC).await?;
        hub_measures(sandbox, "gateway_readers_failing", "c", 0.0).await?;
        why_follows_a_service(sandbox).await?;

        let elsewhere = Installation {
            roots: Some(root.certificate),
            network: "elsewhere".into(),
            ..Installation::fitting("a")
        };
        elsewhere.apply(sandbox.spoke("a")?).await?;
        mesh.explains_of("a", "LinksHealthy", "IstioMismatch", r#"the network "elsewhere""#).await?;
        mesh.ready().await
    };
    Options::spokes(ABC).run(test).await
}

async fn why_follows_a_service(sandbox: &Sandbox) -> Result<()> {
    let why = async |code, part: &str| {
        plugin_says(sandbox, "why a b web.shop --from-context a --to-context b", code, &[part]).await
    };
    plugin_says(sandbox, "why a b vault.bank", 1, &["bank is not shared"]).await?;
    let (a, b) = (sandbox.spoke("a")?, sandbox.spoke("b")?);
    for spoke in [a, b] {
        why(1, &format!("{} has no Service web", spoke.name)).await?;
        let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
        spoke.within(SERVICE, "shop").create(&json!({"metadata": {"name": "web"}, "spec": spec})).await?;
    }
    b.within(ENDPOINT_SLICE, "shop").apply(&slice_of("web", false)).await?;
    why(1, "none is ready on b").await?;
    b.within(SERVICE_ACCOUNT, "shop").apply(&json!({"metadata": {"name": "default"}})).await?;
    let spec = json!({"containers": [{"name": "web", "image": "web"}]});
    b.within(POD, "shop")
        .create(&json!({"metadata": {"name": "pod", "labels": {"app": "web"}}, "spec": spec}))
        .await?;
    b.within(ENDPOINT_SLICE, "shop").apply(&slice_of("web", true)).await?;
    why(1, "no sidecar in pod").await?;
    b.within(POD, "shop").label("pod", "security.istio.io/tlsMode", "istio").await?;
    why(0, "each ready pod has one").await
}
