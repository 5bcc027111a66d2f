//! A cluster that had a life before the mesh. With `MESH_WORK_AGENT`, OCM's real agent runs these.

use crate::{operator::subscribe, prelude::*, trust};
use mesh_e2e::{pki::Pair, server::ApiServer};

const OPERATOR_HOME: &str = "multicluster-mesh-operator";

async fn belongings(spoke: &ApiServer) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for kind in [SUBSCRIPTION, OPERATOR_GROUP, CSV] {
        all.extend(spoke.all(kind).list("").await?);
    }
    for namespace in ["istio-system", OPERATOR_HOME] {
        all.push(spoke.all(NAMESPACE).get(namespace).await?);
        all.extend(spoke.within(CONFIG_MAP, namespace).list("").await?);
    }
    all.retain(|object| ![link::AGENT, link::REPORT, publisher::NAME].contains(&name(object)));
    all.push(spoke.within(SECRET, "istio-system").get("cacerts").await?);
    Ok(all)
}

#[tokio::test]
async fn join_leave_and_mesh_deletion_change_nothing_of_the_users() -> Result<()> {
    Options::spokes(&["a"]).and_hub_only(&["b"]).run(async |sandbox| {
        let spoke = sandbox.spoke("a")?;
        sandbox.agents.start_olm(spoke).await?;
        subscribe(spoke, OPERATOR_HOME, "servicemeshoperator3", "servicemeshoperator3").await?;
        spoke.add_namespace("istio-system").await?;
        spoke.all(NAMESPACE).label("istio-system", labels::ISTIO_NETWORK, "theirs").await?;
        spoke.within(CONFIG_MAP, "istio-system").create(&json!({"metadata": {"name": "istio"}, "data": {"mesh": "theirs"}})).await?;
        let own = Pair::root("theirs")?;
        let secrets = spoke.within(SECRET, "istio-system");
        let cacerts = json!({"metadata": {"name": "cacerts"}, "immutable": true, "data": own.to_data(&own.certificate)});
        secrets.create(&cacerts).await?;
        let before = belongings(spoke).await?;

        trust::with_issuer(sandbox).await?;
        let mut spec = trust::trusting();
        spec["operator"] = json!({});
        let mesh = sandbox.mesh(spec.clone()).await?;
        for mesh_is_deleted in [false, true] {
            sandbox.move_to_set("a", "fleet").await?;
            mesh.explains_of("a", "TrustDelivered", "ForeignCACerts", labels::TRUST).await?;
            mesh.says_of("a", "OperatorInstalled", "UsingExisting").await?;
            mesh.says_of("a", "PeersDelivered", "Delivered").await?;
            assert!(belongings(spoke).await? == before);

            if mesh_is_deleted { mesh.delete().await? } else { sandbox.leave("a").await? }
            mesh.leaves_nothing_but_for(if mesh_is_deleted { &[] } else { &["b"] }).await?;
            assert!(belongings(spoke).await? == before);
        }

        // The mend works, and a CA that the user puts back is left alone again.
        let mesh = sandbox.mesh(spec).await?;
        mesh.says_of("a", "TrustDelivered", "ForeignCACerts").await?;
        secrets.delete("cacerts").await?;
        mesh.says_of("a", "TrustDelivered", "Delivered").await?;
        let mut replacement = secrets.get("cacerts").await?;
        replacement["metadata"] = cacerts["metadata"].clone();
        replacement["data"] = cacerts["data"].clone();
        let replacement = secrets.replace(&replacement).await?;
        mesh.says_of("a", "TrustDelivered", "ForeignCACerts").await?;
        sandbox.agents.change("a", |agent| agent.resyncs += 1).await;
        mesh.delete().await?;
        mesh.leaves_nothing_but_for(&[]).await?;
        assert!(secrets.get("cacerts").await? == replacement);
        Ok(())
    })
    .await
}

/// Otherwise the test above would prove nothing.
#[tokio::test]
async fn the_agent_destroys_what_a_careless_work_names() -> Result<()> {
    Options::spokes(&["a"]).run(async |sandbox| {
        let (secrets, works) = (sandbox.spoke("a")?.within(SECRET, "default"), sandbox.hub.within(WORK, "a"));
        // A misspelt resource makes even ReadOnly overwrite.
        for (strategy, resource, overwrites, deletes) in [
            ("Update", "secrets", true, true),
            ("CreateOnly", "secrets", false, true),
            ("ReadOnly", "secret", true, true),
            ("ServerSideApply", "secrets", false, false),
            ("ReadOnly", "secrets", false, false),
        ] {
            secrets.apply(&json!({"metadata": {"name": "theirs"}, "data": {"key": encode("theirs")}})).await?;
            let metadata = json!({"name": "theirs", "namespace": "default"});
            let manifest = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": encode("ours")}});
            let id = json!({"resource": resource, "namespace": "default", "name": "theirs"});
            let config = json!({"resourceIdentifier": id, "updateStrategy": {"type": strategy}});
            let spec = json!({"workload": {"manifests": [manifest]}, "manifestConfigs": [config]});
            works.create(&json!({"metadata": {"name": "careless"}, "spec": spec})).await?;
            until("a report", async || check!(works.get("careless").await?["status"].to_string().contains("ResourcesAvailable"))).await?;
            assert_eq!(decode(&secrets.get("theirs").await?["data"]["key"])? == "ours", overwrites, "{strategy} {resource}");

            works.delete("careless").await?;
            until("the work gone", async || works.gone("careless").await).await?;
            assert_eq!(secrets.find("theirs").await?.is_none(), deletes, "{strategy} {resource}");
        }
        Ok(())
    })
    .await
}
