//! When a cluster has an east-west gateway.

use super::*;

/// The clusters that have one, once the mesh is at rest. On the way, no Service is ever without its pods.
fn with_gateway(fixture: &mut Fixture) -> Vec<&'static str> {
    let has = |fixture: &Fixture, cluster, kind| fixture.installed(cluster, kind, GATEWAY).is_some();
    fixture.converge_checking(|fixture| {
        let pods = fixture.hub.works.get(&fixture.work_key("a", "gateway"));
        let pods_stay = pods.is_some_and(|work| !work.meta.deleting);
        assert!(pods_stay || !has(fixture, "a", "Service"));
    });
    for cluster in CLUSTERS {
        for kind in ["Deployment", "Gateway"] {
            assert_eq!(has(fixture, cluster, kind), has(fixture, cluster, "Service"), "{kind} on {cluster}");
        }
    }
    CLUSTERS.into_iter().filter(|cluster| has(fixture, cluster, "Service")).collect()
}

#[test]
fn a_gateway_comes_and_goes_with_networks_and_links() {
    for mode in MODES {
        let mut fixture = prepared();
        fixture.set_mode(mode);
        assert_eq!(with_gateway(&mut fixture), [""; 0]);
        assert_says(&fixture, Reason::Running, VERSION);

        fixture.label("b", labels::ISTIO_NETWORK, "other");
        assert_eq!(with_gateway(&mut fixture), ["a", "b"]);

        let sources = json!({"matchLabels": {labels::ISTIO_NETWORK: "other"}});
        fixture.patch_mesh(json!({"spec": {"topology": {"links": [{"readers": {}, "sources": sources}]}}}));
        assert_eq!(with_gateway(&mut fixture), ["b"]);

        fixture.patch_mesh(json!({"spec": {"topology": null}}));
        assert_eq!(with_gateway(&mut fixture), ["a", "b"]);

        fixture.label("b", labels::ISTIO_NETWORK, "flat");
        assert_eq!(with_gateway(&mut fixture), [""; 0]);
        assert_eq!(
            fixture.installed("b", "Istio", "default").unwrap()["spec"]["values"]["global"]["network"],
            "flat"
        );
    }
}

#[test]
fn a_load_balancer_without_an_address_is_named_and_a_node_port_needs_none() {
    let mut fixture = prepared();
    fixture.label("a", labels::ISTIO_NETWORK, "own");
    fixture.platform("a").lacks_load_balancer = true;
    fixture.converge();
    assert_says(&fixture, Reason::GatewayNotReady, "serviceType to NodePort");

    fixture.patch_istio(json!({"gateway": {"serviceType": "NodePort"}}));
    fixture.converge();
    assert_says(&fixture, Reason::Running, VERSION);
}

#[test]
fn an_unhealthy_istiod_does_not_take_the_gateway_away() {
    let mut fixture = prepared();
    fixture.label("a", labels::ISTIO_NETWORK, "own");
    fixture.converge();
    fixture.platform("a").faults.insert(VERSION.into(), Fault::IstiodCrashes);
    assert_eq!(with_gateway(&mut fixture), ["a", "b"]);
    assert_says(&fixture, Reason::IstioNotReady, "not all istiod pods are ready");
}
