//! Istio's helloworld under strict mutual TLS: `v1` on the near cluster, `v2` on the far one, and callers beside `v1`.

use crate::{
    cluster::Cluster,
    fleet::Fleet,
    traffic::{self, Connection, Service, Stream},
};
use anyhow::{Result, ensure};
use mesh_e2e::{
    kinds::{DEPLOYMENT, SERVICE},
    until,
};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "sample";
pub const CALLER: &str = "caller";
pub const FAR_SERVER: &str = "helloworld-v2";
const NEAR_SERVER: &str = "helloworld-v1";
const CURL_IMAGE: &str = "docker.io/curlimages/curl:8.16.0";

/// Returns once a call has crossed.
pub async fn deploy(fleet: &Fleet) -> Result<()> {
    for (member, version) in fleet.members().into_iter().zip(["v1", "v2"]) {
        let metadata = json!({"name": NAMESPACE, "labels": {"istio-injection": "enabled"}});
        member.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await?;
        let strict = json!({"mtls": {"mode": "STRICT"}});
        member.apply(&object("security.istio.io/v1", "PeerAuthentication", "strict", strict)).await?;
        for stream in Stream::of(Service::ALL) {
            member.apply(&service(&stream.name(), stream.service)).await?;
        }
        member.apply(&server(version)).await?;
    }
    for stream in Stream::of(Service::ALL).filter(|stream| stream.connection == Connection::New) {
        let pool = json!({"http": {"maxRequestsPerConnection": 1}});
        let rule = json!({"host": stream.name(), "trafficPolicy": {"connectionPool": pool}});
        fleet.near.apply(&object("networking.istio.io/v1", "DestinationRule", &stream.name(), rule)).await?;
    }
    fleet.near.apply(&caller()).await?;
    reaches_far(fleet, &Stream { service: Service::Remote, connection: Connection::Kept }.name()).await
}

/// A server of its own on the far cluster, with a Service of that name on both.
pub async fn deploy_far_server_in(fleet: &Fleet, namespace: &str) -> Result<()> {
    let moved = |mut object: Value| {
        object["metadata"]["namespace"] = namespace.into();
        object
    };
    for member in fleet.members() {
        let metadata = json!({"name": namespace, "labels": {"istio-injection": "enabled"}});
        member.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await?;
        member.apply(&moved(service(FAR_SERVER, Service::Remote))).await?;
    }
    fleet.far.apply(&moved(server("v2"))).await
}

/// Gives the workloads certificates that last a minute, or Istio's usual ones. A change restarts them.
pub async fn use_short_certificates(fleet: &Fleet, are_short: bool) -> Result<()> {
    let config = are_short.then_some("proxyMetadata: {SECRET_TTL: 60s}");
    let patch =
        json!({"spec": {"template": {"metadata": {"annotations": {"proxy.istio.io/config": config}}}}});
    let workloads = [(&fleet.far, FAR_SERVER), (&fleet.near, NEAR_SERVER), (&fleet.near, CALLER)];
    for (member, name) in workloads {
        member.within(DEPLOYMENT, NAMESPACE).patch(name, patch.clone()).await?;
    }
    for (member, name) in workloads {
        member.rolled_out(NAMESPACE, name).await?;
    }
    Ok(())
}

/// Calls go on over known endpoints when discovery is dead. A Service that is new shows that it is alive.
pub async fn discovers_far(fleet: &Fleet) -> Result<()> {
    let name = format!("probe-{}", fastrand::u32(..));
    for member in fleet.members() {
        member.apply(&service(&name, Service::Remote)).await?;
    }
    reaches_far(fleet, &name).await?;
    for member in fleet.members() {
        member.within(SERVICE, NAMESPACE).delete(&name).await?;
    }
    Ok(())
}

pub async fn reaches_far(fleet: &Fleet, service: &str) -> Result<()> {
    until(&format!("the far cluster answer for {service}"), async || {
        let answer = hello(&fleet.near, service).await?;
        ensure!(answer.contains("version: v2"), "{answer}");
        Ok(())
    })
    .await
}

pub async fn hello(near: &Cluster, service: &str) -> Result<String> {
    let (pod, url) = (traffic::caller_pod(near).await?, format!("{service}:5000/hello"));
    let container = Stream { service: Service::Local, connection: Connection::Kept }.name();
    near.kubectl(&["-n", NAMESPACE, "exec", &pod, "-c", &container, "--", "curl", "-sS", "-m", "5", &url])
        .await
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": NAMESPACE, "name": name}, "spec": spec})
}

fn service(name: &str, backends: Service) -> Value {
    let selector = match backends {
        Service::Local => json!({"app": "helloworld", "version": "v1"}),
        Service::Remote => json!({"app": "helloworld", "version": "v2"}),
        Service::Shared => json!({"app": "helloworld"}),
    };
    object("v1", "Service", name, json!({"selector": selector, "ports": [{"name": "http", "port": 5000}]}))
}

fn deployment(name: &str, labels: Value, pod: Value) -> Value {
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    object("apps/v1", "Deployment", name, spec)
}

fn server(version: &str) -> Value {
    let container = json!({
        "name": "helloworld",
        "image": format!("registry.istio.io/release/examples-helloworld-{version}:1.0"),
        "ports": [{"containerPort": 5000}],
        "readinessProbe": {"httpGet": {"path": "/health", "port": 5000}, "periodSeconds": 2, "failureThreshold": 10},
    });
    let labels = json!({"app": "helloworld", "version": version});
    deployment(&format!("helloworld-{version}"), labels, json!({"containers": [container]}))
}

fn caller() -> Value {
    let container =
        |stream: Stream| json!({"name": stream.name(), "image": CURL_IMAGE, "command": stream.command()});
    let containers: Vec<_> = Stream::of(Service::ALL).map(container).collect();
    deployment(
        CALLER,
        json!({"app": CALLER}),
        json!({"terminationGracePeriodSeconds": 1, "containers": containers}),
    )
}
