//! Links that the hub describes wrongly, and Secrets that are in a link's way.

use crate::{
    prelude::*,
    reader::{CONTROL_PLANE, ClosedPort, Reader, SHORT_LEASE, hub_measures, probing_often, remote_secrets},
};
use mesh_e2e::{
    pki::Pair,
    standin::istiod::{Gap, Installation},
};
use std::{collections::HashMap, fs};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

const LINK_UP: &str = r#"link_up{source="b"}"#;
const A_BY_NAME: &str = "https://api.a.test:6443";
const B_BY_NAME: &str = "https://api.b.test:6443";

#[tokio::test]
async fn no_mistake_on_the_hub_cuts_a_link_and_each_is_named() -> Result<()> {
    let mut options = probing_often(&["a", "b"]);
    options.agent_args.push(SHORT_LEASE.into());
    options
        .run(async |sandbox| {
            let _proxy = give_agents_a_proxy(sandbox).await?;
            let closed = ClosedPort::new()?;
            let mesh = hand_made_secret_stays_until_the_link_is_proved(sandbox, &closed).await?;
            let link = Link { sandbox, mesh: &mesh, reader: Reader::start(sandbox, "a", "b").await? };
            link.closed_port(&closed).await?;
            link.wrong_ca().await?;
            link.another_members_url().await?;
            link.dead_token().await?;
            link.missing_grant().await?;
            link.wrong_url_during_a_revocation(&closed).await?;
            link.stale_url_before_a_good_one().await?;
            link.another_secret_with_the_id().await?;
            link.egress_policy_on_istiod().await
        })
        .await
}

/// A CONNECT proxy, by which `api.<spoke>.test` leads to that spoke. It refuses every other name.
async fn give_agents_a_proxy(sandbox: &Sandbox) -> Result<JoinSet<()>> {
    let spokes = sandbox.spokes.iter();
    let ports: HashMap<_, _> =
        spokes.map(|spoke| (format!("api.{}.test:6443", spoke.name), spoke.port)).collect();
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

/// It gives a's istiod the ID `b`.
async fn make_secret_by_hand(sandbox: &Sandbox, name: &str) -> Result<()> {
    let secret = json!({
        "metadata": {"name": name, "labels": {labels::ISTIO_MULTICLUSTER: "true"}},
        "data": {"b": encode(fs::read(&sandbox.spoke("b")?.kubeconfig)?)},
    });
    sandbox.spoke("a")?.within(SECRET, CONTROL_PLANE).create(&secret).await.map(drop)
}

async fn hand_made_secret_stays_until_the_link_is_proved<'a>(
    sandbox: &'a Sandbox,
    closed: &ClosedPort,
) -> Result<Mesh<'a>> {
    sandbox.spoke("a")?.add_namespace(CONTROL_PLANE).await?;
    make_secret_by_hand(sandbox, "istio-remote-secret-b").await?;
    let reader = Reader::start(sandbox, "a", "b").await?;
    sandbox.hub.all(CLUSTER).annotate("b", labels::API_SERVER, closed.url.as_str()).await?;
    let mesh = sandbox.mesh(json!({})).await?;
    let link = Link { sandbox, mesh: &mesh, reader };
    link.fails_across_a_restart("refused", "the connection is refused", "check the firewall").await?;
    link.reader.check_flows().await?;

    link.annotate(labels::API_SERVER, link.reader.source.url()).await?;
    mesh.converged(&["a", "b"]).await?;
    let names: Vec<_> = remote_secrets(link.reader.spoke).await?.into_keys().collect();
    assert!(matches!(&names[..], [only] if only.starts_with("multicluster-mesh-remote-b-")), "{names:?}");
    let istiod = link.reader.istiod;
    until("one gap", async || check!(istiod.gaps() == [Gap::Lost("b".into())])).await?;
    istiod.synced(&["b"]).await?;
    Ok(mesh)
}

/// The one by which a reads b.
struct Link<'a> {
    sandbox: &'a Sandbox,
    mesh: &'a Mesh<'a>,
    reader: Reader<'a>,
}

