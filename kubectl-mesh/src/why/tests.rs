use super::{
    render,
    service::ServiceFacts,
    view::{Outcome, Walk},
};
use crate::cli::ServiceName;
use crate::samples::*;
use serde_json::{Value, json};

fn healthy(cluster: &str, changes: Value) -> Value {
    let mut status =
        json!({"links": "1/1", "network": cluster, "root": "aa", "trustDomains": ["cluster.local"]});
    status.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    member(cluster, status)
}

fn web() -> ServiceFacts {
    let name = ServiceName::parse("Web.shop.svc.cluster.local:80").unwrap();
    ServiceFacts {
        name,
        is_on_caller: Ok(true),
        is_on_callee: Ok(true),
        ready_endpoints: Ok(2),
        without_sidecar: Ok(vec![]),
    }
}

/// The broken step of a call from `a` to `b`, and its message.
fn broken(spec: Value, a: Value, b: Value, service: &ServiceFacts) -> String {
    let mut mesh = mesh(&[], &[]);
    mesh["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    let seen = with_members(&mesh, Some(&[healthy("a", a), healthy("b", b)]));
    match Walk::of(&seen, "a", "b", Some(service)).broken_step() {
        Some(super::view::Step { name, outcome: Outcome::Broken(message) }) => format!("{name}: {message}"),
        _ => "none".into(),
    }
}

#[test]
fn the_hub_shows_each_broken_step_with_its_fix() {
    let none = || json!({});
    let failing = |cause| json!({"links": "0/1", "failingLinks": [{"source": "b", "cause": cause}]});
    let says = |reason, message| json!({"otherCauses": [{"reason": reason, "message": message}]});
    for (spec, a, b, expected) in [
        (none(), none(), none(), "none"),
        (none(), none(), json!({"topology": null, "reason": "NameConflict"}), "Membership: b (NameConflict)"),
        (
            none(),
            json!({"topology": {"readerOf": 2, "sourceOf": 1}}),
            none(),
            "Link: no link lets a read b; add one",
        ),
        (
            none(),
            failing("dns"),
            says("SourceUnreachable", "fix DNS"),
            "Link: b (SourceUnreachable): fix DNS",
        ),
        (none(), says("AgentStuck", "see its log"), none(), "Link: a (AgentStuck)"),
        (none(), says("IstioNotReady", "istiod's new pods"), says("GatewayNotReady", "its pods"), "none"),
        (none(), failing("gateway"), says("GatewayNotReady", "its pods"), "Gateway: b (GatewayNotReady)"),
        (none(), none(), json!({"drained": true}), "Drain: b is drained; run `kubectl mesh undrain b`"),
        (json!({"share": {"namespaces": ["bank"]}}), none(), none(), "Sharing: shop is not shared; add it"),
        (
            none(),
            failing("gateway"),
            says("GatewayUnreachable", "its gateway"),
            "Gateway: b (GatewayUnreachable)",
        ),
        (
            none(),
            says("GatewayUnreachable", "the east-west gateway of b is"),
            none(),
            "Gateway: a (GatewayUnreachable)",
        ),
        (
            none(),
            says("GatewayUnreachable", "the east-west gateway of bb"),
            says("GatewayMissing", "the east-west gateway of a"),
            "none",
        ),
        (
            none(),
            says("GatewayUnreachable", "its gateway cannot be reached from b, its only"),
            none(),
            "none",
        ),
        (none(), json!({"links": "?/1"}), says("LinkFailing", "its link to c fails"), "none"),
        (none(), json!({"network": "b"}), says("GatewayNotReady", "its gateway"), "none"),
        (none(), json!({"root": "bb,aa"}), none(), "none"),
        (none(), json!({"root": "bb"}), none(), "Roots: a has the root bb and b has aa; give them one"),
        (
            none(),
            json!({"trustDomains": ["x", "cluster.local"]}),
            none(),
            "Trust domain: a has x and b has cluster.local",
        ),
    ] {
        let found = broken(spec, a, b, &web());
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn the_clusters_show_the_rest() {
    for (service, expected) in [
        (
            ServiceFacts { is_on_caller: Ok(false), ..web() },
            "Service on the caller: a has no Service web in shop; create",
        ),
        (ServiceFacts { is_on_callee: Ok(false), ..web() }, "Service on the callee: b has no Service"),
        (ServiceFacts { ready_endpoints: Ok(0), ..web() }, "Endpoints: none is ready on b; see"),
        (
            ServiceFacts { without_sidecar: Ok(vec!["web-1".into()]), ..web() },
            "Sidecars: no sidecar in web-1; label",
        ),
    ] {
        let found = broken(json!({}), json!({}), json!({}), &service);
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn what_was_not_seen_is_never_called_ok() {
    let mut mesh = mesh(&["a", "b"], &[]);
    mesh["spec"]["overrides"] = json!([{"clusterSelector": {}, "share": {"namespaces": []}}]);
    let seen = with_members(&mesh, None);
    let page = render::page(&Walk::of(&seen, "a", "b", Some(&ServiceFacts::unseen(web().name)))).text();
    let unknown = page.lines().filter_map(|line| line.strip_prefix("unknown")?.split_whitespace().next());
    assert_eq!(
        Vec::from_iter(unknown),
        [
            "Link",
            "Drain",
            "Sharing",
            "Gateway",
            "Roots",
            "Trust",
            "Service",
            "Service",
            "Endpoints",
            "Sidecars"
        ]
    );
    assert!(Walk::of(&seen, "a", "c", None).broken_step().is_some());
    assert!(["web", "web.shop.example", "web/x.shop"].iter().all(|text| ServiceName::parse(text).is_err()));
}
