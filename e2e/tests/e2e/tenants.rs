//! Who may have a mesh where, and what a cluster can do to others.

use crate::prelude::*;

#[tokio::test]
async fn the_binding_is_the_gate_and_a_running_mesh_is_not_evicted() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            sandbox.hub.add_namespace("early").await?;
            let older = sandbox.mesh_named("early", "prod", json!({})).await?;
            let command = "clusteradm clusterset bind fleet --namespace early";
            assert_has(&older.says("Ready", "ClusterSetNotBound").await?, command);
            let running = sandbox.mesh(json!({})).await?;
            running.converged(ABC).await?;

            sandbox.bind("early", "fleet").await?;
            assert_has(&older.says("Ready", "NamespaceConflict").await?, "team/prod");
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            older.leaves_nothing_but_for(&[]).await?;
            assert_eq!(withdrawn(sandbox), [""; 0]);

            sandbox.hub.within(BINDING, "team").delete("fleet").await?;
            running.leaves_nothing_but_for(&[]).await?;
            older.converged(ABC).await
        })
        .await
}

#[tokio::test]
async fn a_set_that_clusters_can_label_themselves_into_needs_consent() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let selector =
                json!({"selectorType": "LabelSelector", "labelSelector": {"matchLabels": {"env": "prod"}}});
            sandbox
                .hub
                .all(SET)
                .apply(&json!({"metadata": {"name": "open"}, "spec": {"clusterSelector": selector}}))
                .await?;
            sandbox.bind("team", "open").await?;
            for cluster in ["a", "b"] {
                sandbox.hub.all(CLUSTER).label(cluster, "env", "prod").await?;
            }
            let mesh = sandbox.mesh(json!({"clusterSet": "open"})).await?;
            mesh.explains("Ready", "ClusterSetNotExclusive", labels::TRUST_LABELS).await?;
            mesh.leaves_nothing_but_for(&[]).await?;
            sandbox.hub.all(SET).annotate("open", labels::TRUST_LABELS, "true").await?;
            mesh.converged(&["a", "b"]).await
        })
        .await
}

#[tokio::test]
async fn meshes_never_share_an_identity_and_long_names_work() -> Result<()> {
    let long = "x".repeat(63);
    let clusters = ["a", long.as_str()];
    Options::hub_only(&clusters)
        .run(async |sandbox| {
            let mut meshes = Vec::new();
            for (index, (namespace, name)) in
                [(&*"n".repeat(63), &*long), ("pay-eu", "prod"), ("pay", "eu-prod")].into_iter().enumerate()
            {
                sandbox.bind(namespace, "fleet").await?;
                let spec = json!({"controlPlane": {"namespace": format!("{}{index}", "i".repeat(62))}});
                meshes.push(sandbox.mesh_named(namespace, name, spec).await?);
                if index < 2 {
                    meshes[index].converged(&clusters).await?;
                }
            }
            assert_has(&meshes[2].says("Ready", "NameConflict").await?, "pay-eu/prod");
            meshes[2].leaves_nothing_but_for(&[]).await?;
            meshes[1].delete().await?;
            meshes[2].converged(&clusters).await
        })
        .await
}

