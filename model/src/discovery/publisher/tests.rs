use crate::fixture::{Ca, Fixture, assert_finding};
use mesh_api::ConditionType::{AccessGranted, LinksHealthy, Ready};
use mesh_api::link::{Credential, Failure};
use mesh_api::{Controller, Mode, Reason, labels};
use serde_json::{Value, json};

const ABC: &[&str] = &["a", "b", "c"];

fn relayed() -> Fixture {
    let mut fixture = Fixture::in_mode(Mode::Relayed, ABC);
    fixture.converge();
    fixture
}

/// The mesh as format 2 left it. Today's controllers have yet to run.
fn of_format_2() -> Fixture {
    let mut fixture = Fixture::converged(ABC);
    ABC.iter().for_each(|cluster| fixture.spoke(cluster).link_agent.is_of_format_2 = true);
    fixture.set_mode(Mode::Relayed);
    fixture.converge();
    assert_eq!((wide(&fixture), fixture.spokes["a"].direct_tokens()), (ABC.to_vec(), vec![]));
    fixture
}

/// The sources at whose API server some reader may list pods.
fn wide(fixture: &Fixture) -> Vec<&'static str> {
    let tokens: Vec<_> = fixture.spokes.values().flat_map(|spoke| spoke.tokens()).collect();
    let is_wide = |source: &&str| tokens.iter().any(|token| fixture.spokes[*source].allows(token, "pods"));
    ABC.iter().copied().filter(is_wide).collect()
}

fn every_link_works(fixture: &Fixture) {
    for (reader, spoke) in &fixture.spokes {
        assert_eq!(spoke.link_agent.proved.len(), 2);
        for (source, proved) in &spoke.link_agent.proved {
            let works = match proved.lists_api_server {
                true => fixture.spokes[source].allows(&proved.token, "pods"),
                false => fixture.spokes[source].publishes_to(&proved.token),
            };
            assert!(works, "{reader} has lost {source}");
        }
    }
}

fn sent(fixture: &Fixture, reader: &str, source: &str) -> Option<Credential> {
    let spoke = &fixture.spokes[reader];
    spoke
        .applied()
        .find_map(|manifest| spoke.link_agent.open(manifest)?.links.get(source)?.credential.clone())
}

fn own_url(fixture: &Fixture, source: &str) -> Option<String> {
    Some(sent(fixture, "a", source)?.publisher?.url)
}

fn annotate(fixture: &mut Fixture, cluster: &str, url: impl Into<Value>) {
    fixture.patch_cluster(cluster, json!({"metadata": {"annotations": {labels::PUBLISHER_URL: url.into()}}}));
    fixture.converge();
}

fn shared_by(fixture: &Fixture, source: &str) -> Option<String> {
    fixture
        .applied_in(source, "publisher")
        .find_map(|manifest| Some(manifest["data"]["config"].as_str()?.into()))
}

#[test]
fn a_new_mesh_never_has_the_wide_role_even_if_its_publishers_cannot_start() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, ABC);
    fixture.spoke("b").publisher.cannot_start = true;
    fixture.converge_checking(|fixture| assert!(wide(fixture).is_empty()));
    assert_finding(
        &fixture.says(Ready),
        Reason::PublisherUnavailable,
        "describe deployment multicluster-mesh-publisher",
    );
    assert_finding(&fixture.says_of("a", LinksHealthy), Reason::PublisherUnavailable, "its link to b waits");

    fixture.spoke("b").publisher.cannot_start = false;
    fixture.patch_mesh(json!({"status": null}));
    fixture.converge_checking(|fixture| assert!(wide(fixture).is_empty()));
    assert_eq!(fixture.says(Ready).reason, Reason::Ready);
    let rules: Vec<_> =
        fixture.applied_in("b", "rbac").filter_map(|manifest| manifest.get("rules")).collect();
    let rule = json!({
        "apiGroups": [""], "resources": ["services/proxy"], "verbs": ["get"],
        "resourceNames": ["https:multicluster-mesh-publisher:443"],
    });
    assert_eq!(rules, [&json!([rule])]);
}

