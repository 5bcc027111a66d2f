//! What a cluster shares and its operator, where overrides make those differ.

use super::*;
use crate::members::settings::Settings;
use mesh_api::roster::Roster;

fn on_edges(mut entry: Value) -> Value {
    entry["clusterSelector"] = json!({"matchLabels": {"kind": "edge"}});
    json!({"spec": {"overrides": [entry]}})
}

fn sharing(namespaces: &[&str]) -> Value {
    on_edges(json!({"share": {"namespaces": namespaces}}))
}

fn settings(fixture: &Fixture, cluster: &str) -> Settings {
    fixture.with_memberships(|all| {
        all.of(&fixture.mesh().key).unwrap().unwrap().member(cluster).unwrap().settings.clone()
    })
}

/// What each cluster shares, with a star for everything.
fn shares(fixture: &mut Fixture) -> [String; 3] {
    fixture.converge();
    let listed =
        |cluster| settings(fixture, cluster).share.map(|share| share.namespaces.iter().cloned().collect());
    ["a", "b", "c"].map(|cluster| listed(cluster).unwrap_or("*".into()))
}

fn roster(fixture: &Fixture) -> Roster {
    fixture.hub.fleet().roster(&fixture.mesh().key).unwrap().unwrap().clone()
}

fn with_an_edge() -> Fixture {
    let mut fixture = Fixture::careful(Mode::Relayed, ABCD);
    fixture.label("a", "kind", "edge");
    fixture
}

#[test]
fn an_edit_shares_more_at_once_and_all_else_waits() {
    let mut fixture = with_an_edge();
    let mut step = |change: &dyn Fn(&mut Fixture), meanwhile: [&str; 3], afterwards: [&str; 3]| {
        change(&mut fixture);
        assert_eq!(shares(&mut fixture), meanwhile);
        fixture.wait(DELAY);
        assert_eq!(shares(&mut fixture), afterwards);
    };
    step(&|it| it.patch_mesh(sharing(&["x"])), ["*"; 3], ["x", "*", "*"]);
    step(&|it| it.patch_mesh(sharing(&["y"])), ["xy", "*", "*"], ["y", "*", "*"]);
    step(&|it| it.label("b", "kind", "edge"), ["y", "*", "*"], ["y", "y", "*"]);
    step(&|it| it.label("a", "kind", "core"), ["y", "y", "*"], ["*", "y", "*"]);
    step(&|it| it.patch_mesh(json!({"spec": {"overrides": null}})), ["*"; 3], ["*"; 3]);
}

#[test]
fn a_cluster_that_is_labelled_late_in_a_wait_has_its_own() {
    let mut fixture = with_an_edge();
    fixture.patch_mesh(sharing(&["x"]));
    fixture.wait(DELAY - 1);
    fixture.label("b", "kind", "edge");
    fixture.wait(1);
    assert_eq!(shares(&mut fixture), ["x", "*", "*"]);
    fixture.wait(DELAY);
    assert_eq!(shares(&mut fixture), ["x", "x", "*"]);
}

#[test]
fn a_suspension_stops_a_change_that_waits() {
    let mut fixture = with_an_edge();
    fixture.patch_mesh(sharing(&["x"]));
    fixture.converge();
    fixture.patch_mesh(json!({"spec": {"suspend": true}}));
    fixture.wait(DELAY);
    assert_eq!(shares(&mut fixture), ["*"; 3]);
}

#[test]
fn a_cluster_that_shares_nothing_reads_the_others_and_a_joiner_never_shares_more() {
    let mut fixture = with_an_edge();
    fixture.patch_mesh(sharing(&[]));
    fixture.wait(DELAY);
    fixture.add_cluster("e");
    fixture.label("e", "kind", "edge");
    fixture.converge_checking(|fixture| assert!(fixture.hub.keys("ManagedServiceAccount", "e").is_empty()));
    assert_eq!([fixture.sources_of("a"), fixture.sources_of("b")], ["bcd", "cd"]);
    ["b", "c"].iter().for_each(|cluster| fixture.label(cluster, "kind", "edge"));
    fixture.wait(DELAY);
    assert!(matches!(&roster(&fixture).waiting[..], [wait] if wait.held && wait.clusters.len() == 2));
}

