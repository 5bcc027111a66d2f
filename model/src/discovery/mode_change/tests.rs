use crate::fixture::{Fixture, Token};
use mesh_api::link::Failure;
use mesh_api::records::Access;
use mesh_api::{ConditionType, Controller, Mode, Reason, labels};

const ABCD: &[&str] = &["a", "b", "c", "d"];

fn access(fixture: &Fixture, cluster: &str) -> Access {
    fixture.status_of(cluster).grant.as_ref().unwrap().access
}

fn direct_sources(fixture: &Fixture, reader: &str) -> Vec<String> {
    fixture.spokes[reader].direct_tokens().into_iter().map(|token| token.cluster).collect()
}

fn reads_secrets(fixture: &Fixture, token: &Token) -> bool {
    fixture.spokes[&token.cluster].allows(token, "secrets")
}

fn rounds(fixture: &Fixture) -> i64 {
    fixture.status().revocation.as_ref().unwrap().rounds
}

#[test]
fn a_new_relayed_mesh_never_has_a_direct_secret_or_a_round() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, ABCD);
    fixture.spoke("a").link_agent.cannot_start = true;
    fixture.converge();
    assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::AgentUnavailable);
    assert_eq!((direct_sources(&fixture, "a"), rounds(&fixture)), (vec![], 0));
    assert!(fixture.spokes["b"].tokens().iter().all(|token| !reads_secrets(&fixture, token)));
}

#[test]
fn the_move_ends_with_one_round_and_the_way_back_with_no_agent() {
    let mut fixture = Fixture::converged(ABCD);
    let old = fixture.spoke("a").tokens();
    fixture.set_mode(Mode::Relayed);
    fixture.converge();
    assert_eq!((fixture.says(ConditionType::Ready).reason, rounds(&fixture)), (Reason::Ready, 1));
    assert!(direct_sources(&fixture, "a").is_empty());
    assert!(old.iter().all(|token| !fixture.spokes[&token.cluster].accepts(token)));

    fixture.set_mode(Mode::Direct);
    fixture.converge();
    assert_eq!((fixture.says(ConditionType::Ready).reason, rounds(&fixture)), (Reason::Ready, 1));
    assert_eq!(direct_sources(&fixture, "a"), ["b", "c", "d"]);
    assert!(fixture.agent_settings("a").is_none());
    assert!(fixture.spokes["a"].tokens().iter().all(|token| reads_secrets(&fixture, token)));
}

#[test]
fn a_reader_moves_link_by_link_and_a_source_waits_one_deadline_for_a_straggler() {
    let mut fixture = Fixture::converged(ABCD);
    fixture.spoke("a").link_agent.blocked.insert("b".into(), Failure::Timeout);
    fixture.set_mode(Mode::Relayed);
    fixture.converge();
    assert_eq!(direct_sources(&fixture, "a"), ["b"]);
    assert_eq!([access(&fixture, "a"), access(&fixture, "b")], [Access::Relayed, Access::Direct]);
    assert_eq!(rounds(&fixture), 0);

    fixture.advance(3600);
    fixture.converge();
    assert_eq!((access(&fixture, "b"), rounds(&fixture)), (Access::Relayed, 1));
    let straggling = fixture.spoke("a").direct_tokens().remove(0);
    assert!(
        fixture.spokes["b"].allows(&straggling, "endpointslices") && !reads_secrets(&fixture, &straggling)
    );
}

#[test]
fn the_old_links_go_on_without_an_image_an_agent_or_the_cluster() {
    type Trouble = fn(&mut Fixture);
    let troubles: [(Trouble, Reason); 3] = [
        (|fixture| fixture.settings.agent.image = None, Reason::AgentImageMissing),
        (|fixture| fixture.spoke("a").link_agent.cannot_start = true, Reason::AgentUnavailable),
        (|fixture| fixture.set_online("a", false), Reason::ClusterUnreachable),
    ];
    for (trouble, reason) in troubles {
        let mut fixture = Fixture::converged(ABCD);
        trouble(&mut fixture);
        fixture.set_mode(Mode::Relayed);
        for _ in 0..3 {
            fixture.converge();
            assert_eq!(fixture.says_of("a", ConditionType::LinksHealthy).reason, reason);
            let tokens = fixture.spoke("a").direct_tokens();
            assert_eq!(tokens.len(), 3, "{reason}");
            assert!(
                tokens.iter().all(|token| fixture.spokes[&token.cluster].allows(token, "endpointslices")),
                "{reason}"
            );
            fixture.advance(3600);
        }
    }
}

#[test]
fn a_reader_that_has_moved_cannot_take_that_back() {
    let mut fixture = Fixture::converged(ABCD);
    let peers = mesh_api::names::ObjectKey::namespaced("a", fixture.key.name_for("peers-0"));
    let old_work = fixture.hub.get("ManifestWork", &peers).unwrap();
    fixture.set_mode(Mode::Relayed);
    fixture.converge();
    fixture.spoke("a").link_agent.forged_report = Some("{}".into());
    fixture.hub.put("ManifestWork", (*old_work).clone());
    fixture.converge();
    assert!(fixture.hub.get("ManifestWork", &peers).is_none());
    assert_eq!(access(&fixture, "b"), Access::Relayed);
}

#[test]
fn without_manifestwork_controller_every_mesh_is_direct() {
    let mut fixture = Fixture::in_mode(Mode::Relayed, ABCD);
    fixture.settings.enabled.0.retain(|controller| *controller != Controller::Manifestwork);
    fixture.converge();
    assert_eq!(access(&fixture, "a"), Access::Direct);
}

#[test]
fn the_hub_is_no_source_while_its_peers_could_read_secrets() {
    for (mode, reason, readers_have) in
        [(Mode::Direct, Reason::HubIsSource, 2), (Mode::Relayed, Reason::Issued, 3)]
    {
        let mut fixture = Fixture::in_mode(mode, ABCD);
        fixture.label("a", labels::LOCAL_CLUSTER, "true");
        fixture.converge();
        assert_eq!(fixture.says_of("a", ConditionType::TokenIssued).reason, reason);
        assert_eq!(fixture.spoke("b").tokens_in_use().len(), readers_have);
        assert_eq!(fixture.spoke("a").tokens_in_use().len(), 3);
    }
}
