use super::*;
use crate::fixture::{Fixture, assert_finding};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use mesh_api::{ObjectKey, labels};
use serde_json::{Value, json};

fn kubeconfig(fixture: &Fixture, cluster: &str) -> Option<String> {
    fixture.staged_text(cluster, "remote-secret", cluster)
}

fn urls(urls: &[&str]) -> Value {
    let configs: Vec<_> = urls.iter().map(|url| json!({"url": url})).collect();
    json!({"spec": {"managedClusterClientConfigs": configs}})
}

fn annotation(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

#[test]
fn a_usable_endpoint_is_staged_and_a_bad_one_leaves_the_last_good_secret() {
    for (patch, reason, text, host) in [
        (urls(&["https://localhost", "https://x.test"]), Reason::Staged, "peers use https://x.test,", "x"),
        (urls(&["https://x.test", "https://y.test"]), Reason::Staged, "of its 2 URLs", "x"),
        (annotation(labels::API_SERVER, "https://x.test"), Reason::Staged, "", "x"),
        (urls(&[]), Reason::NoUsableEndpoint, "is not set", "a"),
        (urls(&["https://localhost", "http://x.test"]), Reason::NoUsableEndpoint, "only works inside", "a"),
        (annotation(labels::API_SERVER, "x.test"), Reason::InvalidAnnotation, "https://", "a"),
        (annotation(labels::CLUSTER_ID, "A"), Reason::InvalidAnnotation, "DNS label", "a"),
        (annotation(labels::TLS_SERVER_NAME, "x:1"), Reason::InvalidAnnotation, "host name", "a"),
        (annotation(labels::API_SERVER_CA, "x"), Reason::InvalidCA, "not a PEM", "a"),
        (urls(&["https://B.test:443/"]), Reason::DuplicateEndpoint, "cluster b already", "a"),
        (annotation(labels::CLUSTER_ID, "b"), Reason::DuplicateClusterID, "cluster b already", "a"),
    ] {
        let mut fixture = Fixture::converged(&["a", "b"]);
        fixture.patch_cluster("a", patch);
        fixture.converge();
        assert_finding(&fixture.says_of("a", ConditionType::RemoteSecretReady), reason, text);
        assert!(kubeconfig(&fixture, "a").unwrap().contains(&format!("\"https://{host}.test\"")), "{text}");
        assert_eq!(fixture.says_of("b", ConditionType::RemoteSecretReady), Reason::Staged.into());
    }
}

#[test]
fn a_bad_token_leaves_the_last_good_secret() {
    let jwt = |claims: Value| format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    let subject = |account: &str| jwt(json!({"sub": format!("system:serviceaccount:{account}")}));
    for (token, reason, text, is_staged) in [
        (subject("addon:team-prod-istio-reader"), Reason::Staged, "", true),
        (subject("old:team-prod-istio-reader"), Reason::AddonMoved, "namespace addon", true),
        (subject("addon:other"), Reason::TokenInvalid, "another ServiceAccount's", false),
        (jwt(json!({"exp": 0})), Reason::TokenExpired, "1970-01-01", false),
        ("a\n".into(), Reason::TokenInvalid, "newline", false),
        (String::new(), Reason::TokenMissing, "has no token", false),
        ("x".repeat(40_000), Reason::KubeconfigTooLarge, "30720", false),
    ] {
        let mut fixture = Fixture::converged(&["a"]);
        let before = kubeconfig(&fixture, "a").unwrap();
        let key = ObjectKey::namespaced("a", fixture.key.reader_name());
        fixture.hub.patch("Secret", &key, json!({"data": {"token": BASE64_STANDARD.encode(&token)}}));
        fixture.converge();
        assert_finding(&fixture.says_of("a", ConditionType::RemoteSecretReady), reason, text);
        let expected = if is_staged { token } else { before };
        assert!(kubeconfig(&fixture, "a").unwrap().contains(&expected), "{reason}");
    }
}

#[test]
fn slots_outlive_the_status_and_a_newcomer_takes_a_free_one() {
    let mut fixture = Fixture::converged(&["b", "c"]);
    fixture.patch_mesh(json!({"status": null}));
    fixture.add_cluster("a");
    fixture.converge();
    assert_eq!(["a", "b", "c"].map(|name| fixture.status_of(name).staged.as_ref().unwrap().slot), [2, 0, 1]);
}