#[test]
fn an_operator_that_only_an_override_gives_goes_after_the_delay() {
    let mut fixture = with_an_edge();
    _ = fixture.platform("a");
    fixture.patch_mesh(on_edges(json!({"operator": {"channel": "fast"}})));
    fixture.converge();
    let channel =
        |fixture: &Fixture, cluster| settings(fixture, cluster).operator.map(|operator| operator.channel);
    assert_eq!([channel(&fixture, "a"), channel(&fixture, "b")], [Some("fast".into()), None]);
    assert!(fixture.says_of("a", ConditionType::OperatorInstalled).is_ok());
    fixture.label("a", "kind", "core");
    fixture.converge();
    assert_eq!(roster(&fixture).waiting[0].clusters, ["a".into()]);
    assert!(channel(&fixture, "a").is_some());
    fixture.wait(DELAY);
    assert_eq!(channel(&fixture, "a"), None);
}

#[test]
fn overrides_merge_in_order_and_a_null_gives_the_default() {
    let mut fixture = with_an_edge();
    let entry = |operator: Value| json!({"clusterSelector": {}, "operator": operator});
    let overrides =
        [entry(json!({"channel": "one", "name": "sail"})), entry(json!({"channel": "two", "source": null}))];
    fixture.patch_mesh(
        json!({"spec": {"operator": {"source": "own", "sourceNamespace": "olm"}, "overrides": overrides}}),
    );
    let Settings { operator: Some(it), overrides, .. } = settings(&fixture, "b") else {
        panic!("no operator")
    };
    assert_eq!(
        [it.name, it.channel, it.source, it.source_namespace],
        ["sail", "two", "redhat-operators", "olm"]
    );
    assert_eq!(overrides, [0, 1]);
    fixture.patch_mesh(json!({"spec": {"operator": null, "overrides": [{"clusterSelector": {"matchLabels": {"no": "such"}}}]}}));
    let warning =
        fixture.with_memberships(|all| all.of(&fixture.mesh().key).unwrap().unwrap().warning.clone());
    assert_eq!(warning.unwrap().reason, Reason::EmptyOverride);
}

#[test]
fn the_roster_of_500_clusters_with_32_overrides_fits_in_a_config_map_while_all_of_them_wait() {
    let names: Vec<_> = (0..500).map(|index| format!("{index:063}")).collect();
    let mut fixture = Fixture::in_mode(Mode::Relayed, &Vec::from_iter(names.iter().map(String::as_str)));
    fixture.settings.delays.delay = std::time::Duration::from_secs(60);
    names.iter().zip((0..32).cycle()).for_each(|(name, kind)| fixture.label(name, "kind", kind.to_string()));
    for edit in ["old", "new"] {
        let entry = |kind: usize| {
            let namespaces = Vec::from_iter((0..28).map(|index| format!("{edit}{kind:030}{index:030}")));
            json!({
                "clusterSelector": {"matchLabels": {"kind": kind.to_string()}},
                "share": {"namespaces": namespaces},
                "operator": {"namespace": edit, "channel": kind.to_string()},
            })
        };
        fixture.patch_mesh(json!({"spec": {"overrides": Vec::from_iter((0..32).map(entry))}}));
        fixture.record_roster();
    }
    let roster = roster(&fixture);
    assert!(json!(roster.spec.overrides).to_string().len() > 60_000 && roster.spec.check_overrides().is_ok());
    assert_eq!(roster.waiting.len(), 33);
    assert!(json!(roster).to_string().len() < 512 * 1024);
}
