//! What the CRD refuses and fills in.

use crate::prelude::*;

#[tokio::test]
async fn bad_specs_are_refused_with_the_cause() -> Result<()> {
    Options::default()
        .run(async |sandbox| {
            let validity = |duration: &str| json!({"security": {"discovery": {"tokenValidity": duration}}});
            let namespace = |name: &str| json!({"controlPlane": {"namespace": name}});
            let trust = |trust: Value| json!({"security": {"trust": trust}});
            let domain = |domain: Value| json!({"controlPlane": {"trustDomain": domain}});
            let requirement = |expression: Value| json!({"clusterSelector": {"matchExpressions": [expression]}});
            for (spec, cause) in [
                (json!({"clusterSet": ""}), "must name a ManagedClusterSet"),
                (validity("5m"), "from 10m to 8760h"),
                (validity("8761h"), "from 10m to 8760h"),
                (validity("30d"), "write 720h"),
                (validity(""), "must be a duration"),
                (namespace("default"), "reserved"),
                (namespace("kube-system"), "reserved"),
                (namespace("openshift-operators"), "reserved"),
                (namespace("open-cluster-management"), "reserved"),
                (namespace("Istio"), "should match"),
(json!({"topology": {"links": []}}), "remove topology"),
(json!({"topology": {"links": [{"readers": {}}]}}), "sources: Required"),
(json!({"topology": {"links": [{"readers": {}, "sources": {"matchLabels": {"a b": "c"}}}]}}), "label key"),
(json!({"topology": {"links": [{"readers": {"matchLabels": {"a": "b c"}}, "sources": {}}]}}), "should match"),
                (json!({"operator": {"namespace": "istio-system"}}), "must differ"),
                (json!({"operator": {"namespace": "openshift-operators"}}), "reserved"),
                (json!({"operator": {"installPlanApproval": "manual"}}), "supported values"),
                (json!({"security": {"trust": {"certManager": {}}}}), "issuerRef: Required"),
                (trust(json!({"root": "0".repeat(63)})), "must be a SHA-256 fingerprint"),
                (trust(json!({"rootRotation": {"soak": "9s"}})), "from 10s to 8760h"),
                (trust(json!({"rootRotation": {"soak": "2d"}})), "no unit for days"),
                (trust(json!({"rootRotation": {"strategy": "Now"}})), "supported values"),
                (trust(json!({"caValidity": "59m"})), "from 1h to 87600h"),
                (trust(json!({"privateKey": {"size": 256}})), "size must be"),
                (trust(json!({"privateKey": {"algorithm": "ECDSA", "size": 2048}})), "size must be"),
                (trust(json!({"privateKey": {"algorithm": "Ed25519"}})), "supported values"),
                (domain(json!("spiffe://prod")), "should match"),
                (requirement(json!({"key": "a", "operator": "In"})), "need values"),
                (requirement(json!({"key": "a", "operator": "Equals", "values": ["b"]})), "supported values"),
                (json!({"clusterSelector": {"matchLabels": {"a b": "c"}}}), "label key"),
            ] {
                assert_has(&refusal(sandbox.mesh(spec).await), cause);
            }
            assert_has(&refusal(sandbox.mesh_named("team", &"a".repeat(64), json!({})).await), "at most 63");

            let mesh = sandbox.mesh(json!({})).await?;
            assert_has(&refusal(mesh.edit(json!({"clusterSet": "other"})).await), "clusterSet is immutable");
            assert_has(&refusal(mesh.edit(namespace("other")).await), "namespace is immutable");
            let spec = mesh.api().get("prod").await?["spec"].take();
            assert_eq!(spec["controlPlane"]["namespace"], "istio-system");
            assert_eq!(
                spec["security"],
                json!({"discovery": {"mode": "Relayed", "tokenValidity": "360h", "readSecrets": true, "revokeOnLeave": true}, "trust": {"caValidity": "1440h", "rootRotation": {"soak": "25h", "strategy": "Overlap"}}})
            );
            mesh.edit(domain(json!("prod.example"))).await?;
            for other in [json!("other.example"), Value::Null] {
                assert_has(&refusal(mesh.edit(domain(other)).await), "can be set once");
            }
            let as_openssl_prints = format!("sha256 Fingerprint={}", ["AB"; 32].join(":"));
            mesh.edit(trust(json!({"root": as_openssl_prints, "privateKey": {"algorithm": "ECDSA", "size": 384}}))).await?;
            assert!(spec["operator"].is_null());
            mesh.edit(json!({"operator": {}})).await?;
            assert_eq!(mesh.api().get("prod").await?["spec"]["operator"]["name"], "servicemeshoperator3");
            istio_is_checked(sandbox, &mesh).await?;
            rollout_is_checked(&mesh).await
        })
        .await
}

