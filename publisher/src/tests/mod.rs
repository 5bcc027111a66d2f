mod convergence;
mod reviews;

use crate::{
    answer::{Answer, Permission},
    collection::{Collection, MAX_BOOKMARKS},
    rebuild::Scope,
    request::Request,
    source::Filling,
};
use flate2::write::GzDecoder;
use futures::FutureExt;
use http_body_util::BodyExt;
use mesh_api::{link::COLLECTIONS, publisher::PublisherConfig};
use mesh_common::{
    https::{Refusal, Streamed},
    watch::{CacheState, Sink},
};
use serde_json::{Value, json};
use std::{future::pending, io::Write, sync::Arc, time::Duration};
use tokio::time::sleep;

const STALL: Duration = Duration::from_secs(30);

struct Always;

impl Permission for Always {
    async fn still_holds(&self) -> bool {
        true
    }

    async fn ends(&self) {
        pending().await
    }
}

/// One collection of one publisher.
struct Replica {
    collection: Arc<Collection>,
    scope: Scope,
}

impl Replica {
    fn new(resource: &str, shared: Option<&[&str]>) -> Self {
        let kind = COLLECTIONS.iter().find(|kind| kind.resource == resource).unwrap();
        Self { collection: Collection::new(kind).into(), scope: scope(shared) }
    }

    fn sink(&self) -> Filling<'_> {
        Filling { collection: &self.collection, scope: &self.scope }
    }

    fn list<'a>(&self, objects: impl IntoIterator<Item = &'a Value>, version: u64) {
        let (sink, mut list) = (self.sink(), Default::default());
        objects.into_iter().for_each(|object| sink.add_listed(&mut list, &object.to_string()).unwrap());
        sink.finish_list(list, version);
        sink.set_state(CacheState::Current);
    }

    fn ask(&self, uri: &str) -> Result<Body, Refusal> {
        let head = http::Request::get(uri).header("accept-encoding", "gzip").body(()).unwrap().into_parts().0;
        let request = Request::parse(&head, std::slice::from_ref(&self.collection))?;
        let write = |feed| async move { Answer::write(&request, feed, &Always, Default::default()).await };
        Ok(Body {
            stream: Streamed::spawn(STALL, write),
            decoder: GzDecoder::new(Vec::new()),
            has_ended: false,
        })
    }
}

fn scope(shared: Option<&[&str]>) -> Scope {
    let namespaces = shared.map(|names| names.iter().map(|name| (*name).to_owned()).collect());
    Scope { config: PublisherConfig { namespaces }, control_plane: "istio-system".into() }
}

struct Body {
    stream: Streamed,
    decoder: GzDecoder<Vec<u8>>,
    has_ended: bool,
}

impl Body {
    /// The whole lines that come within so many milliseconds.
    async fn read_for(&mut self, millis: u64) -> Vec<Value> {
        let mut deadline = Box::pin(sleep(Duration::from_millis(millis)));
        while !self.has_ended {
            match futures::future::select(self.stream.frame().boxed(), &mut deadline).await {
                futures::future::Either::Left((Some(Ok(frame)), _)) => {
                    self.decoder.write_all(frame.data_ref().unwrap()).unwrap()
                }
                futures::future::Either::Left((end, _)) => {
                    self.has_ended = true;
                    assert!(end.is_some() || self.decoder.try_finish().is_ok(), "the checksum is wrong");
                }
                futures::future::Either::Right(_) => break,
            }
        }
        self.decoder.flush().unwrap();
        let text = self.decoder.get_mut();
        let whole = text.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<u8> = text.drain(..whole).collect();
        serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect()
    }
}

fn object(namespace: &str, name: &str, version: u64, mut rest: Value) -> Value {
    for (field, value) in
        [("namespace", namespace), ("name", name), ("resourceVersion", &version.to_string())]
    {
        rest["metadata"][field] = value.into();
    }
    rest
}

async fn names(replica: &Replica, uri: &str) -> Vec<String> {
    let list = replica.ask(uri).unwrap().read_for(5000).await.remove(0);
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["metadata"]["name"].as_str().unwrap().into())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_change_of_no_served_field_is_no_event_and_a_bookmark_advances_over_it() {
    let replica = Replica::new("pods", None);
    let mut pod = json!({"spec": {"nodeName": "n"}, "status": {"phase": "Pending"}});
    replica.list([&object("shop", "web", 1, pod.clone())], 1);
    let mut watch =
        replica.ask("/api/v1/pods?watch=1&sendInitialEvents=true&allowWatchBookmarks=true").unwrap();
    let initial = watch.read_for(100).await;
    assert_eq!([&initial[0]["type"], &initial[0]["object"]["kind"]], ["ADDED", "Pod"]);
    assert_eq!(initial[1]["object"]["metadata"]["annotations"], json!({"k8s.io/initial-events-end": "true"}));

    pod["status"]["conditions"] = json!([{"type": "Ready", "status": "False"}]);
    pod["spec"]["containers"] = json!([{"name": "app", "image": "new"}]);
    replica.sink().change(&object("shop", "web", 7, pod).to_string(), false);
    replica.collection.add_bookmark();
    let events = watch.read_for(100).await;
    assert!(matches!(&events[..], [only] if only["type"] == "BOOKMARK"), "{events:?}");
    assert!(events[0]["object"]["metadata"]["resourceVersion"].as_str().unwrap().starts_with('7'));
}

