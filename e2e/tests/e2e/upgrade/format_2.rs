//! The links of the release before the publisher move to it, and lose nothing on the way.

use super::replay;
use crate::{
    prelude::*,
    reader::{Reader, probing_often},
};
use mesh_api::link::Via;
use mesh_e2e::{objects::code, server::connect};

async fn lists_pods(mesh: &Mesh<'_>, reader: &str, source: &str) -> Result<bool> {
    let request = http::Request::get("/api/v1/pods").body(Vec::new())?;
    let client = connect(mesh.held_by(reader).await?.get(source).context("no token")?).await?;
    match client.request_text(request).await.map_err(anyhow::Error::from) {
        Err(error) if code(&error) == Some(403) => Ok(false),
        answer => answer.map(|_| true),
    }
}

async fn ready_says(mesh: &Mesh<'_>, reason: &str, text: &str) -> Result<()> {
    until(&format!("Ready say {text:?}"), async || {
        let message = mesh.says("Ready", reason).await?;
        check!(message.contains(text), "{message}")
    })
    .await
}

#[tokio::test]
async fn the_old_links_go_on_until_the_publisher_works_and_then_the_wide_role_goes() -> Result<()> {
    probing_often(&["east", "west"])
        .run(async |sandbox| {
            let (mesh, publishers) = (replay::format_2(sandbox).await?, sandbox.publishers("west")?);
            let reader = Reader::start(sandbox, "east", "west").await?;
            assert_eq!(
                sandbox
                    .spoke("east")?
                    .within(SECRET, "istio-system")
                    .names("istio/multiCluster=true")
                    .await?,
                ["multicluster-mesh-remote-west-4ljfl"]
            );
            publishers.hold_down().await;
            sandbox.roll_out().await?;
            until("east's role narrowed", async || check!(!lists_pods(&mesh, "west", "east").await?)).await?;
            ready_says(&mesh, "PublisherAwaited", "no replica of its publisher is available").await?;
            let token = sandbox.rotate("west").await?;
            reader
                .uses("the new token on the old way", |used| {
                    used.token == token && used.via == Via::ApiServer
                })
                .await?;
            reader.check_flows().await?;

            publishers.block_api_server(true);
            publishers.release().await;
            ready_says(
                &mesh,
                "PublisherAwaited",
                "east (its API server gets no answer from its publisher; let the",
            )
            .await?;
            mesh.edit(json!({"share": {"namespaces": ["default"]}})).await?;
            ready_says(&mesh, "ShareNotEnforced", "west").await?;
            assert!(lists_pods(&mesh, "east", "west").await?);
            reader.check_flows().await?;

            publishers.block_api_server(false);
            mesh.says("Ready", "Ready").await?;
            until("west's role narrowed", async || check!(!lists_pods(&mesh, "east", "west").await?)).await?;
            assert_eq!(sandbox.token("west").await?, token);
            reader.check_flows().await?;
            assert_eq!(reader.istiod.denials(), []);
            Ok(())
        })
        .await
}
