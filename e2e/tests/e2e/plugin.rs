//! `kubectl mesh` against a real hub, as its admin and as a mesh's author.

use crate::prelude::*;
use mesh_api::ocm::msa::ADDON_NAME;
use mesh_e2e::{server::kubeconfig, tools::binary};
use std::{path::PathBuf, process::Stdio};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::Command,
    task::JoinSet,
};

const ABCD: &[&str] = &["a", "b", "c", "d"];

struct User(PathBuf);

impl User {
    /// The hub audits the ServiceAccounts of the controllers' namespace, so that is where the users' are.
    /// Each gets its token from an exec plugin.
    async fn new(sandbox: &Sandbox, name: &str, grant: &str, proxy: Option<u16>) -> Result<Self> {
        let hub = &sandbox.hub;
        hub.kubectl(&["-n", OUR_NAMESPACE, "create", "serviceaccount", name]).await?;
        let grant = format!("create {grant} {name} --serviceaccount {OUR_NAMESPACE}:{name}");
        hub.kubectl(&grant.split(' ').collect::<Vec<_>>()).await?;
        let version = "client.authentication.k8s.io/v1";
        let status = json!({"token": hub.token_for(OUR_NAMESPACE, name, 3600).await?});
        let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        let credential = sandbox.dir.write(&format!("{name}.credential"), credential.to_string())?;
        let exec = json!({"apiVersion": version, "command": "cat", "args": [credential], "interactiveMode": "Never"});
        let mut config: Value = kubeconfig(hub.port, &hub.ca, "").parse()?;
        config["users"][0]["user"] = json!({"exec": exec});
        config["contexts"][0]["context"]["namespace"] = "team".into();
        config["clusters"][0]["cluster"]["proxy-url"] =
            proxy.map(|port| format!("http://127.0.0.1:{port}")).into();
        let user = Self(sandbox.dir.write(&format!("{name}.kubeconfig"), config.to_string())?);
        until("the user's rights", async || user.run("links prod", 0).await).await?;
        Ok(user)
    }

    fn command(&self, args: &str) -> Result<Command> {
        let mut command = Command::new(binary("kubectl-mesh")?);
        command.env_clear().env("PATH", std::env::var("PATH")?).kill_on_drop(true);
        command.arg("--kubeconfig").arg(&self.0).args(args.split(' '));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }

    /// Returns standard output and then standard error, if the exit status is the expected one.
    async fn feed(&self, args: &str, input: &str, code: i32) -> Result<String> {
        let mut child = self.command(args)?.spawn()?;
        child.stdin.take().context("no stdin")?.write_all(input.as_bytes()).await?;
        let output = child.wait_with_output().await?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(output.status.code() == Some(code), "`{args}` ended with {}: {text}", output.status);
        ensure!(!text.contains('\u{1b}'), "`{args}` coloured a pipe");
        println!("$ {args}\n{text:.2000}");
        Ok(text)
    }

    async fn run(&self, args: &str, code: i32) -> Result<String> {
        self.feed(args, "", code).await
    }

    async fn says(&self, args: &str, code: i32, parts: &[&str]) -> Result<()> {
        until(&format!("`{args}` say {parts:?}"), async || {
            let text = self.run(args, code).await?;
            check!(parts.iter().all(|part| text.contains(part)), "{text}")
        })
        .await
    }

    async fn preview(&self, spec: &Value, code: i32) -> Result<Value> {
        let mut preview: Value =
            self.feed("preview -f - -o json", &file("prod", spec), code).await?.parse()?;
        Ok(preview["meshes"][0].take())
    }
}

/// As Windows saves it, with no namespace.
fn file(name: &str, spec: &Value) -> String {
    let head = "apiVersion: mesh.open-cluster-management.io/v1alpha1\r\nkind: MultiClusterMesh";
    let secret = "apiVersion: v1\r\nkind: Secret\r\nmetadata: {name: key}";
    format!("\u{feff}{secret}\r\n---\r\n{head}\r\nmetadata: {{name: {name}}}\r\nspec: {spec}\r\n")
}

