//! When a change counts as having arrived, and what is said of pods that cannot run.

use super::*;
use crate::fixture::MISSING;
use mesh_api::link::LocalIstio;

const NEW: &str = "v1.31.0";

fn proxy_image(fixture: &Fixture) -> &str {
    gateway_pod(fixture)["containers"][0]["image"].as_str().unwrap()
}

#[test]
fn nothing_follows_a_change_until_helm_has_run() {
    let mut fixture = with_gateways(Mode::Direct);
    let before = fixture.installed("a", "Deployment", GATEWAY).cloned();
    fixture.platform("a").helm_is_slow = true;
    fixture.patch_istio(json!({"version": NEW}));
    wait(&mut fixture, 120);
    assert_says(&fixture, Reason::Pending, "waiting for the operator to install");
    assert_eq!(fixture.installed("a", "Deployment", GATEWAY), before.as_ref());
    assert_eq!(fixture.istio_version("b"), Some(VERSION));

    fixture.platform("a").helm_is_slow = false;
    wait(&mut fixture, 60);
    assert_eq!(proxy_image(&fixture), "istio.test/proxyv2:v1.31.0");
    assert_eq!(fixture.istio_version("b"), Some(NEW));
}

#[test]
fn the_failure_of_the_change_before_is_not_laid_to_the_next() {
    let mut fixture = with_gateways(Mode::Direct);
    fixture.platform("a").faults.insert(NEW.into(), Fault::CannotInstall);
    fixture.patch_istio(json!({"version": NEW}));
    fixture.converge();
    fixture.platform("a").helm_is_slow = true;
    fixture.patch_istio(json!({"version": "v1.31.1"}));
    fixture.converge();
    assert_eq!(fixture.says(ConditionType::Progressing).reason, Reason::RollingOut);
}

#[test]
fn a_proxy_image_that_does_not_exist_stops_at_the_first_cluster_and_the_way_back_works() {
    let mut fixture = with_gateways(Mode::Direct);
    let (image, on_b) =
        (proxy_image(&fixture).to_owned(), fixture.installed("b", "Istio", "default").cloned());
    fixture.patch_istio(json!({"values": {"global": {"proxy": {"image": MISSING}}}}));
    wait(&mut fixture, 600);
    assert_stopped(&fixture, "its gateway's pods are not ready");
    assert_eq!(fixture.installed("b", "Istio", "default"), on_b.as_ref());

    fixture.patch_istio(json!({"values": null}));
    wait(&mut fixture, 60);
    assert_eq!(proxy_image(&fixture), image);
    assert_eq!(fixture.status().condition(ConditionType::Progressing), None);
}

#[test]
fn the_objects_of_a_new_release_are_rolled_out_like_an_edit() {
    let mut fixture = with_gateways(Mode::Direct);
    let mut last_good: Value =
        fixture.status().rollout.clone().unwrap().istio.unwrap().last_good.unwrap().parse().unwrap();
    last_good.as_object_mut().unwrap().remove("manifestsVersion").unwrap();
    let revision = crate::work::rollout::revision(
        &serde_json::from_value::<super::super::IstioSettings>(last_good.clone()).unwrap(),
    );
    fixture.patch_mesh(json!({"status": {"rollout": {"istio": {"lastGood": last_good.to_string()}}}}));
    const STATE: &str = "mesh.open-cluster-management.io/installation";
    for cluster in CLUSTERS {
        let key = fixture.work_key(cluster, "istio");
        let mut state: Value = fixture.hub.works[&key].meta.annotation(STATE).unwrap().parse().unwrap();
        state["revision"] = revision.clone().into();
        state.as_object_mut().unwrap().remove("manifestsVersion").unwrap();
        fixture.hub.patch(
            "ManifestWork",
            &key,
            json!({"metadata": {"annotations": {STATE: state.to_string()}}}),
        );
        for purpose in ["gateway", "gateway-service"] {
            let patch = json!({"metadata": {"annotations": {labels::REVISION: revision}}});
            fixture.hub.patch("ManifestWork", &fixture.work_key(cluster, purpose), patch);
        }
    }
    let work_of_b = |fixture: &Fixture| fixture.hub.get("ManifestWork", &fixture.work_key("b", "istio"));
    let before = work_of_b(&fixture);
    fixture.converge();
    assert_eq!(work_of_b(&fixture), before);
    assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);

    fixture.add_cluster("c");
    fixture.prepare_for_istio("c");
    fixture.converge();
    assert!(fixture.installed("c", "Service", GATEWAY).is_some());
    wait(&mut fixture, 60);
    assert_ne!(work_of_b(&fixture), before);
}

