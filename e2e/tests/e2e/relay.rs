//! What the relay lets through, and that istiod notices nothing of what happens behind it.

use crate::{
    prelude::*,
    reader::{CONTROL_PLANE, Reader, probing_often},
};
use http::Request;
use kube::Client;
use mesh_e2e::{
    audit,
    objects::Objects,
    pki::Pair,
    proxy::Proxy,
    server::{ApiServer, connect},
};
use std::collections::BTreeSet;

const PRECIOUS: &str = "precious";
/// More than the requests that prove a link, so the proof is over and a pass has followed it.
const PROBES_PAST_A_PROOF: usize = 4;

#[tokio::test]
async fn the_relay_opens_no_secret_and_istiod_never_notices_a_change() -> Result<()> {
    probing_often(&["a", "b"])
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b"]).await?;
            let reader = Reader::start(sandbox, "a", "b").await?;
            reader.istiod.synced(&["b"]).await?;
            let relay = mesh.remote_secrets("a").await?.remove("b").context("no remote secret")?;

            check_reads_no_secret(reader.source, &mesh.held_by("a").await?["b"]).await?;
            relay_wants_its_token(&mesh, &relay).await?;
            relay_refuses_all_but_its_lists(&relay).await?;
            relay_hides_secrets_and_ignores_impersonation(&relay).await?;
            one_replica_writes_and_both_relay(&reader, &relay).await?;
            pods_are_restricted(reader.spoke).await?;
            nothing_is_written_at_rest(sandbox, &reader).await?;

            let report = report_version(&reader).await?;
            tokens_rotate(sandbox, &reader).await?;
            url_and_ca_change(sandbox, &reader).await?;
            replicas_are_replaced(sandbox, &reader).await?;
            assert_eq!(report_version(&reader).await?, report, "the report flapped");

            identities_are_replaced(&mesh, &reader).await?;
            assert_eq!(reader.istiod.denials(), []);
            hub_goes_away(sandbox, &reader).await
        })
        .await
}

/// The status and, for a refusal, the message. Otherwise the body.
async fn ask(client: &Client, request: http::request::Builder) -> Result<(u16, String)> {
    match client.request_text(request.body(Vec::new())?).await {
        Ok(body) => Ok((200, body)),
        Err(kube::Error::Api(status)) => Ok((status.code, status.message)),
        Err(error) => Err(error.into()),
    }
}

/// `kubeconfig` reaches the source past the relay.
pub async fn check_reads_no_secret(source: &ApiServer, kubeconfig: &str) -> Result<()> {
    source.within(SECRET, CONTROL_PLANE).apply(&json!({"metadata": {"name": PRECIOUS}})).await?;
    read_endpoints(kubeconfig, &source.name).await?;
    let client = connect(kubeconfig).await?;
    let namespaced = format!("/api/v1/namespaces/{CONTROL_PLANE}/secrets");
    assert_eq!(ask(&client, Request::get(format!("{namespaced}/{PRECIOUS}"))).await?.0, 403);

    let real = format!("metadata.name%3D{PRECIOUS}");
    for path in ["/api/v1/secrets", &namespaced, "/api/v1/watch/secrets"] {
        for verb in ["watch=false", "watch=true"] {
            for selector in ["", &real, "type%3DOpaque"] {
                let uri = format!("{path}?{verb}&timeoutSeconds=1&fieldSelector={selector}");
                assert_eq!(ask(&client, Request::get(&uri)).await?.0, 403, "{uri}");
            }
        }
    }
    Ok(())
}

async fn relay_wants_its_token(mesh: &Mesh<'_>, relay: &str) -> Result<()> {
    let for_source: Value = serde_json::from_str(&mesh.held_by("a").await?["b"])?;
    for user in [json!({}), json!({"token": "wrong"}), for_source["users"][0]["user"].clone()] {
        let mut config: Value = serde_saphyr::from_str(relay)?;
        config["users"][0]["user"] = user;
        let (code, message) = ask(&connect(&config.to_string()).await?, Request::get("/api/v1/pods")).await?;
        assert_eq!((code, message.as_str()), (401, "link-agent: the relay's token is needed"));
    }
    Ok(())
}

