//! The link agent's works and its report. Direct secrets are tested in `plans/manifestwork/tests.rs`.

use crate::fixture::{Fixture, assert_finding, entry};
use crate::link_agent::inventory::Inventory;
use mesh_api::conditions::ConditionType::{LinksHealthy, PeersDelivered, Ready};
use mesh_api::link::{Failure, LinkGroup, LocalIstio, MAX_REPORT};
use mesh_api::{Controller, Mode, ObjectKey, Reason, labels};
use serde_json::{Value, json};
use std::sync::Arc;

const ABC: &[&str] = &["a", "b", "c"];

fn relayed(clusters: &[&str]) -> Fixture {
    let mut fixture = Fixture::in_mode(Mode::Relayed, clusters);
    fixture.converge();
    fixture
}

fn work(fixture: &Fixture, cluster: &str, name: &str) -> Option<Value> {
    fixture
        .hub
        .get("ManifestWork", &ObjectKey::namespaced(cluster, fixture.key.name_for(name)))
        .map(|work| (*work).clone())
}

fn manifests(fixture: &Fixture, cluster: &str, name: &str) -> Vec<Value> {
    work(fixture, cluster, name).unwrap()["spec"]["workload"]["manifests"].as_array().unwrap().clone()
}

fn of_agent(fixture: &Fixture, cluster: &str, kind: &str) -> Value {
    manifests(fixture, cluster, "agent").into_iter().find(|object| object["kind"] == kind).unwrap()
}

fn links(fixture: &Fixture, reader: &str) -> LinkGroup {
    LinkGroup::clone(
        &fixture.spokes[reader].link_agent.open(&manifests(fixture, reader, "links-0")[0]).unwrap(),
    )
}

fn writes(fixture: &Fixture, reader: &str, name: &str) -> i64 {
    work(fixture, reader, name).unwrap()["metadata"]["generation"].as_i64().unwrap()
}

fn istio(cluster: &str) -> LocalIstio {
    LocalIstio {
        cluster_id: cluster.into(),
        trust_domain: "cluster.local".into(),
        roots: vec!["root".into()],
        ..LocalIstio::default()
    }
}

#[test]
fn a_rotation_writes_one_work_for_each_reader_and_changes_no_report() {
    let mut fixture = relayed(ABC);
    let (agent, before) = (work(&fixture, "b", "agent"), writes(&fixture, "b", "links-0"));
    fixture.hub.remove("Secret", &fixture.hub.keys("Secret", "a")[0]);
    fixture.converge();
    assert_eq!((writes(&fixture, "b", "links-0"), work(&fixture, "b", "agent")), (before + 1, agent));
}

#[test]
fn a_source_without_a_token_stays_listed_and_one_that_left_is_said_to_have() {
    let mut fixture = relayed(ABC);
    let before = writes(&fixture, "a", "links-0");
    for staged in fixture.hub.keys("Secret", "system") {
        fixture.hub.remove("Secret", &staged);
    }
    fixture.run(Controller::Manifestwork);
    assert_eq!(writes(&fixture, "a", "links-0"), before, "there is nothing to gain from a write");

    fixture.leave("c");
    fixture.run(Controller::Manifestwork);
    let group = links(&fixture, "a");
    assert!(group.links.keys().eq([&"b".into()]) && group.links["b"].credential.is_none());
    assert!(group.left.keys().eq([&"c".into()]));

    fixture.rejoin("c");
    fixture.converge();
    assert!(links(&fixture, "a").left.is_empty());
}

#[test]
fn a_work_that_only_names_leavers_goes_after_the_grace() {
    let mut fixture = relayed(&["a", "b"]);
    fixture.settings.delays.restore_grace = std::time::Duration::from_hours(1);
    fixture.leave("b");
    for (seconds, exists) in [(0, true), (3500, true), (100, false)] {
        fixture.advance(seconds);
        fixture.converge();
        assert_eq!(work(&fixture, "a", "links-0").is_some(), exists, "{seconds}");
    }
}

