//! One istiod goes through a change of root with no restart, and one with Istio's defaults holds the next up.

use crate::volume::mount_cacerts;
use anyhow::{Context, Result, ensure};
use mesh_api::records::RootPhase;
use mesh_e2e::real_istiod::Istiod;
use mesh_e2e::{
    Sandbox, check,
    mesh::Mesh,
    pki::Pair,
    trust::{sign_with, trusting, with_issuer},
    until,
};
use std::path::Path;

pub async fn show(sandbox: &Sandbox, program: &Path, spoke: &str) -> Result<()> {
    let (first, second, third) = (with_issuer(sandbox).await?, Pair::root("second")?, Pair::root("third")?);
    let mesh = sandbox.mesh(trusting()).await?;
    mesh.ca_on(spoke, |_| true).await?;
    let _volume = mount_cacerts(sandbox, spoke).await?;

    let istiod = Istiod::start(sandbox, program, spoke, &[("ISTIO_MULTIROOT_MESH", "true")]).await?;
    mesh.publishes(spoke, &[&first]).await?;
    sign_with(sandbox, &second, &second).await?;
    mesh.rotate_root_to(&second).await?;
    for (phase, roots, signer, other) in [
        (RootPhase::Adding, &[&first, &second][..], &first, &second),
        (RootPhase::Signing, &[&first, &second], &second, &first),
        (RootPhase::Dropping, &[&second], &second, &first),
    ] {
        mesh.reaches(Some(phase)).await?;
        mesh.publishes(spoke, roots).await?;
        until("istiod sign under the phase's root", async || istiod.check_signs_under(signer).await).await?;
        ensure!(
            istiod.check_signs_under(other).await.is_err(),
            "istiod's certificate verifies under both roots"
        );
        let signer = if *signer == first { "old" } else { "new" };
        println!(
            "{:<26}roots published: {}; istiod signs under the {signer} one",
            format!("The phase {phase:?}"),
            roots.len()
        );
    }
    mesh.reaches(None).await?;
    println!("The root changed with no restart of istiod");
    drop(istiod);

    let istiod = Istiod::start(sandbox, program, spoke, &[]).await?;
    sign_with(sandbox, &third, &third).await?;
    mesh.rotate_root_to(&third).await?;
    until("istiod refuse the roots", async || check!(istiod.has_logged("Multi root is disabled"))).await?;
    println!("Without ISTIO_MULTIROOT_MESH: {}", is_held(&mesh).await?);
    mesh.publishes(spoke, &[&second]).await?;
    drop(istiod);

    let istiod = Istiod::start(sandbox, program, spoke, &[]).await?;
    mesh.reaches(Some(RootPhase::Signing)).await?;
    until("istiod sign under the third root", async || istiod.check_signs_under(&third).await).await?;
    println!("After a restart of that istiod, the rotation went on to Signing");
    Ok(())
}

/// Waits until the mesh waits for istiod, with no soak begun, and returns what it says.
async fn is_held(mesh: &Mesh<'_>) -> Result<String> {
    until("the phase held", async || {
        let message = mesh.condition("RootRotating").await?.message;
        ensure!(message.contains("its istiod loads the roots"), "{message}");
        ensure!(mesh.status().await?.root_soak.context("no record")?.started.is_none(), "the soak has begun");
        Ok(message)
    })
    .await
}
