//! What a source shows its peers, to whom, and that they never miss a change.

use crate::{
    prelude::*,
    reader::{CONTROL_PLANE, Reader, probing_often},
};
use http_body_util::BodyExt;
use mesh_api::link::{COLLECTIONS, Scope};
use mesh_e2e::{
    crds,
    mesh::read,
    objects::code,
    server::{ApiServer, kubeconfig},
    standin::istiod::Connection,
};

const MARKER: &str = "do-not-leak";
const PODS: &str = "/api/v1/pods";
const JSON: &str = "application/json";

fn path_of(collection: &link::Collection) -> String {
    collection
        .path(collection.versions[0], (collection.scope == Scope::ControlPlane).then_some(CONTROL_PLANE))
}

/// The CRDs keep every field, so each object has more than its real schema would allow.
async fn plant_markers(source: &ApiServer) -> Result<()> {
    for kind in COLLECTIONS.iter().filter(|kind| kind.optional) {
        let mut crd = crds::without_schema(kind);
        crd["metadata"]["annotations"]["note"] = MARKER.into();
        source.all(CRD).apply(&crd).await?;
    }
    let mut objects: Vec<Value> = serde_saphyr::from_str(include_str!("../markers.yaml"))?;
    for object in &mut objects {
        let annotations = &mut object["metadata"]["annotations"];
        annotations["note"] = MARKER.into();
        annotations["kubectl.kubernetes.io/last-applied-configuration"] = MARKER.into();
        object["metadata"]["finalizers"] = json!([format!("example.com/{MARKER}")]);
    }
    source.apply_all(&objects.into()).await
}

#[tokio::test]
async fn a_peer_gets_only_what_istiod_uses_and_nothing_from_the_api_server() -> Result<()> {
    Options::spokes(&["a", "b"])
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b"]).await?;
            plant_markers(sandbox.spoke("b")?).await?;
            let (relay, held) = (&mesh.remote_secrets("a").await?["b"], &mesh.held_by("a").await?["b"]);
            let (at_api_server, as_admin) =
                (Connection::new(held).await?, std::fs::read_to_string(&sandbox.spoke("b")?.kubeconfig)?);
            for collection in COLLECTIONS {
                let path = path_of(collection);
                assert_has(&read(&as_admin, &path).await?, MARKER);
                let expected = match collection.resource {
                    "secrets" => r#""items":[]"#,
                    "configmaps" => r#"{\"trustDomain\":\"example.org\"}"#,
                    "customresourcedefinitions" => "serviceimports.multicluster.x-k8s.io",
                    _ => "planted",
                };
                let list = until("the planted object", async || {
                    let list = read(relay, &path).await?;
                    ensure!(list.contains(expected), "{list}");
                    Ok(list)
                });
                let list = list.await?;
                assert!(!list.contains(MARKER), "{list}");
                if collection.resource == "pods" {
                    let events = read(held, &format!("{path}?watch=true&timeoutSeconds=1")).await?;
                    assert!(events.contains("10.1.2.3") && !events.contains(MARKER), "{events}");
                }
                let one = format!("{}/planted", collection.path(collection.versions[0], Some("planted")));
                for uri in [format!("{path}?watch=true"), path, one] {
                    assert_eq!(at_api_server.get(&uri, JSON).await?.status(), 403, "{uri}");
                }
            }
            Ok(())
        })
        .await
}

/// At the publishers' own address, and through the service proxy as an admin, whom that lets pass.
async fn both_ways(sandbox: &Sandbox, token: &str) -> Result<[Connection; 2]> {
    let source = sandbox.spoke("b")?;
    let secret = source.within(SECRET, CONTROL_PLANE).get(publisher::NAME).await?;
    let port = sandbox.publishers("b")?.port(CONTROL_PLANE).await?;
    let mut own: Value = kubeconfig(port, &decode(&secret["data"]["tls.crt"])?, "none").parse()?;
    own["clusters"][0]["cluster"]["tls-server-name"] = publisher::NAME.into();
    let mut proxied: Value = std::fs::read_to_string(&source.kubeconfig)?.parse()?;
    proxied["clusters"][0]["cluster"]["server"] =
        (source.url() + &publisher::proxy_path(CONTROL_PLANE)).into();
    let connect =
        async |config: Value| anyhow::Ok(Connection::new(&config.to_string()).await?.showing(token));
    Ok([connect(own).await?, connect(proxied).await?])
}