impl Link<'_> {
    async fn annotate(&self, key: &str, value: impl Into<Value>) -> Result<()> {
        self.sandbox.hub.all(CLUSTER).annotate("b", key, value).await.map(drop)
    }

    async fn fails(&self, cause: &str, fix: &str) -> Result<()> {
        until(&format!("the link fail with {cause:?}"), async || {
            let message = self.mesh.says_of("a", "LinksHealthy", "LinkFailing").await?;
            let parts = ["its link to b fails", cause, fix];
            check!(parts.iter().all(|part| message.contains(part)), "{message}")
        })
        .await?;
        assert_has(&self.mesh.says("Ready", "LinkFailing").await?, "its link to b fails");
        hub_measures(self.sandbox, "links_failing", "a", 1.0).await?;
        self.reader.measures(LINK_UP, |up| up == 0.0).await
    }

    /// `label` is the cause as the agent's metrics have it.
    async fn fails_across_a_restart(&self, label: &str, cause: &str, fix: &str) -> Result<()> {
        self.fails(cause, fix).await?;
        self.reader.kubelet.kill_all();
        let series = format!(r#"link_failures_total{{source="b",cause="{label}"}}"#);
        self.reader.measures(&series, |count| count >= 1.0).await?;
        self.fails(cause, fix).await
    }

    async fn recovers(&self) -> Result<()> {
        self.mesh.says_of("a", "LinksHealthy", "Linked").await?;
        hub_measures(self.sandbox, "links_failing", "a", 0.0).await?;
        self.reader.measures(LINK_UP, |up| up == 1.0).await
    }

    async fn closed_port(&self, closed: &ClosedPort) -> Result<()> {
        self.annotate(labels::API_SERVER, closed.url.as_str()).await?;
        let fix = format!("annotation {} of ManagedCluster b", labels::API_SERVER);
        self.fails_across_a_restart("refused", "the connection is refused", &fix).await?;
        self.reader.check_flows().await?;
        self.annotate(labels::API_SERVER, self.reader.source.url()).await?;
        self.recovers().await
    }

    async fn wrong_ca(&self) -> Result<()> {
        self.annotate(labels::API_SERVER_CA, Pair::root("wrong")?.certificate).await?;
        self.fails_across_a_restart("x509", "(x509)", "api-server-ca").await?;
        self.reader.check_flows().await?;
        self.annotate(labels::API_SERVER_CA, Value::Null).await?;
        self.recovers().await
    }

    /// The hub cannot tell, since it is spelt otherwise. With that member's CA too, only the token fails.
    async fn another_members_url(&self) -> Result<()> {
        self.annotate(labels::API_SERVER, A_BY_NAME).await?;
        self.annotate(labels::API_SERVER_CA, self.reader.spoke.ca.as_str()).await?;
        self.fails_across_a_restart("unauthorized", "(401)", "check that the URL is that of b").await?;
        self.reader.check_flows().await?;
        self.annotate(labels::API_SERVER, self.reader.source.url()).await?;
        self.annotate(labels::API_SERVER_CA, Value::Null).await?;
        self.recovers().await
    }

    async fn dead_token(&self) -> Result<()> {
        let (secrets, secret) = (self.sandbox.hub.within(SECRET, "b"), self.sandbox.token_secret("b").await?);
        let token = decode(&secret["data"]["token"])?;
        let (claims, signature) = token.rsplit_once('.').context("no JWT")?;
        let dead = format!("{claims}.{}", "A".repeat(signature.len()));
        secrets.patch(name(&secret), json!({"data": {"token": encode(dead)}})).await?;
        let fix = "delete its token's Secret in hub namespace b";
        self.fails_across_a_restart("unauthorized", "(401)", fix).await?;
        self.reader.check_flows().await?;
        secrets.delete(name(&secret)).await?;
        self.recovers().await
    }

    /// Nothing new can be read meanwhile, but istiod keeps what it knows.
    async fn missing_grant(&self) -> Result<()> {
        self.sandbox.agents.change("b", |agents| agents.work_agent = false).await;
        let bindings = self.reader.source.all(CLUSTER_ROLE_BINDING);
        for binding in bindings.names(&self.mesh.selector()).await? {
            bindings.delete(&binding).await?;
        }
        self.fails_across_a_restart("forbidden", "(403)", "see AccessGranted of b").await?;
        self.reader.check_untouched().await?;
        self.sandbox.agents.change("b", |agents| (agents.work_agent, agents.resyncs) = (true, 1)).await;
        self.recovers().await?;
        self.reader.check_flows().await
    }

    async fn wrong_url_during_a_revocation(&self, closed: &ClosedPort) -> Result<()> {
        self.annotate(labels::API_SERVER, closed.url.as_str()).await?;
        self.fails("the connection is refused", "check the firewall").await?;
        self.mesh.api().annotate("prod", labels::ROTATE_IDENTITIES, "suspected leak").await?;
        let good = [self.reader.source.url()];
        let has_moved = |used: &link::Credential| !used.serial.is_first() && used.urls == good;
        self.reader.uses("the successor at the old URL", has_moved).await?;
        self.mesh.says("Revoked", "Revoked").await?;
        self.reader.kubelet.kill_all();
        self.reader.check_flows().await
    }

    async fn stale_url_before_a_good_one(&self) -> Result<()> {
        let configs = json!([{"url": "https://stale.b.test:6443"}, {"url": B_BY_NAME}]);
        let patch = json!({
            "metadata": {"annotations": {labels::API_SERVER: null}},
            "spec": {"managedClusterClientConfigs": configs},
        });
        self.sandbox.hub.all(CLUSTER).patch("b", patch).await?;
        self.reader.uses("the good URL", |used| used.urls == [B_BY_NAME]).await?;
        self.recovers().await?;
        self.reader.kubelet.kill_all();
        self.reader.check_flows().await
    }

    async fn egress_policy_on_istiod(&self) -> Result<()> {
        Installation::fitting("a").apply(self.reader.spoke).await?;
        let policies = self.reader.spoke.within(NETWORK_POLICY, CONTROL_PLANE);
        let spec =
            json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 6443}]}]});
        policies.create(&json!({"metadata": {"name": "strict"}, "spec": spec})).await?;
        self.fails("a NetworkPolicy keeps its istiod from the link agent", "egress to port 8443").await?;
        policies.patch("strict", json!({"spec": {"egress": [{"ports": [{"port": 8443}]}]}})).await?;
        hub_measures(self.sandbox, "links_failing", "a", 0.0).await
    }

    async fn another_secret_with_the_id(&self) -> Result<()> {
        make_secret_by_hand(self.sandbox, "rival").await?;
        self.fails("Secret rival there has its cluster ID", "take that ID out").await?;
        let secrets = self.reader.spoke.within(SECRET, CONTROL_PLANE);
        secrets.get("rival").await.context("it was not left alone")?;
        secrets.delete("rival").await?;
        self.recovers().await?;
        self.reader.istiod.synced(&["b"]).await
    }
}
