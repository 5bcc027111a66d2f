use super::*;
use crate::{controllers::Controller, labels, watch::View};
use serde_json::{Value, json};

fn entries<V: View>(objects: Vec<Value>) -> Vec<Arc<Entry<V>>> {
    let mut entries: Vec<_> = objects.iter().map(|it| Arc::new(Entry::<V>::decode(it).unwrap())).collect();
    entries.sort_by(|a, b| a.meta.key.cmp(&b.meta.key));
    entries
}

fn cluster(name: &str) -> Value {
    json!({"metadata": {"name": name, "labels": {labels::CLUSTER_SET: "s"}}, "spec": {"hubAcceptsClient": true}})
}

/// `running` lists the lead conditions that the mesh has on each of `clusters`.
fn mesh(name: &str, year: u32, clusters: &[&str], running: &[&str]) -> Value {
    let time = format!("{year}-01-01T00:00:00Z");
    let conditions: Vec<_> = (running.iter())
        .map(|type_| json!({"type": type_, "status": "False", "reason": "Pending", "lastTransitionTime": time}))
        .collect();
    let clusters: Vec<_> =
        clusters.iter().map(|it| json!({"clusterName": it, "conditions": conditions})).collect();
    json!({
        "metadata": {"namespace": "n", "name": name, "creationTimestamp": time},
        "spec": {"clusterSet": "s"},
        "status": {"clusterStatus": clusters},
    })
}

fn fleet(meshes: Vec<Value>, clusters: Vec<Value>, set: Value) -> Fleet {
    Fleet {
        meshes: entries(meshes),
        clusters: entries(clusters),
        sets: entries(vec![json!({"metadata": {"name": "s"}, "spec": {"clusterSelector": set}})]),
        bindings: entries(vec![
            json!({"metadata": {"namespace": "n", "name": "s"}, "spec": {"clusterSet": "s"}}),
        ]),
    }
}

fn membership(fleet: &Fleet, mesh: usize) -> Result<Membership, Finding> {
    Membership::of(fleet, fleet.meshes[mesh].view.as_ref().unwrap(), &Enabled(Controller::ALL.into()))
}

fn members(fleet: &Fleet, mesh: usize) -> Vec<String> {
    membership(fleet, mesh).unwrap().members.iter().map(|member| member.name.to_string()).collect()
}

#[test]
fn members_are_accepted_selected_and_not_being_deleted() {
    let mut clusters = ["a", "unaccepted", "deleting", "elsewhere", "no.label"].map(cluster);
    clusters[1]["spec"]["hubAcceptsClient"] = false.into();
    clusters[2]["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
    clusters[3]["metadata"]["labels"] = json!({});
    let fleet = fleet(vec![mesh("m", 2020, &[], &[])], clusters.into(), json!({}));
    assert_eq!(members(&fleet, 0), ["a"]);
    assert_eq!(membership(&fleet, 0).unwrap().excluded[0].1.reason, Reason::InvalidClusterName);
}

#[test]
fn an_empty_set_selector_takes_all_and_an_absent_one_none() {
    let with = |set| fleet(vec![mesh("m", 2020, &[], &[])], vec![cluster("a")], set);
    assert_eq!(members(&with(json!({"selectorType": "LabelSelector", "labelSelector": {}})), 0), ["a"]);
    assert!(members(&with(json!({"selectorType": "LabelSelector"})), 0).is_empty());
    let unknown = membership(&with(json!({"selectorType": "Future"})), 0);
    assert_eq!(unknown.err().unwrap().reason, Reason::Undecodable);
}

#[test]
fn the_running_mesh_wins_and_age_breaks_a_tie() {
    let contest = |older: &[&str], younger: &[&str]| {
        let meshes = vec![mesh("a-younger", 2021, &["c"], younger), mesh("b-older", 2020, &["c"], older)];
        let fleet = fleet(meshes, vec![cluster("c")], json!({}));
        (members(&fleet, 1).len(), members(&fleet, 0).len())
    };
    assert_eq!(contest(&[], &[]), (1, 0));
    assert_eq!(contest(&[], &["TokenIssued"]), (0, 1));
    // The older mesh has one stale entry, from a controller that is down.
    assert_eq!(contest(&["AccessGranted"], &["TokenIssued", "PeersDelivered"]), (0, 1));
}

#[test]
fn an_undecodable_cluster_neither_leaves_nor_joins() {
    let mut clusters = ["in", "out"].map(cluster);
    clusters.iter_mut().for_each(|cluster| cluster["spec"] = 7.into());
    let fleet = fleet(vec![mesh("m", 2020, &["in"], &["TokenIssued"])], clusters.into(), json!({}));
    assert_eq!(members(&fleet, 0), ["in"]);
}

#[test]
fn past_the_limit_the_incumbents_stay() {
    let names: Vec<String> = (0..MAX_MEMBERS).map(|n| format!("old-{n:03}")).collect();
    let incumbents: Vec<&str> = names.iter().map(String::as_str).collect();
    let clusters = incumbents.iter().chain(&["a-newcomer"]).map(|name| cluster(name)).collect();
    let fleet = fleet(vec![mesh("m", 2020, &incumbents, &["TokenIssued"])], clusters, json!({}));
    assert_eq!(members(&fleet, 0), names);
    assert_eq!(membership(&fleet, 0).unwrap().problem.unwrap().reason, Reason::TooManyClusters);
}