/// An API server takes up to a second to load a policy, and the last test on this one may have removed ours.
async fn policy_in_force(sandbox: &Sandbox) -> Result<()> {
    let spec = json!({"controlPlane": {"istio": {"version": "v1.30.3", "values": {"hub": "x"}}}});
    until("the chart's policy in force", async || {
        match sandbox.mesh_named("team", "probe", spec.clone()).await {
            Ok(accepted) => accepted.delete().await.and(Err(anyhow::anyhow!("it was accepted"))),
            Err(_) => Ok(()),
        }
    })
    .await
}

async fn istio_is_checked(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    policy_in_force(sandbox).await?;
    let istio = |istio: Value| json!({"controlPlane": {"istio": istio}});
    let values = |values: Value| istio(json!({"version": "v1.30.3", "values": values}));
    let gateway = |gateway: Value| istio(json!({"version": "v1.30.3", "gateway": gateway}));
    let padded = |bytes: usize| values(json!({"pilot": {"podAnnotations": {"padding": "x".repeat(bytes)}}}));
    let proxy = json!({"defaultConfig": {"proxyMetadata": {"ISTIO_META_NETWORK": "other"}}});
    for (spec, cause) in [
        (istio(json!({})), "version: Required"),
        (istio(json!({"version": "1.30.3"})), "with a v in front"),
        (values(json!({"global": {"meshID": "other"}})), "sets global.meshID itself"),
        (values(json!({"global": {"network": "other"}})), "label the ManagedClusters"),
        (
            values(json!({"global": {"multiCluster": {"clusterName": "other"}}})),
            "annotate the ManagedCluster",
        ),
        (values(json!({"meshConfig": {"trustDomain": "other"}})), "use controlPlane.trustDomain"),
        (values(json!({"meshConfig": proxy})), "ISTIO_META_NETWORK itself"),
        (values(json!({"pilot": {"env": {"ISTIO_MULTIROOT_MESH": "false"}}})), "it is always true"),
        (values(json!({"revision": "canary"})), "sets revision itself"),
        (padded(33 * 1024), "at most 32 KiB"),
        (gateway(json!({"replicas": 0})), "greater than or equal to 1"),
        (gateway(json!({"serviceAnnotations": {"a b": "c"}})), "label key"),
    ] {
        assert_has(&refusal(sandbox.mesh_named("team", "new", spec.clone()).await), cause);
        assert_has(&refusal(mesh.edit(spec).await), cause);
    }

    // The policy has to measure every type of value, and the CRD must drop none.
    let good = json!({
        "global": {"hub": "mirror.test", "imagePullSecrets": ["pull"], "multiCluster": {"enabled": true}},
        "meshConfig": {"extensionProviders": [{"name": "log", "envoyFileAccessLog": {}}]},
        "pilot": {"replicaCount": 2, "traceSampling": 0.5, "env": {"PILOT_PUSH_THROTTLE": "50"}},
    });
    mesh.edit(values(good.clone())).await?;
    let gateway = json!({"serviceType": "LoadBalancer", "replicas": 2});
    assert_eq!(
        mesh.api().get("prod").await?["spec"]["controlPlane"]["istio"],
        json!({"version": "v1.30.3", "values": good, "cni": "Auto", "gateway": gateway})
    );
    mesh.edit(padded(31 * 1024)).await?;
    mesh.edit(istio(json!({"version": "v1.30-latest", "values": null}))).await?;
    assert_has(&refusal(mesh.edit(json!({"controlPlane": null})).await), "can be set once");
    Ok(())
}

