use super::*;
use crate::fixture::{Objects, key_of};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Mesh,
    Sets,
    Roster,
    Accounts,
    Secrets,
    Works,
    Clusters,
}
use Part::*;

fn part_of(kind: &str) -> Part {
    match kind {
        "MultiClusterMesh" => Mesh,
        "ConfigMap" => Roster,
        "ManagedServiceAccount" => Accounts,
        "Secret" | "Certificate" => Secrets,
        "ManifestWork" => Works,
        "ManagedCluster" => Clusters,
        _ => Sets,
    }
}

/// What each cluster has, which a restore must not take from it.
fn holdings(fixture: &Fixture) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for (cluster, spoke) in &fixture.spokes {
        all.extend(spoke.tokens_in_use().keys().map(|source| format!("{cluster} reads {source}")));
        for (work, object) in spoke.work_agent.manifests().filter(|(work, _)| !work.contains("links")) {
            all.insert(format!("{cluster} has {} in {work}", object["metadata"]["name"]));
        }
    }
    all.retain(|holding| !holding.contains("retiring"));
    all
}

struct Restore<'a> {
    order: &'a [Part],
    with_status: bool,
    with_managers: bool,
}

impl Restore<'_> {
    /// Brings the backup to an empty hub under running controllers, and fails if a cluster loses anything.
    fn run(&self, fixture: &mut Fixture, backup: &[(String, Value)]) {
        let had = holdings(fixture);
        let version = fixture.hub.version;
        fixture.hub = Objects::new(fixture.now());
        fixture.hub.version = version;
        fixture.spokes.values_mut().for_each(|spoke| spoke.is_paused = true);
        for part in self.order {
            for (kind, object) in backup.iter().filter(|(kind, _)| part_of(kind) == *part) {
                // As Velero does, it leaves an object that exists.
                if fixture.hub.get(kind, &key_of(object)).is_none() {
                    fixture.hub.put(kind, self.stripped(object));
                }
                if *part == Clusters {
                    fixture.spoke(&key_of(object).name).is_paused = false;
                }
                if *part == Clusters || (*part == Works && key_of(object).name.ends_with("rbac")) {
                    self.step(fixture, &had);
                }
            }
            self.step(fixture, &had);
        }
    }

    fn step(&self, fixture: &mut Fixture, had: &BTreeSet<String>) {
        for _ in 0..4 {
            for controller in Controller::ALL {
                fixture.run(controller);
            }
            for cluster in fixture.spokes.keys().cloned().collect::<Vec<_>>() {
                fixture.run_agents(&cluster);
            }
            let lost: Vec<_> = had.difference(&holdings(fixture)).cloned().collect();
            assert!(lost.is_empty(), "{:?}, status {}: {lost:?}", self.order, self.with_status);
            fixture.advance(1);
        }
    }

    fn stripped(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if !self.with_status && object["metadata"]["name"] != "managed-serviceaccount" {
            object.as_object_mut().unwrap().remove("status");
        }
        if !self.with_managers {
            object["metadata"].as_object_mut().unwrap().remove("managedFields");
        }
        object
    }
}

const ORDERS: [&[Part]; 7] = [
    &[Mesh, Sets, Roster, Accounts, Secrets, Works, Clusters],
    &[Sets, Clusters, Accounts, Secrets, Works, Roster, Mesh],
    &[Secrets, Roster, Sets, Mesh, Accounts, Clusters, Works],
    &[Secrets, Roster, Sets, Mesh, Accounts, Clusters],
    &[Accounts, Works, Mesh, Clusters, Sets, Secrets],
    &[Sets, Mesh, Accounts, Secrets, Clusters],
    &[Sets, Works, Mesh, Clusters, Accounts, Secrets, Roster],
];

#[test]
fn no_order_of_a_restore_takes_anything_from_a_cluster() {
    for mode in MODES {
        for order in ORDERS {
            for (with_status, with_managers) in [(true, true), (true, false), (false, true), (false, false)] {
                let mut fixture = Fixture::careful(mode, &["a", "b", "c"]).with_trust();
                let (backup, issued) = (fixture.hub.dump(), fixture.hub.issued.len());
                let restore = Restore { order, with_status, with_managers };
                let had = holdings(&fixture);
                restore.run(&mut fixture, &backup);
                let restored: Vec<_> =
                    fixture.hub.issued.values().map(|secret| secret.meta.uid.clone()).collect();
                fixture.wait(2 * GRACE);
                restore.step(&mut fixture, &had);
                assert_eq!(restored.len(), issued, "{order:?}");
                assert!(
                    fixture.hub.issued.values().map(|secret| &secret.meta.uid).eq(&restored),
                    "{order:?}"
                );
                assert_eq!(fixture.hub.accounts.len(), 3, "{order:?}");
                assert!(fixture.pending().is_none(), "{order:?}");
                let spoke = &fixture.spokes["a"];
                assert!(
                    spoke.tokens_in_use().values().all(|token| fixture.spokes[&token.cluster].accepts(token))
                );
            }
        }
    }
}

