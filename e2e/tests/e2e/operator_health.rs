//! `OperatorInstalled` is true only while the operator runs.

use crate::{
    operator::{HOME, PACKAGE, has, subscribe},
    prelude::*,
};
use mesh_e2e::objects::Objects;

/// Waits until the cluster's condition has this reason and says this, and the mesh is not ready.
async fn is_not_ready(mesh: &Mesh<'_>, reason: &str, part: &str) -> Result<()> {
    until(&format!("{reason} with {part:?}"), async || {
        let message = mesh.says_of("a", "OperatorInstalled", reason).await?;
        ensure!(message.contains(part), "{message}");
        let ready = mesh.condition("Ready").await?;
        check!(ready.reason == reason, "{ready:?}")
    })
    .await
}

async fn set_phase(csvs: &Objects, phase: &str, reason: &str) -> Result<()> {
    let status = json!({"phase": phase, "reason": reason});
    csvs.patch_status(&format!("{PACKAGE}.v1.0.0"), status).await.map(drop)
}

#[tokio::test]
async fn our_own_operator_is_installed_only_while_it_runs() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let spoke = sandbox.spoke("a")?;
        let csvs = spoke.within(CSV, HOME);
        let subscriptions = spoke.within(SUBSCRIPTION, HOME);
        sandbox.agents.start_olm(spoke).await?;
        let mesh = sandbox.mesh(json!({"operator": {"channel": "typo"}})).await?;
        is_not_ready(&mesh, "OperatorFailed", "cannot resolve").await?;
        mesh.edit(json!({"operator": {"channel": "stable"}})).await?;
        mesh.ready().await?;

        set_phase(&csvs, "Failed", "InstallCheckFailed").await?;
        is_not_ready(&mesh, "OperatorFailed", "phase Failed (InstallCheckFailed)").await?;
        set_phase(&csvs, "Replacing", "BeingReplaced").await?;
        is_not_ready(&mesh, "Pending", "phase Replacing").await?;
        set_phase(&csvs, "Succeeded", "InstallSucceeded").await?;
        mesh.ready().await?;

        mesh.edit(json!({"operator": {"channel": "typo"}})).await?;
        is_not_ready(&mesh, "OperatorFailed", "ConstraintsNotSatisfiable").await?;
        mesh.edit(json!({"operator": {"channel": "stable"}})).await?;
        mesh.ready().await?;

        // The unhealthy catalog is somebody else's, so it is not the cause.
        let conditions = json!([
            {"type": "CatalogSourcesUnhealthy", "status": "True", "message": "another catalog"},
            {"type": "InstallPlanFailed", "status": "True", "reason": "InstallComponentFailed"},
        ]);
        subscriptions.patch_status(PACKAGE, json!({"conditions": conditions})).await?;
        is_not_ready(&mesh, "OperatorFailed", "failed (InstallComponentFailed)").await?;
        subscriptions.patch_status(PACKAGE, json!({"conditions": [conditions[0]]})).await?;
        mesh.ready().await?;

        csvs.delete(&format!("{PACKAGE}.v1.0.0")).await?;
        is_not_ready(&mesh, "OperatorFailed", "is gone").await?;
        mesh.delete().await?;
        mesh.leaves_nothing_but_for(&[]).await?;
        has(spoke, [0, 1, 0]).await?;

        a_cut_label_does_not_make_our_old_installation_foreign(sandbox).await
    };
    Options::spokes(&["a"]).run(test).await
}

async fn a_cut_label_does_not_make_our_old_installation_foreign(sandbox: &Sandbox) -> Result<()> {
    let spoke = sandbox.spoke("a")?;
    // OLM cuts the label after `.default`, which is the name of a namespace that exists.
    let package = "p".repeat(55);
    let mesh = sandbox.mesh(json!({"operator": {"name": package, "namespace": "defaulted"}})).await?;
    mesh.ready().await?;
    let crd = spoke.all(CRD).get(&ISTIO.crd_name()).await?;
    assert_eq!(crd["metadata"]["labels"][format!("operators.coreos.com/{package}.default")], "");

    mesh.edit(json!({"operator": {"name": PACKAGE}})).await?;
    let csvs = spoke.within(CSV, "defaulted");
    until("the other package", async || csvs.get(&format!("{PACKAGE}.v1.0.0")).await).await?;
    mesh.ready().await
}

#[tokio::test]
async fn an_existing_operator_is_used_only_while_it_runs_and_can_be_seen() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let spoke = sandbox.spoke("a")?;
        let csvs = spoke.within(CSV, "elsewhere");
        sandbox.agents.start_olm(spoke).await?;
        subscribe(spoke, "elsewhere", PACKAGE, PACKAGE).await?;

        // Only the CRD's label leads to that namespace, and an old agent cannot report it.
        sandbox.agents.change("a", |agent| agent.knows_condition_rules = false).await;
        let mesh = sandbox.mesh(json!({"operator": {}})).await?;
        is_not_ready(&mesh, "OcmTooOld", "OCM 1.0").await?;
        sandbox.agents.change("a", |agent| agent.knows_condition_rules = true).await;
        mesh.says_of("a", "OperatorInstalled", "UsingExisting").await?;

        set_phase(&csvs, "Failed", "InstallCheckFailed").await?;
        is_not_ready(&mesh, "OperatorFailed", "phase Failed").await?;
        set_phase(&csvs, "Pending", "RequirementsNotMet").await?;
        is_not_ready(&mesh, "Pending", "RequirementsNotMet").await?;
        csvs.delete(&format!("{PACKAGE}.v1.0.0")).await?;
        is_not_ready(&mesh, "OperatorFailed", "is gone").await?;

        let typo = json!({"channel": "typo"});
        spoke.within(SUBSCRIPTION, "elsewhere").patch(PACKAGE, json!({"spec": typo})).await?;
        mesh.edit(json!({"operator": typo})).await?;
        is_not_ready(&mesh, "OperatorFailed", "cannot resolve Subscription elsewhere/").await?;
        spoke.all(NAMESPACE).gone(HOME).await
    };
    Options::spokes(&["a"]).run(test).await
}