async fn rollout_is_checked(mesh: &Mesh<'_>) -> Result<()> {
    for (rollout, cause) in [
        (json!({"maxConcurrency": 0}), "a number from 1"),
        (json!({"maxConcurrency": "0%"}), "a number from 1"),
        (json!({"maxConcurrency": "101%"}), "a number from 1"),
        (json!({"maxConcurrency": "half"}), "a number from 1"),
        (json!({"minReady": "721h"}), "from 0s to 720h"),
        (json!({"minReady": "1d"}), "no unit for days"),
        (json!({"canary": {"matchLabels": {"a b": "c"}}}), "label key"),
    ] {
        assert_has(&refusal(mesh.edit(json!({"rollout": rollout})).await), cause);
    }
    let canary = json!({"matchLabels": {"stage": "canary"}});
    for limit in [json!(3), json!("100%")] {
        mesh.edit(json!({"rollout": {"maxConcurrency": limit, "minReady": "10m", "canary": canary}})).await?;
    }
    mesh.edit(json!({"rollout": null})).await?;
    let defaults = json!({"maxConcurrency": "25%", "minReady": "1m", "progressDeadline": "10m"});
    assert_eq!(mesh.api().get("prod").await?["spec"]["rollout"], defaults);
    Ok(())
}

#[tokio::test]
async fn an_override_is_checked_as_the_spec_is_and_gets_no_default() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let with = |mut entry: Value, count: usize| {
            entry["clusterSelector"] = json!({});
            json!({"controlPlane": {"istio": {"version": "v1.30.3"}}, "overrides": vec![entry; count]})
        };
        let values = |values: Value| json!({"istio": {"values": values}});
        policy_in_force(sandbox).await?;
        let mut direct = with(json!({"share": {"namespaces": []}}), 1);
        direct["security"] = json!({"discovery": {"mode": "Direct"}});
        for (spec, cause) in [
            (json!({"overrides": [{"operator": {}}]}), "clusterSelector: Required"),
            (json!({"overrides": [{"clusterSelector": {}, "istio": {}}]}), "needs controlPlane.istio"),
            (direct, "cannot enforce share"),
            (with(json!({}), 33), "at most 32"),
            (with(json!({"share": {"namespaces": null}}), 1), "namespaces"),
            (with(json!({"operator": {"namespace": "istio-system"}}), 1), "must differ"),
            (with(json!({"operator": {"namespace": "kube-system"}}), 1), "reserved"),
            (with(json!({"istio": {"gateway": {"serviceType": "Route"}}}), 1), "NodePort"),
            (with(values(json!({"global": {"network": "n"}})), 1), "the mesh sets global.network"),
            (with(values(json!({"hub": "mirror"})), 1), "move it to values.global.hub"),
            (with(values(json!({"profile": "ambient"})), 1), "sidecar mode"),
            (with(values(json!({"note": "x".repeat(3000)})), 32), "64 KiB"),
        ] {
            assert_has(&refusal(sandbox.mesh(spec).await), cause);
        }
        let gateway = json!({"sourceRanges": null, "serviceType": null, "serviceAnnotations": {"a": null}});
        let istio = json!({"gateway": gateway, "values": {"global": {"hub": null}}, "cni": null});
        let spec = with(json!({"istio": istio, "operator": {"channel": null}, "publisher": {}}), 1);
        let created = json!({"metadata": {"name": "prod"}, "spec": {
            "clusterSet": "fleet", "controlPlane": spec["controlPlane"], "overrides": spec["overrides"],
        }});
        assert_eq!(
            sandbox.hub.within(MESH, "team").create(&created).await?["spec"]["overrides"],
            spec["overrides"]
        );
        Ok(())
    };
    Options::default().run(test).await
}