#[tokio::test]
async fn what_a_cluster_writes_in_its_hub_namespace_affects_nobody_else() -> Result<()> {
    Options::hub_only(&["a", "b", "c", "rogue"]).run(async |sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        let all = ["a", "b", "c", "rogue"];
        mesh.converged(&all).await?;
        let before = mesh.held_by("b").await?;

        let mut forged = mesh.staged("a", "remote-secret").await?;
        forged["metadata"] = json!({"name": name(&forged), "labels": forged["metadata"]["labels"], "annotations": forged["metadata"]["annotations"]});
        forged["metadata"]["labels"][labels::MSA_TOKEN] = "true".into();
        forged["data"] = json!({"a": encode("forged"), "token": encode("forged")});
        let secrets = sandbox.hub.within(SECRET, "rogue");
        let forged = secrets.create(&forged).await?;
        let account = mesh.accounts("rogue").await?.remove(0);
        secrets.label(&account, labels::CLUSTER_NAME, "a").await?;
        sandbox.hub.within(MSA, "rogue").patch_status(&account, json!({"tokenSecretRef": {"name": name(&forged)}})).await?;
        let (works, work) = (sandbox.hub.within(WORK, "rogue"), mesh.first_token_work().await?);
        works.patch(&work, json!({"metadata": {"labels": {labels::CLUSTER_NAME: "b", labels::MESH_NAME: "other"}}})).await?;

        until("its work relabelled", async || check!(works.get(&work).await?["metadata"]["labels"][labels::CLUSTER_NAME] == "rogue")).await?;
        sandbox.roll_out().await?;
        settle(sandbox).await?;
        mesh.converged(&all).await?;
        assert!(mesh.held_by("b").await? == before);
        assert_eq!(secrets.get(name(&forged)).await?, forged);
        assert_eq!(withdrawn(sandbox), [""; 0]);
        Ok(())
    })
    .await
}

/// The leak check that ends every test does the looking. Only in `Direct` has a work a credential to quote.
#[tokio::test]
async fn a_refusal_that_quotes_a_credential_is_not_repeated() -> Result<()> {
    Options::hub_only(ABC).direct().run(async |sandbox| {
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(ABC).await?;
        let policy = json!({
            "matchConstraints": {"resourceRules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["manifestworks"]}]},
            "validations": [{"expression": "request.namespace != 'b'", "messageExpression": "string(object.spec.workload.manifests.filter(secret, 'a' in secret.data)[0].data['a'])"}],
        });
        let binding = json!({"policyName": "quote", "validationActions": ["Deny"]});
        for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
            let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "quote"}, "spec": spec});
            sandbox.hub.apply(&object).await?;
        }
        let quoted = encode(&mesh.held_by("b").await?["a"]);
        let (works, work) = (sandbox.hub.within(WORK, "b"), mesh.first_token_work().await?);
        until("the policy quoting", async || {
            check!(works.annotate(&work, "probe", "x").await.is_err_and(|error| error.to_string().contains(&quoted)))
        })
        .await?;

        let token = sandbox.rotate("a").await?;
        sandbox.agents.change("c", |agent| agent.refusal = Some(format!("Secret is invalid: {token}"))).await;
        mesh.explains_of("b", "PeersDelivered", "WriteFailed", &format!("b/{work}")).await?;
        mesh.explains_of("c", "PeersDelivered", "ApplyFailed", "it is invalid").await?;
        assert!(sandbox.replica(Controller::Manifestwork)?.metric("errors_total").await? > 0.0);

        mesh.api().annotate("prod", "leak", token).await?;
        assert_has(&refusal(sandbox.check_no_leaks().await), "a credential is in a mesh");
        mesh.api().annotate("prod", "leak", Value::Null).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_cluster_that_floods_its_namespace_with_secrets_holds_no_revocation_up() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            // These are more than the controller keeps of one namespace, and come first in a list.
            let data = json!({"token": encode([b'x'; 700_000])});
            for index in 0..12 {
                let metadata = json!({"name": format!("a-{index}"), "labels": {labels::MSA_TOKEN: "true"}});
                sandbox.hub.within(SECRET, "a").create(&json!({"metadata": metadata, "data": data})).await?;
            }
            let metadata = json!({"generateName": "b-", "labels": {labels::MSA_TOKEN: "true"}});
            for _ in 0..40 {
                sandbox.hub.within(SECRET, "a").create(&json!({"metadata": metadata})).await?;
            }
            sandbox.start(Controller::Secret).await?;
            sandbox.leave("c").await?;
            mesh.says("Revoked", "Revoked").await?;
            mesh.converged(&["a", "b"]).await
        })
        .await
}
