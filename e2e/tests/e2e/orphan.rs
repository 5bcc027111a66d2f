//! What stays on a cluster: everything under `Orphan`, and a CA that istiod uses.

use crate::{
    prelude::*,
    trust::{trusting, with_issuer},
    withdrawal::event,
};
use mesh_e2e::standin::istiod::Installation;
use std::collections::BTreeMap;

const AB: &[&str] = &["a", "b"];

/// The UID of each remote secret, CA and grant on the spokes. One that was deleted for a moment has another.
pub async fn holdings(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<BTreeMap<String, Value>> {
    let mut all = BTreeMap::new();
    for spoke in &sandbox.spokes {
        let secrets = spoke.within(SECRET, "istio-system");
        let mut objects = secrets.list("istio/multiCluster=true").await?;
        objects.extend(secrets.find("cacerts").await?);
        let grant = if mesh.mode().await? == Mode::Relayed { ROLE_BINDING } else { CLUSTER_ROLE_BINDING };
        objects.extend(spoke.all(grant).list(&mesh.selector()).await?);
        for object in objects.iter().filter(|object| !name(object).ends_with("retiring")) {
            all.insert(format!("{} on {}", name(object), spoke.name), object["metadata"]["uid"].clone());
        }
    }
    Ok(all)
}

pub async fn links_work(mesh: &Mesh<'_>, members: &[&str]) -> Result<()> {
    until("every link working", async || {
        for reader in members {
            let secrets = mesh.remote_secrets(reader).await?;
            ensure!(secrets.len() == members.len() - 1, "{reader} has {:?}", secrets.keys());
            for (source, kubeconfig) in &secrets {
                read_endpoints(kubeconfig, source).await?;
            }
        }
        Ok(())
    })
    .await
}

async fn no_works(sandbox: &Sandbox, cluster: &str) -> Result<()> {
    until("the works gone", async || check!(sandbox.hub.within(WORK, cluster).names("").await?.is_empty()))
        .await
}

#[tokio::test]
async fn orphaned_links_keep_working_and_a_new_mesh_takes_them_up() -> Result<()> {
    Options::spokes(AB)
        .run_in_both_modes(async |sandbox| {
            // It would take a CA that the link agent wrote along with the sealed Secret.
            if sandbox.mode == Mode::Relayed {
                sandbox.spoke("a")?.start_controller_manager()?;
            }
            with_issuer(sandbox).await?;
            let mesh = sandbox.mesh(trusting()).await?;
            mesh.converged(AB).await?;
            let before = holdings(sandbox, &mesh).await?;
            assert_eq!(before.len(), 6);

            sandbox.set_online("b", false).await?;
            mesh.edit(json!({"deletionPolicy": "Orphan"})).await?;
            mesh.delete().await?;
            no_works(sandbox, "a").await?;
            sandbox.roll_out().await?;
            sandbox.set_online("b", true).await?;
            no_works(sandbox, "b").await?;
            links_work(&mesh, AB).await?;
            assert_eq!(holdings(sandbox, &mesh).await?, before);

            let mesh = sandbox.mesh(trusting()).await?;
            mesh.converged(AB).await?;
            links_work(&mesh, AB).await?;
            assert_eq!(holdings(sandbox, &mesh).await?, before);

            sandbox.hub.kubectl(&["-n", "team", "delete", "mcm", "prod", "--cascade=orphan"]).await?;
            for cluster in AB {
                no_works(sandbox, cluster).await?;
            }
            assert_eq!(holdings(sandbox, &mesh).await?, before);

            // The way back to hand-made secrets. The identity stays until the user deletes it.
            read_endpoints(&mesh.held_by("a").await?["b"], "b").await?;
            let a = sandbox.spoke("a")?;
            let b = sandbox.spoke("b")?;
            let kubeconfig = std::fs::read_to_string(&b.kubeconfig)?;
            a.within(DEPLOYMENT, "istio-system").delete(link::AGENT).await?;
            until("the agent stop", async || check!(sandbox.kubelet("a")?.pods().is_empty())).await?;
            let secrets = a.within(SECRET, "istio-system");
            for ours in secrets.names("istio/multiCluster=true").await? {
                secrets.delete(&ours).await?;
            }
            let metadata = json!({"name": "istio-remote-secret-b", "labels": {"istio/multiCluster": "true"}});
            secrets.create(&json!({"metadata": metadata, "data": {"b": encode(&kubeconfig)}})).await?;
            settle(sandbox).await?;
            assert!(mesh.remote_secrets("a").await? == [("b".into(), kubeconfig.clone())].into());
            read_endpoints(&kubeconfig, "b").await
        })
        .await
}

#[tokio::test]
async fn a_leaver_keeps_the_ca_that_its_istiod_uses_and_no_other() -> Result<()> {
    Options::spokes(AB)
        .direct()
        .run(async |sandbox| {
            let root = with_issuer(sandbox).await?;
            let mesh = sandbox.mesh(trusting()).await?;
            mesh.converged(AB).await?;
            let (ca, _) = mesh.ca_on("a", |_| true).await?;
            let self_signed = mesh_e2e::pki::Pair::root("istiod")?;
            for (spoke, root) in [("a", root), ("b", self_signed)] {
                let istio = Installation { roots: Some(root.certificate), ..Installation::fitting(spoke) };
                istio.apply(sandbox.spoke(spoke)?).await?;
            }
            // Without an owner, it would also outlast its ManagedCluster.
            until("cacerts on a without an owner", async || {
                let secret = sandbox.spoke("a")?.within(SECRET, "istio-system").get("cacerts").await?;
                check!(items(&secret["metadata"]["ownerReferences"]).is_empty())
            })
            .await?;

            for cluster in AB {
                sandbox.leave(cluster).await?;
                no_works(sandbox, cluster).await?;
            }
            assert_has(&event(sandbox, "CaLeft", "cluster a keeps").await?, "expires at 20");
            mesh.ca_on("a", |kept| *kept == ca).await?;
            sandbox.spoke("b")?.within(SECRET, "istio-system").gone("cacerts").await
        })
        .await
}
