use super::*;
use crate::fixture::{Fixture, Objects, OwnCaches, assert_finding, entry};
use crate::members::MAX_MEMBERS;
use mesh_api::records::Links;
use mesh_api::{Controller, labels};
use serde_json::{Value, json};

/// The mesh `n/NAME` on the set `s`, with the same status for each of `clusters`.
fn mesh(name: &str, year: u32, clusters: &[&str], status: Value) -> Value {
    let listed = clusters.iter().map(|cluster| {
        let mut status = status.clone();
        status["clusterName"] = json!(cluster);
        status
    });
    json!({
        "metadata": {"namespace": "n", "name": name, "creationTimestamp": format!("{year}-01-01T00:00:00Z")},
        "spec": {"clusterSet": "s"},
        "status": {"clusterStatus": listed.collect::<Vec<_>>()},
    })
}

fn new_mesh() -> Value {
    mesh("m", 2020, &[], json!({}))
}

fn cluster(name: &str) -> Value {
    let labels = json!({labels::CLUSTER_SET: "s", "name": name});
    json!({"metadata": {"name": name, "labels": labels}, "spec": {"hubAcceptsClient": true}})
}

fn entries<V: crate::base::object::View>(objects: &[Value]) -> crate::base::object::Entries<V> {
    objects.iter().map(|object| entry(object.clone()).into()).collect()
}

fn fleet(meshes: &[Value], clusters: &[Value]) -> Fleet {
    Fleet {
        meshes: entries(meshes),
        clusters: entries(clusters),
        sets: entries(&[json!({"metadata": {"name": "s"}, "spec": {}})]),
        bindings: entries(&[
            json!({"metadata": {"namespace": "n", "name": "s"}, "spec": {"clusterSet": "s"}}),
        ]),
        ..Fleet::default()
    }
}

fn decide(fleet: &Fleet, mesh: &str) -> Result<Membership, Finding> {
    let enabled = Enabled(Controller::ALL.into());
    let own_objects = OwnCaches { view: &Objects::default(), controller: Controller::Manifestwork };
    let memberships =
        Memberships::new(fleet, &enabled, &own_objects, Delays::default(), Timestamp::UNIX_EPOCH);
    let known = memberships.known_meshes.iter().find(|known| known.key.name == mesh).unwrap();
    memberships.decide(known, known.mesh.unwrap(), &fleet.mesh(&known.key).unwrap().meta)
}

fn members(fleet: &Fleet, mesh: &str) -> Vec<String> {
    decide(fleet, mesh).unwrap().members.iter().map(|member| member.name.to_string()).collect()
}