#[test]
fn a_joiner_costs_its_readers_one_write_unless_its_token_is_long_in_coming() {
    for (is_slow, expected) in [(false, 1), (true, 2)] {
        let mut fixture = relayed(&["a", "b"]);
        let before = writes(&fixture, "a", "links-0");
        fixture.add_cluster("c");
        fixture.spoke("c").is_paused = is_slow;
        fixture.converge();
        fixture.advance(30);
        fixture.converge();
        assert!(links(&fixture, "a").links.contains_key("c"));
        fixture.spoke("c").is_paused = false;
        fixture.converge();
        assert_eq!(writes(&fixture, "a", "links-0") - before, expected);
    }
}

#[test]
fn the_agent_is_sent_every_usable_url_that_is_not_another_members() {
    let mut fixture = relayed(&["a", "b"]);
    let urls = ["https://stale.test", "https://localhost", "https://A.test:443/", "https://good.test/path"]
        .map(|url| json!({"url": url}));
    fixture.patch_cluster("b", json!({"spec": {"managedClusterClientConfigs": urls}}));
    fixture.converge();
    assert_eq!(
        links(&fixture, "a").links["b"].credential.as_ref().unwrap().urls,
        ["https://stale.test", "https://good.test/path"]
    );
}

#[test]
fn the_image_is_the_clusters_mirror_or_the_hubs_and_an_agent_outlives_the_lack_of_one() {
    let mut fixture = relayed(&["a", "b"]);
    for (hub, mirror, image, reason) in [
        (Some("hub:2"), None, "hub:2", Reason::Linked),
        (Some("hub:2"), Some(" mirror.test/a:2\n"), "mirror.test/a:2", Reason::Linked),
        (Some("hub:2"), Some("https://mirror.test/a"), "mirror.test/a:2", Reason::InvalidAnnotation),
        (None, None, "mirror.test/a:2", Reason::AgentImageMissing),
    ] {
        fixture.settings.agent.image = hub.map(Into::into);
        fixture.patch_cluster("a", json!({"metadata": {"annotations": {labels::AGENT_IMAGE: mirror}}}));
        fixture.converge();
        let deployment =
            manifests(&fixture, "a", "agent").into_iter().find(|object| object["kind"] == "Deployment");
        assert_eq!(deployment.unwrap()["spec"]["template"]["spec"]["containers"][0]["image"], image);
        assert_eq!(fixture.says_of("a", LinksHealthy).reason, reason);
        assert_eq!(fixture.says_of("a", PeersDelivered).reason, Reason::Delivered);
    }
}

#[test]
fn a_failing_link_counts_against_its_reader_until_all_readers_agree() {
    for (failure, cause) in [
        (Failure::Dns, "does not resolve"),
        (Failure::Refused, "refused"),
        (Failure::Timeout, "times out"),
        (Failure::X509, "x509"),
        (Failure::Unauthorized, "401"),
        (Failure::Forbidden, "403"),
    ] {
        let mut fixture = relayed(ABC);
        let reasons = |fixture: &Fixture| {
            ABC.iter().map(|cluster| fixture.says_of(cluster, LinksHealthy).reason).collect::<Vec<_>>()
        };
        fixture.spoke("a").link_agent.blocked.insert("c".into(), failure);
        fixture.converge();
        assert_eq!(reasons(&fixture), [Reason::LinkFailing, Reason::Linked, Reason::Linked]);
        assert_finding(&fixture.says(Ready), Reason::LinkFailing, "a (LinkFailing): its link to c fails");

        fixture.spoke("b").link_agent.blocked.insert("c".into(), failure);
        fixture.converge();
        assert_eq!(reasons(&fixture), [Reason::Linked, Reason::Linked, Reason::SourceUnreachable]);
        assert_finding(&fixture.says(Ready), Reason::SourceUnreachable, cause);
    }
}

