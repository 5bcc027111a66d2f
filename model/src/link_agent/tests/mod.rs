mod cacerts;
mod cluster;
mod observed;

use super::{
    istio,
    outage::{Attempt, Pace},
    report,
};
use crate::base::{Entries, refusal::RefusalKind};
use crate::fixture::entry;
use cluster::Cluster;
use jiff::SignedDuration;
use k8s_openapi::ByteString;
use mesh_api::link::{AgentReport, Failure, GatewayFault, MAX_REPORT};
use mesh_api::{Mode, labels};
use serde_json::{Value, json};
use std::sync::Arc;

const DIRECT: &str = "istio-remote-secret-east";
const OURS: &str = "multicluster-mesh-remote-east-1";
const DROPPED: &str = "delete remote-east-1, delete last-good-east";

fn hand_made() -> Value {
    json!({labels::ISTIO_MULTICLUSTER: "true"})
}

fn from_hub(istio_label: &str) -> Value {
    json!({
        labels::ISTIO_MULTICLUSTER: istio_label,
        labels::MANAGED_BY: labels::PRODUCT,
        labels::COMPONENT: "manifestwork-controller",
    })
}

#[test]
fn a_credential_is_stored_and_reported_only_once_proved() {
    let mut cluster = Cluster::linked();
    cluster.list("east", "east", 7);
    assert_eq!(cluster.settle(), "");
    cluster.prove("east");
    assert_eq!(cluster.report_text(), r#"{"using":{"0":[0]}}"#);
    assert_eq!(cluster.settle(), "update last-good-east");
    assert_eq!(cluster.report_text(), r#"{"using":{"7":[0]}}"#);
}

#[test]
fn another_holder_of_the_id_is_replaced_awaited_or_reported() {
    let replaced = "delete istio-remote-secret-east, create remote-east-1";
    let (linked, waiting) = (r#"{"using":{"0":[0]}}"#, r#"{"using":{"0":[0]},"withoutSecret":[0]}"#);
    let duplicate = r#""withoutSecret":[0],"failing":{"duplicate":[0]},"duplicates":{"0":"#;
    for (name, labels, keys, direct_secrets, writes, reported) in [
        (
            DIRECT,
            hand_made(),
            &["east"][..],
            true,
            "switch off istio-remote-secret-east, create remote-east-1",
            linked,
        ),
        (DIRECT, from_hub("true"), &["east"], false, replaced, linked),
        (DIRECT, from_hub("true"), &["east"], true, "", waiting),
        (DIRECT, from_hub(""), &["east"], true, "create remote-east-1", linked),
        (DIRECT, hand_made(), &["east", "west"], false, "", duplicate),
        ("other", hand_made(), &["east"], false, "", duplicate),
        ("other", json!({}), &["east"], false, "create remote-east-1", linked),
    ] {
        let mut cluster = Cluster::new();
        cluster.settings.direct_secrets = direct_secrets;
        cluster.add(name, labels, keys);
        cluster.list("east", "east", 0);
        assert_eq!(cluster.settle(), "");
        cluster.prove("east");
        assert_eq!(cluster.settle(), format!("create last-good-east, {writes}").trim_end_matches(", "));
        assert!(cluster.report_text().contains(reported), "{}", cluster.report_text());
    }
}

#[test]
fn a_hand_made_secret_stays_while_the_link_fails() {
    let mut cluster = Cluster::new();
    cluster.add(DIRECT, hand_made(), &["east"]);
    cluster.list("east", "east", 0);
    cluster.prove("east");
    let (now, pace) = (std::time::Instant::now(), Pace { interval: std::time::Duration::from_secs(60) });
    cluster.findings.get_mut("east").unwrap().fail(
        Failure::Unauthorized,
        Attempt { began: now, ended: now },
        pace,
    );
    assert_eq!(cluster.settle(), "create last-good-east");
    cluster.prove("east");
    assert_eq!(cluster.settle(), "switch off istio-remote-secret-east, create remote-east-1");
}

#[test]
fn a_hand_made_secret_stays_while_istiod_cannot_reach_the_relay() {
    let mut cluster = Cluster::new();
    cluster.hop_obstacle = Some(Failure::Egress);
    cluster.add(DIRECT, hand_made(), &["east"]);
    cluster.list("east", "east", 0);
    cluster.prove("east");
    assert_eq!(cluster.settle(), "create last-good-east");
    assert_eq!(cluster.report_text(), r#"{"using":{"0":[0]},"withoutSecret":[0],"failing":{"egress":[0]}}"#);
    cluster.hop_obstacle = None;
    assert_eq!(cluster.settle(), "switch off istio-remote-secret-east, create remote-east-1");
}

#[test]
fn a_source_cannot_replace_the_hand_made_secret_of_another_cluster_by_taking_its_id() {
    for (server, is_replaced) in [("https://Source:443/", true), ("https://outsider", false), ("", false)] {
        let mut cluster = Cluster::new();
        cluster.add(DIRECT, hand_made(), &["east"]);
        let kubeconfig = format!("clusters:\n- cluster:\n    server: {server}\n");
        cluster.secrets.get_mut(DIRECT).unwrap()["data"]["east"] = json!(ByteString(kubeconfig.into()));
        cluster.list("west", "east", 0);
        cluster.prove("west");
        assert_eq!(cluster.settle().contains(&format!("switch off {DIRECT}")), is_replaced, "{server}");
        assert_eq!(cluster.report_text().contains("duplicate"), !is_replaced, "{server}");
    }
}

#[test]
fn a_hand_made_secret_that_comes_after_ours_is_reported_and_left_alone() {
    let mut cluster = Cluster::linked();
    cluster.add(DIRECT, hand_made(), &["east"]);
    assert_eq!(cluster.settle(), "update last-good-east");
    assert_eq!(
        cluster.report_text(),
        r#"{"using":{"0":[0]},"failing":{"duplicate":[0]},"duplicates":{"0":"istio-remote-secret-east"}}"#
    );
}

#[test]
fn the_hub_hears_of_a_proved_link_only_after_a_dry_run() {
    let refused = r#"{"failing":{"unwritable":[0]}}"#;
    for (refusal, reported) in [
        ((403, RefusalKind::Quota), refused),
        ((422, RefusalKind::Admission), refused),
        ((500, RefusalKind::WebhookDown), refused),
        ((429, RefusalKind::Overloaded), "{}"),
    ] {
        let mut cluster = Cluster::new();
        cluster.settings.direct_secrets = true;
        cluster.refusal = Some(refusal);
        cluster.add(DIRECT, from_hub("true"), &["east"]);
        cluster.list("east", "east", 0);
        cluster.prove("east");
        cluster.pass();
        assert_eq!(cluster.report_text(), "{}");
        cluster.pass();
        assert_eq!(cluster.report_text(), reported);
        cluster.refusal = None;
        assert_eq!(cluster.settle(), "");
        assert_eq!(cluster.report_text(), r#"{"using":{"0":[0]},"withoutSecret":[0]}"#);
    }
}

#[test]
fn a_refused_remote_secret_fails_the_link_until_it_is_admitted() {
    let mut cluster = Cluster::linked();
    cluster.secrets.remove(OURS);
    cluster.refusal = Some((403, RefusalKind::Admission));
    cluster.pass();
    assert_eq!(
        cluster.report_text(),
        r#"{"using":{"0":[0]},"withoutSecret":[0],"failing":{"unwritable":[0]}}"#
    );
    cluster.refusal = None;
    assert_eq!(cluster.settle(), "create remote-east-2");
    assert_eq!(cluster.report_text(), r#"{"using":{"0":[0]}}"#);
}

#[test]
fn ours_stays_beside_a_rival_and_is_replaced_when_that_goes() {
    for (name, labels) in [("other", hand_made()), (DIRECT, hand_made()), (DIRECT, from_hub("true"))] {
        let mut cluster = Cluster::linked();
        cluster.settings.direct_secrets = true;
        cluster.add(name, labels, &["east"]);
        assert_eq!(cluster.settle(), "update last-good-east");
        cluster.secrets.remove(name);
        cluster.findings.clear();
        assert_eq!(cluster.settle(), "delete remote-east-1, create remote-east-2, update last-good-east");
    }
}

#[test]
fn each_change_has_its_writes() {
    type Change = fn(&mut Cluster);
    let cases: [(Change, &str); 11] = [
        (|cluster| cluster.findings.clear(), ""),
        (|cluster| cluster.group.links.get_mut("east").unwrap().credential = None, ""),
        (|cluster| cluster.group.left = [("east".into(), cluster.now)].into(), ""),
        (|cluster| cluster.list("east", "renamed", 0), ""),
        (|cluster| cluster.relay_url = "https://moved", "delete remote-east-1, create remote-east-2"),
        (
            |cluster| {
                cluster.list("east", "renamed", 0);
                cluster.prove("east");
            },
            "update last-good-east, delete remote-east-1, create remote-east-2",
        ),
        (
            |cluster| {
                cluster.secrets.insert("twin".into(), cluster.secrets[OURS].clone());
                cluster.metadata("twin")["name"] = json!("twin");
            },
            "delete remote-east-1, delete twin, create remote-east-2",
        ),
        (
            |cluster| {
                cluster.metadata(OURS)["finalizers"] = json!(["held"]);
                cluster.relay_url = "https://moved";
            },
            "delete remote-east-1",
        ),
        (
            |cluster| {
                cluster.unlist("east");
                cluster.group.left.insert("east".into(), cluster.now);
            },
            DROPPED,
        ),
        (
            |cluster| {
                cluster.settings.mesh = "team/other".into();
                cluster.findings.clear();
            },
            DROPPED,
        ),
        (
            |cluster| {
                cluster.unlist("east");
                cluster.list("west", "east", 0);
                cluster.prove("west");
            },
            "update last-good-east, create last-good-west, delete remote-east-1, create remote-west-2",
        ),
    ];
    for (case, (change, writes)) in cases.into_iter().enumerate() {
        let mut cluster = Cluster::linked();
        change(&mut cluster);
        assert_eq!(cluster.settle(), writes, "case {case}");
    }
}

#[test]
fn an_unlisted_source_stays_for_the_grace_which_starts_again_each_time() {
    let mut cluster = Cluster::linked();
    cluster.unlist("east");
    assert_eq!(cluster.settle(), "update last-good-east");
    cluster.now += SignedDuration::from_secs(59);
    cluster.list("east", "east", 0);
    assert_eq!(cluster.settle(), "update last-good-east");
    cluster.unlist("east");
    for (seconds, writes) in [(0, "update last-good-east"), (59, ""), (1, DROPPED)] {
        cluster.now += SignedDuration::from_secs(seconds);
        assert_eq!(cluster.settle(), writes);
    }
}

#[test]
fn the_way_back_deletes_ours_before_istiod_sees_the_direct_secret() {
    let handed_back = "delete remote-east-1, switch on istio-remote-secret-east";
    for istio_label in ["", "true"] {
        let mut cluster = Cluster::linked();
        cluster.settings.mode = Mode::Direct;
        assert_eq!(cluster.settle(), "");
        cluster.add(DIRECT, from_hub(istio_label), &["east"]);
        assert!(cluster.settle().contains(handed_back));
        assert_eq!(cluster.report_text(), r#"{"using":{"0":[0]},"withoutSecret":[0]}"#);
        cluster.secrets.remove(DIRECT);
        assert_eq!(cluster.settle(), "");
    }
}

#[test]
fn the_previous_verdict_stands_until_there_is_a_new_one() {
    let mut cluster = Cluster::linked();
    cluster.findings.get_mut("east").unwrap().verdict = Some(Err(Failure::X509));
    cluster.gateways.entry("east".into()).or_default().verdict = Some(Err(GatewayFault::NoReadyPods));
    let before = cluster.report(None, &AgentReport::default());
    assert_eq!(before.gateways, [(GatewayFault::NoReadyPods, [0].into())].into());
    cluster.list("east", "east", 0);
    cluster.gateways.insert("east".into(), Default::default());
    assert_eq!(cluster.report(None, &before), before);
    cluster.prove("east");
    cluster.gateways.clear();
    let after = cluster.report(None, &before);
    assert!(report::is_up(&after, 0) && !report::is_up(&before, 0) && after.gateways.is_empty());
}

#[test]
fn a_report_keeps_within_its_size_and_has_room_for_500_links() {
    for (links, is_whole) in [(500, true), (800, false)] {
        let mut cluster = Cluster::new();
        cluster.settings.mode = Mode::Direct;
        for index in 0..links {
            let source = format!("c{index}");
            cluster.list(&source, &source, 1_800_000_000 + index);
            cluster.prove(&source);
            cluster.findings.get_mut(source.as_str()).unwrap().verdict = Some(Err(Failure::Timeout));
        }
        cluster.settle();
        let report = cluster.report(None, &AgentReport::default());
        assert!(report::to_text(&report).len() <= MAX_REPORT);
        assert_eq!(
            (report.using.len() == links, report.using.len()),
            (is_whole, report.without_secret.len())
        );
    }
}

#[test]
fn the_local_istio_is_read_from_one_revision() {
    let istiod = |revision: &str| {
        let labels = json!({"istio.io/rev": revision, "app.kubernetes.io/version": "1.30.3"});
        let pod = json!({"containers": [{"name": "discovery", "env": [{"name": "CLUSTER_ID", "value": revision}]}]});
        let metadata = json!({"name": revision, "labels": labels});
        Arc::new(entry(json!({"metadata": metadata, "spec": {"template": {"spec": pod}}})))
    };
    let aliases = vec!["a".repeat(500); 20].join(",");
    let config_maps: Entries<_> = [
        ("istio", json!({"mesh": "["})),
        (
            "istio-canary",
            json!({"mesh": format!("other: 1\ntrustDomain: corp\ntrustDomainAliases: [{aliases}]")}),
        ),
        ("istio-sidecar-injector-canary", json!({"values": r#"{"global":{"network":"injected"}}"#})),
    ]
    .into_iter()
    .map(|(name, data)| Arc::new(entry(json!({"metadata": {"name": name}, "data": data}))))
    .collect();
    for (revisions, expected) in [
        (&[][..], None),
        (&["canary"], Some("1.30.3 canary injected corp 1024")),
        (&["canary", "default"], Some("1.30.3 default labelled cluster.local 0")),
    ] {
        let istiods = revisions.iter().map(|revision| istiod(revision)).collect();
        let found = istio::describe(&istiods, &config_maps, "labelled").map(|istio| {
            let alias_bytes = istio.trust_domain_aliases.concat().len();
            format!(
                "{} {} {} {} {alias_bytes}",
                istio.version, istio.cluster_id, istio.network, istio.trust_domain
            )
        });
        assert_eq!(found.as_deref(), expected);
    }
}

/// The link to `east` is proved, and the mesh installs a gateway on it, on this network.
fn expecting_gateway_on(network: &str) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.list("east", "east", 0);
    cluster.group.links.get_mut("east").unwrap().gateway_network = Some(network.into());
    cluster.prove("east");
    cluster
}

#[test]
fn a_first_remote_secret_waits_for_the_gateway_and_is_never_taken_away_for_it() {
    let mut cluster = expecting_gateway_on("far");
    assert_eq!(cluster.settle(), "create last-good-east");
    for (has_address, writes) in [(false, ""), (true, "create remote-east-1"), (false, "")] {
        cluster.gateways.entry("east".into()).or_default().has_address = has_address;
        assert_eq!(cluster.settle(), writes);
    }
}

#[test]
fn the_wait_for_a_gateway_outlasts_a_list_without_the_token() {
    let mut cluster = expecting_gateway_on("far");
    assert_eq!(cluster.settle(), "create last-good-east");
    cluster.group.links.insert("east".into(), mesh_api::link::Link::new(0, None));
    assert_eq!(cluster.settle(), "");
    cluster.group.links.clear();
    assert_eq!(cluster.settle(), "update last-good-east");
}

#[test]
fn no_gateway_is_waited_for_on_one_network_or_to_replace_a_secret() {
    assert!(expecting_gateway_on("near").settle().contains("create remote-east-1"));

    let mut cluster = expecting_gateway_on("far");
    cluster.add(DIRECT, hand_made(), &["east"]);
    assert!(cluster.settle().contains("create remote-east-1"));

    let mut cluster = expecting_gateway_on("far");
    cluster.settings.direct_secrets = true;
    cluster.add(DIRECT, from_hub("true"), &["east"]);
    cluster.settle();
    cluster.secrets.remove(DIRECT);
    assert_eq!(cluster.settle(), "create remote-east-1");
}

#[test]
fn a_primary_keeps_the_hand_made_secret_through_which_it_may_serve_a_remote() {
    let mut cluster = Cluster::new();
    cluster.serves_remotes = true;
    cluster.add(DIRECT, hand_made(), &["east"]);
    cluster.list("east", "east", 0);
    cluster.prove("east");
    assert_eq!(cluster.settle(), "create last-good-east");
    assert!(cluster.report_text().contains(r#""failing":{"primary":[0]}"#));
    cluster.metadata(DIRECT)["labels"][labels::ISTIO_MULTICLUSTER] = json!("false");
    assert_eq!(cluster.settle(), "create remote-east-1");
}

#[test]
fn secrets_that_have_lost_their_owner_get_it_back() {
    let mut cluster = Cluster::linked();
    let before = cluster.secrets.clone();
    cluster.secrets.values_mut().for_each(|secret| secret["metadata"]["ownerReferences"] = json!([]));
    assert_eq!(cluster.settle(), "amend last-good-east, amend remote-east-1, amend relay-identity");
    for (name, secret) in before {
        assert_eq!(cluster.metadata(&name)["ownerReferences"], secret["metadata"]["ownerReferences"]);
    }
}

#[test]
fn an_identity_that_peers_could_read_is_renewed_once_they_no_longer_can() {
    use crate::link_agent::{
        objects,
        secrets::{LocalSecret, RelayIdentity},
    };
    let identity = RelayIdentity { certificate: "c".into(), key: "k".into(), token: "t".into() };
    let mut settings = Cluster::new().settings;
    let made = |settings: &_| {
        crate::fixture::entry::<LocalSecret>(json!(objects::identity("uid", &identity, settings))).meta
    };
    // This one is from before a move to `Direct` that was called off.
    let earlier = made(&settings);
    settings.direct_secrets = true;
    let exposed = made(&settings);
    settings.direct_secrets = false;
    assert!(!objects::must_renew_identity(&exposed, &settings), "its role is still wide");
    settings.renew_key_after = Some(jiff::Timestamp::UNIX_EPOCH);
    let renewals =
        [&exposed, &earlier, &made(&settings)].map(|meta| objects::must_renew_identity(meta, &settings));
    assert_eq!(renewals, [true, true, false]);
}
