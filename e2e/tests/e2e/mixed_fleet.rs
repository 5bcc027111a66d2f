//! One mesh for three kinds of cluster, from the files in deploy/examples.

use crate::{
    control_plane::{EAST_WEST, SYSTEM},
    prelude::*,
    reader::{ClosedPort, probing_often},
};
use mesh_api::{link, publisher};
use mesh_e2e::tools::repository;

const ALL: &[&str] = &["edge-1", "eks", "openshift"];

#[tokio::test]
async fn openshift_eks_and_an_edge_site_each_get_their_own_settings() -> Result<()> {
    let private = ClosedPort::new()?;
    let test = async |sandbox: &Sandbox| {
        let clusters = sandbox.hub.all(CLUSTER);
        for spoke in &sandbox.spokes {
            sandbox.agents.start_olm_with_sail(spoke).await?;
            sandbox.agents.start_sail(spoke);
            clusters.label(&spoke.name, "kind", spoke.name.trim_end_matches("-1")).await?;
        }
        clusters.annotate("eks", labels::API_SERVER, private.url.as_str()).await?;
        sandbox.bind("team", "fleet").await?;
        sandbox.agents.start_issuer().await?;
        for file in ["cert-manager-root.yaml", "mixed-fleet/edge-addon.yaml", "mixed-fleet.yaml"] {
            let file = repository().join("deploy/examples").join(file);
            sandbox.hub.kubectl(&["apply", "-f", &file.to_string_lossy()]).await?;
        }
        let mesh = sandbox.existing_mesh("team", "prod").await?;
        // The stand-in has no load balancer for a publisher.
        let url = until("the publisher", async || sandbox.publishers("eks")?.url(SYSTEM).await).await?;
        clusters.annotate("eks", labels::PUBLISHER_URL, url).await?;
        mesh.steady(3).await?;
        mesh.reads("edge-1", &["eks", "openshift"]).await?;
        mesh.reads("openshift", &["eks"]).await?;

        let internal = "service.beta.kubernetes.io/aws-load-balancer-scheme";
        let mut seen = Vec::new();
        for spoke in &sandbox.spokes {
            let service = async |name| {
                let service = spoke.within(SERVICE, SYSTEM).get(name).await.unwrap_or_default();
                json!([service["spec"]["type"], service["metadata"]["annotations"][internal]])
            };
            let member = sandbox.hub.within(MEMBER, "team").get(&format!("prod.{}", spoke.name)).await?;
            seen.push(json!([
                member["status"]["overrides"],
                spoke.all(SUBSCRIPTION).names("").await?,
                spoke.all(ISTIO).get("default").await?["spec"]["values"]["global"]["hub"],
                service(EAST_WEST).await,
                service(publisher::NAME).await,
            ]));
        }
        let (balanced, none) = (json!(["LoadBalancer", "internal"]), json!([null, null]));
        assert_eq!(seen[0], json!([[1], ["sailoperator"], "mirror.edge.example/istio", none, none]));
        assert_eq!(seen[1], json!([[0], ["sailoperator"], null, balanced, balanced]));
        assert_eq!(
            seen[2],
            json!([null, ["servicemeshoperator3"], null, ["LoadBalancer", null], ["ClusterIP", null]])
        );

        let agent = sandbox.spoke("edge-1")?.within(DEPLOYMENT, SYSTEM).get(link::AGENT).await?;
        let pod = &agent["spec"]["template"]["spec"];
        assert!(text(&pod["containers"][0]["image"]).starts_with("mirror.edge.example/mesh/"));
        assert_eq!(pod["tolerations"][0]["key"], "edge");
        assert_has(&pod["containers"][0]["env"].to_string(), link::PROXY_CA);
        Ok(())
    };
    probing_often(ALL).run(test).await
}