#[test]
fn a_forged_report_harms_its_own_cluster_alone() {
    let lying = json!({"istio": {"clusterId": "b", "trustDomain": "evil", "roots": ["evil"]}, "using": {"0": [1, 2]}});
    for (report, reason) in [
        ("{".to_owned(), Reason::InvalidReport),
        (format!("{{}}{}", " ".repeat(MAX_REPORT)), Reason::InvalidReport),
        (json!({"istio": {"version": "1".repeat(200)}}).to_string(), Reason::InvalidReport),
        (json!({"failing": {"x509": [0, 1, 2, 999]}}).to_string(), Reason::LinkFailing),
        (json!({"failing": {"of a newer agent": [1]}}).to_string(), Reason::LinkFailing),
        (lying.to_string(), Reason::RootMismatch),
    ] {
        for clusters in [ABC, &["a", "b"]] {
            let mut fixture = relayed(clusters);
            clusters
                .iter()
                .for_each(|cluster| fixture.spoke(cluster).link_agent.istio = Some(istio(cluster)));
            fixture.spoke("a").link_agent.forged_report = Some(report.clone());
            fixture.converge();
            assert_eq!(fixture.says_of("b", LinksHealthy).reason, Reason::Linked, "{report:.60}");
            if clusters == ABC {
                assert_eq!(fixture.says_of("a", LinksHealthy).reason, reason, "{report:.60}");
            }
        }
    }
}

#[test]
fn a_report_counts_for_nothing_without_a_running_agent() {
    let mut fixture = relayed(ABC);
    fixture.spoke("a").link_agent.cannot_start = true;
    fixture.converge();
    assert_finding(
        &fixture.says(Ready),
        Reason::AgentUnavailable,
        "describe deployment multicluster-mesh-link-agent",
    );
}

#[test]
fn a_local_istio_is_a_fault_only_where_it_breaks_calls() {
    type Change = fn(&mut LocalIstio);
    let cases: [(Change, Reason); 8] = [
        (|istio| istio.network = "one".into(), Reason::Ready),
        (|istio| istio.network = "two".into(), Reason::IstioMismatch),
        (|istio| istio.cluster_id = "Kubernetes".into(), Reason::IstioMismatch),
        (|istio| istio.cluster_id = "b".into(), Reason::ClusterIDConflict),
        (|istio| istio.roots = vec!["other".into()], Reason::RootMismatch),
        (|istio| istio.roots.push("next".into()), Reason::Ready),
        (|istio| istio.roots.clear(), Reason::Ready),
        (|istio| istio.trust_domain = "other".into(), Reason::TrustDomainMismatch),
    ];
    for (change, reason) in cases {
        let mut fixture = relayed(ABC);
        fixture.label("a", labels::ISTIO_NETWORK, "one");
        for cluster in ABC {
            fixture.spoke(cluster).link_agent.istio =
                Some(LocalIstio { network: "one".into(), ..istio(cluster) });
        }
        change(fixture.spoke("a").link_agent.istio.as_mut().unwrap());
        fixture.converge();
        let ready = fixture.says(Ready);
        assert_eq!(ready.reason, reason, "{ready:?}");
        assert_eq!(ready.is_ok(), matches!(reason, Reason::Ready | Reason::IstioMismatch));
        assert_eq!(fixture.says_of("b", LinksHealthy).reason, Reason::Linked);
    }
}

#[test]
fn two_clusters_that_disagree_are_the_meshs_fault_unless_aliases_reconcile_them() {
    let with_domain = |cluster, domain: &str, alias: &str| LocalIstio {
        trust_domain: domain.into(),
        trust_domain_aliases: vec![alias.into()],
        ..istio(cluster)
    };
    for (a, b, reason) in [
        (istio("a"), LocalIstio { roots: vec!["other".into()], ..istio("b") }, Reason::RootMismatch),
        (with_domain("a", "x", "y"), with_domain("b", "y", "z"), Reason::TrustDomainMismatch),
        (with_domain("a", "x", "y"), with_domain("b", "y", "x"), Reason::Ready),
    ] {
        let mut fixture = relayed(&["a", "b"]);
        fixture.spoke("a").link_agent.istio = Some(a);
        fixture.spoke("b").link_agent.istio = Some(b);
        fixture.converge();
        let text = if reason == Reason::Ready { "2 of 2" } else { "the Istio on a and the one on b" };
        assert_finding(&fixture.says(Ready), reason, text);
    }
}

#[test]
fn the_relay_is_open_to_its_own_namespace_and_the_other_ports_to_all() {
    let fixture = relayed(&["a"]);
    let port = |number: u16| json!({"port": number, "protocol": "TCP"});
    let expected = json!({
        "podSelector": of_agent(&fixture, "a", "Deployment")["spec"]["selector"],
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [{"podSelector": {}}], "ports": [port(8443)]}, {"ports": [port(8080), port(8081)]}],
    });
    assert_eq!(of_agent(&fixture, "a", "NetworkPolicy")["spec"], expected);
}