/// The source would refuse most of these too, so the message must be the relay's own.
async fn relay_refuses_all_but_its_lists(relay: &str) -> Result<()> {
    let client = connect(relay).await?;
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        let (code, message) = ask(&client, Request::builder().method(method).uri("/api/v1/pods")).await?;
        assert_eq!((code, message.as_str()), (405, "link-agent: only GET is answered"), "{method}");
    }
    for path in [
        "/version",
        "/apis/apps/v1/deployments",
        "/api/v1/namespaces/default/status",
        "/api/v1/namespaces/default/pods/any/log",
        "/api/v1/namespaces/default/pods/any/exec",
        "/api/v1/namespaces/istio-system/secrets",
        "/api/v1/namespaces/istio-system/secrets/precious",
        "/api/v1/namespaces/kube-system/configmaps",
        "/api/v1/watch/secrets",
        "/api/v1/%73ecrets",
        "/api/v1/pods%2F..%2Fsecrets",
        "/api/v1/pods/../secrets",
        "/api/v1/pods/%2e%2e/secrets",
        "/api/v1/./pods",
        "/api/v1//pods",
        "/../b/api/v1/pods",
    ] {
        let (code, message) = ask(&client, Request::get(path)).await?;
        assert_eq!((code, message.as_str()), (403, "link-agent: this path is not relayed"), "{path}");
    }
    Ok(())
}

async fn relay_hides_secrets_and_ignores_impersonation(relay: &str) -> Result<()> {
    let client = connect(relay).await?;
    for query in [String::new(), format!("fieldSelector=metadata.name%3D{PRECIOUS}")] {
        let plain = || Request::get(format!("/api/v1/secrets?{query}"));
        // The source would answer 403 to these headers, since the identity may impersonate nobody.
        let as_admin =
            plain().header("Impersonate-User", "admin").header("Impersonate-Group", "system:masters");
        for request in [plain(), as_admin] {
            let (code, body) = ask(&client, request).await?;
            assert_eq!(code, 200, "{body}");
            let list: Value = serde_json::from_str(&body)?;
            assert!(list["kind"] == "SecretList" && items(&list["items"]).is_empty(), "{list}");
        }
    }
    Ok(())
}

