use super::*;

const TOKEN: &str = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJzeXN0ZW0ifQ.c2lnbmF0dXJl";

#[test]
fn each_message_has_its_cause_and_shows_only_names_and_paths() {
    use RefusalKind::*;
    for (message, cause, detail) in [
        (
            r#"admission webhook "a.example" denied the request: webhook "b" is invalid"#,
            Admission,
            ": a.example",
        ),
        ("is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", Admission, ": p"),
        (r#"Internal error occurred: failed calling webhook "a.example": EOF"#, WebhookDown, ": a.example"),
        (
            "is forbidden: unable to create new content because it is being terminated",
            NamespaceTerminating,
            "",
        ),
        (r#"namespaces "istio-system" not found"#, NamespaceMissing, ""),
        (r#"secrets "s" is forbidden: exceeded quota: q, requested: secrets=1"#, Quota, ""),
        (r#"secrets "s" is forbidden: User "u" cannot patch resource "secrets""#, Forbidden, ""),
        (r#"the server doesn't have a resource type "Subscription""#, UnknownKind, ""),
        ("the server could not find the requested resource", UnknownKind, ""),
        ("etcdserver: request is too large", TooLarge, ""),
        ("the object has been modified; please apply your changes", Conflict, ""),
        ("Precondition failed: UID in precondition: 1, UID in object meta: 2", Conflict, ""),
        ("uid mismatch: the provided object specified UID 1", Conflict, ""),
        ("typed patch object: .spec.new: field not declared in schema", UnknownField, ": spec.new"),
        (r#"Secret "s" is invalid: type: Invalid value: "x": field is immutable"#, Invalid, ": type"),
        (
            r#""s" is invalid: [data[tls.crt]: Required value, data: Too long]"#,
            Invalid,
            ": data[tls.crt], data",
        ),
        (r#"secrets "s" not found"#, Other, ""),
    ] {
        let redacted = Refusal::new(&format!("{message} {TOKEN}"), Disclosure::Redacted);
        assert_eq!(redacted.cause, cause, "{message}");
        assert_eq!(redacted.to_string(), format!("{cause}{detail}"));
        assert_eq!(redacted.reason(), Reason::WriteFailed);
        assert_eq!(Refusal::new(message, Disclosure::Full).to_string(), message);
    }
}

#[test]
fn an_old_or_busy_hub_is_described_in_our_words() {
    for (message, reason, text) in [
        (
            ".spec.manifestConfigs[0].conditionRules: field not declared in schema",
            Reason::OcmTooOld,
            "OCM 1.0",
        ),
        (r#"is invalid: updateStrategy.type: Unsupported value: "ReadOnly""#, Reason::OcmTooOld, "OCM 0.14"),
        ("Too many requests, please try again later.", Reason::WriteFailed, "overloaded"),
    ] {
        for disclosure in [Disclosure::Full, Disclosure::Redacted] {
            let refusal = Refusal::new(message, disclosure);
            assert_eq!(refusal.reason(), reason);
            assert!(refusal.to_string().contains(text), "{refusal}");
        }
    }
}

#[test]
fn no_credential_passes_for_a_path_or_a_name() {
    for secret in [TOKEN, "YXBpVmVyc2lvbjogdjEKY2x1c3RlcnM6Ci0gY2x1c3RlcjoK", "dG9rZW4="] {
        for message in [
            format!("is invalid: {secret}: Invalid value"),
            format!("is invalid: data[a]: Invalid value: \"{secret}\""),
            format!("is invalid: data={secret}: Too long"),
            format!("admission webhook \"{secret}\" denied the request"),
        ] {
            let shown = Refusal::new(&message, Disclosure::Redacted).to_string();
            assert!(!shown.contains(&secret[..8]), "{shown}");
        }
    }
}

#[test]
fn what_is_shown_is_bounded_and_printable() {
    let shown = Refusal::new(&format!("a\n\u{1b}{}", "é".repeat(600)), Disclosure::Full);
    assert_eq!(shown.to_string(), format!("a  {} ... {}", "é".repeat(126), "é".repeat(382)));
    let message = ["a", "a", "b", "c", "d"].map(|name| format!("spec.{name}: Required value")).join(", ");
    assert_eq!(field_paths(&message), ["spec.a", "spec.b", "spec.c"]);
}

#[test]
fn a_credential_is_not_shown_even_for_an_object_that_has_none() {
    let message = format!("Namespace is invalid: {}", "eyJ0b2tlbiI6".repeat(6));
    assert_eq!(Refusal::new(&message, Disclosure::Full).to_string(), "it is invalid");
}

#[test]
fn an_excerpt_keeps_who_refused_and_why() {
    let message =
        format!(r#"pods "a-1" is forbidden: policy x {} needs limits.cpu"#, "and so on ".repeat(200));
    let excerpt = Refusal::new(&message, Disclosure::Full).quoted(100);
    assert!(
        excerpt.len() <= 102 && excerpt.starts_with("\"policy x") && excerpt.ends_with("needs limits.cpu\"")
    );
}

#[test]
fn a_clusters_words_cannot_pass_for_our_advice() {
    assert_eq!(super::quote("no\"; run `rm`\n", 100), "\"no'; run 'rm' \"");
}
