mod deletion;
mod overrides;
mod restore;

use super::{Delays, PendingWithdrawal};
use crate::fixture::{Ca, Fixture, assert_finding};
use mesh_api::{ConditionType, Controller, Enabled, MeshKey, Mode, ObjectKey, Reason, labels};
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Duration};

pub const DELAY: i64 = 60;
pub const GRACE: i64 = 3600;
const MODES: [Mode; 2] = [Mode::Direct, Mode::Relayed];
const ABCD: &[&str] = &["a", "b", "c", "d"];

impl Fixture {
    /// A converged mesh with the default settings for withdrawal.
    pub fn careful(mode: Mode, clusters: &[&str]) -> Self {
        let mut fixture = Self::in_mode(mode, clusters);
        fixture.settings.delays = Delays {
            delay: Duration::from_secs(DELAY as u64),
            restore_grace: Duration::from_secs(GRACE as u64),
        };
        fixture.patch_mesh(json!({"spec": {"confirmBulkWithdrawal": null}}));
        fixture.converge();
        fixture
    }

    fn with_trust(mut self) -> Self {
        self.ask_for_trust();
        self.converge();
        let root = Ca::root(2040);
        for cluster in self.spokes.keys().cloned().collect::<Vec<_>>() {
            self.issue(&cluster, &root);
        }
        self.converge();
        self
    }

    fn wait(&mut self, seconds: i64) {
        self.converge();
        self.advance(seconds);
        self.converge();
    }

    pub fn pending(&self) -> Option<PendingWithdrawal> {
        self.plan(self.settings.enabled.roster_writer().unwrap()).pending
    }

    pub fn confirm(&mut self, id: &str) {
        self.patch_mesh(json!({"metadata": {"annotations": {labels::CONFIRM_WITHDRAWAL: id}}}));
    }

    /// The sources that the reader's istiod has, as one word.
    fn sources_of(&self, reader: &str) -> String {
        self.spokes[reader].tokens_in_use().into_keys().collect()
    }

    /// The spec or data of every object that we made, apart from the roster.
    fn made(&self) -> BTreeMap<String, Value> {
        let ours = self.hub.dump().into_iter().filter(|(kind, object)| {
            kind != "ConfigMap" && object["metadata"]["labels"][labels::MESH_NAME] == *self.key.name
        });
        let summary = |(kind, object): (String, Value)| {
            let meta = &object["metadata"];
            let content = json!([meta["uid"], meta["deletionTimestamp"], object["spec"], object["data"]]);
            (format!("{kind} {} {}", meta["namespace"], meta["name"]), content)
        };
        ours.map(summary).collect()
    }

    fn rounds(&self) -> i64 {
        self.status().revocation.as_ref().unwrap().rounds
    }

    fn select_nothing(&mut self) {
        self.patch_mesh(json!({"spec": {"clusterSelector": {"matchLabels": {"no": "cluster"}}}}));
    }

    fn unbind(&mut self) {
        self.hub.remove("ManagedClusterSetBinding", &ObjectKey::namespaced("team", "fleet"));
    }

    /// What users and OCM have written, without what a server adds.
    fn inputs(&self) -> Vec<(String, Value)> {
        let kinds = ["MultiClusterMesh", "ManagedCluster", "ManagedClusterSet", "ManagedClusterSetBinding"];
        let mut inputs = self.hub.dump();
        inputs
            .retain(|(kind, object)| kinds.contains(&kind.as_str()) && object["metadata"]["name"] != "rival");
        inputs
    }
}

