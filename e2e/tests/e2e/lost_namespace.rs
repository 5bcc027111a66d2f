//! The garbage collector deletes a namespace that the work agent has just created.

use crate::{operator::HOME, prelude::*, trust};

const NUDGE: &str = "mesh.open-cluster-management.io/nudge";

#[tokio::test]
async fn a_lost_namespace_is_named_and_applied_again() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let set_work_agent = async |runs| sandbox.agents.change("a", |agent| agent.work_agent = runs).await;
        // The second cluster is only there to be a peer.
        for feature in [labels::TRUST, labels::OPERATOR] {
            sandbox.hub.all(CLUSTER).label("b", feature, "disabled").await?;
        }
        sandbox.agents.start_olm(sandbox.spoke("a")?).await?;
        trust::with_issuer(sandbox).await?;
        let races = [("istio-system".to_owned(), 1), (HOME.to_owned(), 1)];
        sandbox.agents.change("a", |agent| agent.races_to_lose = races.into()).await;

        // The controller and the agent take turns, so that the loss lasts until the test has seen it.
        set_work_agent(false).await;
        let mut spec = trust::trusting();
        spec["operator"] = json!({});
        let mesh = sandbox.mesh(spec).await?;
        let namespace_work = async || mesh.works("a", "namespace").await?.pop().context("no work");
        let first = until("the namespace's work", &namespace_work).await?;
        sandbox.kill(Controller::Manifestwork);
        set_work_agent(true).await;
        until("the loss reported", async || {
            check!(namespace_work().await?["status"].to_string().contains("ResourcesNotAvailable"))
        })
        .await?;
        set_work_agent(false).await;
        sandbox.start(Controller::Manifestwork).await?;
        let message = mesh.says_of("a", "PeersDelivered", "ObjectMissing").await?;
        assert_has(&message, "Namespace istio-system");

        set_work_agent(true).await;
        mesh.converged(&["a", "b"]).await?;
        mesh.ca_on("a", |_| true).await?;
        assert_eq!(sandbox.agents.races_lost("a"), 2);
        let last = namespace_work().await?;
        assert_eq!(last["metadata"]["uid"], first["metadata"]["uid"]);
        assert_ne!(last["metadata"]["labels"][NUDGE], first["metadata"]["labels"][NUDGE]);
        Ok(())
    };
    Options::spokes(&["a", "b"]).run(test).await
}
