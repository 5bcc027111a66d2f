//! Proxies on the way to a source.

use super::{
    PODS, assert_flows,
    harness::{Protocol::Http2, Rig, Source, dialer_through, listen},
    status_of,
};
use std::time::Duration;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::TcpStream,
};

/// Only a proxy is ever asked for this name. Returns the source's real address too.
async fn behind(proxy: &str) -> (Rig, Source, String) {
    let mut east = Source::start("token", Http2).await;
    let url = std::mem::replace(&mut east.access.endpoint.url, "https://east.test:6443".into());
    let dialer = dialer_through(proxy);
    let rig = Rig::start_with(dialer, Duration::from_secs(55), Http2, &[("east", &east.access)]).await;
    (rig, east, url.split('/').nth(2).unwrap().into())
}

#[tokio::test]
async fn a_proxy_that_refuses_the_tunnel_is_named_and_sees_no_token() {
    let (listener, address) = listen().await;
    let (rig, ..) = behind(&format!("user:password@{address}")).await;
    let refuse = async {
        let (mut stream, mut head) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).await.unwrap();
        }
        stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await.unwrap();
        head
    };
    let (response, head) = tokio::join!(rig.send(rig.get(PODS)), refuse);
    assert!(status_of(response).await.message.unwrap().ends_with("tunnel"));
    assert!(
        head.starts_with("CONNECT east.test:6443") && head.contains("Basic") && !head.contains("token"),
        "{head}"
    );
}

#[tokio::test]
async fn an_https_proxy_is_greeted_with_tls() {
    let (listener, address) = listen().await;
    let (rig, ..) = behind(&format!("https://{address}")).await;
    let first_byte = async { listener.accept().await.unwrap().0.read_u8().await.unwrap() };
    let (response, first_byte) = tokio::join!(rig.send(rig.get(PODS)), first_byte);
    assert_eq!((response.status().as_u16(), first_byte), (502, 0x16));
}

#[tokio::test]
async fn a_socks_proxy_is_asked_for_the_name() {
    let (listener, address) = listen().await;
    let (rig, mut east, real_address) = behind(&format!("socks5://{address}")).await;
    tokio::spawn(async move {
        let (mut client, mut greeting, mut request) = (listener.accept().await.unwrap().0, [0; 3], [0; 16]);
        client.read_exact(&mut greeting).await.unwrap();
        client.write_all(&[5, 0]).await.unwrap();
        client.read_exact(&mut request).await.unwrap();
        assert_eq!(&request[5..14], b"east.test");
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
        copy_bidirectional(&mut client, &mut TcpStream::connect(real_address).await.unwrap()).await
    });
    assert_flows(&mut rig.watch("east", &mut east).await).await;
}
