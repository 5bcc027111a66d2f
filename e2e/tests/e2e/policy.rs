//! The chart's admission policy. Every other test shows that the controllers can work under it.

use crate::prelude::*;
use Controller::{Manifestwork, Msa, Rbac, Secret};
use kube::api::PatchParams;
use mesh_api::names::MeshKey;
use mesh_e2e::{
    crds,
    objects::Objects,
    server::{connect, kubeconfig},
};

const FOREIGN: &str = "neither our managed-by label nor this controller's field manager";

async fn as_account(
    sandbox: &Sandbox,
    controller: Controller,
    kind: Kind,
    namespace: &str,
) -> Result<Objects> {
    let hub = &sandbox.hub;
    let token = hub.token_for(OUR_NAMESPACE, &controller.manager(), 600).await?;
    Ok(Objects::new(connect(&kubeconfig(hub.port, &hub.ca, &token)).await?, kind.resource(), namespace))
}

fn unlabelled(kind: Kind, name: &str) -> Value {
    let mut object = json!({"metadata": {"name": name}});
    match kind.name {
        "ManifestWork" => {
            let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "any"}});
            object["spec"] = json!({"workload": {"manifests": [manifest]}});
        }
        "ManagedServiceAccount" => object["spec"] = json!({"rotation": {"validity": "1h"}}),
        "Certificate" => object["spec"] = json!({"secretName": name, "issuerRef": {"name": "root"}}),
        _ => object["data"] = json!({"key": encode("value")}),
    }
    object
}

fn labelled(kind: Kind, name: &str) -> Value {
    let mut object = unlabelled(kind, name);
    object["metadata"]["labels"] = json!({labels::MANAGED_BY: labels::PRODUCT});
    object
}

#[tokio::test]
async fn the_controllers_accounts_write_only_our_objects() -> Result<()> {
    Options::default()
        .run(async |sandbox| {
            sandbox.kill_all();
            let hub = &sandbox.hub;
            crds::install(hub, &[CERTIFICATE]).await?;
            hub.add_namespace("team").await?;
            let mesh = MeshKey::new("team", "prod");
            let ca = mesh.name_for_cluster(&"a".into(), "ca");

            let system = hub.within(SECRET, "kube-system");
            let in_system = as_account(sandbox, Secret, SECRET, "kube-system").await?;
            until("the policy in force", async || {
                system.apply(&unlabelled(SECRET, "theirs")).await?;
                let error = in_system.delete("theirs").await.err().context("it was deleted")?;
                check!(error.to_string().contains(FOREIGN), "{error}")
            })
            .await?;

            for (controller, kind, namespace, name) in [
                (Msa, MSA, "team", mesh.reader_name()),
                (Rbac, WORK, "team", mesh.name_for("rbac")),
                (Manifestwork, WORK, "team", mesh.name_for("agent")),
                (Manifestwork, CONFIG_MAP, OUR_NAMESPACE, mesh.name_for("roster")),
                (Secret, SECRET, OUR_NAMESPACE, mesh.name_for("root")),
                (Secret, CERTIFICATE, "team", ca.clone()),
            ] {
                println!("{controller} and a {}", kind.name);
                let admin = hub.within(kind, namespace);
                let account = as_account(sandbox, controller, kind, namespace).await?;
                let manager = PatchParams::apply(&controller.manager()).force();
                let (ours, theirs) = (labelled(kind, &name), unlabelled(kind, &name));
                assert_has(&refusal(account.create(&theirs).await), "must have our managed-by label");

                admin.create(&theirs).await?;
                assert_has(&refusal(account.delete(&name).await), FOREIGN);
                assert_has(
                    &refusal(account.label(&name, labels::MANAGED_BY, labels::PRODUCT).await),
                    FOREIGN,
                );
                assert_has(&refusal(account.apply_as(&manager, &ours).await), FOREIGN);
                admin.delete(&name).await?;

                // A restored object has our labels, and not our manager.
                admin.create(&ours).await?;
                account.apply_as(&manager, &ours).await?;
                // An edited one has our manager, and not our labels.
                admin.label(&name, labels::MANAGED_BY, Value::Null).await?;
                account.apply_as(&manager, &ours).await?;
                account.delete(&name).await?;
                account.apply_as(&manager, &ours).await?;
            }

            let in_team = as_account(sandbox, Secret, SECRET, "team").await?;
            for name in [&ca, "lookalike"] {
                hub.within(SECRET, "team").create(&labelled(SECRET, name)).await?;
            }
            in_team.delete(&ca).await?;
            assert_has(&refusal(in_team.delete("lookalike").await), "only the Secret of a cluster's CA");

            let certificates = as_account(sandbox, Secret, CERTIFICATE, "kube-system").await?;
            for name in [&ca, "theirs"] {
                let mut certificate = labelled(CERTIFICATE, name);
                certificate["spec"]["secretName"] = "theirs".into();
                assert_has(&refusal(certificates.create(&certificate).await), "must both have the name");
            }

            let accounts = as_account(sandbox, Msa, MSA, "team").await?;
            accounts.create(&labelled(MSA, &format!("{}-2", mesh.reader_name()))).await?;
            assert_has(&refusal(accounts.create(&labelled(MSA, "theirs")).await), "a mesh's reader");

            let mut token = labelled(SECRET, "token");
            token["type"] = "kubernetes.io/service-account-token".into();
            token["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": Rbac.manager()});
            let staged = as_account(sandbox, Secret, SECRET, OUR_NAMESPACE).await?;
            assert_has(&refusal(staged.create(&token).await), "a ServiceAccount's token");

            sandbox.install(&json!({"admissionPolicy": {"enabled": false}})).await?;
            until("the policy gone", async || in_system.delete("theirs").await).await
        })
        .await
}