/// An HTTP proxy that tunnels to the hub, whatever it is asked for.
pub async fn proxy(listener: TcpListener, hub: u16) -> Result<()> {
    let mut tunnels = JoinSet::new();
    loop {
        let mut client = BufReader::new(listener.accept().await?.0);
        tunnels.spawn(async move {
            let mut head = String::new();
            while client.read_line(&mut head).await? > 2 {}
            ensure!(head.starts_with("CONNECT "), "{head}");
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            Ok(copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", hub)).await?).await?)
        });
    }
}

#[tokio::test]
async fn every_command_works_for_an_admin_and_an_author_and_reads_no_credential() -> Result<()> {
    let mut options = Options { expects_forbidden: true, ..Options::hub_only(ABCD) };
    options.launch = Launch::with(&["--revocation-interval=0s"]);
    options.values["withdrawalDelay"] = "1h".into();
    options
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({"confirmBulkWithdrawal": true})).await?;
            mesh.converged(ABCD).await?;
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let (port, mut tasks) = (listener.local_addr()?.port(), JoinSet::new());
            tasks.spawn(proxy(listener, sandbox.hub.port));
            let admin =
                User::new(sandbox, "admin", "clusterrolebinding --clusterrole cluster-admin", None).await?;
            let grant = "rolebinding -n team --clusterrole multicluster-mesh-editor";
            let author = User::new(sandbox, "author", grant, Some(port)).await?;

            looks(&admin, &author).await?;
            drains(sandbox, &mesh, &admin, &author).await?;
            previews_and_confirms(sandbox, &mesh, &admin, &author).await?;
            finds_faults(sandbox, &admin, &author).await?;
            previews_and_accepts_a_root(&mesh, &admin, &author).await?;
            sees_a_dead_controller(sandbox, &admin, &author, &mesh).await?;

            let mut requests = sandbox.audit.since(0)?;
            requests.retain(|request| matches!(request.service_account(), Some((_, "admin" | "author"))));
            let kinds: Vec<_> = requests.into_iter().map(|request| request.object_ref.resource).collect();
            assert!(kinds.iter().any(|kind| kind == "meshmembers"));
            assert!(!kinds.iter().any(|kind| kind == "secrets" || kind == "manifestworks"));

            tasks.shutdown().await;
            author.says("status prod", 2, &["cannot reach the hub"]).await
        })
        .await
}

#[tokio::test]
async fn a_viewer_previews_a_folder_and_an_admin_a_clusters_labels() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let edge = json!({"clusterSelector": {"matchLabels": {"kind": "edge"}}, "share": {"namespaces": []}});
        let mesh = sandbox.mesh(json!({"overrides": [edge]})).await?;
        mesh.says("Ready", "EmptyOverride").await?;
        let admin =
            User::new(sandbox, "admin", "clusterrolebinding --clusterrole cluster-admin", None).await?;
        let grant = "rolebinding -n team --clusterrole multicluster-mesh-viewer";
        let viewer = User::new(sandbox, "viewer", grant, None).await?;

        let stored = mesh.api().get("prod").await?["spec"].take();
        let folder = sandbox.dir.write("previewed", "")?.with_extension("d");
        std::fs::create_dir_all(folder.join("inner"))?;
        std::fs::write(folder.join("kustomization.yaml"), "resources: [inner]")?;
        for (key, value, code, said) in [
            ("suspend", json!(false), 0, "would not change"),
            (
                "publisher",
                json!({"serviceType": "LoadBalancer"}),
                0,
                "publisher's Service at once on a, b, c, d",
            ),
            ("share", json!({"namespaces": ["shop"]}), 1, "Withdraws namespaces of 4 clusters"),
            ("shaer", json!({}), 2, "spec.shaer"),
        ] {
            let mut spec = stored.clone();
            spec[key] = value;
            std::fs::write(folder.join("inner/mesh.yml"), file("prod", &spec))?;
            for user in [&admin, &viewer] {
                user.says(&format!("preview -R -f {} --fail-on=withdrawal", folder.display()), code, &[said])
                    .await?;
            }
        }

        let metadata = json!({"name": "a", "labels": {"kind": "edge", labels::CLUSTER_SET: "fleet"}});
        let spec = json!({"hubAcceptsClient": true});
        let cluster = json!({"apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster", "metadata": metadata, "spec": spec});
        let said = admin.feed("preview -f - --fail-on=withdrawal", &cluster.to_string(), 1).await?;
        assert_has(&said, "Withdraws 3 links");
        assert_has(&viewer.feed("preview -f -", &cluster.to_string(), 2).await?, "may not list");
        previews_without_a_list(sandbox).await?;
        previews_a_set_and_its_binding(sandbox, &admin).await
    };
    Options { expects_forbidden: true, ..Options::hub_only(ABCD) }.run(test).await
}

/// These rights are all that `kubectl apply` needs to change a mesh.
async fn previews_without_a_list(sandbox: &Sandbox) -> Result<()> {
    let role = "-n team create role applier --verb get,patch --resource multiclustermeshes";
    sandbox.hub.kubectl(&role.split(' ').collect::<Vec<_>>()).await?;
    let applier = User::new(sandbox, "applier", "rolebinding -n team --role applier", None).await?;
    let typo =
        file("prod", &json!({"clusterSet": "fleet", "clusterSelector": {"matchLabels": {"evn": "prod"}}}));
    assert_has(&applier.feed("preview -f - --fail-on=withdrawal", &typo, 1).await?, "would change");
    Ok(())
}

