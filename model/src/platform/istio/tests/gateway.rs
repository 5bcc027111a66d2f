//! When a cluster has an east-west gateway.

use super::*;
use mesh_api::istio::GATEWAY_ADDRESS;
use mesh_api::link::{GatewayFault, LocalIstio};

/// The clusters that have one, once the mesh is at rest. On the way, no Service is ever without its pods.
fn with_gateway(fixture: &mut Fixture) -> Vec<&'static str> {
    fixture.record_roster();
    if let Some(pending) = fixture.pending() {
        fixture.confirm(&pending.withdrawal.id);
    }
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
    assert_says(&fixture, Reason::IstioNotReady, "no pod of istiod is ready");
}

fn service(fixture: &Fixture) -> &Value {
    fixture.installed("a", "Service", GATEWAY).unwrap()
}

#[test]
fn a_type_of_service_that_gives_istiod_no_address_stops_the_rollout_and_replaces_nothing() {
    for (service_type, text) in
        [("NodePort", "none of its selected nodes has one"), ("ClusterIP", "meshNetworks.own")]
    {
        let mut fixture = with_gateways(Mode::Relayed);
        fixture.spoke("a").link_agent.has_private_nodes = true;
        fixture.patch_istio(json!({"gateway": {"serviceType": service_type}}));
        fixture.converge_checking(|fixture| assert_eq!(service(fixture)["spec"]["type"], "LoadBalancer"));
        assert_says(&fixture, Reason::GatewayUnusable, text);
        assert_stopped(&fixture, text);

        set_address(&mut fixture, "own", Some("192.0.2.9"));
        fixture.converge();
        assert_says(&fixture, Reason::Running, VERSION);
        assert_eq!(service(&fixture)["spec"]["type"], service_type);
    }
}

fn set_address(fixture: &mut Fixture, network: &str, address: Option<&str>) {
    let entry = address.map(|address| json!({"gateways": [{"address": address, "port": 15443}]}));
    fixture.patch_istio(json!({"values": {"global": {"meshNetworks": {network: entry}}}}));
}

#[test]
fn an_address_in_the_values_is_announced_once_the_readers_have_it_and_stays_while_they_need_it() {
    let mut fixture = prepared();
    fixture.label("a", labels::ISTIO_NETWORK, "own");
    fixture.patch_istio(json!({"gateway": {"serviceType": "ClusterIP"}}));
    set_address(&mut fixture, "flat", Some("192.0.2.8"));
    fixture.converge();
    let announced = |fixture: &Fixture| {
        let service = fixture.installed("a", "Service", GATEWAY);
        service.is_some_and(|service| service["metadata"]["annotations"][GATEWAY_ADDRESS] == "192.0.2.9")
    };
    let reader_has_it = |fixture: &Fixture| {
        let values = &fixture.installed("b", "Istio", "default").unwrap()["spec"]["values"];
        values["global"]["meshNetworks"]["own"].is_object()
    };
    set_address(&mut fixture, "own", Some("192.0.2.9"));
    for _ in 0..3 {
        fixture.converge_checking(|fixture| assert!(!announced(fixture) || reader_has_it(fixture)));
        fixture.advance(60);
    }
    assert!(announced(&fixture));

    set_address(&mut fixture, "own", None);
    wait(&mut fixture, 3600);
    assert_says(&fixture, Reason::InvalidValues, "the only address of the gateway of a");
    assert!(announced(&fixture) && reader_has_it(&fixture));

    set_address(&mut fixture, "own", Some("192.0.2.9"));
    fixture.patch_istio(json!({"gateway": {"serviceType": "LoadBalancer"}}));
    (0..2).for_each(|_| wait(&mut fixture, 60));
    set_address(&mut fixture, "own", None);
    (0..2).for_each(|_| wait(&mut fixture, 60));
    assert!(!announced(&fixture) && !reader_has_it(&fixture));
}

