use crate::fixture::{Ca, Fixture, assert_finding};
use base64::prelude::{BASE64_STANDARD, Engine};
use mesh_api::ocm::addon::{CONFIG_RESOURCE, IMAGE_REGISTRIES, NAME};
use mesh_api::{ConditionType::LinksHealthy, Mode, ObjectKey, Reason, labels};
use serde_json::{Value, json};

const ABC: [&str; 3] = ["a", "b", "c"];

fn relayed() -> Fixture {
    let mut fixture = Fixture::in_mode(Mode::Relayed, &ABC);
    fixture.settings.agent.image = Some("quay.test/org/mesh:1".into());
    fixture.converge();
    fixture
}

fn reference(name: &str) -> Value {
    json!({"resource": CONFIG_RESOURCE, "namespace": "ops", "name": name})
}

fn put_config(fixture: &mut Fixture, name: &str, spec: Value) {
    fixture
        .hub
        .put("AddOnDeploymentConfig", json!({"metadata": {"namespace": "ops", "name": name}, "spec": spec}));
}

fn put_addon(fixture: &mut Fixture, cluster: &str, configs: &[Value], reported: &[Value]) {
    let metadata = json!({"namespace": cluster, "name": NAME});
    let addon =
        json!({"metadata": metadata, "spec": {"configs": configs}, "status": {"configReferences": reported}});
    fixture.hub.put("ManagedClusterAddOn", addon);
}

fn put_hub_addon(fixture: &mut Fixture, spec: Value) {
    fixture.hub.put("ClusterManagementAddOn", json!({"metadata": {"name": NAME}, "spec": spec}));
}

fn on_nodes(pool: &str) -> Value {
    json!({"nodePlacement": {"nodeSelector": {"pool": pool}}})
}

fn pools(fixture: &Fixture) -> [&str; 3] {
    ABC.map(|cluster| fixture.agent_pod(cluster)["nodeSelector"]["pool"].as_str().unwrap_or_default())
}

fn finish_rollout(fixture: &mut Fixture) {
    for _ in 0..4 {
        fixture.converge();
        fixture.advance(120);
    }
    fixture.converge();
}

#[test]
fn a_configuration_gives_placement_resources_and_a_proxy_with_its_ca() {
    let (mut fixture, ca) = (relayed(), Ca::root(2040).pem());
    let spec = json!({
        "nodePlacement": {"tolerations": [{"key": "edge", "operator": "Exists"}]},
        "proxyConfig": {"httpsProxy": "https://proxy.test", "caBundle": BASE64_STANDARD.encode(&ca)},
        "resourceRequirements": [
            {"containerID": "*:*:*", "resources": {"limits": {"memory": "1Gi"}}},
            {"containerID": "deployments:*:publisher", "resources": {"limits": {"memory": "2Gi"}}},
        ],
    });
    let untouched = fixture.agent_pod("a").clone();
    put_config(&mut fixture, "edge", spec);
    put_addon(&mut fixture, "b", &[reference("edge")], &[]);
    finish_rollout(&mut fixture);
    let agent = fixture.agent_pod("b");
    let publisher = fixture.applied_in("b", "publisher").find(|it| it["kind"] == "Deployment").unwrap();
    let publisher = &publisher["spec"]["template"]["spec"];
    for (pod, memory, variables) in [(agent, "1Gi", 4), (publisher, "2Gi", 2)] {
        assert_eq!(pod["tolerations"][0]["key"], "edge");
        assert_eq!(pod["containers"][0]["resources"]["limits"]["memory"], memory);
        assert_eq!(pod["containers"][0]["env"].as_array().unwrap().len(), variables);
    }
    let env = &agent["containers"][0]["env"];
    assert_eq!(env[2], json!({"name": "HTTPS_PROXY", "value": "https://proxy.test"}));
    assert_eq!(env[3]["value"].as_str().unwrap().replace('\r', ""), ca.replace('\r', ""));
    assert_eq!(*fixture.agent_pod("a"), untouched);
}

