//! Lets the link agents dial names and ports that a test cannot have on loopback.

use crate::prelude::*;
use std::collections::HashMap;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

/// A CONNECT proxy, by which `api.<spoke>.test` leads to that spoke, and `publisher.<spoke>.test` to its publishers. It
/// refuses every other name.
pub async fn give_agents_a_proxy(sandbox: &Sandbox) -> Result<JoinSet<()>> {
    let mut ports = HashMap::new();
    for spoke in &sandbox.spokes {
        ports.insert(format!("api.{}.test:6443", spoke.name), spoke.port);
        let publishers = sandbox.publishers(&spoke.name)?.port("istio-system").await?;
        ports.insert(format!("publisher.{}.test:443", spoke.name), publishers);
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let env = json!([
        {"name": "HTTPS_PROXY", "value": format!("http://{}", listener.local_addr()?)},
        {"name": "NO_PROXY", "value": "127.0.0.1"},
    ]);
    let mut task = JoinSet::new();
    task.spawn(async move {
        let mut tunnels = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            tunnels.spawn(tunnel(client, ports.clone()));
        }
    });
    sandbox.install(&json!({"logLevel": "trace", "agent": {"env": env}})).await?;
    sandbox.roll_out().await?;
    Ok(task)
}

async fn tunnel(client: TcpStream, ports: HashMap<String, u16>) -> Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        ensure!(client.read_line(&mut head).await? > 0, "the request ends early");
    }
    let Some(port) = head.split(' ').nth(1).and_then(|target| ports.get(target)) else {
        return Ok(client.write_all(b"HTTP/1.1 502 Bad Gateway\r\n\r\n").await?);
    };
    let mut server = TcpStream::connect(("127.0.0.1", *port)).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
