mod dialling;
mod harness;
mod mending;
mod slow_sources;

use super::limits::*;
use harness::{Feed, PROTOCOLS, Protocol::Http2, Rig, Source, soon};
use http::Response;
use http_body_util::BodyExt;
use hyper::body::{Bytes, Frame, Incoming};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use mesh_api::{link::Via, publisher::TOKEN_HEADER};
use mesh_common::https::limits::*;
use std::sync::atomic::Ordering::Relaxed;
use tokio::{net::TcpStream, time::timeout};

const PODS: &str = "/clusters/east/api/v1/pods";

async fn assert_flows((body, feed): &mut (Incoming, Feed)) {
    feed.send(Ok(Frame::data("event".into()))).await.unwrap();
    assert_eq!(soon(body.frame()).await.unwrap().unwrap().into_data().unwrap(), "event");
}

async fn status_of(response: Response<Incoming>) -> Status {
    let code = response.status().as_u16();
    let status: Status = serde_json::from_slice(&response.collect().await.unwrap().to_bytes()).unwrap();
    assert_eq!(status.code, Some(code.into()));
    status
}

#[tokio::test]
async fn a_refused_request_reaches_no_source() {
    for protocol in PROTOCOLS {
        let mut east = Source::start("east-token", protocol).await;
        let rig = Rig::start(protocol, &[("east", &east.access)]).await;
        for (request, code) in [
            (rig.get(PODS).method("POST"), 405),
            (rig.get(PODS).method("DELETE"), 405),
            (rig.get("/api/v1/pods"), 403),
            (rig.get("/clusters/east/api/v1/pods/../secrets"), 403),
            (rig.get("/clusters/east/api/v1/%73ecrets"), 403),
            (rig.get("/clusters/east/api/v1/namespaces/mesh/secrets/cacerts"), 403),
            (rig.get("/clusters/nobody/api/v1/pods"), 404),
            (rig.get(&format!("{PODS}?continue={}", "a".repeat(MAX_URI))), 414),
            (rig.get(PODS).header("accept", "a".repeat(MAX_HEADERS)), 431),
        ] {
            assert_eq!(status_of(rig.send(request).await).await.code, Some(code));
        }
        assert!(east.asked.try_recv().is_err());
        let page = rig.relay.metrics.page();
        assert!(
            page.contains(r#"multicluster_mesh_relay_requests_total{source="east",code="405"} 2"#),
            "{page}"
        );
        assert!(!page.contains("nobody"));
    }
}

#[tokio::test]
async fn a_caller_without_the_token_gets_401_and_loses_its_connection() {
    for protocol in PROTOCOLS {
        let mut east = Source::start("east-token", protocol).await;
        let rig = Rig::start(protocol, &[("east", &east.access)]).await;
        for request in [
            rig.without_token(PODS),
            rig.without_token("/clusters/nobody/x").method("POST"),
            rig.without_token(PODS).header("authorization", "Bearer east-token"),
        ] {
            let (response, connection) = rig.send_alone(protocol, request).await;
            assert_eq!(status_of(response).await.code, Some(401));
            timeout(TOKEN_TIMEOUT / 2, connection).await.unwrap().unwrap();
        }
        assert!(east.asked.try_recv().is_err() && !rig.relay.metrics.page().contains("nobody"));
    }
}

#[tokio::test]
async fn each_source_gets_its_own_token_and_no_header_that_changes_identity() {
    for protocol in PROTOCOLS {
        let east = Source::start("east-token", protocol).await;
        let west = Source::start("west-token", protocol).await;
        let rig = Rig::start(protocol, &[("east", &east.access), ("west", &west.access)]).await;
        for (name, mut source) in [("east", east), ("west", west)] {
            let request = rig
                .get(&format!("/clusters/{name}/api/v1/secrets?fieldSelector=type%3DOpaque&pretty=1"))
                .header("accept", "application/vnd.kubernetes.protobuf")
                .header("impersonate-user", "admin")
                .header("cookie", "a=b");
            let (response, ()) = tokio::join!(rig.send(request), async {
                let asked = source.next().await;
                let target = "/prefix/api/v1/namespaces/mesh/services/https:multicluster-mesh-publisher:443/proxy\
                    /api/v1/secrets?fieldSelector=metadata.name%3Dmulticluster-mesh%3Anone";
                assert_eq!(asked.request.uri.path_and_query().unwrap(), target);
                let mut headers = asked.request.headers.clone();
                headers.remove("host");
                assert_eq!(headers.remove("authorization").unwrap(), format!("Bearer {name}-token"));
                assert_eq!(headers.remove(TOKEN_HEADER).unwrap(), format!("{name}-token"));
                assert_eq!(headers.keys().collect::<Vec<_>>(), ["accept"]);
                let head = Response::builder()
                    .status(410)
                    .header("content-encoding", "gzip")
                    .header("set-cookie", "a");
                asked.answer(head.body(()).unwrap());
            });
            assert_eq!(response.status(), 410);
            assert!(response.headers().contains_key("content-encoding"));
            assert!(!response.headers().contains_key("set-cookie"));
        }
    }
}

#[tokio::test]
async fn a_redirect_is_neither_followed_nor_passed_on() {
    let mut east = Source::start("token", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    let redirect = Response::builder().status(302).header("location", "/elsewhere").body(()).unwrap();
    let (response, _) = tokio::join!(rig.send(rig.get(PODS)), async { east.next().await.answer(redirect) });
    assert_eq!(response.status(), 502);
    assert!(!response.headers().contains_key("location") && east.asked.try_recv().is_err());
}

#[tokio::test]
async fn a_source_that_cannot_be_reached_is_named_with_the_cause() {
    let mut east = Source::start("token", Http2).await;
    let (mut wrong_ca, mut closed) = (east.access.clone(), east.access.clone());
    wrong_ca.endpoint.ca = Source::start("", Http2).await.access.endpoint.ca;
    // A port that is bound and does not listen refuses, and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    closed.endpoint.url = format!("https://{}", socket.local_addr().unwrap());
    for (access, cause) in [(wrong_ca, "x509"), (closed, "refused")] {
        let rig = Rig::start(Http2, &[("east", &access)]).await;
        let message = status_of(rig.send(rig.get(PODS)).await).await.message.unwrap();
        assert!(message.ends_with(cause), "{message}");
    }
    assert!(east.asked.try_recv().is_err());
}

#[tokio::test]
async fn a_hanging_source_and_a_caller_that_never_reads_hold_up_no_other() {
    static CHUNK: [u8; 16 * 1024] = [0; 16 * 1024];
    for protocol in PROTOCOLS {
        let mut east = Source::start("token", Http2).await;
        let mut hanging = Source::start("token", Http2).await;
        let rig = Rig::start(protocol, &[("east", &east.access), ("hanging", &hanging.access)]).await;
        let others_flow = async {
            let _unanswered = hanging.next().await;
            let (_unread, flood) = rig.watch("east", &mut east).await;
            let mut watch = rig.watch("east", &mut east).await;
            // The flood has stalled once a hundred events in a row have passed it.
            let (mut flooded, mut passed) = (0, 0);
            while passed < 100 {
                while flood.try_send(Ok(Frame::data(Bytes::from_static(&CHUNK)))).is_ok() {
                    flooded += CHUNK.len();
                    passed = 0;
                }
                assert!(flooded < 32 << 20, "the relay buffers without bound");
                assert_flows(&mut watch).await;
                passed += 1;
            }
            assert!(!flood.is_closed());
        };
        tokio::select! {
            _ = rig.send(rig.get("/clusters/hanging/api/v1/pods")) => panic!("it was answered"),
            () = others_flow => {}
        }
    }
}

#[tokio::test]
async fn closing_either_end_closes_the_other() {
    for protocol in PROTOCOLS {
        let mut east = Source::start("token", protocol).await;
        let rig = Rig::start(protocol, &[("east", &east.access)]).await;

        let (body, feed) = rig.watch("east", &mut east).await;
        drop(body);
        soon(feed.closed()).await;

        let (body, feed) = rig.watch("east", &mut east).await;
        drop(feed);
        assert!(soon(body.collect()).await.is_ok());

        let (body, feed) = rig.watch("east", &mut east).await;
        feed.send(Err("broken".into())).await.unwrap();
        assert!(soon(body.collect()).await.is_ok(), "client-go would list everything again");

        let (list, feed) =
            tokio::join!(rig.send(rig.get(PODS)), async { east.next().await.answer(Response::new(())) });
        feed.send(Err("broken".into())).await.unwrap();
        assert!(soon(list.collect()).await.is_err(), "half a list passes for a whole one");

        let mut unanswered = tokio::select! {
            _ = rig.send(rig.get(PODS)) => panic!("it was answered"),
            asked = east.next() => asked,
        };
        soon(unanswered.head.closed()).await;
    }
}

#[tokio::test]
async fn a_watch_outlives_its_token_but_not_its_source() {
    let mut east = Source::start("old", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    let mut watch = rig.watch("east", &mut east).await;
    east.access.token = "new".into();
    rig.route(&[("east", &east.access)]);
    assert_flows(&mut watch).await;
    tokio::join!(rig.send(rig.get(PODS)), async {
        assert_eq!(east.next().await.request.headers["authorization"], "Bearer new");
    });

    rig.route(&[]);
    assert!(soon(watch.0.collect()).await.is_err());
    soon(watch.1.closed()).await;
    assert!(!rig.relay.metrics.page().contains("east"));
}

#[tokio::test]
async fn a_publishers_own_address_must_show_its_very_certificate_and_ends_the_watches_of_the_way_before() {
    let mut east = Source::start("token", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    let (before, _feed) = rig.watch("east", &mut east).await;
    (east.access.endpoint.via, east.access.endpoint.server_name) = (Via::OwnAddress, None);
    rig.route(&[("east", &east.access)]);
    assert!(soon(before.collect()).await.is_err());
    tokio::join!(rig.send(rig.get(PODS)), async {
        let asked = east.next().await.request;
        assert_eq!(asked.uri.path(), "/prefix/api/v1/pods");
        assert!(asked.headers[TOKEN_HEADER] == "token" && !asked.headers.contains_key("authorization"));
    });

    east.access.endpoint.ca = Source::start("", Http2).await.access.endpoint.ca;
    rig.route(&[("east", &east.access)]);
    assert!(status_of(rig.send(rig.get(PODS)).await).await.message.unwrap().ends_with("x509"));
}

#[tokio::test]
async fn a_bad_token_ends_no_other_watch_on_its_connection() {
    let mut east = Source::start("token", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    let mut watch = rig.watch("east", &mut east).await;
    assert_eq!(rig.send(rig.without_token(PODS)).await.status(), 401);

    // A connection without any good token would be closed within this time.
    let began = std::time::Instant::now();
    while began.elapsed() < FAREWELL * 2 {
        assert_flows(&mut watch).await;
    }
}

#[tokio::test]
async fn a_watch_that_is_not_read_is_ended() {
    let mut east = Source::start("token", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access)]).await;
    let ((unread, flood), mut other) =
        (rig.watch("east", &mut east).await, rig.watch("east", &mut east).await);
    soon(async { while flood.send(Ok(Frame::data(vec![0; 65_536].into()))).await.is_ok() {} }).await;
    assert!(soon(unread.collect()).await.is_err());
    assert_flows(&mut other).await;
}

#[tokio::test]
async fn requests_past_a_limit_are_refused_at_once() {
    let mut east = Source::start("token", Http2).await;
    let rig = Rig::start(Http2, &[("east", &east.access), ("west", &east.access)]).await;
    let mut watches = Vec::new();
    for _ in 0..MAX_REQUESTS_PER_SOURCE {
        watches.push(rig.watch("east", &mut east).await);
    }
    assert_eq!(rig.send(rig.get(PODS)).await.status(), 429);
    assert!(rig.relay.metrics.page().contains(r#"relay_open_requests{source="east"} 128"#));
    let _other_source = rig.watch("west", &mut east).await;

    let (body, feed) = watches.pop().unwrap();
    drop(body);
    soon(feed.closed()).await;
    let _in_its_place = rig.watch("east", &mut east).await;

    rig.relay.open_requests.store(max_requests(2), Relaxed);
    assert_eq!(rig.send(rig.get("/clusters/west/api/v1/pods")).await.status(), 429);
    assert_eq!(rig.relay.open_requests.load(Relaxed), max_requests(2));

    let (access, names) = (east.access.clone(), Vec::from_iter((0..65).map(|index| format!("c{index}"))));
    rig.route(&Vec::from_iter(names.iter().map(|name| (name.as_str(), &access))));
    let _with_more_sources = rig.watch("c0", &mut east).await;
}

#[test]
fn the_total_of_requests_grows_with_the_sources() {
    assert_eq!([0, 64, 500].map(max_requests), [4096, 4096, 32_000]);
    assert!(max_requests(500) < MAX_STREAMS as usize);
}

#[tokio::test]
async fn a_connection_that_stays_silent_is_closed() {
    let rig = Rig::start(Http2, &[]).await;
    let stream = TcpStream::connect(rig.address).await.unwrap();
    assert_eq!(soon(stream.peek(&mut [0])).await.unwrap(), 0);
}