#[test]
fn a_cluster_that_left_since_the_backup_is_withdrawn_and_revoked_after_the_grace() {
    for mode in MODES {
        for order in [ORDERS[0], ORDERS[4]] {
            let mut fixture = Fixture::careful(mode, ABCD);
            let mut backup = fixture.hub.dump();
            let (_, leaver) =
                backup.iter_mut().find(|(_, object)| key_of(object) == ObjectKey::global("d")).unwrap();
            leaver["metadata"]["labels"] = json!({});
            let copies = fixture.spokes["d"].tokens();
            Restore { order, with_status: false, with_managers: false }.run(&mut fixture, &backup);
            fixture.wait(GRACE / 2);
            assert_eq!(fixture.sources_of("a"), "bcd");
            fixture.wait(GRACE);
            assert_eq!(fixture.sources_of("a"), "bc");
            if !order.contains(&Roster) {
                // The lost roster starts a round of its own, and the next one follows a minute later.
                fixture.wait(60);
            }
            assert!(fixture.spokes["d"].applied().count() == 0 && fixture.hub.accounts.len() == 3);
            assert!(copies.iter().all(|token| !fixture.spokes[&token.cluster].accepts(token)));
        }
    }
}

#[test]
fn a_passive_hub_deletes_nothing() {
    let orders: [&[Part]; 4] = [
        &[Secrets, Roster, Sets, Mesh, Accounts, Works],
        &[Secrets, Sets, Mesh, Accounts],
        &[Secrets, Roster, Accounts],
        &[Secrets, Accounts],
    ];
    for order in orders {
        let mut fixture = Fixture::careful(Mode::Relayed, ABCD).with_trust();
        fixture.patch_mesh(json!({"spec": {"confirmBulkWithdrawal": false}}));
        let backup = fixture.hub.dump();
        Restore { order, with_status: false, with_managers: false }.run(&mut fixture, &backup);
        let itself =
            json!({"metadata": {"name": "hub", "labels": {labels::LOCAL_CLUSTER: "true"}}, "spec": {}});
        fixture.hub.put("ManagedCluster", itself);
        (0..5).for_each(|_| fixture.wait(24 * GRACE));
        for (kind, object) in backup.iter().filter(|(kind, _)| order.contains(&part_of(kind))) {
            let live = fixture.hub.get(kind, &key_of(object));
            assert!(
                live.is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null()),
                "{order:?}: {kind}"
            );
        }
    }
}

#[test]
fn no_direct_secret_moves_to_another_work_when_the_slots_are_lost() {
    let names: Vec<_> = (0..14).map(|number| format!("c{number:02}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    // The last by name join first, so that new slots would differ from the old ones.
    let mut fixture = Fixture::careful(Mode::Direct, &names[7..]);
    names[..7].iter().for_each(|name| fixture.add_cluster(name));
    fixture.wait(20);
    let backup = fixture.hub.dump();
    for order in [&[Sets, Accounts, Works, Clusters, Mesh], &[Sets, Accounts, Roster, Clusters, Mesh]] {
        let restore = Restore { order, with_status: false, with_managers: true };
        let had = holdings(&fixture);
        restore.run(&mut fixture, &backup);
        fixture.wait(20);
        restore.step(&mut fixture, &had);
        assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
    }
}

#[test]
fn of_two_recreated_meshes_the_one_whose_works_are_there_keeps_the_clusters() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    let (backup, rival) = (fixture.hub.dump(), MeshKey::new("other", "rival"));
    Restore { order: &[Sets, Works, Clusters], with_status: false, with_managers: false }
        .run(&mut fixture, &backup);
    fixture.add_mesh("other", "rival");
    fixture.converge_both(&rival);
    fixture.add_mesh("team", "prod");
    fixture.converge_both(&rival);
    assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
    fixture.key = rival;
    assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::NamespaceConflict);
    assert!(fixture.made().is_empty());
}

#[test]
fn a_rival_that_is_restored_first_gives_way_to_the_older_roster() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    let (backup, rival) = (fixture.hub.dump(), MeshKey::new("other", "rival"));
    let restore = Restore { order: &[Sets, Clusters], with_status: false, with_managers: false };
    restore.run(&mut fixture, &backup);
    fixture.add_mesh("other", "rival");
    fixture.converge_both(&rival);
    for (kind, object) in backup.iter().filter(|(kind, _)| [Roster, Mesh].contains(&part_of(kind))) {
        fixture.hub.put(kind, restore.stripped(object));
    }
    fixture.converge_both(&rival);
    assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
}