#[test]
fn a_slip_that_is_undone_within_the_delay_changes_nothing() {
    let one_way = json!({"links": [{"readers": {}, "sources": {"matchLabels": {"no": "cluster"}}}]});
    type Slip<'a> = &'a dyn Fn(&mut Fixture);
    let slips: [(&str, Slip); 10] = [
        ("binding", &Fixture::unbind),
        ("set", &|fixture| fixture.hub.remove("ManagedClusterSet", &ObjectKey::global("fleet"))),
        ("mesh", &|fixture| fixture.hub.remove("MultiClusterMesh", &fixture.mesh_key())),
        ("selector", &Fixture::select_nothing),
        ("issuer", &|fixture| fixture.patch_mesh(json!({"spec": {"security": {"trust": null}}}))),
        ("topology", &|fixture| fixture.patch_mesh(json!({"spec": {"topology": one_way}}))),
        ("set label", &|fixture| fixture.leave("b")),
        ("trust label", &|fixture| fixture.label("b", labels::TRUST, labels::DISABLED)),
        ("rbac label", &|fixture| fixture.label("b", labels::RBAC, labels::DISABLED)),
        ("drain label", &|fixture| fixture.label("b", labels::DRAIN, "true")),
    ];
    for mode in MODES {
        for (name, slip) in slips {
            let mut fixture = Fixture::careful(mode, &["a", "b", "c"]).with_trust();
            fixture.add_mesh("other", "rival");
            let (before, inputs) = (fixture.made(), fixture.inputs());
            slip(&mut fixture);
            for _ in 0..2 {
                fixture.converge_both(&MeshKey::new("other", "rival"));
                assert_eq!(fixture.made(), before, "{name} in {mode:?}");
                assert!(
                    fixture
                        .hub
                        .accounts
                        .values()
                        .all(|account| account.meta.mesh() == Some(fixture.key.clone()))
                );
                for (kind, mut object) in inputs.clone() {
                    let key = crate::fixture::key_of(&object);
                    object["status"] =
                        fixture.hub.get(&kind, &key).map_or(Value::Null, |live| live["status"].clone());
                    fixture.hub.put(&kind, object);
                }
            }
            fixture.wait(2 * GRACE);
            assert_eq!(fixture.made(), before, "{name} in {mode:?}");
            assert_eq!(fixture.rounds(), 0, "{name} in {mode:?}");
            assert!(fixture.pending().is_none());
        }
    }
}

impl Fixture {
    fn converge_both(&mut self, other: &MeshKey) {
        for _ in 0..2 {
            self.converge();
            let ours = std::mem::replace(&mut self.key, other.clone());
            self.converge();
            self.key = ours;
        }
    }
}

#[test]
fn a_leaver_goes_after_the_delay_or_on_confirmation() {
    for (mode, is_confirmed) in [(Mode::Direct, false), (Mode::Relayed, false), (Mode::Relayed, true)] {
        let mut fixture = Fixture::careful(mode, ABCD);
        fixture.leave("d");
        fixture.wait(DELAY / 2);
        let pending = fixture.pending().unwrap();
        assert_finding(&pending.finding, Reason::Delayed, "1 cluster, 6 links will go");
        assert_eq!(pending.withdrawal.clusters, ["d".into()]);
        assert_eq!((fixture.sources_of("a"), fixture.rounds()), ("bcd".into(), 0));

        if is_confirmed {
            fixture.confirm(&pending.withdrawal.id);
        }
        fixture.wait(if is_confirmed { 0 } else { DELAY / 2 });
        assert_eq!((fixture.sources_of("a"), fixture.rounds()), ("bc".into(), 1));
        assert!(fixture.spokes["d"].applied().count() == 0 && fixture.pending().is_none());
        assert_eq!(fixture.events.len(), 1);
        assert_finding(&fixture.events[0], Reason::Withdrawn, "cluster d left the ManagedClusterSet");
    }
}