#[tokio::test(start_paused = true)]
async fn a_version_of_an_api_server_or_of_another_state_gets_410() {
    let replica = Replica::new("pods", None);
    replica.list([&object("shop", "web", 9, json!({}))], 9);
    for version in ["9", "9000000000001", "99000000000001", "x"] {
        let events = replica
            .ask(&format!("/api/v1/pods?watch=true&resourceVersion={version}"))
            .unwrap()
            .read_for(5000)
            .await;
        assert_eq!(
            [&events[0]["type"], &events[0]["object"]["code"]],
            [&json!("ERROR"), &json!(410)],
            "{version}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn of_other_namespaces_only_the_gateway_shows() {
    let replica = Replica::new("services", Some(&["shop"]));
    let service = |port| {
        let spec =
            json!({"type": if port == 15008 { "ClusterIP" } else { "NodePort" }, "ports": [{"port": port}]});
        json!({"metadata": {"labels": {"topology.istio.io/network": "n"}}, "spec": spec})
    };
    let all = [
        ("bank", "vault", 443),
        ("bank", "waypoint", 15008),
        ("edge", "gateway", 15443),
        ("istio-system", "istiod", 15012),
        ("shop", "web", 80),
    ];
    replica.list(&all.map(|(namespace, name, port)| object(namespace, name, 1, service(port))), 1);
    assert_eq!(names(&replica, "/api/v1/services?limit=1").await, ["gateway", "web"]);
    assert_eq!(names(&replica, "/api/v1/services?fieldSelector=metadata.name%3Dweb").await, ["web"]);
    assert_eq!(
        names(&replica, "/api/v1/services?labelSelector=topology.istio.io/network%3Dother").await,
        [""; 0]
    );
    assert_eq!(names(&replica, "/api/v1/namespaces/bank/services").await, [""; 0]);
}

#[tokio::test]
async fn a_selector_that_cannot_be_honoured_is_refused() {
    let replica = Replica::new("pods", None);
    let code = |uri| replica.ask(uri).err().map(|refusal| refusal.code.as_u16());
    assert_eq!(code("/api/v1/pods?fieldSelector=status.phase!%3DFailed"), None);
    assert_eq!(code("/api/v1/pods?fieldSelector=spec.nodeName%3Da"), Some(400));
    assert_eq!(code("/api/v1/pods?labelSelector=a!%3Db"), Some(400));
    assert_eq!(code("/api/v1/pods?continue=x"), Some(410));
    assert_eq!(code("/api/v1/namespaces/shop/pods/web"), Some(404));
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_stalls_delays_no_other_and_is_dropped() {
    let replica = Replica::new("pods", None);
    replica.list([], 1);
    let [mut stalled, mut other] = [(); 2].map(|()| replica.ask("/api/v1/pods?watch=true").unwrap());
    other.read_for(10).await;
    for version in 2..20 {
        replica
            .sink()
            .change(&object("shop", &format!("web-{version}"), version, json!({})).to_string(), false);
        assert_eq!(other.read_for(20).await.len(), 1);
    }
    sleep(STALL).await;
    assert!(stalled.read_for(10).await.len() < 18 && stalled.has_ended);
}

#[test]
fn the_log_of_a_quiet_kind_stays_short() {
    let collection = Collection::new(&COLLECTIONS[0]);
    (0..=MAX_BOOKMARKS).for_each(|_| collection.add_bookmark());
    assert!(collection.events_from(0, usize::MAX).is_none());
    assert_eq!(collection.events_from(1, usize::MAX).unwrap().len(), MAX_BOOKMARKS);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_shares_pieces_with_an_earlier_one_has_the_changes_since() {
    let replica = Replica::new("pods", None);
    let mut expected: Vec<_> = (0..2000).map(|number| format!("web-{number:04}")).collect();
    let pods: Vec<_> = expected.iter().map(|name| object("shop", name, 1, json!({}))).collect();
    replica.list(&pods, 1);
    for (version, gone) in [(2, 1999), (3, 1000), (4, 0)] {
        assert_eq!(names(&replica, "/api/v1/pods").await, expected);
        replica.sink().change(&object("shop", &expected.remove(gone), version, json!({})).to_string(), true);
    }
    assert_eq!(names(&replica, "/api/v1/pods").await, expected);
}
