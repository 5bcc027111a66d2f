//! What the hub makes of the gateways, and of a link agent that has stopped reporting.

use crate::fixture::{Fixture, assert_finding};
use jiff::SignedDuration;
use mesh_api::ConditionType::{LinksHealthy, Ready};
use mesh_api::link::{Failure, GatewayFault, LocalIstio};
use mesh_api::{Controller, Mode, Reason};
use serde_json::json;

const ABC: &[&str] = &["a", "b", "c"];

/// Each cluster has an Istio of the user's own, on its own network.
fn on_three_networks() -> Fixture {
    let mut fixture = Fixture::in_mode(Mode::Relayed, ABC);
    for cluster in ABC {
        let (cluster_id, network) = ((*cluster).into(), (*cluster).into());
        let istio =
            LocalIstio { cluster_id, network, trust_domain: "cluster.local".into(), ..LocalIstio::default() };
        fixture.spoke(cluster).link_agent.istio = Some(istio);
    }
    fixture.converge();
    fixture
}

fn reasons(fixture: &Fixture) -> Vec<Reason> {
    ABC.iter().map(|cluster| fixture.says_of(cluster, LinksHealthy).reason).collect()
}

#[test]
fn a_gateway_is_named_on_the_reader_that_fails_until_all_do() {
    for (fault, reason, fix) in [
        (GatewayFault::Unreachable, Reason::GatewayUnreachable, "open its port, usually 15443"),
        (GatewayFault::NoReadyPods, Reason::GatewayNotReady, "has no ready pod"),
        (GatewayFault::NoAddress, Reason::GatewayMissing, "add one on c"),
    ] {
        let mut fixture = on_three_networks();
        fixture.spoke("a").link_agent.gateways.insert("c".into(), fault);
        fixture.converge();
        assert_eq!(reasons(&fixture), [reason, Reason::Linked, Reason::Linked]);
        assert_finding(&fixture.says(Ready), reason, "the east-west gateway of c");

        fixture.spoke("b").link_agent.gateways.insert("c".into(), fault);
        fixture.converge();
        assert_eq!(reasons(&fixture), [Reason::Linked, Reason::Linked, reason]);
        assert_finding(&fixture.says(Ready), reason, fix);
        assert_eq!(fixture.says(Ready).is_ok(), fault == GatewayFault::NoAddress);
    }
}

#[test]
fn an_agent_that_may_dial_no_gateway_makes_no_mesh_unready_and_hides_no_fault() {
    let mut fixture = on_three_networks();
    let agent = &mut fixture.spoke("a").link_agent;
    agent.gateways = ["b", "c"].map(|source| (source.into(), GatewayFault::Unreachable)).into();
    agent.has_never_reached_a_gateway = true;
    fixture.converge();
    assert_finding(&fixture.says(Ready), Reason::GatewayUnchecked, "egress");
    assert!(fixture.says(Ready).is_ok());

    fixture.spoke("b").link_agent.gateways.insert("c".into(), GatewayFault::Unreachable);
    fixture.converge();
    assert_eq!(reasons(&fixture), [Reason::GatewayUnchecked, Reason::Linked, Reason::GatewayUnreachable]);
}

#[test]
fn a_member_shows_each_independent_cause() {
    let mut fixture = on_three_networks();
    let agent = &mut fixture.spoke("a").link_agent;
    agent.blocked.insert("b".into(), Failure::Throttled);
    agent.gateways.insert("c".into(), GatewayFault::NoReadyPods);
    agent.istio.as_mut().unwrap().trust_domain = "other".into();
    fixture.converge();
    let member = &fixture.plan(Controller::Manifestwork).report.unwrap().members["a"];
    let causes: Vec<_> = member.causes().map(|(reason, _)| reason).collect();
    assert_eq!(causes, ["LinkFailing", "TrustDomainMismatch", "GatewayNotReady"]);
    let links: Vec<_> = member.failing_links.iter().map(|link| link.cause).collect();
    assert_eq!((links, member.links.as_deref()), (vec![Failure::Throttled, Failure::Gateway], Some("0/2")));
}

fn rotate_for_1000_seconds(fixture: &mut Fixture, cluster: &str) {
    fixture.rotate(cluster);
    let status = json!({"expirationTimestamp": fixture.now() + SignedDuration::from_secs(1000)});
    for key in fixture.hub.keys("ManagedServiceAccount", cluster) {
        fixture.hub.patch("ManagedServiceAccount", &key, json!({"status": status}));
    }
    fixture.converge();
}

#[test]
fn an_agent_that_reports_no_new_token_is_named_before_its_old_one_expires() {
    let mut fixture = on_three_networks();
    ABC.iter().for_each(|source| rotate_for_1000_seconds(&mut fixture, source));
    let expires = fixture.now() + SignedDuration::from_secs(1000);
    fixture.spoke("a").link_agent.tokens_last_until = Some(expires);
    fixture.advance(800);
    ["a", "b"].iter().for_each(|source| rotate_for_1000_seconds(&mut fixture, source));
    fixture.advance(160);
    fixture.converge();
    assert_eq!(fixture.says_of("a", LinksHealthy).reason, Reason::Linked, "c has no newer token to report");

    rotate_for_1000_seconds(&mut fixture, "c");
    assert_finding(&fixture.says(Ready), Reason::AgentStuck, "reaches its own API server");
    assert!(fixture.now() < expires);
}
