use super::*;
use crate::base::View;
use serde_json::{Value, json};

const SEEN: Timestamp = Timestamp::UNIX_EPOCH;

fn entry<V: View>(object: Value) -> Entry<V> {
    Entry::decode(&object, SEEN).filter(|entry| entry.view.is_some()).unwrap()
}

struct Case {
    on_hub: Option<Value>,
    cluster: Value,
    /// Each mesh, with the reason of the cluster's MeshMember.
    members: Vec<(&'static str, Reason)>,
    addon: Option<Value>,
    seconds_later: i64,
}

impl Case {
    fn new(members: &[(&'static str, Reason)]) -> Self {
        Self {
            on_hub: Some(json!({"metadata": {}, "spec": {}})),
            cluster: json!({"metadata": {"name": "a"}, "spec": {"hubAcceptsClient": true}}),
            members: members.into(),
            addon: Some(json!({"metadata": {"labels": {labels::MANAGED_BY: labels::PRODUCT}}, "spec": {}})),
            seconds_later: 0,
        }
    }

    fn step(&self) -> Step {
        let member = |(mesh, reason): &(&str, Reason)| {
            entry(json!({
                "metadata": {"labels": {labels::MESH_NAMESPACE: "team", labels::MESH_NAME: mesh}},
                "spec": {"mesh": mesh, "cluster": "a"},
                "status": {
                    "ready": if *reason == Reason::Ready { "True" } else { "False" },
                    "reason": reason.to_string(),
                    "message": "the fix",
                },
            }))
        };
        let members: Vec<_> = self.members.iter().map(member).collect();
        let (on_hub, addon) = (self.on_hub.clone().map(entry::<HubAddon>), self.addon.clone().map(entry));
        let seen = Seen {
            on_hub: on_hub.as_ref().and_then(|addon| addon.view.as_deref()),
            cluster: &entry(self.cluster.clone()),
            members: &Vec::from_iter(&members),
            addon: addon.as_ref(),
        };
        next(&seen, SEEN + SignedDuration::from_secs(self.seconds_later))
    }

    /// Stores the status, checks that nothing more is due, and returns each condition as a line.
    fn settle(&mut self) -> Vec<String> {
        let Step::Write(Write::SetStatus(patch)) = self.step() else { panic!("{:?}", self.step()) };
        self.addon.as_mut().unwrap()["status"] = json!(patch);
        self.seconds_later += 1;
        assert_eq!(self.step(), Step::Rest);
        let line =
            |it: &ForeignCondition| format!("{}={:?} {}: {}", it.type_, it.status, it.reason, it.message);
        patch.conditions.iter().map(line).collect()
    }
}

#[test]
fn the_worst_of_a_clusters_meshes_is_shown_and_a_wait_only_once_it_lasts() {
    let mut case = Case::new(&[("one", Reason::Ready), ("two", Reason::Ready)]);
    let ready = "Ready: ready in mesh team/one, team/two";
    assert_eq!(case.settle(), [format!("Available=True {ready}"), format!("Degraded=False {ready}")]);
    case.members[0].1 = Reason::Pending;
    assert_eq!(case.step(), Step::WaitUntil(SEEN + SETTLE));
    case.members[1].1 = Reason::OlmMissing;
    assert_eq!(case.settle()[1], "Degraded=True OlmMissing: in mesh team/two: the fix");
    (case.members[1].1, case.seconds_later) = (Reason::Ready, 15);
    assert_eq!(case.settle()[0], "Available=False Pending: in mesh team/one: the fix");
}

#[test]
fn what_ocm_says_of_an_offline_cluster_stays_as_do_its_other_conditions() {
    let mut case = Case::new(&[("one", Reason::OlmMissing)]);
    let of_ocm = |type_| json!({"type": type_, "status": "Unknown", "reason": "Theirs", "message": "lost"});
    case.cluster["status"] = json!({"conditions": [of_ocm("ManagedClusterConditionAvailable")]});
    case.addon.as_mut().unwrap()["status"] =
        json!({"conditions": [of_ocm("Configured"), of_ocm("Available")]});
    assert_eq!(case.settle()[..2], ["Configured=Unknown Theirs: lost", "Available=Unknown Theirs: lost"]);
}

#[test]
fn an_add_on_is_made_only_where_ocm_would_not_delete_it_again() {
    let missing = || Case { addon: None, ..Case::new(&[("one", Reason::Ready)]) };
    assert_eq!(missing().step(), Step::Write(Write::Create));
    let placed = json!({"metadata": {}, "spec": {"installStrategy": {"type": "Placements"}}});
    let going = json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}, "spec": {"hubAcceptsClient": true}});
    for case in [
        Case { on_hub: None, ..missing() },
        Case { on_hub: Some(placed), ..missing() },
        Case { cluster: going, ..missing() },
        Case { members: Vec::new(), ..missing() },
    ] {
        assert_eq!(case.step(), Step::Rest);
    }
}

#[test]
fn only_an_add_on_that_nobody_else_made_or_configured_is_deleted() {
    assert_eq!(Case::new(&[]).step(), Step::Write(Write::Delete));
    let mut theirs = Case { addon: Some(json!({"metadata": {}, "spec": {}})), ..Case::new(&[]) };
    let mut configured = Case::new(&[]);
    configured.addon.as_mut().unwrap()["spec"]["configs"] =
        json!([{"resource": CONFIG_RESOURCE, "name": "edge"}]);
    for case in [&mut theirs, &mut configured] {
        assert_eq!(case.settle()[0], "Available=False NoMesh: no mesh selects this cluster");
    }
}
