//! Each member's ManagedClusterAddOn, and the AddOnDeploymentConfig that it names.

use crate::prelude::*;
use mesh_api::ocm::addon::{CONFIG_RESOURCE, GROUP, NAME};

async fn shows(
    sandbox: &Sandbox,
    cluster: &str,
    available: &str,
    degraded: &str,
    text: &str,
) -> Result<Value> {
    until(&format!("the add-on of {cluster} say {text}"), async || {
        let addon = sandbox.hub.within(ADDON, cluster).get(NAME).await?;
        let said = json!(Vec::from_iter(
            items(&addon["status"]["conditions"]).iter().map(|it| [&it["type"], &it["status"]])
        ));
        ensure!(said == json!([["Available", available], ["Degraded", degraded]]), "{addon}");
        ensure!(addon["status"]["conditions"][1].to_string().contains(text), "{addon}");
        Ok(addon)
    })
    .await
}

#[tokio::test]
async fn two_meshes_share_one_and_deleting_it_cuts_nothing() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let theirs = sandbox.hub.within(ADDON, "b");
        theirs.create(&json!({"metadata": {"name": NAME}, "spec": {}})).await?;
        let prod = sandbox.mesh(json!({})).await?;
        let stage =
            sandbox.mesh_named("team", "stage", json!({"controlPlane": {"namespace": "stage"}})).await?;
        let first = shows(sandbox, "a", "True", "False", "ready in mesh team/prod, team/stage").await?;
        assert_eq!(first["status"]["healthCheck"]["mode"], "Customized");

        let works = async || -> Result<Vec<Value>> {
            let all: Vec<Value> = sandbox.hub.within(WORK, "a").list("").await?;
            Ok(all
                .iter()
                .map(|work| json!([work["metadata"]["uid"], work["metadata"]["generation"]]))
                .collect())
        };
        prod.converged(&["a", "b"]).await?;
        stage.converged(&["a", "b"]).await?;
        sandbox.settle().await?;
        let (before, at_rest) =
            (works().await?, shows(sandbox, "b", "True", "False", "team/prod, team/stage").await?);
        sandbox.roll_out().await?;
        sandbox.hub.within(ADDON, "a").delete(NAME).await?;
        let second = shows(sandbox, "a", "True", "False", "team/stage").await?;
        assert_ne!(first["metadata"]["uid"], second["metadata"]["uid"]);
        assert_eq!(works().await?, before);
        // The restarted controller has looked at all add-ons by now, and has left the other alone.
        assert_eq!(theirs.get(NAME).await?, at_rest);

        sandbox.hub.all(CLUSTER).annotate("b", labels::API_SERVER, "http://b").await?;
        shows(sandbox, "b", "False", "True", "must start with https://").await?;
        prod.delete().await?;
        stage.delete().await?;
        until("ours gone", async || sandbox.hub.within(ADDON, "a").gone(NAME).await).await?;
        shows(sandbox, "b", "False", "False", "NoMesh").await.map(drop)
    };
    Options::hub_only(&["a", "b"]).run(test).await
}

#[tokio::test]
async fn a_hub_needs_no_configs_and_may_get_them_later() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        sandbox.kill_all();
        sandbox.hub.all(CRD).delete(&ADDON_CONFIG.crd_name()).await?;
        until("the CRD gone", async || sandbox.hub.all(CRD).gone(&ADDON_CONFIG.crd_name()).await).await?;
        sandbox.roll_out().await?;
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(&["a", "b"]).await?;
        shows(sandbox, "a", "True", "False", "Ready").await?;

        mesh_e2e::crds::install(&sandbox.hub, &[ADDON_CONFIG]).await?;
        let reference =
            json!({"group": GROUP, "resource": CONFIG_RESOURCE, "namespace": "team", "name": "edge"});
        sandbox.hub.within(ADDON, "a").patch(NAME, json!({"spec": {"configs": [reference]}})).await?;
        shows(sandbox, "a", "False", "True", "team/edge is missing").await?;
        let spec = json!({"nodePlacement": {"nodeSelector": {"pool": "edge"}}});
        sandbox
            .hub
            .within(ADDON_CONFIG, "team")
            .create(&json!({"metadata": {"name": "edge"}, "spec": spec}))
            .await?;
        until("the agent's work with that pool", async || {
            let work = sandbox.hub.within(WORK, "a").get(&mesh.key.name_for("agent")).await?;
            check!(work["spec"].to_string().contains(r#""nodeSelector":{"pool":"edge"}"#))
        })
        .await?;
        shows(sandbox, "a", "True", "False", "Ready").await.map(drop)
    };
    Options::hub_only(&["a", "b"]).run(test).await
}