#[test]
fn a_node_port_waits_for_the_link_agents_word() {
    let mut fixture = with_gateways(Mode::Relayed);
    fixture.spoke("a").link_agent.cannot_start = true;
    fixture.patch_istio(json!({"gateway": {"serviceType": "NodePort"}}));
    fixture.converge();
    assert_eq!(service(&fixture)["spec"]["type"], "LoadBalancer");
    fixture.spoke("a").link_agent.cannot_start = false;
    fixture.converge();
    assert_eq!(service(&fixture)["spec"]["type"], "NodePort");
}

#[test]
fn its_settings_reach_its_pods_and_its_service() {
    let mut fixture = with_gateways(Mode::Direct);
    let default =
        json!({"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}});
    assert_eq!(gateway_pod(&fixture)["containers"][0]["resources"], default);
    fixture.patch_istio(json!({"gateway": {
        "resources": {"requests": {"cpu": 1}}, "nodeSelector": {"edge": "yes"}, "tolerations": [{"key": "edge"}],
        "sourceRanges": ["192.0.2.0/24"], "loadBalancerClass": "example.com/internal",
    }}));
    fixture.converge();
    let (pod, service) = (gateway_pod(&fixture), &service(&fixture)["spec"]);
    assert_eq!(pod["containers"][0]["resources"], json!({"requests": {"cpu": "1"}}));
    assert_eq!(
        [&pod["nodeSelector"], &pod["tolerations"]],
        [&json!({"edge": "yes"}), &json!([{"key": "edge"}])]
    );
    assert_eq!(service["loadBalancerSourceRanges"], json!(["192.0.2.0/24"]));
    assert_eq!(service["loadBalancerClass"], "example.com/internal");
    for pod in [pod, with_gateways(Mode::Relayed).agent_pod("a")] {
        assert_eq!(pod["topologySpreadConstraints"][0]["matchLabelKeys"], json!(["pod-template-hash"]));
    }
}

#[test]
fn a_gateway_that_its_readers_cannot_reach_after_a_change_stops_the_rollout_until_they_can() {
    let mut fixture = with_gateways(Mode::Relayed);
    fixture.spoke("b").link_agent.istio =
        Some(LocalIstio { cluster_id: "b".into(), network: "flat".into(), ..LocalIstio::default() });
    (0..2).for_each(|_| wait(&mut fixture, 60));
    fixture.patch_istio(json!({"gateway": {"sourceRanges": ["192.0.2.0/24"]}}));
    fixture.converge();
    fixture.spoke("b").link_agent.gateways.insert("a".into(), GatewayFault::Unreachable);
    wait(&mut fixture, 60);
    assert_stopped(&fixture, "cannot be reached from b");
    let ranges_on_b = |fixture: &Fixture| {
        fixture.installed("b", "Service", GATEWAY).unwrap()["spec"]["loadBalancerSourceRanges"].clone()
    };
    assert_eq!(ranges_on_b(&fixture), Value::Null);

    fixture.spoke("b").link_agent.gateways.clear();
    (0..2).for_each(|_| wait(&mut fixture, 60));
    assert_eq!(ranges_on_b(&fixture), json!(["192.0.2.0/24"]));
}

#[test]
fn a_gateway_that_is_kept_says_when_it_passes_less_than_is_shared() {
    let mut fixture = prepared();
    fixture.set_mode(Mode::Relayed);
    fixture.label("a", labels::ISTIO_NETWORK, "own");
    fixture.patch_mesh(json!({"spec": {"share": {"namespaces": ["shop"]}}}));
    assert!(with_gateway(&mut fixture).contains(&"a"));
    fixture.patch_istio(json!({"values": {"profile": "ambient"}}));
    fixture.patch_mesh(json!({"spec": {"share": null}}));
    fixture.converge();
    assert_says(&fixture, Reason::InvalidValues, "its gateway does not follow share");
}
