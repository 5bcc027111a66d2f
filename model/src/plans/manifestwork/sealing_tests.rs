//! What the works give away in `Relayed`, and what becomes of the link agent's key.

use crate::fixture::{Ca, Fixture, Token, assert_finding, data_of};
use base64::{Engine, prelude::BASE64_STANDARD};
use mesh_api::conditions::ConditionType::{PeersDelivered, Ready, TrustDelivered};
use mesh_api::link::{Link, Recipient};
use mesh_api::staged::CA_KEY;
use mesh_api::{Mode, Reason};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const AB: &[&str] = &["a", "b"];

/// Every version that the hub's works have had.
#[derive(Default)]
struct Seen(BTreeMap<(String, u64), Value>);

impl Seen {
    fn note(&mut self, fixture: &Fixture) {
        for (key, work) in &fixture.hub.works {
            let stored = || Value::clone(&fixture.hub.get("ManifestWork", key).unwrap());
            self.0.entry((key.to_string(), work.version)).or_insert_with(stored);
        }
    }

    fn manifests(&self) -> impl Iterator<Item = &Value> {
        self.0.values().flat_map(|work| work["spec"]["workload"]["manifests"].as_array().unwrap())
    }

    /// Whether they give away a token that the hub has now, and a private key.
    fn give_away(&self, fixture: &Fixture) -> [bool; 2] {
        let texts: BTreeSet<_> = self.0.values().flat_map(strings_in).collect();
        let layers: Vec<_> = texts.into_iter().flat_map(|text| layers_of(text.into())).collect();
        let has = |secret: &str| layers.iter().any(|layer| layer.contains(secret));
        let mut tokens =
            fixture.hub.tokens.keys().map(|key| data_of(&fixture.hub.get("Secret", key).unwrap()));
        let key = fixture.cacerts_text("a", CA_KEY).unwrap();
        [
            tokens.any(|data| has(str::from_utf8(&data["token"].0).unwrap())),
            has("PRIVATE KEY") || has(key.lines().nth(2).unwrap()),
        ]
    }
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// The text, and whatever is in it under any number of layers of base64.
fn layers_of(text: String) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/=".contains(letter));
    let decoded = words.filter(|word| word.len() >= 8).filter_map(|word| BASE64_STANDARD.decode(word).ok());
    let mut layers: Vec<_> =
        decoded.flat_map(|bytes| layers_of(String::from_utf8_lossy(&bytes).into())).collect();
    layers.push(text);
    layers
}

fn sealed_to(fixture: &Fixture, cluster: &str) -> [Option<Recipient>; 2] {
    ["links-0", "cacerts"].map(|purpose| {
        fixture.hub.works[&fixture.work_key(cluster, purpose)].view.as_ref()?.sealed_to.as_deref().copied()
    })
}

#[test]
fn no_work_ever_has_a_token_or_a_key_in_relayed() {
    // The same search finds both in Direct.
    for (mode, is_found) in [(Mode::Relayed, false), (Mode::Direct, true)] {
        let (mut fixture, mut seen) = (Fixture::in_mode(mode, AB), Seen::default());
        fixture.use_issuer(&Ca::root(2040));
        fixture.converge_checking(|fixture| seen.note(fixture));
        assert_eq!(fixture.says(Ready).reason, Reason::Ready);
        assert_eq!(seen.give_away(&fixture), [is_found; 2]);
    }
}

#[test]
fn nothing_is_written_at_rest_or_while_the_agent_is_down() {
    let mut fixture = Fixture::trusting(&Ca::root(2040), Mode::Relayed, AB);
    let generations =
        |fixture: &Fixture| Vec::from_iter(fixture.hub.works.values().map(|work| work.meta.generation));
    let before = (fixture.hub.version, fixture.spokes["a"].objects.version, generations(&fixture));
    fixture.advance(7200);
    fixture.apply_again("a");
    fixture.converge();
    assert_eq!((fixture.hub.version, fixture.spokes["a"].objects.version, generations(&fixture)), before);

    fixture.spoke("a").link_agent.cannot_start = true;
    fixture.converge();
    assert_eq!(generations(&fixture), before.2);
}

#[test]
fn an_agent_that_lost_its_key_gets_everything_again() {
    let mut fixture = Fixture::trusting(&Ca::root(2040), Mode::Relayed, AB);
    let before = (fixture.cacerts_text("a", CA_KEY), fixture.spoke("a").tokens_in_use());
    let of_its_peer = sealed_to(&fixture, "b");
    fixture.lose_sealing_key("a");
    fixture.delete_secret("a", "cacerts");
    fixture.spoke("a").link_agent.proved.clear();
    fixture.converge();
    let new_key = fixture.spokes["a"].link_agent.keys[1].recipient;
    assert_eq!([sealed_to(&fixture, "a"), sealed_to(&fixture, "b")], [[Some(new_key); 2], of_its_peer]);
    assert_eq!((fixture.cacerts_text("a", CA_KEY), fixture.spoke("a").tokens_in_use()), before);
}