#[test]
fn a_cni_holds_up_no_gateway_and_a_rollout_only_if_its_new_pods_fail() {
    for (available, unavailable, updated, reason) in [
        (29, 1, 30, Reason::Running),
        (29, 1, 2, Reason::Running),
        (29, 1, 0, Reason::Running),
        (29, 1, 1, Reason::IstioNotReady),
        (0, 30, 30, Reason::IstioNotReady),
    ] {
        let mut fixture = prepared();
        fixture.label("a", labels::ISTIO_NETWORK, "own");
        fixture.label("a", "vendor", "OpenShift");
        fixture.platform("a").cni_nodes = Some(json!({
            "numberAvailable": available, "numberUnavailable": unavailable, "updatedNumberScheduled": updated,
        }));
        fixture.converge();
        assert_says(&fixture, reason, "");
        assert!(fixture.installed("a", "Service", GATEWAY).is_some());
    }
}

#[test]
fn a_refusal_of_pods_is_shown_with_the_clusters_reason() {
    const QUOTA: &str = r#"pods "p-1" is forbidden: failed quota: cpu: must specify limits.cpu for: c"#;
    const SHOWN: &str = r#": "failed quota: cpu: must specify limits.cpu for: c"; allow them there"#;
    for (deployment, text) in [("istiod", "pods of istiod"), (GATEWAY, "pods of its gateway")] {
        let mut fixture = with_gateways(Mode::Direct);
        fixture.platform("a").refused_pods.insert(deployment, QUOTA);
        fixture.patch_istio(json!({"version": NEW}));
        fixture.converge();
        assert_says(&fixture, Reason::PodRefused, &format!("{text}{SHOWN}"));
        assert_stopped(&fixture, text);
    }
    let mut fixture = Fixture::in_mode(Mode::Relayed, &CLUSTERS);
    fixture.spoke("a").link_agent.cannot_start = true;
    fixture.spoke("a").link_agent.pod_refusal = Some(QUOTA);
    fixture.converge();
    for type_ in [ConditionType::PeersDelivered, ConditionType::LinksHealthy] {
        assert_finding(&fixture.says_of("a", type_), Reason::PodRefused, &format!("link agent{SHOWN}"));
    }
}

#[test]
fn a_webhook_that_restarts_is_no_fault_and_no_news_unless_a_change_waits_for_it() {
    let mut fixture = with_gateways(Mode::Direct);
    fixture.platform("a").webhook_is_down = true;
    fixture.apply_again("a");
    fixture.look_at_works("a");
    fixture.converge_checking(|fixture| assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready));

    fixture.patch_istio(json!({"version": NEW}));
    fixture.converge();
    assert_says(&fixture, Reason::GatewayNotReady, "waits for an admission webhook");
}

#[test]
fn the_link_agent_has_istiods_priority_also_while_it_does_not_report() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, &CLUSTERS);
    fixture.spoke("a").link_agent.istio =
        Some(LocalIstio { priority_class: "high".into(), ..LocalIstio::default() });
    for cannot_start in [false, true] {
        fixture.spoke("a").link_agent.cannot_start = cannot_start;
        fixture.converge();
        assert_eq!(fixture.agent_pod("a")["priorityClassName"], "high");
        assert_eq!(fixture.agent_pod("b")["priorityClassName"], Value::Null);
    }
}