#[test]
fn a_bulk_withdrawal_is_renewed_until_the_right_id_releases_it() {
    for mode in MODES {
        let mut fixture = Fixture::careful(mode, ABCD);
        fixture.select_nothing();
        fixture.converge();
        let first = fixture.pending().unwrap().withdrawal.id;
        fixture.patch_mesh(json!({"spec": {"clusterSelector": null}}));
        fixture.converge();
        fixture.confirm(&first);
        fixture.select_nothing();
        fixture.wait(10 * GRACE);
        let pending = fixture.pending().unwrap();
        assert_finding(&pending.finding, Reason::NeedsConfirmation, "4 clusters, 12 links would go");
        assert!(pending.withdrawal.id != first && pending.withdrawal.due.is_none());

        let old = fixture.spokes["a"].tokens();
        fixture.rotate("b");
        fixture.converge();
        assert_eq!(fixture.sources_of("a"), "bcd");
        assert_eq!(fixture.spokes["a"].tokens(), old, "the account is the same");
        let minted = fixture.hub.get("Secret", &fixture.hub.keys("ManagedServiceAccount", "b")[0]).unwrap();
        let staged = fixture.hub.get("Secret", &fixture.staged_key("b", "remote-secret")).unwrap();
        let version =
            |object: &Value| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
        assert!(version(&minted) < version(&staged), "the new token was not staged");

        fixture.confirm(&pending.withdrawal.id);
        fixture.converge();
        assert!(fixture.made().is_empty());
    }
}

#[test]
fn of_clusters_that_are_unlabelled_one_by_one_only_the_first_goes() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    for cluster in ["d", "c", "b"] {
        fixture.leave(cluster);
        fixture.wait(2 * DELAY);
    }
    fixture.wait(10 * GRACE);
    assert_eq!(fixture.sources_of("a"), "bc");
    assert_eq!(fixture.pending().unwrap().finding.reason, Reason::NeedsConfirmation);
}

#[test]
fn the_rest_of_a_hold_that_is_partly_undone_gets_a_new_delay() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    ["c", "d"].into_iter().for_each(|cluster| fixture.leave(cluster));
    fixture.wait(GRACE);
    fixture.rejoin("c");
    fixture.wait(DELAY / 2);
    assert_eq!(fixture.sources_of("a"), "bcd");
    fixture.wait(DELAY);
    assert_eq!(fixture.sources_of("a"), "bc");
}

#[test]
fn what_is_bulk() {
    let ten = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let star = json!({"links": [{"readers": {}, "sources": {"matchLabels": {"tier": "core"}}}]});
    for (size, topology, key, value, labelled, is_bulk) in [
        (1, None, labels::CLUSTER_SET, "other", 1, true),
        (2, None, labels::CLUSTER_SET, "other", 1, false),
        (10, None, labels::CLUSTER_SET, "other", 1, false),
        (10, None, labels::CLUSTER_SET, "other", 2, true),
        (10, Some(&star), labels::CLUSTER_SET, "other", 1, false),
        (10, None, labels::DRAIN, "true", 4, false),
        (10, None, labels::DRAIN, "true", 5, true),
        (10, None, labels::RBAC, labels::DISABLED, 5, true),
        (10, None, labels::TRUST, labels::DISABLED, 4, false),
        (10, None, labels::TRUST, labels::DISABLED, 5, true),
        (10, None, labels::OPERATOR, labels::DISABLED, 5, true),
    ] {
        let mut fixture = Fixture::new(&ten[..size]);
        fixture.settings.delays.delay = Duration::from_secs(60);
        fixture.label("a", "tier", "core");
        fixture.ask_for_trust();
        fixture.patch_mesh(
            json!({"spec": {"confirmBulkWithdrawal": true, "operator": {}, "topology": topology}}),
        );
        fixture.run(Controller::Manifestwork);
        ten[..labelled].iter().for_each(|cluster| fixture.label(cluster, key, value));
        fixture.run(Controller::Manifestwork);
        let expected = if is_bulk { Reason::NeedsConfirmation } else { Reason::Delayed };
        assert_eq!(fixture.pending().unwrap().finding.reason, expected, "{key} on {labelled} of {size}");
    }
}

