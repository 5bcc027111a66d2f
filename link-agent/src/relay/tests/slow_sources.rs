//! Sources that kubectl can use, though they are slow, throttled or partly unreachable.

use super::harness::{Protocol::Http2, Source, dialer_through, listen, soon};
use crate::leader::source_reader::Readers;
use http::Response;
use hyper::body::Frame;
use hyper_util::client::legacy::connect::{HttpConnector, dns::Name};
use mesh_common::https::dialer;
use mesh_model::link_agent::outage::Pace;
use std::{
    convert::Infallible,
    future::{Ready, ready},
    net::SocketAddr,
    task::{Context, Poll},
    time::Duration,
};
use tokio::{
    net::{TcpSocket, TcpStream},
    time::{sleep, timeout},
};
use tower_service::Service;

const DEFAULT_PACE: Pace = Pace { interval: Duration::from_mins(1) };

#[tokio::test]
async fn a_probe_asks_again_when_told_to_and_waits_for_a_slow_list() {
    let mut east = Source::start("token", Http2).await;
    let (readers, access) = (Readers::new("mesh", dialer_through(""), DEFAULT_PACE), east.access.clone());
    let answer = async {
        east.next()
            .await
            .answer(Response::builder().status(429).header("retry-after", "1").body(()).unwrap());
        let asked = east.next().await;
        // The slowness is this test's input.
        sleep(Duration::from_secs(6)).await;
        let list = Frame::data(r#"{"kind":"NamespaceList","metadata":{}}"#.into());
        asked.answer(Response::new(())).send(Ok(list)).await.unwrap();
    };
    assert_eq!(tokio::join!(readers.probe(&access), answer).0, Ok(()));
}

#[derive(Clone)]
struct FixedAddresses([SocketAddr; 2]);

impl Service<Name> for FixedAddresses {
    type Response = std::array::IntoIter<SocketAddr, 2>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Name) -> Self::Future {
        ready(Ok(self.0.into_iter()))
    }
}

#[tokio::test]
async fn a_name_whose_first_address_is_dead_is_reached_at_its_second() {
    // A listener whose queue is full drops new connections in silence.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (dead, _listener, mut queued) = (socket.local_addr().unwrap(), socket.listen(1).unwrap(), Vec::new());
    while let Ok(stream) = timeout(Duration::from_millis(500), TcpStream::connect(dead)).await {
        queued.push(stream.unwrap());
    }

    let (_listener, alive) = listen().await;
    let mut tcp = dialer::tuned(HttpConnector::new_with_resolver(FixedAddresses([dead, alive])));
    let dial = timeout(DEFAULT_PACE.request_timeout(), tcp.call("https://east.test".parse().unwrap()));
    assert_eq!(soon(dial).await.unwrap().unwrap().inner().peer_addr().unwrap(), alive);
}