#[test]
fn the_agents_lease_goes_with_its_work_and_is_never_overwritten() {
    let spec = &work(&relayed(&["a"]), "a", "agent").unwrap()["spec"];
    let mut configs = spec["manifestConfigs"].as_array().unwrap().iter();
    let lease = configs.find(|config| config["resourceIdentifier"]["resource"] == "leases").unwrap();
    assert_eq!(lease["updateStrategy"]["type"], "CreateOnly");
    let orphans = spec["deleteOption"]["selectivelyOrphans"]["orphaningRules"].as_array().unwrap();
    assert!(!orphans.contains(&lease["resourceIdentifier"]));
}

#[test]
fn an_agent_takes_only_the_links_of_its_own_mesh() {
    let fixture = relayed(ABC);
    let secrets =
        manifests(&fixture, "a", "links-0").into_iter().map(|secret| Arc::new(entry(secret))).collect();
    let mut settings = fixture.agent_settings("a").unwrap();
    assert_eq!(Inventory::new(&settings, &secrets).listed.len(), 2);
    settings.mesh = "team/other".into();
    assert_eq!(Inventory::new(&settings, &secrets).listed.len(), 0);
}

#[test]
fn an_agent_hands_its_links_back_though_the_hub_has_no_image() {
    let mut fixture = relayed(ABC);
    let before = writes(&fixture, "a", "agent");
    fixture.settings.agent.image = None;
    fixture.converge();
    assert_eq!(writes(&fixture, "a", "agent"), before);
    fixture.set_mode(Mode::Direct);
    fixture.converge();
    assert_eq!((fixture.says(Ready).reason, work(&fixture, "a", "agent")), (Reason::Ready, None));
}

#[test]
fn readers_that_refuse_the_agents_secret_do_not_blame_the_source() {
    let mut fixture = relayed(ABC);
    for reader in ["a", "b"] {
        fixture.spoke(reader).link_agent.blocked.insert("c".into(), Failure::Unwritable);
    }
    fixture.converge();
    assert_finding(&fixture.says_of("a", LinksHealthy), Reason::LinkFailing, "admission policy or quota");
    assert_eq!(fixture.says_of("c", LinksHealthy).reason, Reason::Linked);
}

#[test]
fn rotations_that_fall_together_share_a_write_and_wait_no_longer_than_half_their_grace() {
    for (rotations, written_at) in [(1, &[0][..]), (15, &[0, 61]), (50, &[0, 154, 201])] {
        let mut fixture = relayed(&["a", "b", "c", "d", "e"]);
        fixture.advance(600);
        let (mut turns, mut found) = (["b", "c", "d", "e"].into_iter().cycle(), Vec::new());
        let mut written = writes(&fixture, "a", "links-0");
        for second in 0..rotations * 4 + 5 {
            if second % 4 == 0 && second < rotations * 4 {
                // One token has to grow old for its delays to end.
                fixture.rotate(if second == 4 { "c" } else { turns.find(|name| *name != "c").unwrap() });
                fixture.run(Controller::Secret);
            }
            fixture.run(Controller::Manifestwork);
            assert_eq!(fixture.says(Ready).reason, Reason::Ready);
            if written != writes(&fixture, "a", "links-0") {
                written = writes(&fixture, "a", "links-0");
                found.push(second);
                for cluster in ["a", "b", "c", "d", "e"] {
                    fixture.run_agents(cluster);
                }
            }
            fixture.advance(1);
        }
        assert_eq!(found, written_at);
    }
}

#[test]
fn a_token_for_a_failing_link_waits_for_no_other_rotation() {
    let mut fixture = relayed(&["a", "b", "c", "d"]);
    fixture.spoke("a").link_agent.blocked.insert("c".into(), Failure::Unauthorized);
    fixture.converge();
    fixture.advance(600);
    let before = ["a", "b"].map(|reader| writes(&fixture, reader, "links-0"));
    fixture.rotate("c");
    fixture.rotate("d");
    fixture.run(Controller::Secret);
    fixture.run(Controller::Manifestwork);
    assert_eq!(["a", "b"].map(|reader| writes(&fixture, reader, "links-0")), [before[0] + 1, before[1]]);
}
