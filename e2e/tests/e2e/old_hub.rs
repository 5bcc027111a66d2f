//! A hub with the oldest ManifestWork CRD that we support.

use crate::{prelude::*, trust};
use mesh_e2e::crds;

#[tokio::test]
async fn all_but_the_operator_works_on_ocm_0_16() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        // A watch that began earlier would go on showing the newer schema's defaults for a moment.
        sandbox.kill_all();
        crds::downgrade_works(&sandbox.hub).await?;
        sandbox.roll_out().await?;
        // The second cluster is only there to be a peer.
        for feature in [labels::TRUST, labels::OPERATOR] {
            sandbox.hub.all(CLUSTER).label("b", feature, "disabled").await?;
        }
        trust::with_issuer(sandbox).await?;
        let mesh = sandbox.mesh(trust::trusting()).await?;
        mesh.converged(&["a", "b"]).await?;
        mesh.ca_on("a", |_| true).await?;

        mesh.edit(json!({"operator": {}})).await?;
        mesh.explains_of("a", "OperatorInstalled", "OcmTooOld", "OCM 1.0").await?;
        mesh.says_of("a", "PeersDelivered", "Delivered").await?;
        mesh.says_of("a", "TrustDelivered", "Delivered").await.map(drop)
    };
    Options::spokes(&["a", "b"]).run(test).await
}