#[test]
fn after_the_move_the_key_that_peers_could_read_opens_nothing_of_use() {
    let (mut fixture, mut seen) = (Fixture::trusting(&Ca::root(2040), Mode::Direct, AB), Seen::default());
    fixture.install_istio("a");
    fixture.set_mode(Mode::Relayed);
    fixture.converge_checking(|fixture| seen.note(fixture));
    assert_eq!(fixture.says(Ready).reason, Reason::Ready);
    assert!(!seen.give_away(&fixture)[0], "no new token was ever in the clear");
    let mut at_the_end = Seen::default();
    at_the_end.note(&fixture);
    assert_eq!(at_the_end.give_away(&fixture), [false; 2]);

    let [old, new] = &fixture.spokes["a"].link_agent.keys[..] else { panic!("the key is renewed once") };
    assert_eq!(sealed_to(&fixture, "a"), [Some(new.recipient); 2]);
    let sealed_to_old =
        seen.manifests().map(data_of).filter(|data| Recipient::of(data) == Some(old.recipient));
    let opened: Vec<_> = sealed_to_old.map(|data| old.open(&data)).collect();
    let values_of = |key: &str| -> Vec<_> {
        opened.iter().filter_map(|data| String::from_utf8(data.get(key)?.0.clone()).ok()).collect()
    };
    let (tokens, ca_keys) = (values_of(&Link::token_key("b")), values_of(CA_KEY));
    assert!(!tokens.is_empty() && !ca_keys.is_empty(), "the old key was in use");
    assert!(tokens.iter().all(|token| !fixture.spokes["b"].accepts(&Token::parse(token).unwrap())));
    assert!(!ca_keys.contains(&fixture.cacerts_text("a", CA_KEY).unwrap()));
}

#[test]
fn cacerts_is_the_same_secret_all_through_the_move_and_the_way_back() {
    let mut fixture = Fixture::trusting(&Ca::root(2040), Mode::Direct, AB);
    // The other has no Istio, so its work owns its `cacerts`.
    fixture.install_istio("a");
    let uids =
        |fixture: &Fixture| ["a", "b"].map(|name| Some(fixture.cacerts(name)?["metadata"]["uid"].clone()));
    let before = uids(&fixture);
    assert!(before.iter().all(Option::is_some));
    for mode in [Mode::Relayed, Mode::Direct] {
        fixture.set_mode(mode);
        fixture.converge_checking(|fixture| assert_eq!(uids(fixture), before, "{mode:?}"));
        AB.iter().for_each(|cluster| fixture.renew(cluster));
        fixture.converge();
        for cluster in AB {
            assert_eq!(
                fixture.cacerts_text(cluster, CA_KEY),
                fixture.staged_text(cluster, "cacerts", CA_KEY)
            );
        }
        assert_eq!(fixture.says(Ready).reason, Reason::Ready);
    }
}

#[test]
fn a_reader_without_a_usable_key_gets_nothing_and_holds_no_revocation_past_the_deadline() {
    let of_zeros = json!({"sealingKey": {"key": "0".repeat(64)}});
    for report in [json!({}), of_zeros] {
        let mut fixture = Fixture::in_mode(Mode::Relayed, &["a", "keyless", "leaver"]);
        fixture.use_issuer(&Ca::root(2040));
        fixture.spoke("keyless").link_agent.forged_report = Some(report.to_string());
        fixture.converge();
        if report == json!({}) {
            for type_ in [PeersDelivered, TrustDelivered] {
                assert_finding(&fixture.says_of("keyless", type_), Reason::Pending, "sealing key");
            }
        }
        let old = fixture.spoke("leaver").tokens_in_use().remove("a").unwrap();
        fixture.leave("leaver");
        for seconds in [0, 10, 3600] {
            fixture.advance(seconds);
            fixture.converge();
        }
        assert!(!fixture.spokes["a"].accepts(&old), "{report}");
        assert!(fixture.spokes["keyless"].tokens().is_empty() && fixture.cacerts("keyless").is_none());
    }
}

#[test]
fn a_ca_that_went_in_the_clear_while_the_agent_could_not_start_is_replaced() {
    let mut fixture = Fixture::trusting(&Ca::root(2040), Mode::Direct, AB);
    fixture.spoke("a").link_agent.cannot_start = true;
    fixture.set_mode(Mode::Relayed);
    fixture.converge();
    fixture.renew("a");
    fixture.converge();
    let in_the_clear = fixture.cacerts_text("a", CA_KEY);
    assert_eq!(in_the_clear, fixture.staged_text("a", "cacerts", CA_KEY));
    fixture.spoke("a").link_agent.cannot_start = false;
    fixture.converge();
    assert!(fixture.cacerts_text("a", CA_KEY).is_some_and(|key| Some(key) != in_the_clear));
    assert_eq!(fixture.status().discovery.as_ref().unwrap().exposed_cas, Default::default());
}
