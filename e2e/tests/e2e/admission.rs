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
            Ok(())
        })
        .await
}
