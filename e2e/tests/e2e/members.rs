//! What takes three link agents: a majority to differ from, two witnesses, and a mesh that outlasts a leaver.

use crate::{
    prelude::*,
    reader::{ClosedPort, Reader, probing_often},
    relay::check_reads_no_secret,
    revocation::FIRST,
};
use mesh_e2e::{
    links::{group_in, kubeconfig_of},
    mesh::unauthorized,
    pki::Pair,
    standin::istiod::Installation,
};

#[tokio::test]
async fn an_istio_that_differs_is_reported_and_a_leaver_keeps_nothing() -> Result<()> {
    probing_often(ABC)
        .run(async |sandbox| {
            let root = Pair::root("root")?.certificate;
            let fitting = |cluster| Installation {
                roots: Some(root.clone()),
                network: "flat".into(),
                ..Installation::fitting(cluster)
            };
            for cluster in ABC {
                sandbox.hub.all(CLUSTER).label(cluster, labels::ISTIO_NETWORK, "flat").await?;
                fitting(cluster).apply(sandbox.spoke(cluster)?).await?;
            }
            let mesh = sandbox.mesh(json!({})).await?;
            all_are_linked(&mesh, ABC).await?;
            each_difference_is_reported(sandbox, &mesh, &fitting("a")).await?;
            a_source_that_nobody_reaches_is_named_once(sandbox, &mesh).await?;
            leaver_keeps_nothing(sandbox, &mesh).await
        })
        .await
}

pub async fn all_are_linked(mesh: &Mesh<'_>, clusters: &[&str]) -> Result<()> {
    for cluster in clusters {
        mesh.says_of(cluster, "LinksHealthy", "Linked").await?;
    }
    Ok(())
}

async fn each_difference_is_reported(
    sandbox: &Sandbox,
    mesh: &Mesh<'_>,
    fitting: &Installation,
) -> Result<()> {
    let with_id = |id: &str| Installation { cluster_id: id.into(), ..fitting.clone() };
    let other_domain = Installation { trust_domain: "other.test".into(), ..fitting.clone() };
    let other_root = Installation { roots: Some(Pair::root("other")?.certificate), ..fitting.clone() };
    for (istio, reason, part, is_fault) in [
        (with_id("Kubernetes"), "IstioMismatch", r#"the cluster ID "Kubernetes""#, false),
        (with_id("b"), "ClusterIDConflict", "the cluster ID of b", true),
        (other_domain, "TrustDomainMismatch", r#"the trust domain "other.test""#, true),
        (other_root, "RootMismatch", "another root than most members", true),
    ] {
        istio.apply(sandbox.spoke("a")?).await?;
        mesh.explains_of("a", "LinksHealthy", reason, part).await?;
        all_are_linked(mesh, &["b", "c"]).await?;
        if is_fault {
            mesh.says("Ready", reason).await?;
        } else {
            mesh.ready().await?;
        }
        fitting.apply(sandbox.spoke("a")?).await?;
        all_are_linked(mesh, ABC).await?;
    }
    Ok(())
}

async fn a_source_that_nobody_reaches_is_named_once(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let (clusters, closed) = (sandbox.hub.all(CLUSTER), ClosedPort::new()?);
    clusters.annotate("c", labels::API_SERVER, closed.url.as_str()).await?;
    let message = mesh.says_of("c", "LinksHealthy", "SourceUnreachable").await?;
    assert_has(&message, "none of its 2 readers can use it: the connection is refused");
    all_are_linked(mesh, &["a", "b"]).await?;
    clusters.annotate("c", labels::API_SERVER, sandbox.spoke("c")?.url()).await?;
    mesh.converged(ABC).await
}

/// A kubeconfig with the token that the reader's work holds, whether or not that is applied.
async fn sent_to(mesh: &Mesh<'_>, reader: &str, source: &str) -> Result<String> {
    let work = mesh.works(reader, link::LINKS).await?.pop().context("no work")?;
    let key = mesh.sealing_key(reader).await?;
    let link = group_in(&work["spec"]["workload"]["manifests"][0], key.as_ref()).links.remove(source);
    kubeconfig_of(&link.and_then(|link| link.credential).context("no token")?, &mesh.control_plane)
}

async fn leaver_keeps_nothing(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let (a, leaver) = (sandbox.spoke("a")?, sandbox.spoke("c")?);
    // The garbage collector is what removes the Secrets that the agent made.
    leaver.start_controller_manager()?;
    let copies = mesh.held_by("c").await?;
    let reader = Reader::start(sandbox, "b", "a").await?;

    // With a barrier, a's successor would wait for b.
    sandbox.agents.change("b", |agents| agents.work_agent = false).await;
    sandbox.leave("c").await?;
    let successor = until("a's successor sent", async || {
        let sent = sent_to(mesh, "b", "a").await?;
        ensure!(sent != copies["a"], "it is the old token");
        Ok(sent)
    })
    .await?;
    assert_eq!(mesh.accounts("a").await?[0], FIRST);
    check_reads_no_secret(a, &copies["a"]).await.context("the retiring identity")?;
    check_reads_no_secret(a, &successor).await.context("the successor")?;
    reader.check_flows().await?;

    sandbox.agents.change("b", |agents| agents.work_agent = true).await;
    mesh.converged(&["a", "b"]).await?;
    for source in ["a", "b"] {
        unauthorized(&copies[source], source).await?;
    }
    reader.istiod.synced(&["a"]).await?;
    until("the leaver clean", async || {
        let ours = format!("{}={}", labels::MANAGED_BY, labels::PRODUCT);
        for kind in [SECRET, CONFIG_MAP, DEPLOYMENT, SERVICE, SERVICE_ACCOUNT, ROLE, ROLE_BINDING] {
            let left = leaver.all(kind).names(&ours).await?;
            ensure!(left.is_empty(), "it has the {} {left:?}", kind.name);
        }
        check!(sandbox.kubelet("c")?.pods().is_empty(), "its agent runs")
    })
    .await
}
