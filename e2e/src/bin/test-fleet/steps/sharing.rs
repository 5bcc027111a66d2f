//! What the clusters share, and how their publishers are reached.

use crate::{
    fleet::{Fleet, ISTIO_SYSTEM},
    sample::{self, NAMESPACE},
};
use anyhow::{Context, Result, ensure};
use mesh_api::{labels, link::Via};
use mesh_e2e::{
    check,
    kinds::{self, SECRET, SERVICE},
    links::group_in,
    objects::{items, text},
    until,
};
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const PRIVATE: &str = "sample-private";

/// The callers lose the endpoints, and the gateway refuses someone who still knows the way.
pub async fn hide_a_namespace(fleet: &Fleet) -> Result<()> {
    let outcome = try_hiding(fleet).await;
    fleet.mesh.edit(json!({"share": null})).await?;
    for member in fleet.members() {
        member.remove(kinds::NAMESPACE, PRIVATE).await?;
    }
    outcome
}

async fn try_hiding(fleet: &Fleet) -> Result<()> {
    sample::deploy_far_server_in(fleet, PRIVATE).await?;
    let service = format!("{}.{PRIVATE}", sample::FAR_SERVER);
    sample::reaches_far(fleet, &service).await?;
    fleet.mesh.edit(json!({"share": {"namespaces": [NAMESPACE]}})).await?;
    fleet.mesh.steady(2).await?;
    until("no endpoint", async || {
        let answer = sample::hello(&fleet.near, &service).await?;
        check!(answer.contains("no healthy upstream"), "{answer}")
    })
    .await?;

    let gateway = fleet.far.within(SERVICE, ISTIO_SYSTEM).get("multicluster-mesh-eastwest").await?;
    let ingress = items(&gateway["status"]["loadBalancer"]["ingress"])
        .first()
        .context("the far gateway has no address")?;
    let address = ingress["ip"].as_str().unwrap_or(text(&ingress["hostname"]));
    let passes = async |service: &str| gateway_passes(address, service).await;
    ensure!(passes(&format!("remote-kept.{NAMESPACE}")).await?, "the gateway refuses what is shared");
    check!(!passes(&service).await?, "the gateway passes what is not shared")
}

/// Whether a server's proxy answers the greeting of a sidecar, through the gateway.
async fn gateway_passes(gateway: &str, service: &str) -> Result<bool> {
    const TLS_HANDSHAKE: u8 = 0x16;
    let builder = ClientConfig::builder_with_provider(mesh_common::https::tls::provider());
    let builder = builder.with_safe_default_protocol_versions()?;
    let mut config = builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
    config.alpn_protocols = vec![b"istio-http/1.1".into(), b"istio".into()];
    let (name, mut greeting) = (format!("outbound_.5000_._.{service}.svc.cluster.local"), Vec::new());
    ClientConnection::new(config.into(), name.try_into()?)?.write_tls(&mut greeting)?;
    let mut stream = TcpStream::connect((gateway, 15443)).await.context("cannot reach the far gateway")?;
    stream.write_all(&greeting).await?;
    Ok(stream.read_u8().await.is_ok_and(|first| first == TLS_HANDSHAKE))
}

/// The steps that follow go on this way.
pub async fn use_load_balancers(fleet: &Fleet) -> Result<()> {
    fleet.mesh.edit(json!({"publisher": {"serviceType": "LoadBalancer"}})).await?;
    for member in fleet.members() {
        until("a link to the load balancer", async || {
            let secrets: Vec<Value> =
                member.within(SECRET, ISTIO_SYSTEM).list(&format!("{}=last-good", labels::CONTENT)).await?;
            let link = group_in(secrets.first().context("no link")?, None).links.into_values().next();
            check!(link.and_then(|link| link.credential).is_some_and(|used| used.via == Via::OwnAddress))
        })
        .await?;
    }
    Ok(())
}