#[test]
fn the_wide_role_goes_once_every_reader_has_proved_the_publisher_and_no_sooner() {
    let mut fixture = of_format_2();
    let rounds = fixture.status().revocation.clone();
    fixture.spoke("c").publisher.cannot_start = true;
    ["a", "c"].iter().for_each(|cluster| fixture.spoke(cluster).link_agent.is_of_format_2 = false);
    fixture.converge_checking(every_link_works);
    fixture.advance(30 * 86_400);
    fixture.converge_checking(every_link_works);
    assert_eq!(wide(&fixture), ["a", "c"]);
    assert_finding(
        &fixture.says(Ready),
        Reason::PublisherAwaited,
        "b (its link agent's image is of an earlier release)",
    );
    assert_finding(
        &fixture.says_of("c", LinksHealthy),
        Reason::PublisherAwaited,
        "no replica of its publisher",
    );

    fixture.patch_mesh(json!({"spec": {"share": {"namespaces": ["shop"]}}}));
    fixture.converge_checking(every_link_works);
    assert_eq!(fixture.says(Ready).reason, Reason::ShareNotEnforced);

    fixture.spoke("c").publisher.cannot_start = false;
    fixture.spoke("b").link_agent.is_of_format_2 = false;
    fixture.converge_checking(every_link_works);
    assert_eq!((wide(&fixture), fixture.says(Ready).reason), (vec![], Reason::Ready));
    assert_eq!(fixture.status().revocation, rounds);
    assert_eq!(fixture.status().discovery.as_ref().unwrap().proved_publishers, []);
}

#[test]
fn an_offline_reader_keeps_the_wide_role_of_its_sources() {
    let mut fixture = of_format_2();
    fixture.set_online("a", false);
    ["b", "c"].iter().for_each(|cluster| fixture.spoke(cluster).link_agent.is_of_format_2 = false);
    fixture.converge_checking(every_link_works);
    assert_finding(&fixture.says_of("b", LinksHealthy), Reason::PublisherAwaited, "a (it is offline)");
}

#[test]
fn on_the_way_back_to_direct_a_publisher_stays_until_the_last_link_agent_has_gone() {
    let mut fixture = relayed();
    fixture.set_online("a", false);
    fixture.set_mode(Mode::Direct);
    fixture.converge();
    assert!(fixture.spokes["b"].publishes_to(&fixture.spokes["a"].tokens_in_use()["b"]));
    fixture.set_online("a", true);
    fixture.converge();
    assert_eq!(shared_by(&fixture, "b"), None);
    assert!(!fixture.spokes["b"].allows_publisher(&fixture.spokes["a"].tokens_in_use()["b"]));
}

#[test]
fn an_api_server_that_cannot_reach_its_publisher_is_named_with_both_fixes() {
    let mut fixture = relayed();
    for reader in ["a", "c"] {
        fixture.spoke(reader).link_agent.blocked.insert("b".into(), Failure::Publisher);
    }
    fixture.converge();
    assert_finding(
        &fixture.says(Ready),
        Reason::SourceUnreachable,
        "let the API server of b reach the https port",
    );
    assert_finding(&fixture.says(Ready), Reason::SourceUnreachable, "serviceType to LoadBalancer");
}

#[test]
fn a_source_with_an_address_of_its_own_needs_no_api_server_and_keeps_that_address_through_a_typo() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, ABC);
    fixture.patch_cluster("b", json!({"spec": {"managedClusterClientConfigs": null}}));
    fixture.patch_cluster("c", json!({"spec": {"managedClusterClientConfigs": [{"url": "https://a.test"}]}}));
    let certificate = Ca::root(2040).pem();
    ["b", "c"]
        .iter()
        .for_each(|source| fixture.spoke(source).publisher.certificate = Some(certificate.clone()));
    annotate(&mut fixture, "b", " HTTPS://b.example:8443/\n");
    annotate(&mut fixture, "c", "https://c.example");
    assert_eq!(fixture.says(Ready).reason, Reason::Ready);
    assert_eq!(own_url(&fixture, "b").unwrap(), "https://b.example:8443");
    assert!(["b", "c"].iter().all(|source| sent(&fixture, "a", source).unwrap().urls.is_empty()));

    annotate(&mut fixture, "b", "b.example");
    assert_finding(&fixture.says(Ready), Reason::InvalidAnnotation, "publisher-url must start with https://");
    fixture.patch_mesh(json!({"spec": {"share": {"namespaces": ["shop"]}}}));
    fixture.converge_checking(|fixture| assert_eq!(own_url(fixture, "b").unwrap(), "https://b.example:8443"));

    fixture.patch_mesh(json!({"spec": {"share": null}}));
    fixture.set_mode(Mode::Direct);
    fixture.converge();
    assert!(fixture.spokes["a"].direct_tokens().is_empty(), "a direct secret leads nowhere");
    assert_eq!(fixture.says(Ready).reason, Reason::NoUsableEndpoint);
}

