//! Odd endpoints. In each case the cluster `reader` shows what peers get.

use crate::prelude::*;
use mesh_e2e::{fleet::hub_only_url, pki::Pair};

fn cluster_of(kubeconfig: &str) -> Value {
    serde_saphyr::from_str::<Value>(kubeconfig).unwrap()["clusters"][0]["cluster"].take()
}

async fn set_configs(sandbox: &Sandbox, cluster: &str, configs: Value) -> Result<()> {
    sandbox
        .hub
        .all(CLUSTER)
        .patch(cluster, json!({"spec": {"managedClusterClientConfigs": configs}}))
        .await
        .map(drop)
}

#[tokio::test]
async fn client_configs_and_annotations_shape_the_kubeconfig() -> Result<()> {
    Options::hub_only(&["reader", "proxied", "several", "annotated", "public"]).direct().run(async |sandbox| {
        let [own, proxy] = [Pair::root("own")?.certificate, Pair::root("proxy")?.certificate];
        let untidy = |pem: &str| format!("# a bundle\r\n{}", pem.replace('\n', "\r\n").trim_end());
        let url = "https://proxy.example.com/k8s/clusters/c-1";
        sandbox.agents.change("proxied", |agent| agent.ca = untidy(&own)).await;
        let bundle = encode(untidy(&format!("{proxy}between\n{own}{proxy}")));
        set_configs(sandbox, "proxied", json!([{"url": format!(" {url} "), "caBundle": bundle}])).await?;
        let urls = ["https://127.0.0.1:6443", "http://a.example.com", "https://b.example.com", "https://c.example.com"];
        set_configs(sandbox, "several", urls.map(|url| json!({"url": url})).into()).await?;
        let clusters = sandbox.hub.all(CLUSTER);
        let annotations = json!({
            labels::API_SERVER: "https://127.0.0.1:1\n",
            labels::TLS_SERVER_NAME: "api.internal",
            labels::API_SERVER_CA: untidy(&proxy),
            labels::CLUSTER_ID: "007",
        });
        clusters.patch("annotated", json!({"metadata": {"annotations": annotations}})).await?;
        clusters.annotate("public", labels::API_SERVER_CA, "system").await?;

        let mesh = sandbox.mesh(json!({})).await?;
        mesh.ready().await?;
        let first = mesh.held_by("reader").await?;
        assert_eq!(first.keys().collect::<Vec<_>>(), ["007", "proxied", "public", "several"]);
        assert_eq!(
            cluster_of(&first["proxied"]),
            json!({"server": url, "certificate-authority-data": encode(format!("{own}{proxy}"))})
        );
        assert_eq!(cluster_of(&first["several"])["server"], "https://b.example.com");
        assert_eq!(cluster_of(&first["public"]), json!({"server": hub_only_url("public")}));
        let annotated = json!({
            "server": "https://127.0.0.1:1", "tls-server-name": "api.internal", "certificate-authority-data": encode(&proxy),
        });
        assert_eq!(cluster_of(&first["007"]), annotated);

        let token = sandbox.rotate("annotated").await?;
        assert_eq!(cluster_of(&mesh.delivered("reader", "007", |secret| secret.contains(&token)).await?), annotated);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_unusable_endpoint_is_not_passed_on_and_holds_nobody_up() -> Result<()> {
    let bad = [
        ("none", json!([])),
        ("http", json!([{"url": "http://api.example.com"}])),
        ("bare", json!([{"url": "api.example.com:6443"}])),
        ("loopback", json!([{"url": "https://localhost:6443"}])),
        ("inner", json!([{"url": "https://kubernetes.default.svc"}])),
    ];
    Options::hub_only(&["reader", "good", "none", "http", "bare", "loopback", "inner"])
        .run(async |sandbox| {
            for (cluster, configs) in &bad {
                set_configs(sandbox, cluster, configs.clone()).await?;
            }
            let mesh = sandbox.mesh(json!({})).await?;
            for (cluster, _) in &bad {
                mesh.explains_of(cluster, "RemoteSecretReady", "NoUsableEndpoint", labels::API_SERVER)
                    .await?;
            }
            mesh.links(&["reader", "good"]).await?;
            mesh.says_of("reader", "PeersDelivered", "Delivered").await?;

            sandbox.hub.all(CLUSTER).annotate("none", labels::API_SERVER, "https://none.example.com").await?;
            mesh.links(&["reader", "good", "none"]).await
        })
        .await
}

#[tokio::test]
async fn the_incumbent_keeps_a_url_or_an_id() -> Result<()> {
    Options::hub_only(&["a", "b", "incumbent", "reader"])
        .run(async |sandbox| {
            let clusters = sandbox.hub.all(CLUSTER);
            for newcomer in ["a", "b"] {
                sandbox.leave(newcomer).await?;
            }
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["incumbent", "reader"]).await?;

            clusters.annotate("a", labels::API_SERVER, format!("{}/", hub_only_url("INCUMBENT"))).await?;
            clusters.annotate("b", labels::CLUSTER_ID, "incumbent").await?;
            for newcomer in ["a", "b"] {
                sandbox.move_to_set(newcomer, "fleet").await?;
            }
            mesh.explains_of("a", "RemoteSecretReady", "DuplicateEndpoint", "incumbent").await?;
            mesh.explains_of("b", "RemoteSecretReady", "DuplicateClusterID", "incumbent").await?;
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            mesh.links(&["incumbent", "reader"]).await?;

            clusters.annotate("a", labels::API_SERVER, Value::Null).await?;
            clusters.annotate("b", labels::CLUSTER_ID, Value::Null).await?;
            mesh.converged(&["a", "b", "incumbent", "reader"]).await?;

            sandbox.kill(Controller::Secret);
            for (cluster, other) in [("a", "b"), ("b", "a")] {
                clusters.annotate(cluster, labels::API_SERVER, hub_only_url(other)).await?;
            }
            sandbox.start(Controller::Secret).await?;
            mesh.delivered("reader", "a", |secret| secret.contains(&hub_only_url("b"))).await?;
            mesh.ready().await
        })
        .await
}

#[tokio::test]
async fn the_last_good_secret_stays_while_its_inputs_are_bad() -> Result<()> {
    Options::hub_only(&["reader", "a"])
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["reader", "a"]).await?;
            let (good, secret) = (mesh.held_by("reader").await?, sandbox.token_secret("a").await?);
            let (secrets, token) = (sandbox.hub.within(SECRET, "a"), decode(&secret["data"]["token"])?);
            let many_cas: String = (0..60).map(|_| Pair::root("one of many").unwrap().certificate).collect();
            for (data, reason) in [
                (json!({"ca.crt": encode("not a certificate")}), "InvalidCA"),
                (json!({"ca.crt": encode(many_cas)}), "KubeconfigTooLarge"),
                (json!({"token": null}), "TokenMissing"),
                (json!({"token": encode(format!("{token}\nexec: x"))}), "TokenInvalid"),
                (json!({"token": encode(sandbox.hub.token_for(OUR_NAMESPACE, &Controller::Msa.manager(), 600).await?)}), "TokenInvalid"),
            ] {
                secrets.patch(name(&secret), json!({"data": data})).await?;
                mesh.says_of("a", "RemoteSecretReady", reason).await?;
                mesh.says("Ready", reason).await?;
                assert!(mesh.held_by("reader").await? == good);
                secrets.patch(name(&secret), json!({"data": secret["data"]})).await?;
                mesh.ready().await?;
            }
            for key in [labels::API_SERVER, labels::TLS_SERVER_NAME, labels::CLUSTER_ID] {
                sandbox.hub.all(CLUSTER).annotate("a", key, "Not: valid").await?;
                mesh.explains_of("a", "RemoteSecretReady", "InvalidAnnotation", key).await?;
                sandbox.hub.all(CLUSTER).annotate("a", key, Value::Null).await?;
                mesh.says_of("a", "RemoteSecretReady", "Staged").await?;
            }
            assert!(mesh.held_by("reader").await? == good);
            assert_eq!(withdrawn(sandbox), [""; 0]);
            Ok(())
        })
        .await
}