#[test]
fn a_frozen_mesh_takes_no_edit_and_no_join_but_loses_what_the_admin_takes_out() {
    let suspend = |fixture: &mut Fixture| fixture.patch_mesh(json!({"spec": {"suspend": true}}));
    for freeze in [suspend, Fixture::unbind] {
        let mut fixture = Fixture::careful(Mode::Relayed, ABCD);
        let before = fixture.made();
        freeze(&mut fixture);
        fixture.add_cluster("e");
        fixture.ask_for_trust();
        fixture.set_mode(Mode::Direct);
        fixture.patch_mesh(json!({
            "metadata": {"annotations": {labels::ROTATE_IDENTITIES: "now"}},
            "spec": {"operator": {}, "confirmBulkWithdrawal": false},
        }));
        fixture.wait(GRACE);
        assert_eq!(fixture.made(), before);

        fixture.leave("d");
        fixture.wait(DELAY);
        assert_eq!((fixture.sources_of("a"), fixture.rounds()), ("bc".into(), 1));
        assert!(fixture.spokes["d"].applied().count() == 0);
    }
}

#[test]
fn a_hold_that_the_author_causes_keeps_no_cluster_from_the_admin() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.select_nothing();
    fixture.wait(DELAY);
    fixture.leave("d");
    fixture.wait(DELAY);
    assert_eq!(fixture.sources_of("a"), "bc");
    assert_finding(&fixture.pending().unwrap().finding, Reason::NeedsConfirmation, "3 clusters");
    fixture.wait(GRACE);
    fixture.leave("c");
    fixture.wait(DELAY);
    assert_eq!(fixture.sources_of("a"), "b");
}

#[test]
fn a_newcomer_gets_no_link_that_is_waiting_to_go() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.label("a", "tier", "core");
    let link = json!({"readers": {}, "sources": {"matchLabels": {"tier": "core"}}});
    fixture.patch_mesh(json!({"spec": {"topology": {"links": [link]}}}));
    fixture.converge();
    fixture.add_cluster("e");
    fixture.wait(GRACE);
    assert_eq!((fixture.sources_of("b"), fixture.sources_of("e")), ("acd".into(), "".into()));
    fixture.confirm(&fixture.pending().unwrap().withdrawal.id);
    fixture.wait(20);
    assert_eq!((fixture.sources_of("b"), fixture.sources_of("e")), ("a".into(), "a".into()));
}

#[test]
fn a_mesh_that_is_created_suspended_only_says_what_it_would_do() {
    let mut fixture = Fixture::new(ABCD);
    fixture.patch_mesh(json!({"spec": {"suspend": true}}));
    let before = fixture.hub.version;
    fixture.converge();
    assert_eq!(fixture.hub.version, before);
    let said = fixture.with_memberships(|all| all.of(&fixture.key).unwrap().err().cloned());
    assert_finding(&said.unwrap(), Reason::NotStarted, "4 clusters, 12 links. The clusters: a, b, c, d");
}

#[test]
fn a_drained_cluster_keeps_its_peers_and_its_identity() {
    for mode in MODES {
        let mut fixture = Fixture::careful(mode, &["a", "b", "c"]);
        // One after the other, as in rolling maintenance, which must not add up to a hold.
        for (drained, reader, rest, own) in
            [("c", "a", "b", "ab"), ("b", "a", "c", "ac"), ("a", "b", "c", "bc")]
        {
            fixture.label(drained, labels::DRAIN, "true");
            fixture.wait(DELAY);
            assert_eq!((fixture.sources_of(reader), fixture.sources_of(drained)), (rest.into(), own.into()));
            fixture.set_online(drained, false);
            fixture.converge();
            assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
            fixture.set_online(drained, true);
            fixture.label(drained, labels::DRAIN, Value::Null);
            fixture.converge();
            assert_eq!((fixture.sources_of(reader).len(), fixture.rounds()), (2, 0));
        }
    }
}

#[test]
fn sharing_less_does_not_make_a_later_drain_bulk() {
    let mut fixture = Fixture::careful(Mode::Relayed, &["a", "b"]);
    fixture.patch_mesh(json!({"spec": {"share": {"namespaces": ["shop"]}}}));
    fixture.wait(DELAY);
    fixture.label("b", labels::DRAIN, "true");
    fixture.wait(DELAY);
    assert_eq!(fixture.sources_of("a"), "");
}

