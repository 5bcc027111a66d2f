//! What the relay does about a source that fails, and what it tells the leader.

use super::{
    PODS, assert_flows,
    harness::{PROTOCOLS, Protocol::Http2, Rig, Source, dialer_through, soon},
};
use http::Response;
use http_body_util::BodyExt;
use hyper::body::Frame;
use mesh_api::link::Failure;
use mesh_model::link_agent::{outage::Pace, traffic::Flow};
use std::{sync::atomic::Ordering::Relaxed, time::Duration};

const WATCH: &str = "/clusters/east/api/v1/pods?watch=true";

/// With no patience at all, so that two failures in a row count.
fn flow(rig: &Rig) -> Option<Flow> {
    rig.relay.flows(Pace { interval: Duration::ZERO }).remove("east")
}

#[tokio::test]
async fn a_silent_watch_is_ended_cleanly_and_the_next_has_another_connection() {
    for protocol in PROTOCOLS {
        let (mut east, dialer) = (Source::start("token", protocol).await, dialer_through(""));
        let rig = Rig::start_with(dialer, Duration::from_secs(1), protocol, &[("east", &east.access)]).await;
        let mut connections = Vec::new();
        for expected in [Flow::Faltering, Flow::Failing(Failure::Stalled)] {
            let (response, _feed) = tokio::join!(rig.send(rig.get(WATCH)), async {
                let asked = east.next().await;
                connections.push(asked.from);
                asked.answer(Response::new(()))
            });
            assert!(soon(response.collect()).await.is_ok());
            assert_eq!(flow(&rig), Some(expected));
        }
        assert_ne!(connections[0], connections[1]);
        assert_flows(&mut rig.watch("east", &mut east).await).await;
        assert_eq!(flow(&rig), Some(Flow::Flowing));
    }
}

#[tokio::test]
async fn a_watch_that_the_source_cannot_serve_gets_429_so_that_client_go_resumes() {
    let mut east = Source::start("token", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    for (path, code, passed_on, expected) in [
        (WATCH, 404, 404, None),
        (WATCH, 410, 410, None),
        (WATCH, 503, 429, Some(Flow::Faltering)),
        (PODS, 503, 503, Some(Flow::Failing(Failure::ServerError))),
        (PODS, 200, 200, Some(Flow::Failing(Failure::ServerError))),
        (WATCH, 429, 429, Some(Flow::Failing(Failure::Throttled))),
    ] {
        let (response, ()) = tokio::join!(rig.send(rig.get(path)), async {
            let feed = east.next().await.answer(Response::builder().status(code).body(()).unwrap());
            let _ = feed.send(Ok(Frame::data("{}".into()))).await;
        });
        assert_eq!(response.status(), passed_on);
        soon(response.collect()).await.unwrap();
        assert_eq!(flow(&rig), expected, "{code} for {path}");
    }
}

#[tokio::test]
async fn a_replica_that_has_missed_a_rotation_sends_its_caller_away() {
    let mut east = Source::start("expired", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    rig.relay.is_current.store(false, Relaxed);
    let refusal =
        Response::builder().status(401).header("content-type", "application/json").body(()).unwrap();
    let ((response, connection), _) =
        tokio::join!(rig.send_alone(Http2, rig.get(WATCH)), async { east.next().await.answer(refusal) });
    assert_eq!(response.status(), 401);
    soon(connection).await.unwrap();
}

#[tokio::test]
async fn one_unread_answer_too_many_is_cut_off_at_once() {
    let mut east = Source::start("token", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    let (unread, flood) = rig.watch("east", &mut east).await;
    rig.relay.unread.store(super::super::limits::MAX_UNREAD, Relaxed);
    let mut has_waited = false;
    while flood.send(Ok(Frame::data(vec![0; 65_536].into()))).await.is_ok() {
        has_waited |= rig.relay.unread.load(Relaxed) > super::super::limits::MAX_UNREAD;
    }
    assert!(!has_waited && soon(unread.collect()).await.is_err());
    assert_eq!(rig.relay.unread.load(Relaxed), super::super::limits::MAX_UNREAD);
}