async fn previews_a_set_and_its_binding(sandbox: &Sandbox, admin: &User) -> Result<()> {
    let version = "cluster.open-cluster-management.io/v1beta2";
    let binding = json!({"apiVersion": version, "kind": "ManagedClusterSetBinding", "metadata": {"name": "fleet"}, "spec": {"clusterSet": "fleet"}});
    admin.feed("preview -f -", &binding.to_string(), 0).await?;

    // The file lacks the annotation, and applying it would leave that in place.
    let trusted = format!("{}=true", labels::TRUST_LABELS);
    sandbox.hub.kubectl(&["annotate", "managedclusterset", "fleet", &trusted]).await?;
    let by_labels = json!({"selectorType": "LabelSelector", "labelSelector": {"matchLabels": {labels::CLUSTER_SET: "fleet"}}});
    let set = json!({"apiVersion": version, "kind": "ManagedClusterSet", "metadata": {"name": "fleet"}, "spec": {"clusterSelector": by_labels}});
    admin.feed("preview -f -", &set.to_string(), 0).await.map(drop)
}

async fn looks(admin: &User, author: &User) -> Result<()> {
    admin.says("status prod --wait", 0, &["is ready: 4 of 4", "Running: 4 controllers"]).await?;
    author.says("status prod", 0, &["is ready: 4 of 4", "may not list Leases"]).await?;
    admin.says("status -A", 0, &["Mesh team/prod"]).await?;
    author.says("status", 0, &["Mesh team/prod"]).await?;
    author.says("status nope", 2, &["there is no mesh team/nope"]).await?;
    author.says("status prod -n default", 2, &["may not read"]).await?;
    author.says("status prod --context nope", 2, &["nope"]).await?;
    author.says("completion bash", 0, &["accept-root"]).await?;
    for user in [admin, author] {
        user.says("links prod", 0, &["12 working, 0 failing"]).await?;
        user.says("links prod a -o dot", 0, &["\"a\" -> \"b\";"]).await?;
        let checks: Value = user.run("check -o json", 0).await?.parse()?;
        assert_eq!(checks["checks"][0]["result"], "ok");
    }
    // The reader of its output is gone before it writes.
    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let output = author.command("status prod --watch")?.stdout(writer).spawn()?.wait_with_output().await?;
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    Ok(())
}

async fn drains(sandbox: &Sandbox, mesh: &Mesh<'_>, admin: &User, author: &User) -> Result<()> {
    author.says("drain a --yes", 2, &["ask a hub admin"]).await?;
    admin.says("drain a", 2, &["Withdraws 3 links", "pass --yes"]).await?;
    admin.says("undrain a", 0, &["is not labelled"]).await?;
    admin.run("drain a --yes", 0).await?;
    mesh.withdrawing("Delayed").await?;
    admin.run("confirm prod --yes", 0).await?;
    author.says("status prod", 0, &["Drained: a"]).await?;
    let series = r#"cluster_drained{mesh_namespace="team",mesh="prod",managed_cluster="a"}"#;
    let controller = sandbox.replica(Controller::Manifestwork)?;
    until("the drain measured", async || check!(controller.metric(series).await? == 1.0)).await?;
    assert_has(&admin.run("undrain a --yes", 0).await?, "Adds 3 links");
    mesh.converged(ABCD).await
}