#[tokio::test]
async fn a_stranger_gets_nothing_and_a_revocation_ends_open_watches() -> Result<()> {
    Options::spokes(&["a", "b"])
        .run(async |sandbox| {
            sandbox.publishers("b")?.extra_args.lock().push("--sign-of-life=2s".into());
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b"]).await?;
            let (source, token, reader) =
                (sandbox.spoke("b")?, sandbox.token("b").await?, Reader::start(sandbox, "a", "b").await?);
            let answers = async |token: &str, uri: &str, expected: u16| {
                until(&format!("a {expected} on both ways"), async || {
                    for connection in both_ways(sandbox, token).await? {
                        let status = connection.get(uri, JSON).await?.status();
                        assert!(expected == 200 || !status.is_success(), "a stranger was served");
                        ensure!(status == expected, "{status}");
                    }
                    Ok(())
                })
                .await
            };
            answers("", PODS, 401).await?;
            answers("forged", PODS, 401).await?;
            answers(&source.token_for(CONTROL_PLANE, link::AGENT, 600).await?, PODS, 403).await?;
            answers(&token, PODS, 200).await?;
            answers(&token, &format!("{PODS}?limit={}", "1".repeat(9000)), 414).await?;

            let mut watches = Vec::new();
            for connection in both_ways(sandbox, &token).await? {
                let watch = connection.get(&format!("{PODS}?watch=true"), JSON).await?;
                assert_eq!(watch.status(), 200);
                watches.push(watch);
            }
            flood_is_rationed(sandbox).await?;
            reader.check_flows().await?;

            mesh.api().annotate("prod", labels::ROTATE_IDENTITIES, "suspected leak").await?;
            mesh.says("Revoked", "Revoked").await?;
            for (watch, way) in watches.into_iter().zip(["its own address", "the service proxy"]) {
                tokio::time::timeout(std::time::Duration::from_secs(150), watch.collect())
                    .await?
                    .context(way)?;
            }
            until("the old token refused", async || {
                for connection in both_ways(sandbox, &token).await? {
                    ensure!(connection.get(PODS, JSON).await?.status() == 401);
                }
                Ok(())
            })
            .await?;
            reader.check_flows().await
        })
        .await
}

async fn flood_is_rationed(sandbox: &Sandbox) -> Result<()> {
    let audit = &sandbox.publishers("b")?.audit;
    let (mark, began) = (audit.mark()?, std::time::Instant::now());
    let [own, _] = both_ways(sandbox, "").await?;
    let mut rationed = 0;
    for attempt in 0..100 {
        // Each refusal closes its connection, which the next request may still meet.
        let answer = own.clone().showing(&format!("forged-{attempt}")).get(PODS, JSON).await;
        rationed += usize::from(answer.is_ok_and(|answer| answer.status() == 429));
    }
    let reviews =
        audit.since(mark)?.iter().filter(|request| request.object_ref.resource == "tokenreviews").count();
    let allowed = 2 * 5 * (began.elapsed().as_secs() + 2);
    check!(rationed > 0 && reviews as u64 <= allowed, "{reviews} reviews, and {rationed} refusals")
}

async fn add_slice(source: &ApiServer, namespace: &str, name: &str) -> Result<()> {
    source.add_namespace(namespace).await?;
    let slice = json!({"metadata": {"name": name}, "addressType": "IPv4", "endpoints": []});
    source.within(ENDPOINT_SLICE, namespace).create(&slice).await.map(drop)
}