#[test]
fn a_change_of_the_default_configuration_is_paced_as_an_image_is() {
    let mut fixture = relayed();
    finish_rollout(&mut fixture);
    put_hub_addon(
        &mut fixture,
        json!({"supportedConfigs": [{"resource": CONFIG_RESOURCE, "defaultConfig": reference("all")}]}),
    );
    put_config(&mut fixture, "all", on_nodes("x"));
    for expected in [["x", "", ""], ["x", "x", ""], ["x"; 3]] {
        fixture.converge();
        assert_eq!(pools(&fixture), expected);
        fixture.advance(60);
    }
    fixture.hub.remove("AddOnDeploymentConfig", &ObjectKey::namespaced("ops", "all"));
    finish_rollout(&mut fixture);
    assert_eq!(pools(&fixture), ["x"; 3]);
    assert_finding(&fixture.says_of("a", LinksHealthy), Reason::InvalidAddonConfig, "ops/all is missing");
}

#[test]
fn deleting_an_add_on_takes_no_configuration_away_and_editing_it_does() {
    let mut fixture = relayed();
    put_config(&mut fixture, "edge", on_nodes("x"));
    ["a", "b"].iter().for_each(|cluster| put_addon(&mut fixture, cluster, &[reference("edge")], &[]));
    finish_rollout(&mut fixture);
    fixture.hub.remove("ManagedClusterAddOn", &ObjectKey::namespaced("a", NAME));
    fixture.converge();
    put_addon(&mut fixture, "a", &[], &[]);
    fixture.hub.patch(
        "ManagedClusterAddOn",
        &ObjectKey::namespaced("b", NAME),
        json!({"spec": {"configs": []}}),
    );
    finish_rollout(&mut fixture);
    assert_eq!(pools(&fixture), ["x", "", ""]);
}

#[test]
fn a_cluster_cannot_name_another_configuration_than_a_placements() {
    let mut fixture = relayed();
    put_hub_addon(
        &mut fixture,
        json!({"installStrategy": {"placements": [{"configs": [reference("placed")]}]}}),
    );
    for (cluster, name) in [("a", "placed"), ("b", "private")] {
        put_config(&mut fixture, name, on_nodes(name));
        put_addon(&mut fixture, cluster, &[], &[reference(name)]);
    }
    finish_rollout(&mut fixture);
    assert_eq!(pools(&fixture), ["placed", "", ""]);
}

#[test]
fn each_source_of_an_image_wins_over_the_one_before() {
    let mut fixture = relayed();
    let image = |fixture: &mut Fixture| {
        finish_rollout(fixture);
        fixture.agent_pod("a")["containers"][0]["image"].as_str().unwrap().to_owned()
    };
    let annotate = |fixture: &mut Fixture, key: &str, value: &str| {
        fixture.patch_cluster("a", json!({"metadata": {"annotations": {key: value}}}));
    };
    let mirrors = json!({"registries": [
        {"source": "quay.test", "mirror": "first.test"},
        {"source": "quay.test/org/", "mirror": "last.test/"},
        {"source": "other.test", "mirror": "unused.test"},
    ]});
    annotate(&mut fixture, IMAGE_REGISTRIES, &mirrors.to_string());
    assert_eq!(image(&mut fixture), "last.test/mesh:1");
    annotate(&mut fixture, IMAGE_REGISTRIES, "{");
    assert_eq!(image(&mut fixture), "last.test/mesh:1");
    assert_finding(&fixture.says_of("a", LinksHealthy), Reason::InvalidAnnotation, IMAGE_REGISTRIES);
    put_config(&mut fixture, "edge", json!({"registries": [{"mirror": "edge.test/all"}]}));
    put_addon(&mut fixture, "a", &[reference("edge")], &[]);
    assert_eq!(image(&mut fixture), "edge.test/all/mesh:1");
    annotate(&mut fixture, labels::AGENT_IMAGE, "own.test/mesh:2");
    assert_eq!(image(&mut fixture), "own.test/mesh:2");
}
