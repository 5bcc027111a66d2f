//! The operator and the link agent are paced like Istio. Credentials are not.

use super::*;
use crate::base::ocm::work::OPERATOR_WORK;
use crate::discovery::agent::PodSettings;
use crate::fixture::{BAD_IMAGE, Ca, MISSING};
use mesh_api::spec::Operator;
use mesh_api::{ObjectKey, labels};

fn subscribed() -> Fixture {
    let mut fixture = Fixture::new(&CLUSTERS);
    CLUSTERS.iter().for_each(|cluster| _ = fixture.platform(cluster));
    fixture.patch_mesh(json!({"spec": {"operator": {"channel": "old"}}}));
    paced(fixture)
}

fn subscribe(fixture: &mut Fixture, channel: &str) {
    fixture.patch_mesh(json!({"spec": {"operator": {"channel": channel}}}));
    fixture.converge();
}

fn channels(fixture: &Fixture) -> [&str; 3] {
    let subscription =
        |cluster| fixture.installed(cluster, "Subscription", &Operator::default().name).unwrap();
    CLUSTERS.map(|cluster| subscription(cluster)["spec"]["channel"].as_str().unwrap())
}

fn relayed() -> Fixture {
    paced(Fixture::in_mode(Mode::Relayed, &CLUSTERS))
}

fn release(fixture: &mut Fixture, image: &str) {
    fixture.settings.agent.image = Some(image.into());
    fixture.converge();
}

fn images(fixture: &Fixture) -> [&str; 3] {
    CLUSTERS.map(|cluster| fixture.agent_pod(cluster)["containers"][0]["image"].as_str().unwrap())
}

#[test]
fn a_bad_channel_stops_at_the_canary_and_a_good_one_is_paced() {
    let mut fixture = subscribed();
    subscribe(&mut fixture, MISSING);
    wait(&mut fixture, DEADLINE);
    assert_eq!(channels(&fixture), ["old", "old", MISSING]);
    assert_progress(&fixture, Reason::RolloutStopped, "the operator, and it has stopped at c");

    subscribe(&mut fixture, "new");
    for expected in [["old", "old", "new"], ["new", "old", "new"], ["new"; 3]] {
        assert_eq!(channels(&fixture), expected);
        wait(&mut fixture, MIN_READY);
    }
    assert_done(&fixture);
}

#[test]
fn a_subscription_that_is_found_again_waits_for_its_turn() {
    let mut fixture = subscribed();
    for cluster in CLUSTERS {
        fixture.hub.remove("ManifestWork", &ObjectKey::namespaced(cluster, OPERATOR_WORK));
    }
    fixture.patch_mesh(json!({"status": null}));
    subscribe(&mut fixture, "new");
    assert_eq!(channels(&fixture), ["old", "old", "new"]);
    wait(&mut fixture, MIN_READY);
    assert_eq!(channels(&fixture), ["new", "old", "new"]);
}

#[test]
fn a_bad_image_stops_at_the_canary_and_a_good_one_is_paced() {
    let (old, new) = ("agent:1", "agent:2");
    let mut fixture = relayed();
    release(&mut fixture, BAD_IMAGE);
    wait(&mut fixture, DEADLINE);
    assert_eq!(images(&fixture), [old, old, BAD_IMAGE]);
    assert_progress(&fixture, Reason::RolloutStopped, "the link agent, and it has stopped at c");

    release(&mut fixture, new);
    for expected in [[old, old, new], [new, old, new], [new; 3]] {
        assert_eq!(images(&fixture), expected);
        wait(&mut fixture, MIN_READY);
    }
    assert_done(&fixture);
}

#[test]
fn an_agent_that_waits_for_its_turn_keeps_its_whole_pod() {
    let mut fixture = relayed();
    let before = fixture.agent_pod("a").clone();
    fixture.settings.agent.pod = PodSettings::parse(r#"{"priorityClassName": "high"}"#).unwrap();
    release(&mut fixture, "agent:2");
    assert_eq!(fixture.agent_pod("c")["priorityClassName"], "high");
    assert_eq!(*fixture.agent_pod("a"), before);
}

#[test]
fn agents_from_a_release_without_revisions_start_with_the_canary() {
    let mut fixture = relayed();
    fixture.spoke("a").link_agent.cannot_start = true;
    fixture.converge();
    for cluster in CLUSTERS {
        let patch = json!({"metadata": {"annotations": {labels::REVISION: null}}});
        fixture.hub.patch("ManifestWork", &fixture.work_key(cluster, "agent"), patch);
    }
    fixture.patch_mesh(json!({"status": {"rollout": null}}));
    release(&mut fixture, "agent:2");
    assert_eq!(images(&fixture), ["agent:1", "agent:1", "agent:2"]);
}

#[test]
fn tokens_and_cas_reach_every_cluster_during_a_stopped_rollout() {
    for mode in [Mode::Direct, Mode::Relayed] {
        let mut fixture = Fixture::wanting_istio(mode, &CLUSTERS);
        CLUSTERS.iter().for_each(|cluster| fixture.install_sail(cluster));
        fixture.use_issuer(&Ca::root(2040));
        let mut fixture = paced(fixture);
        fail(&mut fixture, "c", NEW, Fault::CannotInstall);
        fixture.settings.agent.image = Some("agent:2".into());
        ask_for(&mut fixture, NEW);
        let credentials = |fixture: &Fixture| {
            ["a", "b"].map(|cluster| {
                (
                    fixture.cacerts_text(cluster, "tls.crt").unwrap(),
                    fixture.spokes[cluster].tokens_in_use()["c"].clone(),
                )
            })
        };
        let before = credentials(&fixture);

        CLUSTERS.iter().for_each(|cluster| fixture.renew(cluster));
        fixture.patch_mesh(json!({"metadata": {"annotations": {labels::ROTATE_IDENTITIES: "now"}}}));
        fixture.converge();
        for (old, new) in before.iter().zip(credentials(&fixture)) {
            assert!(old.0 != new.0 && old.1 != new.1, "{mode:?}");
        }
        assert_progress(&fixture, Reason::RolloutStopped, "stopped at c");
    }
}