async fn one_replica_writes_and_both_relay(reader: &Reader<'_>, relay: &str) -> Result<()> {
    let leader = reader.leader().await?;
    let mut writes = reader.kubelet.audit.writes_since(0)?;
    // Each replica gives its own account of its traffic.
    writes.retain(|write| is_the_agents(write) && write.object_ref.name != link::TRAFFIC);
    let writers: BTreeSet<_> = writes.iter().filter_map(audit::Request::credential).collect();
    assert_eq!(writers.len(), 1, "{writes:?}");

    for pod in reader.kubelet.ready_pods(2).await? {
        let mut config: Value = serde_saphyr::from_str(relay)?;
        let server = format!("https://127.0.0.1:{}/clusters/b", pod.port);
        config["clusters"][0]["cluster"]["server"] = server.into();
        let series = r#"relay_requests_total{source="b",code="200"}"#;
        let before = pod.metric(series).await.unwrap_or(0.0);
        read_endpoints(&config.to_string(), "b").await?;
        assert!(pod.metric(series).await? > before);
        let link_up = pod.metric(r#"link_up{source="b"}"#).await.ok();
        assert_eq!(link_up, (pod.name == leader.name).then_some(1.0));
    }
    Ok(())
}

async fn pods_are_restricted(spoke: &ApiServer) -> Result<()> {
    let deployment = spoke.within(DEPLOYMENT, CONTROL_PLANE).get(link::AGENT).await?;
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    spoke.all(NAMESPACE).apply(&json!({"metadata": {"name": "strict", "labels": labels}})).await?;
    spoke.within(SERVICE_ACCOUNT, "strict").apply(&json!({"metadata": {"name": link::AGENT}})).await?;
    let pods = Objects::new(spoke.client.clone(), resource("v1", "Pod"), "strict");
    let dry_run = kube::api::PatchParams::apply("sandbox").dry_run();

    let mut pod = deployment["spec"]["template"].clone();
    pod["metadata"]["name"] = "agent".into();
    until("the pod admitted", async || pods.apply_as(&dry_run, &pod).await).await?;
    pod["spec"]["containers"][0]["securityContext"] = json!({});
    assert_has(&refusal(pods.apply_as(&dry_run, &pod).await), "violates PodSecurity");
    Ok(())
}

fn is_the_agents(request: &audit::Request) -> bool {
    request.service_account() == Some((CONTROL_PLANE, link::AGENT))
}

fn is_a_probe(request: &audit::Request) -> bool {
    request.uri.contains("/proxy/api/v1/namespaces?fieldSelector")
}

/// Waits until the source has been probed this many more times.
async fn probes(sandbox: &Sandbox, count: usize) -> Result<()> {
    let audit = &sandbox.kubelet("b")?.audit;
    let mark = audit.mark()?;
    until("more probes", async || {
        check!(audit.since(mark)?.iter().filter(|request| is_a_probe(request)).count() >= count)
    })
    .await
}

async fn nothing_is_written_at_rest(sandbox: &Sandbox, reader: &Reader<'_>) -> Result<()> {
    let source = &sandbox.kubelet("b")?.audit;
    let traffic = async || reader.spoke.within(CONFIG_MAP, CONTROL_PLANE).get(link::TRAFFIC).await;
    until("an account of istiod's watches", traffic).await?;
    let (mark, source_mark) = (reader.kubelet.audit.mark()?, source.mark()?);
    probes(sandbox, 4).await?;
    // A slow machine only makes the gaps longer than the interval, which is a second here.
    let asked = source.since(source_mark)?.into_iter().filter(is_a_probe);
    // The audit log has a request through the proxy twice, at its start and its end.
    let mut times: Vec<_> = asked.map(|request| request.received).collect();
    times.dedup();
    assert!(times.windows(2).all(|pair| pair[1].duration_since(pair[0]).as_secs() >= 1), "{times:?}");
    let writes = reader.kubelet.audit.writes_since(mark)?;
    check!(writes.is_empty(), "{writes:?}")
}

async fn report_version(reader: &Reader<'_>) -> Result<Value> {
    let mut report = reader.spoke.within(CONFIG_MAP, CONTROL_PLANE).get(link::REPORT).await?;
    Ok(report["metadata"]["resourceVersion"].take())
}

async fn tokens_rotate(sandbox: &Sandbox, reader: &Reader<'_>) -> Result<()> {
    for _ in 0..2 {
        let token = sandbox.rotate("b").await?;
        reader.uses("the new token", |used| used.token == token).await?;
        reader.check_flows().await?;
    }
    Ok(())
}

async fn url_and_ca_change(sandbox: &Sandbox, reader: &Reader<'_>) -> Result<()> {
    let clusters = sandbox.hub.all(CLUSTER);
    let balancer = Proxy::to(reader.source.port).await?;
    for url in [format!("https://127.0.0.1:{}", balancer.port), reader.source.url()] {
        clusters.annotate("b", labels::API_SERVER, url.as_str()).await?;
        reader.uses("the new URL", |used| used.urls == [url.as_str()]).await?;
        reader.check_flows().await?;
    }
    drop(balancer);

    let next = Pair::root("next")?.certificate;
    let der = pem::parse(&next)?.into_contents();
    clusters.annotate("b", labels::API_SERVER_CA, format!("{}{next}", reader.source.ca)).await?;
    reader.uses("the new CA", |used| used.ca.windows(der.len()).any(|part| part == der)).await?;
    reader.check_flows().await
}

async fn replicas_are_replaced(sandbox: &Sandbox, reader: &Reader<'_>) -> Result<()> {
    let image = "mirror.test/multicluster-mesh:2";
    sandbox.hub.all(CLUSTER).annotate("a", labels::AGENT_IMAGE, image).await?;
    until("the new image", async || {
        let pods = reader.kubelet.pods();
        assert!(pods.iter().any(|pod| pod.is_ready()), "the upgrade took both replicas down");
        check!(pods.iter().all(|pod| pod.image() == image))
    })
    .await?;
    let leader = reader.leader().await?;
    reader.check_flows().await?;

    leader.kill();
    reader.leader().await?;
    reader.check_flows().await?;

    reader.kill_agents().await?;
    probes(sandbox, PROBES_PAST_A_PROOF).await?;
    reader.check_flows().await
}

async fn identities_are_replaced(mesh: &Mesh<'_>, reader: &Reader<'_>) -> Result<()> {
    mesh.api().annotate("prod", labels::ROTATE_IDENTITIES, "suspected leak").await?;
    reader.uses("the successor", |used| !used.serial.is_first()).await?;
    mesh.says("Revoked", "Revoked").await?;
    reader.check_flows().await
}

async fn hub_goes_away(sandbox: &Sandbox, reader: &Reader<'_>) -> Result<()> {
    sandbox.hub.kill();
    reader.kill_agents().await?;
    reader.check_flows().await?;
    Reader::start(sandbox, "a", "b").await?.istiod.synced(&["b"]).await?;
    // An API server that is starting refuses rights that it has not loaded yet.
    sandbox.kill_all();
    sandbox.hub.restart().await
}