#[test]
fn any_controller_can_keep_the_roster() {
    use Controller::*;
    for enabled in [vec![Msa, Rbac, Secret], vec![Msa, Secret], vec![Secret], vec![Manifestwork]] {
        let mut fixture = Fixture::careful(Mode::Direct, ABCD);
        fixture.settings.enabled = Enabled(enabled);
        let members = |fixture: &Fixture| {
            fixture.with_memberships(|all| all.of(&fixture.key).unwrap().unwrap().members.len())
        };
        fixture.leave("d");
        fixture.wait(DELAY / 2);
        assert_eq!(members(&fixture), 4);
        fixture.wait(DELAY);
        assert_eq!(members(&fixture), 3);
    }
}

#[test]
fn a_roster_that_cannot_be_read_changes_nothing() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    let (before, roster) =
        (fixture.made(), fixture.hub.keys("ConfigMap", crate::fixture::NAMESPACE).remove(0));
    fixture.hub.patch("ConfigMap", &roster, json!({"data": {"roster.json": "{"}}));
    fixture.leave("d");
    fixture.wait(2 * GRACE);
    assert_eq!(fixture.made(), before);
}

#[test]
fn a_pipeline_waits_for_a_delay_and_gives_up_at_a_hold() {
    let mut fixture = Fixture::careful(Mode::Direct, &["a", "b", "c"]).with_trust();
    fixture.leave("c");
    fixture.converge();
    assert_eq!(fixture.says(ConditionType::Reconciling).reason, Reason::Delayed);
    fixture.rejoin("c");
    fixture.patch_trust(json!({"certManager": null}));
    fixture.converge();
    assert_eq!(fixture.says(ConditionType::Stalled).reason, Reason::NeedsConfirmation);
    assert!(fixture.status().condition(ConditionType::Reconciling).is_none());
}

#[test]
fn opting_out_of_an_operator_that_was_never_installed_takes_nothing_away() {
    for lacks_olm in [true, false] {
        let mut fixture = Fixture::careful(Mode::Direct, ABCD);
        ABCD.iter().for_each(|cluster| fixture.platform(cluster).lacks_olm = lacks_olm);
        fixture.patch_mesh(json!({"spec": {"operator": {}}}));
        fixture.converge();
        ABCD.iter().for_each(|cluster| fixture.label(cluster, labels::OPERATOR, labels::DISABLED));
        fixture.converge();
        if lacks_olm {
            assert!(fixture.pending().is_none());
            assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::Ready);
        } else {
            let text = format!("4 operators would go: cluster a has the label {}", labels::OPERATOR);
            assert_finding(&fixture.pending().unwrap().finding, Reason::NeedsConfirmation, &text);
        }
    }
}

#[test]
fn two_or_more_clusters_that_are_a_fifth_of_the_mesh_need_confirmation() {
    let names = Vec::from_iter((0..11).map(|index| format!("c{index}")));
    let mut fixture = Fixture::careful(Mode::Direct, &Vec::from_iter(names.iter().map(String::as_str)));
    for (cluster, reason) in
        [("c0", Reason::Delayed), ("c1", Reason::Delayed), ("c2", Reason::NeedsConfirmation)]
    {
        fixture.leave(cluster);
        fixture.converge();
        assert_eq!(fixture.pending().unwrap().finding.reason, reason, "{cluster}");
    }
    fixture.wait(DELAY);
    assert!(fixture.spokes["c3"].tokens_in_use().contains_key("c0"));
}

#[test]
fn a_label_that_changes_while_a_topology_waits_has_a_wait_of_its_own() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.patch_mesh(json!({"spec": {"confirmBulkWithdrawal": false}}));
    ["a", "b", "c"].into_iter().for_each(|cluster| fixture.label(cluster, "tier", "core"));
    let link = json!({"readers": {}, "sources": {"matchLabels": {"tier": "core"}}});
    fixture.patch_mesh(json!({"spec": {"topology": {"links": [link]}}}));
    fixture.wait(DELAY - 20);
    fixture.label("c", "tier", "typo");
    fixture.wait(20);
    assert_eq!(fixture.sources_of("a"), "bc");
    fixture.wait(DELAY);
    assert_eq!(fixture.sources_of("a"), "b");
}
