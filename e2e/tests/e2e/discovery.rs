//! The main job in `Direct`, on real spokes.

use crate::prelude::*;
use mesh_e2e::server::kubectl;

/// YAML would read both names as another type.
const SPOKES: &[&str] = &["no", "1e3"];

#[tokio::test]
async fn kubectl_reads_a_peer_with_the_delivered_secret_and_cannot_write() -> Result<()> {
    Options::spokes(SPOKES)
        .direct()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            sandbox
                .hub
                .kubectl(&["-n", "team", "wait", "--for=condition=Ready", "--timeout=2m", "mcm/prod"])
                .await?;
            for (reader, source) in [("no", "1e3"), ("1e3", "no")] {
                let secrets = sandbox.spoke(reader)?.within(SECRET, "istio-system").list("").await?;
                let [secret] = &secrets[..] else { panic!("{reader} has {} Secrets", secrets.len()) };
                assert_eq!(name(secret), format!("istio-remote-secret-{source}"));
                assert_eq!(secret["type"], "Opaque");
                assert_eq!(secret["metadata"]["labels"]["istio/multiCluster"], "true");
                assert_eq!(secret["metadata"]["annotations"], json!({"networking.istio.io/cluster": source}));
                assert_eq!(secret["data"].as_object().unwrap().keys().collect::<Vec<_>>(), [source]);

                let file = sandbox.dir.write(&format!("peer-{source}"), decode(&secret["data"][source])?)?;
                assert_eq!(kubectl(&file, &["config", "current-context"]).await?.trim(), source);
                assert_has(&kubectl(&file, &["get", "endpointslices", "-A"]).await?, &format!("on-{source}"));
                kubectl(&file, &["get", "secrets", "-A"]).await?;
                assert_has(&refusal(kubectl(&file, &["create", "configmap", "x"]).await), "forbidden");
                assert_has(
                    &refusal(kubectl(&file, &["delete", "endpointslice", &format!("on-{source}")]).await),
                    "forbidden",
                );
            }
            let spoke = sandbox.spoke("no")?;
            let role = spoke.all(CLUSTER_ROLE).get("multicluster-mesh:team:prod").await?;
            assert!(
                items(&role["rules"]).iter().all(|rule| rule["verbs"] == json!(["get", "list", "watch"]))
            );

            mesh.edit(json!({"security": {"discovery": {"readSecrets": false}}})).await?;
            mesh.converged(SPOKES).await?;
            let kubeconfig = mesh.delivered("1e3", "no", |_| true).await?;
            let file = sandbox.dir.write("peer", &kubeconfig)?;
            assert_has(&refusal(kubectl(&file, &["get", "secrets", "-A"]).await), "forbidden");
            read_endpoints(&kubeconfig, "no").await?;

            mesh.delete().await?;
            mesh.leaves_nothing_but_for(&[]).await?;
            until("the spoke cleaned up", async || {
                for kind in [SECRET, CLUSTER_ROLE, CLUSTER_ROLE_BINDING] {
                    ensure!(spoke.all(kind).names(&mesh.selector()).await?.is_empty());
                }
                ensure!(spoke.all(SERVICE_ACCOUNT).names(labels::MSA_TOKEN).await?.is_empty());
                ensure!(sandbox.hub.all(SECRET).names(labels::MSA_TOKEN).await?.is_empty());
                Ok(())
            })
            .await?;
            let namespace = spoke.all(NAMESPACE).get("istio-system").await?;
            assert_eq!(namespace["status"]["phase"], "Active");
            assert_eq!(namespace["metadata"]["labels"][labels::ISTIO_NETWORK], "no");
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_fleet_moves_over_from_istioctl() -> Result<()> {
    Options::spokes(&["a"]).and_hub_only(&["b"]).direct().run(async |sandbox| {
        let spoke = sandbox.spoke("a")?;
        spoke.add_namespace("istio-system").await?;
        spoke.all(NAMESPACE).label("istio-system", labels::ISTIO_NETWORK, "theirs").await?;
        let secrets = spoke.within(SECRET, "istio-system");
        let by_hand = async |id: &str| {
            let metadata = json!({"name": format!("istio-remote-secret-{id}"), "labels": {"istio/multiCluster": "true"}});
            secrets.create(&json!({"metadata": metadata, "stringData": {id: "by hand"}})).await
        };
        let (member, outsider) = (by_hand("b").await?, by_hand("outsider").await?);
        let network = async || anyhow::Ok(spoke.all(NAMESPACE).get("istio-system").await?["metadata"]["labels"][labels::ISTIO_NETWORK].clone());

        let mesh = sandbox.mesh(json!({})).await?;
        mesh.ready().await?;
        let replaced = secrets.get(name(&member)).await?;
        assert_eq!(replaced["metadata"]["uid"], member["metadata"]["uid"]);
        assert_has(&decode(&replaced["data"]["b"])?, &sandbox.token("b").await?);
        assert_eq!(network().await?, "theirs");

        sandbox.hub.all(CLUSTER).label("a", labels::ISTIO_NETWORK, "named").await?;
        until("the named network", async || check!(network().await? == "named")).await?;

        mesh.delete().await?;
        mesh.leaves_nothing_but_for(&[]).await?;
        assert_eq!(secrets.list("").await?, [outsider]);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn the_grant_follows_the_addon_and_the_hub_admins_role() -> Result<()> {
    Options::spokes(&["a"])
        .and_hub_only(&["b"])
        .direct()
        .run(async |sandbox| {
            let spoke = sandbox.spoke("a")?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b"]).await?;
            let old = mesh.delivered("b", "a", |_| true).await?;

            spoke.add_namespace("moved").await?;
            sandbox.enable_addon("a", "moved").await?;
            mesh.explains_of("a", "RemoteSecretReady", "AddonMoved", "moved").await?;
            sandbox.agents.change("a", |agent| agent.namespace = "moved".into()).await;
            let new = mesh.delivered("b", "a", |secret| secret != old).await?;
            mesh.ready().await?;
            // Ready may be from before the move.
            until("the grant moved", async || read_endpoints(&new, "a").await).await?;
            assert_has(&refusal(read_endpoints(&old, "a").await), "forbidden");

            let file = sandbox.dir.write("peer", &new)?;
            let may_list = async |resource: &str, expected: bool| {
                let check =
                    async || check!(kubectl(&file, &["get", resource, "-A"]).await.is_ok() == expected);
                until(&format!("{resource} readable: {expected}"), check).await
            };
            let upgrade = async |role: Value| {
                sandbox.install(&json!({"readerRole": role})).await?;
                sandbox.roll_out().await
            };
            let events = json!([{"apiGroups": [""], "resources": ["events"], "verbs": ["list"]}]);
            upgrade(json!({"extraRules": events})).await?;
            may_list("events", true).await?;

            upgrade(json!({"existingClusterRole": "theirs"})).await?;
            mesh.explains_of("a", "AccessGranted", "ClusterRoleMissing", "theirs").await?;
            let theirs = spoke
                .all(CLUSTER_ROLE)
                .create(&json!({"metadata": {"name": "theirs"}, "rules": events}))
                .await?;
            mesh.ready().await?;
            may_list("pods", false).await?;
            may_list("events", true).await?;

            upgrade(json!({})).await?;
            may_list("pods", true).await?;
            may_list("events", false).await?;
            assert_eq!(spoke.all(CLUSTER_ROLE).get("theirs").await?, theirs);
            Ok(())
        })
        .await
}
