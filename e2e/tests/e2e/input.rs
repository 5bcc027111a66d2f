//! Input that is too large, malformed or without effect is refused or reported.

use crate::{prelude::*, undecodable::with_own_crd};
use mesh_e2e::{
    crds::{edit_schema, field},
    fleet::hub_only_url,
};

/// A selector with this many keys, each with this many values.
fn selector(keys: usize, values: usize) -> Value {
    let values: Vec<_> = (0..values).map(|number| format!("v{number}")).collect();
    let requirement = |number| json!({"key": format!("k{number}"), "operator": "In", "values": values});
    json!({"matchExpressions": (0..keys).map(requirement).collect::<Vec<_>>()})
}

/// A topology whose links each have one key with this many values.
fn topology(links: usize, values: usize) -> Value {
    json!({"links": vec![json!({"readers": selector(1, values), "sources": {}}); links]})
}

#[tokio::test]
async fn malformed_set_names_and_huge_selectors_are_refused() -> Result<()> {
    Options::default()
        .run(async |sandbox| {
            for (spec, cause) in [
                (json!({"clusterSet": "Fleet"}), "should match"),
                (json!({"clusterSet": "fleet."}), "should match"),
                (json!({"clusterSelector": selector(1, 501)}), "at most 500"),
                (json!({"clusterSelector": selector(4, 500)}), "at most 2000"),
                (json!({"topology": topology(4, 500)}), "at most 2000"),
            ] {
                assert_has(&refusal(sandbox.mesh(spec).await), cause);
            }
            // Keys count too, so each of these is exactly at a limit.
            let mesh = sandbox.mesh(json!({"clusterSelector": selector(1, 500)})).await?;
            mesh.edit(json!({"clusterSelector": selector(4, 499)})).await?;
            mesh.edit(json!({"clusterSelector": null, "topology": topology(4, 499)})).await
        })
        .await
}

#[tokio::test]
async fn a_stored_mesh_with_a_malformed_set_name_is_told_so() -> Result<()> {
    with_own_crd(&[])
        .run(async |sandbox| {
            let (crds, crd) = (sandbox.hub.all(CRD), MESH.crd_name());
            let strict = crds.get(&crd).await?["spec"]["versions"].take();
            let lax = |schema: &mut Value| *field(schema, "spec.clusterSet") = json!({"type": "string"});
            edit_schema(&sandbox.hub, MESH, lax).await?;
            let mesh =
                until("a lax schema", async || sandbox.mesh(json!({"clusterSet": "Fleet"})).await).await?;
            let message = mesh.says("Ready", "InvalidClusterSet").await?;
            assert!(!message.contains("clusteradm"), "{message}");

            // The schema of an upgrade must not keep the controllers from writing its status.
            crds.patch(&crd, json!({"spec": {"versions": strict}})).await?;
            let probe = json!({"metadata": {"name": "probe"}, "spec": {"clusterSet": "Fleet"}});
            until("the strict schema", async || {
                let dry_run = kube::api::PatchParams::apply("probe").dry_run();
                check!(mesh.api().apply_as(&dry_run, &probe).await.is_err())
            })
            .await?;
            mesh.edit(json!({"security": {"discovery": {"tokenValidity": "2h"}}})).await?;
            mesh.says("Ready", "InvalidClusterSet").await.map(drop)
        })
        .await
}

/// Waits until the mesh is ready and warns of a setting, and returns the warning.
async fn warning(mesh: &Mesh<'_>) -> Result<String> {
    let message = mesh.says("Ready", "SettingIgnored").await?;
    until("Ready true with the warning", async || {
        let ready = mesh.condition("Ready").await?;
        check!(ready.reason == "SettingIgnored" && json!(ready.status) == "True", "{ready:?}")
    })
    .await?;
    Ok(message)
}

#[tokio::test]
async fn ignored_settings_and_the_chosen_url_are_reported() -> Result<()> {
    Options::hub_only(&["east", "west"])
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["east", "west"]).await?;
            let clusters = sandbox.hub.all(CLUSTER);
            for (place, key, value) in [
                ("labels", "mesh.open-cluster-management.io/trust", "Disabled"),
                ("annotations", "mesh.open-cluster-management.io/api-sever", "https://east.test"),
                ("labels", "topology.istio.io/network", ""),
            ] {
                clusters.patch("east", json!({"metadata": {place: {key: value}}})).await?;
                let message = warning(&mesh).await?;
                assert_has(&message, key);
                assert_has(&message, "east");
                clusters.patch("east", json!({"metadata": {place: {key: null}}})).await?;
                mesh.says("Ready", "Ready").await?;
            }

            let misspelt = "mesh.open-cluster-management.io/rotate-identity";
            mesh.api().annotate("prod", misspelt, "now").await?;
            assert_has(&warning(&mesh).await?, misspelt);
            mesh.api().annotate("prod", misspelt, Value::Null).await?;
            mesh.says("Ready", "Ready").await?;

            let urls = json!([{"url": hub_only_url("east")}, {"url": hub_only_url("second")}]);
            clusters.patch("east", json!({"spec": {"managedClusterClientConfigs": urls}})).await?;
            until("the URL in use named", async || {
                let message = mesh.says_of("east", "RemoteSecretReady", "Staged").await?;
                check!(message.contains(&hub_only_url("east")), "{message}")
            })
            .await
        })
        .await
}