async fn previews_and_confirms(
    sandbox: &Sandbox,
    mesh: &Mesh<'_>,
    admin: &User,
    author: &User,
) -> Result<()> {
    let mut spec = json!({"clusterSet": "fleet", "rollout": {"minReady": "0s"}});
    for user in [admin, author] {
        assert_eq!(user.preview(&spec, 0).await?["fields"], json!([]));
        let typo = file("prod", &json!({"clusterSet": "fleet", "suspnd": true}));
        assert_has(&user.feed("preview -f -", &typo, 2).await?, "failed: unknown field \"spec.suspnd\"");
    }
    assert_has(&admin.feed("preview -f -", &file("rival", &spec), 1).await?, "NamespaceConflict");
    assert_has(&author.feed("preview -f -", &file("rival", &spec), 1).await?, "would be created");
    mesh.api().gone("rival").await?;

    for cluster in ["a", "b"] {
        sandbox.hub.all(CLUSTER).label(cluster, "env", "prod").await?;
    }
    spec["clusterSelector"] = json!({"matchLabels": {"env": "prod"}});
    assert_eq!(author.preview(&spec, 1).await?["effect"], Value::Null);
    let effect = admin.preview(&spec, 1).await?["effect"].take();
    assert_eq!(mesh.api().get("prod").await?["spec"]["clusterSelector"], Value::Null);
    mesh.edit(spec).await?;
    let id = mesh.withdrawing("NeedsConfirmation").await?;
    let withdrawal = mesh.status().await?.withdrawal.context("no withdrawal")?;
    let leaving: Vec<_> = items(&effect["withdrawals"]).iter().map(|one| &one["cluster"]).collect();
    assert_eq!(
        json!([effect["held"], effect["withdrawn"], leaving]),
        json!([true, withdrawal.amount, withdrawal.clusters])
    );

    author.says("status prod", 0, &["Withdrawing (NeedsConfirmation)"]).await?;
    author.says("confirm prod", 2, &["2 clusters, 10 links", "pass --yes"]).await?;
    author.run(&format!("confirm prod --yes --id {id}"), 0).await?;
    mesh.converged(&["a", "b"]).await?;

    let before = mesh.accounts("a").await?;
    assert_eq!(author.run("revoke prod --yes -o json", 0).await?.parse::<Value>()?["written"], true);
    until("a new identity", async || check!(!mesh.accounts("a").await?.contains(&before[0]))).await?;
    mesh.converged(&["a", "b"]).await
}

async fn finds_faults(sandbox: &Sandbox, admin: &User, author: &User) -> Result<()> {
    let mut watch = author.command("status prod --watch")?.spawn()?;
    let mut lines = BufReader::new(watch.stdout.take().context("no stdout")?).lines();
    assert_has(&lines.next_line().await?.unwrap_or_default(), "Mesh team/prod");

    sandbox.hub.within(ADDON, "a").delete(ADDON_NAME).await?;
    sandbox.hub.all(CLUSTER).annotate("b", labels::API_SERVER, "http://b").await?;
    for user in [admin, author] {
        let causes =
            ["AddonMissing on 1 cluster: a", "clusteradm addon enable", "InvalidAnnotation on 1 cluster: b"];
        user.says("status prod", 1, &causes).await?;
        user.says("check", 1, &["--clusters a", "must start with https://"]).await?;
    }
    author.says("status prod --wait --timeout 1s", 1, &["0/2 clusters ready", "Not ready after"]).await?;
    let watched = async {
        while !lines.next_line().await?.context("the watch ended")?.contains("AddonMissing") {}
        anyhow::Ok(())
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), watched).await??;

    let repair = async {
        sandbox.enable_addon("a", mesh_e2e::fleet::ADDON_NAMESPACE).await?;
        sandbox.hub.all(CLUSTER).annotate("b", labels::API_SERVER, Value::Null).await
    };
    futures::try_join!(author.run("status prod --wait --timeout 2m", 0), repair).map(drop)
}

async fn previews_and_accepts_a_root(mesh: &Mesh<'_>, admin: &User, author: &User) -> Result<()> {
    let mut spec = mesh.api().get("prod").await?["spec"].take();
    spec["security"]["trust"]["certManager"] = json!({"issuerRef": {"name": "root"}});
    let preview = admin.preview(&spec, 1).await?;
    assert_eq!(preview["effect"]["added"]["cas"], 2);
    assert_has(&preview["effect"]["consequences"].to_string(), "has no Issuer/root");
    assert_eq!(author.preview(&spec, 1).await?["effect"]["added"], preview["effect"]["added"]);

    mesh.edit(spec).await?;
    admin.says("check", 1, &["has no Issuer/root"]).await?;
    let root = "ab".repeat(32);
    author.run(&format!("accept-root {root} --yes"), 0).await?;
    assert_has(text(&mesh.api().get("prod").await?["metadata"]["annotations"][labels::ACCEPT_ROOT]), &root);
    Ok(())
}

async fn sees_a_dead_controller(
    sandbox: &Sandbox,
    admin: &User,
    author: &User,
    mesh: &Mesh<'_>,
) -> Result<()> {
    sandbox.kill(Controller::Manifestwork);
    let long_ago = json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}});
    sandbox.hub.within(LEASE, OUR_NAMESPACE).patch(&Controller::Manifestwork.manager(), long_ago).await?;
    admin.says("status prod", 1, &["out of date: manifestwork-controller"]).await?;
    mesh.edit(json!({"deletionPolicy": "Orphan"})).await?;
    author.says("status prod", 1, &["The status is stale", "manifestwork-controller"]).await
}
