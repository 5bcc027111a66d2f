//! Links that the hub describes wrongly, and Secrets that are in a link's way.

use crate::{
    connect_proxy::give_agents_a_proxy,
    prelude::*,
    reader::{CONTROL_PLANE, ClosedPort, Reader, hub_measures, probing_often, remote_secrets},
};
use mesh_e2e::{pki::Pair, standin::istiod::Gap};
use std::fs;

const LINK_UP: &str = r#"link_up{source="b"}"#;
const A_BY_NAME: &str = "https://api.a.test:6443";
const B_BY_NAME: &str = "https://api.b.test:6443";

/// Runs one scenario on the working link by which `a` reads `b`.
async fn with_link(scenario: impl AsyncFnOnce(&Link) -> Result<()>) -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let _proxy = give_agents_a_proxy(sandbox).await?;
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(&["a", "b"]).await?;
        scenario(&Link { sandbox, mesh: &mesh, reader: Reader::start(sandbox, "a", "b").await? }).await
    };
    probing_often(&["a", "b"]).run(test).await
}

/// It gives a's istiod the ID `b`.
async fn make_secret_by_hand(sandbox: &Sandbox, name: &str) -> Result<()> {
    let secret = json!({
        "metadata": {"name": name, "labels": {labels::ISTIO_MULTICLUSTER: "true"}},
        "data": {"b": encode(fs::read(&sandbox.spoke("b")?.kubeconfig)?)},
    });
    sandbox.spoke("a")?.within(SECRET, CONTROL_PLANE).create(&secret).await.map(drop)
}

#[tokio::test]
async fn a_hand_made_secret_stays_until_the_link_is_proved() -> Result<()> {
    let closed = ClosedPort::new()?;
    let test = async |sandbox: &Sandbox| {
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
        let theirs = link.reader.spoke.within(SECRET, CONTROL_PLANE).get("istio-remote-secret-b").await?;
        assert_eq!(theirs["metadata"]["labels"][labels::ISTIO_MULTICLUSTER], "false");
        let istiod = link.reader.istiod;
        until("one gap", async || check!(istiod.gaps() == [Gap::Lost("b".into())])).await?;
        istiod.synced(&["b"]).await?;
        Ok(())
    };
    probing_often(&["a", "b"]).run(test).await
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
        self.reader.kill_agents().await?;
        let series = format!(r#"link_failures_total{{source="b",cause="{label}"}}"#);
        self.reader.measures(&series, |count| count >= 1.0).await?;
        self.fails(cause, fix).await
    }

    async fn recovers(&self) -> Result<()> {
        self.mesh.says_of("a", "LinksHealthy", "Linked").await?;
        hub_measures(self.sandbox, "links_failing", "a", 0.0).await?;
        self.reader.measures(LINK_UP, |up| up == 1.0).await
    }
}

#[tokio::test]
async fn a_closed_port_is_named_and_cuts_no_link() -> Result<()> {
    let closed = ClosedPort::new()?;
    with_link(async |link| {
        link.annotate(labels::API_SERVER, closed.url.as_str()).await?;
        let fix = format!("annotation {} of ManagedCluster b", labels::API_SERVER);
        link.fails_across_a_restart("refused", "the connection is refused", &fix).await?;
        link.reader.check_flows().await?;
        link.annotate(labels::API_SERVER, link.reader.source.url()).await?;
        link.recovers().await
    })
    .await
}

#[tokio::test]
async fn a_wrong_ca_is_named_and_cuts_no_link() -> Result<()> {
    with_link(async |link| {
        link.annotate(labels::API_SERVER_CA, Pair::root("wrong")?.certificate).await?;
        link.fails_across_a_restart("x509", "(x509)", "api-server-ca").await?;
        link.reader.check_flows().await?;
        link.annotate(labels::API_SERVER_CA, Value::Null).await?;
        link.recovers().await
    })
    .await
}

/// The hub cannot tell, since it is spelt otherwise. With that member's CA too, only the token fails.
#[tokio::test]
async fn another_members_url_is_named_and_cuts_no_link() -> Result<()> {
    with_link(async |link| {
        link.annotate(labels::API_SERVER, A_BY_NAME).await?;
        link.annotate(labels::API_SERVER_CA, link.reader.spoke.ca.as_str()).await?;
        link.fails_across_a_restart("unauthorized", "(401)", "check that the URL is that of b").await?;
        link.reader.check_flows().await?;
        link.annotate(labels::API_SERVER, link.reader.source.url()).await?;
        link.annotate(labels::API_SERVER_CA, Value::Null).await?;
        link.recovers().await
    })
    .await
}

#[tokio::test]
async fn a_dead_token_is_named_and_cuts_no_link() -> Result<()> {
    with_link(async |link| {
        let (secrets, secret) = (link.sandbox.hub.within(SECRET, "b"), link.sandbox.token_secret("b").await?);
        let token = decode(&secret["data"]["token"])?;
        let (claims, signature) = token.rsplit_once('.').context("no JWT")?;
        let dead = format!("{claims}.{}", "A".repeat(signature.len()));
        secrets.patch(name(&secret), json!({"data": {"token": encode(dead)}})).await?;
        let fix = "delete its token's Secret in hub namespace b";
        link.fails_across_a_restart("unauthorized", "(401)", fix).await?;
        link.reader.check_flows().await?;
        secrets.delete(name(&secret)).await?;
        link.recovers().await
    })
    .await
}

