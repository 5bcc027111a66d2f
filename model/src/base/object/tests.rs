use super::*;
use crate::base::staged::{SecretBody, SecretData};
use crate::fixture::entry;
use mesh_api::{Controller, MeshKey, ObjectKey, labels};
use serde_json::json;

fn owner(mesh: &str) -> Owner {
    Owner { controller: Controller::Secret, mesh: MeshKey::new("n", mesh) }
}

fn desired() -> Desired<SecretData> {
    Desired::new(ObjectKey::namespaced("n", "s"), None, SecretBody::opaque(Default::default()))
}

/// An object with the labels of `mesh`.
fn live(mesh: &str, managed: bool, labelled: bool) -> Entry<SecretData> {
    let labels = labels::ownership(Controller::Secret, &owner(mesh).mesh, None);
    let object = entry(json!({"metadata": {"namespace": "n", "name": "s", "labels": labels}}));
    Entry { applied: Applied { managed, labelled, ..Applied::default() }, ..object }
}

#[test]
fn only_our_own_objects_are_overwritten_or_pruned() {
    for (case, live, overwritten, taken_if_shared, pruned) in [
        ("ours", live("ours", true, true), true, true, 1),
        ("another mesh's", live("other", true, true), false, true, 0),
        ("labels edited", live("other", true, false), true, true, 0),
        ("restored from a backup", live("ours", false, false), true, true, 0),
        ("foreign", live("other", false, false), false, false, 0),
    ] {
        assert_eq!(desired().may_overwrite(&live, &owner("ours")), overwritten, "{case}");
        assert_eq!(desired().shared().may_overwrite(&live, &owner("ours")), taken_if_shared, "{case}");
        let live = Live::from(Entries::from_iter([live.into()]));
        assert_eq!(Changes::new(owner("ours"), &live).prune().delete.len(), pruned, "{case}");
    }
}

#[test]
fn a_write_is_due_when_the_object_differs_and_is_not_terminating() {
    for (is_same, deleting, last_obstacle, expected, applies) in [
        (true, false, None, None, 0),
        (false, false, None, Some(Obstacle::Pending), 1),
        (false, false, Some(Obstacle::Foreign), Some(Obstacle::Foreign), 1),
        (true, true, None, Some(Obstacle::Terminating), 0),
        (false, true, None, Some(Obstacle::Terminating), 0),
    ] {
        let mut object = live("ours", true, true);
        object.meta.deleting = deleting;
        if is_same {
            object.applied.fingerprint = Some(desired().fingerprint(&owner("ours")));
        }
        let mut live = Live::from(Entries::from_iter([object.into()]));
        live.obstacles.extend(last_obstacle.map(|obstacle| (desired().key, obstacle)));
        let mut changes = Changes::new(owner("ours"), &live);
        assert_eq!(changes.apply(desired()).err().map(|unwritten| unwritten.obstacle), expected);
        let writes = changes.prune();
        assert_eq!((writes.apply.len(), writes.delete.len()), (applies, 0));
    }
}

#[test]
fn a_write_that_admission_changed_is_not_made_again() {
    let (sent, stored) =
        (desired().fingerprint(&owner("ours")), Some(mesh_api::digest::Digest::of("mutated")));
    for (case, now_stored, wanted, due) in [
        ("as it came back", stored, desired(), 0),
        ("edited since", None, desired(), 1),
        ("something else is wanted", stored, desired().annotation("new", ""), 1),
    ] {
        let mut object = live("ours", true, true);
        object.applied.fingerprint = now_stored;
        let mut live = Live::from(Entries::from_iter([object.into()]));
        live.mutations.insert(desired().key, Mutation { sent, stored });
        let mut changes = Changes::new(owner("ours"), &live);
        let _ = changes.apply(wanted);
        assert_eq!(changes.prune().apply.len(), due, "{case}");
    }
}

#[test]
fn of_very_many_writes_each_cluster_keeps_its_next_few_and_those_that_failed() {
    use crate::{base::ocm::work::Work, work::content::WorkContent};
    let mut live = Live::<Work>::from(Entries::default());
    for name in ["0", "1", "2"] {
        live.obstacles.insert(ObjectKey::namespaced("last", name), Obstacle::Foreign);
    }
    let mut changes =
        Changes::new(Owner { controller: Controller::Manifestwork, mesh: MeshKey::new("a", "b") }, &live);
    for (cluster, count) in [("first", 2000), ("last", 10)] {
        for number in 0..count {
            assert!(
                changes
                    .apply(WorkContent::Links.work(&cluster.into(), number.to_string(), Default::default()))
                    .is_err()
            );
        }
    }
    let writes = changes.prune().apply;
    let of_last = writes.iter().filter(|write| write.key.namespace() == "last").map(|write| &*write.key.name);
    assert_eq!((writes.len(), of_last.collect::<Vec<_>>()), (1505, vec!["0", "1", "2", "3", "4"]));
}
