use super::*;
use crate::fixture::Fixture;
use crate::members::withdrawal::count;
use mesh_api::member::MemberStatus;
use mesh_api::{Mode, Reason};
use serde_json::{Value, json};

/// The members a, b, c and d. The selector leaves out e.
fn fixture() -> Fixture {
    let mut fixture = Fixture::careful(Mode::Direct, &[]);
    fixture.patch_mesh(json!({"spec": without(&["e"])}));
    for cluster in ["a", "b", "c", "d", "e"] {
        fixture.add_cluster(cluster);
        fixture.label(cluster, "name", cluster);
    }
    fixture.converge();
    fixture
}

fn without(clusters: &[&str]) -> Value {
    json!({"clusterSelector": {"matchExpressions": [{"key": "name", "operator": "NotIn", "values": clusters}]}})
}

fn star() -> Value {
    let hub = json!({"matchLabels": {"name": "a"}});
    json!({"topology": {"links": [{"readers": hub, "sources": {}}]}})
}

#[test]
fn it_says_what_the_rosters_writer_then_does_with_or_without_the_roster() {
    let mut unconfirmed = without(&["c", "d", "e"]);
    unconfirmed["confirmBulkWithdrawal"] = false.into();
    let mut suspended = without(&["d", "e"]);
    suspended["suspend"] = true.into();
    for (spec, added, withdrawn, is_held) in [
        (json!({"security": {"discovery": {"tokenValidity": "48h"}}}), "nothing", "nothing", false),
        (json!({"clusterSelector": null}), "1 cluster, 8 links", "nothing", false),
        (without(&["d", "e"]), "nothing", "1 cluster, 6 links", false),
        (without(&["c", "d", "e"]), "nothing", "2 clusters, 10 links", true),
        (unconfirmed, "nothing", "2 clusters, 10 links", false),
        (star(), "nothing", "9 links", true),
        (suspended, "nothing", "nothing", false),
    ] {
        let mut fixture = fixture();
        let mut before = fixture.hub.fleet();
        fixture.patch_mesh(json!({"spec": spec}));
        let mut after = fixture.hub.fleet();
        let effect = Effect::of(&fixture.key, &before, &after, fixture.now());
        let said = (count(effect.added), count(effect.withdrawn), effect.is_held());
        assert_eq!(said, (added.into(), withdrawn.into(), is_held), "{spec}");

        after.rosters = assume::rosters(&before);
        before.rosters = assume::rosters(&before);
        assert_eq!(Effect::of(&fixture.key, &before, &after, fixture.now()), effect, "{spec}");

        fixture.converge();
        let pending = fixture.pending();
        let amount = pending.as_ref().map(|pending| pending.withdrawal.amount).unwrap_or_default();
        let was_held = pending.is_some_and(|pending| pending.finding.reason == Reason::NeedsConfirmation);
        assert_eq!((amount, was_held), (effect.withdrawn, is_held), "{spec}");
    }
}

#[test]
fn undoing_an_edit_calls_its_withdrawal_off() {
    let mut fixture = fixture();
    fixture.patch_mesh(json!({"spec": without(&["c", "d", "e"])}));
    fixture.converge();
    let before = fixture.hub.fleet();
    fixture.patch_mesh(json!({"spec": without(&["e"])}));
    let effect = Effect::of(&fixture.key, &before, &fixture.hub.fleet(), fixture.now());
    assert_eq!(effect, Effect { called_off: 2, ..Effect::default() });
}

#[test]
fn a_new_mesh_cannot_have_the_clusters_of_a_rival() {
    let mut fixture = fixture();
    let before = fixture.hub.fleet();
    fixture.add_mesh("other", "new");
    let effect = Effect::of(&MeshKey::new("other", "new"), &before, &fixture.hub.fleet(), fixture.now());
    assert_eq!(effect.joining, ["e".into()]);
    let reasons: Vec<_> = effect.excluded.iter().map(|(_, finding)| finding.reason).collect();
    assert_eq!(reasons, [Reason::NamespaceConflict; 4]);
}

#[test]
fn members_stand_in_for_clusters_unless_labels_decide() {
    let trust = json!({"security": {"trust": {"certManager": {"issuerRef": {"name": "root"}}}}});
    for (spec, added) in [(trust, Some("4 CAs")), (without(&["a"]), None), (json!({"topology": null}), None)]
    {
        let mut fixture = fixture();
        fixture.patch_mesh(json!({"spec": {"confirmBulkWithdrawal": false, "topology": star()["topology"]}}));
        fixture.converge();
        fixture.advance(61);
        fixture.converge();
        let before = fixture.hub.fleet();
        let listed = membership(&fixture.key, &before, fixture.now()).unwrap().members.into_iter();
        let members = listed.map(|member| {
            (member.name, MemberStatus { topology: Some(member.terms.links), ..MemberStatus::default() })
        });
        fixture.patch_mesh(json!({"spec": spec}));
        let after = fixture.hub.fleet();
        let (old, new) = (before.mesh(&fixture.key).unwrap(), after.mesh(&fixture.key).unwrap());
        let guess = assume::fleets(old, new, &members.collect())
            .map(|(before, after)| Effect::of(&fixture.key, &before, &after, fixture.now()));
        assert_eq!(guess.as_ref().map(|effect| count(effect.added)).as_deref(), added, "{spec}");
        if let Some(guess) = guess {
            assert_eq!(guess, Effect::of(&fixture.key, &before, &after, fixture.now()));
        }
    }
}

#[test]
fn a_field_is_named_by_its_path() {
    let mut fixture = fixture();
    let before = fixture.hub.fleet().mesh(&fixture.key).unwrap().clone();
    fixture.patch_mesh(json!({"metadata": {"annotations": {"theirs": "x"}}, "spec": {"suspend": true}}));
    let changes = changed_fields(&before, fixture.hub.fleet().mesh(&fixture.key).unwrap());
    let changes: Vec<_> = changes.iter().map(|change| (&*change.path, &change.to)).collect();
    assert_eq!(changes, [("spec.suspend", &json!(true))]);
}