#[test]
fn members_are_accepted_selected_and_not_being_deleted() {
    let mut clusters = ["a", "unaccepted", "deleting", "elsewhere", "no.label"].map(cluster);
    clusters[1]["spec"]["hubAcceptsClient"] = false.into();
    clusters[2]["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
    clusters[3]["metadata"]["labels"] = json!({});
    let fleet = fleet(&[new_mesh()], &clusters);
    assert_eq!(members(&fleet, "m"), ["a"]);
    assert_eq!(decide(&fleet, "m").unwrap().excluded[0].1.reason, Reason::InvalidClusterName);
}

#[test]
fn an_empty_set_selector_takes_all_and_an_absent_one_none() {
    let by_labels = |selector| json!({"selectorType": "LabelSelector", "labelSelector": selector});
    let narrow = by_labels(json!({"matchLabels": {"name": "a"}}));
    for (selector, trusted, expected) in [
        (by_labels(json!({})), "", Ok((2, None))),
        (by_labels(Value::Null), "", Ok((0, Some(Reason::NoClusters)))),
        (narrow.clone(), "", Ok((0, Some(Reason::ClusterSetNotExclusive)))),
        (narrow, "true", Ok((1, None))),
        (json!({"selectorType": "Future"}), "", Err(Reason::Undecodable)),
    ] {
        let mut fleet = fleet(&[new_mesh()], &["a", "b"].map(cluster));
        let metadata = json!({"name": "s", "annotations": {labels::TRUST_LABELS: trusted}});
        fleet.sets = entries(&[json!({"metadata": metadata, "spec": {"clusterSelector": selector}})]);
        let outcome = match decide(&fleet, "m") {
            Ok(decided) => Ok((decided.members.len(), decided.problem.map(|problem| problem.reason))),
            Err(unknown) => Err(unknown.reason),
        };
        assert_eq!(outcome, expected, "{selector}");
    }
}

#[test]
fn a_set_must_have_a_valid_name_be_bound_and_exist() {
    for (set, bound, reason, text) in [
        ("Fleet", "Fleet", Reason::InvalidClusterSet, "delete this mesh"),
        ("s.", "s.", Reason::InvalidClusterSet, "delete this mesh"),
        ("s", "other", Reason::ClusterSetNotBound, "bind s --namespace n"),
        ("other", "other", Reason::ClusterSetNotFound, "create clusterset other"),
    ] {
        let mut mesh = new_mesh();
        mesh["spec"]["clusterSet"] = set.into();
        let mut fleet = fleet(&[mesh], &[cluster("a")]);
        let metadata = json!({"namespace": "n", "name": set});
        fleet.bindings = entries(&[json!({"metadata": metadata, "spec": {"clusterSet": bound}})]);
        assert_finding(&decide(&fleet, "m").unwrap().problem.unwrap(), reason, text);
        assert!(members(&fleet, "m").is_empty());
    }
}

#[test]
fn the_running_mesh_wins_and_age_breaks_a_tie() {
    let condition = json!({
        "type": "TokenIssued", "status": "True", "reason": "Issued",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    for (older, younger, winner, loser) in [
        (json!({}), json!({}), "older", "a-younger"),
        (json!({}), json!({"grant": {}}), "a-younger", "older"),
        // Only records count, since conditions are for people.
        (json!({}), json!({"conditions": [condition]}), "older", "a-younger"),
        // The older mesh has one stale record, from a controller that is down.
        (json!({"grant": {}}), json!({"grant": {}, "staged": {"slot": 0}}), "a-younger", "older"),
    ] {
        let meshes = [mesh("a-younger", 2021, &["c"], younger), mesh("older", 2020, &["c"], older)];
        let fleet = fleet(&meshes, &[cluster("c")]);
        assert_eq!(members(&fleet, winner), ["c"]);
        let text = format!("mesh n/{winner} already uses namespace istio-system");
        assert_finding(&decide(&fleet, loser).unwrap().excluded[0].1, Reason::NamespaceConflict, &text);
    }
}

#[test]
fn meshes_share_a_cluster_unless_a_namespace_or_an_identity_name_clashes() {
    for (namespace, name, control_plane, expected, conflict) in [
        ("team-a", "c", "other", vec!["team/a-b", "team-a/c"], None),
        ("team-a", "c", "istio-system", vec!["team/a-b"], Some(Reason::NamespaceConflict)),
        ("team-a", "b", "other", vec!["team/a-b"], Some(Reason::NameConflict)),
    ] {
        let mut fixture = Fixture::new(&["c"]);
        fixture.patch_mesh(json!({"spec": {"clusterSelector": {"matchLabels": {"no": "cluster"}}}}));
        fixture.add_mesh("team", "a-b");
        fixture.advance(1);
        fixture.add_mesh(namespace, name);
        fixture.key = MeshKey::new(namespace, name);
        fixture.patch_mesh(json!({"spec": {"controlPlane": {"namespace": control_plane}}}));
        fixture.with_memberships(|memberships| {
            let meshes = memberships.meshes_on(memberships.fleet.cluster("c").unwrap());
            assert_eq!(meshes.iter().map(|(mesh, _)| mesh.to_string()).collect::<Vec<_>>(), expected);
            let excluded = &memberships.of(&fixture.key).unwrap().unwrap().excluded;
            assert_eq!(excluded.first().map(|(_, finding)| finding.reason), conflict);
        });
    }
}

#[test]
fn an_undecodable_cluster_neither_leaves_nor_joins() {
    let mut clusters = ["in", "out"].map(cluster);
    clusters.iter_mut().for_each(|cluster| cluster["spec"] = 7.into());
    assert_eq!(members(&fleet(&[mesh("m", 2020, &["in"], json!({"grant": {}}))], &clusters), "m"), ["in"]);
}

#[test]
fn an_undecodable_mesh_keeps_its_clusters_against_an_older_rival() {
    for (spec, rival_gets) in [
        (json!({}), vec!["free"]),
        (json!(7), vec!["free"]),
        (json!({"controlPlane": {"namespace": "other"}}), vec!["free", "kept"]),
    ] {
        let mut broken = mesh("broken", 2021, &["kept"], json!({}));
        broken["spec"] = spec;
        let fleet = fleet(&[broken, new_mesh()], &["free", "kept"].map(cluster));
        assert_eq!(members(&fleet, "m"), rival_gets);
        assert_finding(&decide(&fleet, "broken").err().unwrap(), Reason::Undecodable, "(spec");
    }
}

#[test]
fn past_the_limit_the_incumbents_stay() {
    let names: Vec<String> = (0..MAX_MEMBERS).map(|number| format!("old-{number:03}")).collect();
    let incumbents: Vec<&str> = names.iter().map(String::as_str).collect();
    let clusters: Vec<_> = incumbents.iter().chain(&["a-newcomer"]).map(|name| cluster(name)).collect();
    let fleet = fleet(&[mesh("m", 2020, &incumbents, json!({"grant": {}}))], &clusters);
    assert_eq!(members(&fleet, "m"), names);
    assert_eq!(decide(&fleet, "m").unwrap().problem.unwrap().reason, Reason::TooManyClusters);
}

#[test]
fn links_are_one_way_and_add_up() {
    let select = |name: &str| json!({"matchLabels": {"name": name}});
    for (links, pairs, sources, warning) in [
        (vec![("a", "b")], "ab", "b", None),
        (vec![("a", "b"), ("b", "c")], "abbc", "bc", None),
        (vec![("a", "a")], "", "", Some("links[0], the sources select no other")),
        (vec![("a", "b"), ("x", "c")], "ab", "b", Some("links[1], the readers select no member")),
    ] {
        let links = links.iter().map(|(from, to)| json!({"readers": select(from), "sources": select(to)}));
        let mut mesh = new_mesh();
        mesh["spec"]["topology"] = json!({"links": links.collect::<Vec<_>>()});
        let decided = decide(&fleet(&[mesh], &["a", "b", "c"].map(cluster)), "m").unwrap();
        let mut found = String::new();
        for reader in &decided.members {
            for source in decided.members.iter().filter(|source| reader.reads(source)) {
                found += &format!("{}{}", reader.name, source.name);
            }
        }
        assert_eq!(found, pairs);
        let read = decided.members.iter().filter(|member| member.is_source);
        assert_eq!(read.map(|member| &*member.name).collect::<String>(), sources);
        match warning {
            Some(text) => assert_finding(&decided.warning.unwrap(), Reason::EmptyLink, text),
            None => assert_eq!(decided.warning, None),
        }
    }
}

#[test]
fn reading_takes_one_shared_link() {
    for (reader_of, source_of, reads) in [(1, 1, true), (1, 2, false), (6, 3, true), (1 << 31, 1 << 31, true)]
    {
        let reader = Links { reader_of, source_of: 0 };
        let source = Links { reader_of: 0, source_of };
        assert_eq!(reader.reads(source), reads);
        assert!(!source.reads(reader));
    }
}

#[test]
fn a_setting_without_effect_is_reported() {
    let ours = |name| format!("{}{name}", labels::PREFIX);
    for (map, key, value, expected) in [
        ("labels", ours("trust"), "disabled", None),
        ("labels", ours("trust"), "Disabled", Some("is \"Disabled\"; set it to disabled".into())),
        ("labels", labels::ISTIO_NETWORK.into(), "", Some("is empty".into())),
        ("annotations", ours("apiserver"), "x", Some(format!("use the annotation {}", labels::API_SERVER))),
        ("annotations", ours("trust"), "disabled", Some(format!("use the label {}", labels::TRUST))),
        ("annotations", ours("something-else"), "x", Some("is unknown; remove it".into())),
        ("annotations", "example.com/trust".into(), "x", None),
    ] {
        let mut cluster = cluster("a");
        cluster["metadata"][map][&key] = value.into();
        let warning = decide(&fleet(&[new_mesh()], &[cluster]), "m").unwrap().warning;
        match expected {
            Some(text) => assert_finding(&warning.unwrap(), Reason::SettingIgnored, &text),
            None => assert_eq!(warning, None, "{key}"),
        }
    }
}