async fn knows_exactly(reader: &Reader<'_>, slices: &[&str]) -> Result<()> {
    until(&format!("istiod know exactly {slices:?}"), async || {
        let known = reader.istiod.peers().get("b").context("no peer")?.endpoint_slices();
        check!(known.iter().eq(slices), "{known:?}")
    })
    .await
}

#[tokio::test]
async fn other_namespaces_are_invisible_once_the_withdrawal_has_waited() -> Result<()> {
    let mut options = Options::spokes(&["a", "b"]);
    options.values["withdrawalDelay"] = "1h".into();
    options
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({"share": {"namespaces": ["default", "shop"]}})).await?;
            mesh.converged(&["a", "b"]).await?;
            let reader = Reader::start(sandbox, "a", "b").await?;
            add_slice(reader.source, "bank", "vault").await?;
            add_slice(reader.source, "shop", "web").await?;
            knows_exactly(&reader, &["default/on-b", "shop/web"]).await?;
            until("only the shared namespaces", async || {
                let namespaces = &reader.istiod.peers()["b"].objects["/api/v1/namespaces"];
                check!(namespaces.iter().eq(["default", CONTROL_PLANE, "shop"]), "{namespaces:?}")
            })
            .await?;

            mesh.edit(json!({"share": {"namespaces": ["bank", "default"]}})).await?;
            knows_exactly(&reader, &["bank/vault", "default/on-b", "shop/web"]).await?;
            let id = mesh.withdrawing("Delayed").await?;
            assert_has(&mesh.condition("Withdrawing").await?.message, "spec.share no longer lists shop");
            mesh.confirm(&id).await?;
            knows_exactly(&reader, &["bank/vault", "default/on-b"]).await?;

            let direct = mesh.edit(json!({"security": {"discovery": {"mode": "Direct"}}})).await;
            assert!(direct.as_ref().is_err_and(|error| code(error) == Some(422)));
            assert_has(&refusal(direct), "mode Direct cannot enforce share");
            reader.check_untouched().await
        })
        .await
}

#[tokio::test]
async fn istiod_forgets_a_source_that_was_rebuilt_under_its_name() -> Result<()> {
    probing_often(&["a", "b", "c"])
        .run(async |sandbox| {
            sandbox.leave("c").await?;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b"]).await?;
            let (reader, rebuilt) = (Reader::start(sandbox, "a", "b").await?, sandbox.spoke("c")?);
            sandbox.agents.move_to("b", rebuilt.clone()).await;
            sandbox.hub.all(CLUSTER).annotate("b", labels::API_SERVER, rebuilt.url()).await?;
            knows_exactly(&reader, &["default/on-c"]).await?;
            add_slice(rebuilt, "default", "later").await?;
            knows_exactly(&reader, &["default/later", "default/on-c"]).await
        })
        .await
}

#[tokio::test]
async fn istiod_follows_a_source_whose_etcd_was_restored() -> Result<()> {
    // An API server that is starting refuses rights that it has not loaded yet.
    Options { has_own_servers: true, expects_forbidden: true, ..probing_often(&["a", "b"]) }
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(&["a", "b"]).await?;
            let reader = Reader::start(sandbox, "a", "b").await?;
            reader.source.etcd.back_up()?;
            for change in 0..300 {
                reader.source.all(NAMESPACE).label("default", "change", change.to_string()).await?;
            }
            add_slice(reader.source, "default", "undone").await?;
            knows_exactly(&reader, &["default/on-b", "default/undone"]).await?;

            reader.source.roll_back().await?;
            add_slice(reader.source, "default", "later").await?;
            knows_exactly(&reader, &["default/later", "default/on-b"]).await?;
            // The source's own link agent watches too.
            let token = sandbox.rotate("a").await?;
            Reader::start(sandbox, "b", "a").await?.uses("the new token", |used| used.token == token).await
        })
        .await
}
