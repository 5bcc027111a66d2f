//! What becomes of the user's values.

use super::*;

fn with_values(values: Value) -> Fixture {
    let mut fixture = prepared();
    fixture.label("a", labels::ISTIO_NETWORK, "own");
    fixture.patch_istio(json!({"values": values, "cni": "Enabled"}));
    fixture.converge();
    fixture
}

fn values(fixture: &Fixture) -> &Value {
    &istio(fixture).unwrap()["spec"]["values"]
}

#[test]
fn they_lie_over_our_defaults_and_under_the_meshs_own() {
    let mut fixture = prepared();
    let theirs = json!({
        "global": {"hub": "mirror.test", "logAsJson": true},
        "pilot": {"replicaCount": 3, "env": {"THEIRS": "1", "ISTIO_MULTIROOT_MESH": "false"}},
    });
    fixture.patch_istio(json!({"values": theirs, "cni": "Enabled"}));
    fixture.patch_mesh(json!({"spec": {"controlPlane": {"trustDomain": "corp.test"}}}));
    fixture.converge();
    let merged = json!({
        "global": {
            "hub": "mirror.test", "logAsJson": true,
            "meshID": "prod", "multiCluster": {"clusterName": "a"}, "network": "flat",
        },
        "meshConfig": {"trustDomain": "corp.test"},
        "pilot": {
            "env": {"THEIRS": "1", "ISTIO_MULTIROOT_MESH": "true", "PILOT_REMOTE_CLUSTER_TIMEOUT": "3m"},
            "cni": {"enabled": true}, "replicaCount": 3, "autoscaleMin": 2,
            "seccompProfile": {"type": "RuntimeDefault"},
            "deploymentLabels": values(&fixture)["pilot"]["deploymentLabels"],
        },
    });
    assert_eq!(*values(&fixture), merged);
    assert_says(&fixture, Reason::Running, VERSION);
}

#[test]
fn our_second_istiod_gives_way_to_a_limit_of_one() {
    let fixture = with_values(json!({"pilot": {"autoscaleMax": 1}}));
    assert_eq!(values(&fixture)["pilot"]["autoscaleMin"], Value::Null);
}

#[test]
fn the_cni_and_the_gateway_get_what_they_depend_on() {
    let fixture = with_values(json!({
        "global": {
            "hub": "mirror.test", "platform": "k3s", "imagePullPolicy": "Never", "priorityClassName": "high",
            "proxy": {"clusterDomain": "corp.example"},
        },
        "cni": {"cniBinDir": "/bin"},
    }));
    let global = json!({"hub": "mirror.test", "platform": "k3s", "imagePullPolicy": "Never"});
    let cni = fixture.installed("a", "IstioCNI", "default").unwrap();
    assert_eq!(cni["spec"]["values"], json!({"global": global, "cni": {"cniBinDir": "/bin"}}));
    assert_eq!(values(&fixture)["cni"], Value::Null);

    let gateway = fixture.installed("a", "Gateway", GATEWAY).unwrap();
    assert_eq!(gateway["spec"]["servers"][0]["hosts"], json!(["*.local", "*.corp.example"]));
    let pod = gateway_pod(&fixture);
    assert_eq!(pod["priorityClassName"], "high");
    assert_eq!(pod["containers"][0]["image"], "mirror.test/proxyv2:v1.30.3");
    assert_eq!(pod["containers"][0]["imagePullPolicy"], "Never");
}

#[test]
fn a_replaced_gateway_pod_waits_five_minutes_for_its_connections() {
    let fixture = with_values(json!({}));
    let pod = gateway_pod(&fixture);
    assert_eq!(pod["terminationGracePeriodSeconds"], 300);
    let waits = json!({"name": "EXIT_ON_ZERO_ACTIVE_CONNECTIONS", "value": "true"});
    assert!(pod["containers"][0]["env"].as_array().unwrap().contains(&waits));
}

#[test]
fn discovery_selectors_always_cover_istiods_own_namespace() {
    let theirs = json!({"matchLabels": {"istio-discovery": "enabled"}});
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": "istio-system"}});
    for (written, stored) in [(json!([theirs]), json!([theirs, own])), (json!([]), json!([]))] {
        let fixture = with_values(json!({"meshConfig": {"discoverySelectors": written}}));
        assert_eq!(values(&fixture)["meshConfig"]["discoverySelectors"], stored);
    }
}

#[test]
fn a_value_of_any_type_that_sail_keeps_is_not_taken_for_dropped() {
    let pilot = json!({
        "traceSampling": 0.5, "enabled": false, "podAnnotations": {"a.b/c d[0]": ""}, "affinity": {}, "volumes": [],
        "tolerations": [{"key": "a"}, {"key": "b"}], "extraContainerArgs": ["-a", "-b"],
    });
    assert_says(&with_values(json!({"pilot": pilot})), Reason::Running, VERSION);
}

#[test]
fn a_dropped_key_is_named_with_its_path_and_stops_the_rollout() {
    for (written, unknown, text) in [
        (
            json!({"resources": {"limits": {"cpu": 1}}}),
            "/spec/values/resources",
            "resources.limits.cpu; for resources, move it to values.pilot.resources",
        ),
        (
            json!({"pilot": {"traceSamling": 0.5}}),
            "/spec/values/pilot/traceSamling",
            "pilot.traceSamling; correct",
        ),
        (json!({"pilot": {"afinity": {}}}), "/spec/values/pilot/afinity", "pilot.afinity;"),
        (
            json!({"pilot": {"tolerations": [{"key": "a"}, {"kye": "b"}]}}),
            "/spec/values/pilot/tolerations/1/kye",
            "pilot.tolerations[1].kye;",
        ),
        (json!({"cni": {"chaind": false}}), "/spec/values/cni/chaind", "cni.chaind;"),
    ] {
        let mut fixture = with_values(json!({}));
        fixture.platform("a").unknown_fields.push(unknown);
        let before = fixture.installed("b", "Istio", "default").cloned();
        fixture.patch_istio(json!({"values": written}));
        wait(&mut fixture, 60);
        assert_says(&fixture, Reason::ValuesDropped, text);
        assert_stopped(&fixture, text);
        assert_eq!(fixture.installed("b", "Istio", "default"), before.as_ref());
    }
}

#[test]
fn a_newer_sail_is_sent_what_the_older_one_dropped() {
    let mut fixture = prepared();
    fixture.platform("a").unknown_fields.push("/spec/values/global/nativeNftables");
    fixture.patch_istio(json!({"values": {"global": {"nativeNftables": true}}}));
    fixture.converge();
    assert_says(&fixture, Reason::ValuesDropped, "upgrade the operator");

    fixture.platform("a").unknown_fields.clear();
    fixture
        .spoke("a")
        .objects
        .put(json!({"kind": "CustomResourceDefinition", "metadata": {"name": ISTIO_CRD}, "spec": 2}));
    fixture.converge();
    assert_says(&fixture, Reason::Running, VERSION);
    assert_eq!(values(&fixture)["global"]["nativeNftables"], true);
}

#[test]
fn a_profile_without_sidecars_is_sent_nowhere() {
    let fixture = with_values(json!({"profile": "ambient"}));
    assert_says(&fixture, Reason::InvalidValues, "sidecar mode only");
    assert_eq!(istio(&fixture), None);
}
