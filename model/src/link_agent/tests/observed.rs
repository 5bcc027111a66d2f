//! What the report says while the probes pass.

use super::cluster::Cluster;
use crate::base::refusal::RefusalKind;
use crate::link_agent::traffic::Flow;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use mesh_api::link::{AgentReport, Failure};
use serde_json::json;

#[test]
fn what_istiod_really_gets_outranks_the_probe_and_the_guess() {
    use Failure::{Egress, Stalled, Unwatched};
    let mut cluster = Cluster::linked();
    let mut report = AgentReport::default();
    for (step, (flow, unwatched, obstacle, expected)) in [
        (Some(Flow::Flowing), None, Some(Egress), None),
        (Some(Flow::Faltering), None, None, None),
        (Some(Flow::Failing(Stalled)), None, None, Some(Stalled)),
        // The replicas restart, and know nothing for a moment.
        (None, Some(false), None, Some(Stalled)),
        (Some(Flow::Faltering), None, None, Some(Stalled)),
        (Some(Flow::Flowing), None, None, None),
        (None, Some(false), Some(Egress), None),
        (None, Some(true), Some(Egress), Some(Egress)),
        (None, Some(true), None, Some(Unwatched)),
        // No istiod runs.
        (None, None, Some(Egress), None),
    ]
    .into_iter()
    .enumerate()
    {
        cluster.flows = flow.map(|flow| ("east".into(), flow)).into_iter().collect();
        cluster.unwatched = unwatched.map(|has_lasted| ("east".into(), has_lasted)).into_iter().collect();
        cluster.hop_obstacle = obstacle;
        report = cluster.report(None, &report);
        assert_eq!(Vec::from_iter(report.failing.keys().copied()), Vec::from_iter(expected), "step {step}");
    }
}

#[test]
fn a_token_that_cannot_be_stored_fails_its_link() {
    let mut cluster = Cluster::linked();
    cluster.refusal = Some((422, RefusalKind::Admission));
    cluster.list("east", "east", 1);
    cluster.prove("east");
    cluster.pass();
    assert_eq!(cluster.report_text(), r#"{"using":{"0":[0]},"failing":{"unwritable":[0]}}"#);
}

#[test]
fn the_tokens_expiry_is_reported_anew_only_when_it_draws_near_or_is_no_longer_true() {
    let mut cluster = Cluster::linked();
    let mut report = AgentReport::default();
    for (now, (issued, expires), expected) in [
        (0, (0, 600), 600),
        (480, (480, 1080), 600),
        (499, (480, 1080), 600),
        (500, (480, 1080), 1080),
        (600, (600, 900), 900),
        (2000, (600, 900), 900),
    ] {
        let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"iat": issued, "exp": expires}).to_string());
        cluster.group.links.get_mut("east").unwrap().credential.as_mut().unwrap().token =
            format!("h.{claims}.s");
        cluster.prove("east");
        cluster.now = Timestamp::from_second(now).unwrap();
        cluster.settle();
        report = cluster.report(None, &report);
        assert_eq!(report.tokens_last_until.unwrap().as_second(), expected, "at {now}");
    }
}