/// Nothing new can be read meanwhile, but istiod keeps what it knows.
#[tokio::test]
async fn a_missing_grant_is_named_and_istiod_keeps_what_it_knows() -> Result<()> {
    with_link(async |link| {
        link.sandbox.agents.change("b", |agents| agents.work_agent = false).await;
        let bindings = link.reader.source.within(ROLE_BINDING, CONTROL_PLANE);
        for binding in bindings.names(&link.mesh.selector()).await? {
            bindings.delete(&binding).await?;
        }
        link.fails_across_a_restart("forbidden", "(403)", "see AccessGranted of b").await?;
        link.reader.check_untouched().await?;
        link.sandbox.agents.change("b", |agents| (agents.work_agent, agents.resyncs) = (true, 1)).await;
        link.recovers().await?;
        link.reader.check_flows().await
    })
    .await
}

#[tokio::test]
async fn an_api_server_that_cannot_reach_its_publisher_is_named() -> Result<()> {
    with_link(async |link| {
        link.sandbox.publishers("b")?.block_api_server(true);
        link.fails("its API server gets no answer from its publisher", "serviceType to LoadBalancer").await?;
        link.reader.check_untouched().await?;
        link.sandbox.publishers("b")?.block_api_server(false);
        link.recovers().await
    })
    .await
}

#[tokio::test]
async fn a_source_at_its_own_address_needs_no_api_server_and_a_wrong_address_cuts_no_link() -> Result<()> {
    with_link(async |link| {
        let (source, reader) = (link.reader.source, &link.reader);
        link.mesh.edit(json!({"publisher": {"serviceType": "LoadBalancer"}})).await?;
        assert_has(&link.mesh.says_of("b", "LinksHealthy", "PublisherUnavailable").await?, "has no address");
        reader.check_flows().await?;
        for spoke in &link.sandbox.spokes {
            let status = json!({"loadBalancer": {"ingress": [{"hostname": format!("publisher.{}.test", spoke.name)}]}});
            let services = spoke.within(SERVICE, CONTROL_PLANE);
            until("a load balancer", async || services.patch_status(publisher::NAME, status.clone()).await).await?;
        }
        link.annotate(labels::API_SERVER, Value::Null).await?;
        link.sandbox.publishers("b")?.block_api_server(true);
        reader.uses("the load balancer", |used| used.urls == ["https://publisher.b.test"]).await?;
        let token = link.sandbox.rotate("b").await?;
        reader.uses("the new token", |used| used.token == token).await?;
        link.mesh.steady(2).await?;
        reader.check_flows().await?;

        link.annotate(labels::PUBLISHER_URL, "https://publisher.a.test").await?;
        link.fails("is not its publisher's (x509)", "pass TLS through").await?;
        reader.check_flows().await?;
        let url = link.sandbox.publishers("b")?.url(CONTROL_PLANE).await?;
        link.annotate(labels::PUBLISHER_URL, url.as_str()).await?;
        reader.uses("the user's address", |used| used.urls == [url.as_str()]).await?;

        let secrets = source.within(SECRET, CONTROL_PLANE);
        secrets.patch(publisher::NAME, json!({"data": null})).await?;
        until("the new certificate in use", async || {
            let der = pem::parse(decode(&secrets.get(publisher::NAME).await?["data"]["tls.crt"])?)?.into_contents();
            reader.uses("the new certificate", |used| used.ca == der).await
        })
        .await?;
        link.recovers().await?;
        reader.check_flows().await
    })
    .await
}

#[tokio::test]
async fn a_revocation_ends_over_the_old_url_while_the_new_one_is_wrong() -> Result<()> {
    let closed = ClosedPort::new()?;
    with_link(async |link| {
        link.annotate(labels::API_SERVER, closed.url.as_str()).await?;
        link.fails("the connection is refused", "check the firewall").await?;
        link.mesh.api().annotate("prod", labels::ROTATE_IDENTITIES, "suspected leak").await?;
        let good = [link.reader.source.url()];
        let has_moved = |used: &link::Credential| !used.serial.is_first() && used.urls == good;
        link.reader.uses("the successor at the old URL", has_moved).await?;
        link.mesh.says("Revoked", "Revoked").await?;
        link.reader.kill_agents().await?;
        link.reader.check_flows().await
    })
    .await
}

#[tokio::test]
async fn a_stale_url_is_passed_over_for_a_good_one() -> Result<()> {
    with_link(async |link| {
        let configs = json!([{"url": "https://stale.b.test:6443"}, {"url": B_BY_NAME}]);
        let patch = json!({
            "metadata": {"annotations": {labels::API_SERVER: null}},
            "spec": {"managedClusterClientConfigs": configs},
        });
        link.sandbox.hub.all(CLUSTER).patch("b", patch).await?;
        link.reader.uses("the good URL", |used| used.urls == [B_BY_NAME]).await?;
        link.recovers().await?;
        link.reader.kill_agents().await?;
        link.reader.check_flows().await
    })
    .await
}

#[tokio::test]
async fn another_secret_with_the_id_is_named_and_left_alone() -> Result<()> {
    with_link(async |link| {
        make_secret_by_hand(link.sandbox, "rival").await?;
        link.fails("Secret rival there has its cluster ID", "take that ID out").await?;
        let secrets = link.reader.spoke.within(SECRET, CONTROL_PLANE);
        secrets.get("rival").await.context("it was not left alone")?;
        secrets.delete("rival").await?;
        link.recovers().await?;
        link.reader.istiod.synced(&["b"]).await
    })
    .await
}