#[test]
fn a_load_balancers_address_is_sent_once_it_is_known() {
    let mut fixture = relayed();
    fixture.patch_mesh(json!({"spec": {"publisher": {"serviceType": "LoadBalancer"}}}));
    fixture.spoke("b").publisher.certificate = Some(Ca::root(2040).pem());
    fixture.converge_checking(every_link_works);
    assert_finding(
        &fixture.says_of("b", LinksHealthy),
        Reason::PublisherUnavailable,
        "load balancer has no address",
    );
    for (host, url) in [
        ("2001:db8::1", "https://[2001:db8::1]:443"),
        ("lb.test", "https://lb.test"),
        ("a/b", "https://lb.test"),
    ] {
        fixture.spoke("b").publisher.load_balancer = Some(host);
        fixture.converge();
        assert_eq!(own_url(&fixture, "b").unwrap(), url);
    }
}

#[test]
fn a_namespace_is_shared_at_once_and_taken_away_after_the_delay() {
    let mut fixture = relayed();
    fixture.settings.delays.delay = std::time::Duration::from_secs(600);
    let mut share = |namespaces: Value| {
        fixture.patch_mesh(json!({"spec": {"share": {"namespaces": namespaces}}}));
        fixture.converge();
        let meanwhile = shared_by(&fixture, "b");
        fixture.advance(600);
        fixture.converge();
        assert_eq!(fixture.says(Ready).reason, Reason::Ready);
        [meanwhile, shared_by(&fixture, "b")].map(Option::unwrap_or_default)
    };
    assert_eq!(share(json!(["x"])), ["{}", r#"{"namespaces":["x"]}"#]);
    assert_eq!(share(json!(["y", "y"])), [r#"{"namespaces":["x","y"]}"#, r#"{"namespaces":["y"]}"#]);
    assert_eq!(share(json!([])), [r#"{"namespaces":["y"]}"#, ""]);
    assert!(
        fixture.spokes["a"].tokens().is_empty() && fixture.hub.keys("ManagedServiceAccount", "b").is_empty()
    );
    let said: Vec<_> = fixture.events.iter().map(|event| event.message.as_str()).collect();
    assert!(said.contains(&"spec.share no longer lists x; withdrawn: namespaces of 3 clusters"), "{said:?}");
}

#[test]
fn a_publisher_that_cannot_start_stops_the_rollout_of_the_image() {
    let mut fixture = relayed();
    fixture.advance(600);
    fixture.converge();
    fixture.settings.agent.image = Some("agent:2".into());
    fixture.spoke("a").publisher.cannot_start = true;
    for _ in 0..4 {
        fixture.converge();
        fixture.advance(600);
    }
    fixture.run(Controller::Manifestwork);
    let image = |cluster| {
        fixture
            .applied_in(cluster, "publisher")
            .find_map(|it| it["spec"]["template"]["spec"]["containers"][0]["image"].as_str())
    };
    assert_eq!([image("a"), image("b"), image("c")], [Some("agent:2"), Some("agent:1"), Some("agent:1")]);
}

#[test]
fn a_publisher_that_one_reader_has_moved_to_is_missed_while_another_is_awaited() {
    let mut fixture = of_format_2();
    ["a", "c"].iter().for_each(|cluster| fixture.spoke(cluster).link_agent.is_of_format_2 = false);
    fixture.converge();
    fixture.spoke("c").publisher.cannot_start = true;
    fixture.converge();
    assert_finding(&fixture.says(Ready), Reason::PublisherUnavailable, "no replica of its publisher");
}

#[test]
fn a_cluster_that_joins_during_the_upgrade_gets_an_image_with_a_publisher() {
    let mut fixture = of_format_2();
    fixture.advance(600);
    fixture.converge();
    fixture.settings.agent.image = Some("agent:2".into());
    fixture.add_cluster("d");
    fixture.converge();
    let images = ["c", "d"].map(|cluster| {
        fixture
            .applied_in(cluster, "agent")
            .find_map(|it| it["spec"]["template"]["spec"]["containers"][0]["image"].as_str())
    });
    assert_eq!(images, [Some("agent:1"), Some("agent:2")]);
}

#[test]
fn without_manifestwork_controller_a_mesh_with_share_is_granted_nothing() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, ABC);
    fixture.settings.enabled.0.retain(|controller| *controller != Controller::Manifestwork);
    fixture.patch_mesh(json!({"spec": {"share": {"namespaces": ["shop"]}}}));
    fixture.converge();
    assert_finding(&fixture.says_of("b", AccessGranted), Reason::ShareNotEnforced, "turn that on");
    assert_eq!(fixture.applied_in("b", "rbac").count(), 0);
}
