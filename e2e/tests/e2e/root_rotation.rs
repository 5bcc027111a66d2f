//! A change of root, with a stand-in istiod. `model` tries what can go wrong on the way.

use crate::{
    prelude::*,
    trust::{sign_with, trusting, with_issuer},
};
use jiff::{SignedDuration, Timestamp};
use mesh_api::records::RootPhase;
use mesh_e2e::{
    pki::Pair,
    standin::istiod::{Authority, Roots},
};

const SOAK: SignedDuration = SignedDuration::from_secs(10);
const WAITING: &str = r#"root_rotation_waiting_clusters{mesh_namespace="team",mesh="prod"}"#;

#[tokio::test]
async fn a_root_changes_in_three_phases_and_waits_for_istiod() -> Result<()> {
    Options::spokes(&["a"])
        .run(async |sandbox| {
            let (spoke, old, new) = (sandbox.spoke("a")?, with_issuer(sandbox).await?, Pair::root("new")?);
            let mesh = sandbox.mesh(trusting()).await?;
            let (old_ca, _) = mesh.ca_on("a", |_| true).await?;
            let istiod = Authority::start(spoke, Roots::Fixed).await?;
            let both = format!("{}{}", old.certificate, new.certificate);

            sign_with(sandbox, &new, &new).await?;
            mesh.rotate_root_to(&new).await?;
            mesh.reaches(Some(RootPhase::Adding)).await?;
            until("istiod named", async || {
                let message = mesh.condition("RootRotating").await?.message;
                check!(
                    message.contains("a: its istiod loads the roots once the kubelet has refreshed them"),
                    "{message}"
                )
            })
            .await?;
            settle(sandbox).await?;
            assert_eq!(mesh.status().await?.root_soak.context("no record")?.started, None);
            assert_eq!(sandbox.replica(Controller::Manifestwork)?.metric(WAITING).await?, 1.0);
            assert!(mesh.ca_on("a", |_| true).await? == (old_ca.clone(), both.clone()));

            drop(istiod);
            let restarted = Timestamp::now();
            let _istiod = Authority::start(spoke, Roots::Reloaded).await?;
            let signing = mesh.reaches(Some(RootPhase::Signing)).await?;
            let (new_ca, roots) = mesh.ca_on("a", |ca| *ca != old_ca).await?;
            new_ca.signs_workloads_for(&new.certificate)?;
            assert_eq!(roots, both);

            // The status and the kept Secret carry the rotation, and no process does.
            sandbox.roll_out().await?;
            let dropping = mesh.reaches(Some(RootPhase::Dropping)).await?;
            mesh.publishes("a", &[&new]).await?;
            let ended = mesh.reaches(None).await?;
            for (began, next) in [(restarted, signing), (signing, dropping), (dropping, ended)] {
                assert!(
                    next.as_second() >= (began + SOAK).as_second(),
                    "a phase lasted from {began} to {next}"
                );
            }
            assert!(mesh.ca_on("a", |_| true).await? == (new_ca, new.certificate));
            until("RootRotating gone", async || check!(mesh.condition("RootRotating").await.is_err()))
                .await?;
            mesh.steady(1).await
        })
        .await
}
