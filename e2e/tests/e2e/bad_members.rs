//! One member that lies, lags or is the hub harms no other.

use crate::{prelude::*, reader::hub_measures};

#[tokio::test]
async fn a_missing_agent_or_a_forged_report_counts_against_its_own_cluster() -> Result<()> {
    Options { values: json!({"agent": {"image": ""}}), ..Options::hub_only(ABC) }
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            no_agent_is_sent_without_an_image(sandbox, &mesh).await?;
            forged_reports_blame_only_their_cluster(sandbox, &mesh).await?;

            hub_measures(sandbox, "agent_available", "c", 1.0).await?;
            sandbox.agents.change("c", |agents| agents.link_agent_available = false).await;
            only_c_says(&mesh, "AgentUnavailable").await?;
            hub_measures(sandbox, "agent_available", "c", 0.0).await?;
            hub_measures(sandbox, "agent_available", "a", 1.0).await
        })
        .await
}

async fn no_agent_is_sent_without_an_image(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    mesh.explains("Ready", "AgentImageMissing", "agent.image").await?;
    settle(sandbox).await?;
    let (works, agent) = (sandbox.hub.within(WORK, "a"), mesh.key.name_for("agent"));
    works.gone(&agent).await?;

    sandbox.install(&json!({"logLevel": "trace"})).await?;
    sandbox.roll_out().await?;
    mesh.converged(ABC).await?;
    works.get(&agent).await.map(drop)
}

async fn only_c_says(mesh: &Mesh<'_>, reason: &str) -> Result<()> {
    mesh.says_of("c", "LinksHealthy", reason).await?;
    mesh.says("Ready", reason).await?;
    for other in ["a", "b"] {
        mesh.says_of(other, "LinksHealthy", "Linked").await?;
    }
    check!(mesh.status().await?.ready_clusters.as_deref() == Some("2/3"))
}

async fn forged_reports_blame_only_their_cluster(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let every_slot: Vec<_> = (0..100).collect();
    let long_id = "x".repeat(link::LocalIstio::MAX_TEXT + 1);
    for (report, reason, failing) in [
        (json!("no report"), "InvalidReport", 0.0),
        (json!({"failing": {"x509": every_slot}}), "LinkFailing", 2.0),
        (json!({"padding": "x".repeat(link::MAX_REPORT)}), "InvalidReport", 0.0),
        (json!({"istio": {"clusterId": "a"}}), "ClusterIDConflict", 0.0),
        (json!({"istio": {"clusterId": long_id}}), "InvalidReport", 0.0),
    ] {
        sandbox.agents.change("c", |agents| agents.link_report = Some(report.to_string())).await;
        only_c_says(mesh, reason).await?;
        hub_measures(sandbox, "links_failing", "c", failing).await?;
        hub_measures(sandbox, "links_failing", "a", 0.0).await?;
    }
    assert_eq!(withdrawn(sandbox), [""; 0]);
    sandbox.agents.change("c", |agents| agents.link_report = None).await;
    mesh.converged(ABC).await
}

#[tokio::test]
async fn no_member_keeps_the_others_exposed_and_direct_refuses_the_hub() -> Result<()> {
    let launch =
        Launch::with(&["--leader-elect=false", "--revocation-interval=0s", "--revocation-deadline=2s"]);
    let members = ["a", "b", "hub", "leaver", "stuck"];
    Options { launch, ..Options::hub_only(&members) }
        .run_in_both_modes(async |sandbox| {
            let clusters = sandbox.hub.all(CLUSTER);
            clusters.label("hub", labels::LOCAL_CLUSTER, "true").await?;
            let mesh = sandbox.mesh(json!({})).await?;
            if sandbox.mode == Mode::Direct {
                mesh.explains("Ready", "HubIsSource", "use mode Relayed").await?;
                mesh.reads("hub", &["a", "b", "leaver", "stuck"]).await?;
                mesh.reads("a", &["b", "leaver", "stuck"]).await?;
                clusters.label("hub", labels::LOCAL_CLUSTER, Value::Null).await?;
            }
            mesh.converged(&members).await?;

            sandbox.agents.change("stuck", |agents| agents.work_agent = false).await;
            only_stuck_stays_exposed(sandbox, &mesh, "leaver").await.context("it applies nothing")?;
            sandbox.agents.change("stuck", |agents| agents.work_agent = true).await;
            mesh.converged(&["a", "b", "hub", "stuck"]).await?;

            clusters.label("stuck", labels::RBAC, labels::DISABLED).await?;
            mesh.says_of("stuck", "AccessGranted", "Disabled").await?;
            only_stuck_stays_exposed(sandbox, &mesh, "hub").await.context("its RBAC is the user's")
        })
        .await
}

async fn only_stuck_stays_exposed(sandbox: &Sandbox, mesh: &Mesh<'_>, leaver: &str) -> Result<()> {
    let exposed = [("a", mesh.accounts("a").await?.remove(0)), ("b", mesh.accounts("b").await?.remove(0))];
    sandbox.leave(leaver).await?;
    for (cluster, account) in exposed {
        until("an exposed identity gone", async || sandbox.hub.within(MSA, cluster).gone(&account).await)
            .await?;
    }
    until("only its own revocation pending", async || {
        let message = mesh.says("Revoked", "RevocationPending").await?;
        check!(message.starts_with("1 of ") && message.contains("identity: stuck"), "{message}")
    })
    .await
}
