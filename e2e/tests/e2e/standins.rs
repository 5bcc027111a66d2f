//! The stand-ins' awkward habits that a test has to switch on.

use crate::{prelude::*, trust};

#[tokio::test]
async fn the_switches_make_the_stand_ins_awkward() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        an_old_work_agent_restores_what_it_reports_missing(sandbox).await?;
        a_failed_issuance_is_tried_again_only_on_renewal(sandbox).await
    };
    Options::spokes(&["a"]).run(test).await
}

async fn an_old_work_agent_restores_what_it_reports_missing(sandbox: &Sandbox) -> Result<()> {
    sandbox.agents.change("a", |agent| agent.applies_after_status_write = true).await;
    let metadata = json!({"name": "restored", "namespace": "default"});
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let work = json!({"metadata": {"name": "old"}, "spec": {"workload": {"manifests": [manifest]}}});
    sandbox.hub.within(WORK, "a").create(&work).await?;
    let config_maps = sandbox.spoke("a")?.within(CONFIG_MAP, "default");
    until("the object", async || config_maps.get("restored").await).await?;
    config_maps.delete("restored").await?;
    until("the object again", async || config_maps.get("restored").await).await.map(drop)
}

async fn a_failed_issuance_is_tried_again_only_on_renewal(sandbox: &Sandbox) -> Result<()> {
    trust::with_issuer(sandbox).await?;
    let certificates = sandbox.hub.within(CERTIFICATE, "team");
    let secrets = sandbox.hub.within(SECRET, "team");
    let request = async |name: &str| {
        let spec = json!({
            "isCA": true,
            "commonName": name,
            "secretName": name,
            "duration": "24h",
            "issuerRef": {"name": "root"},
        });
        certificates.create(&json!({"metadata": {"name": name}, "spec": spec})).await
    };
    sandbox.agents.refuse_issuance(true);
    request("first").await?;
    until("the failure", async || {
        check!(certificates.get("first").await?["status"]["lastFailureTime"].is_string())
    })
    .await?;
    sandbox.agents.refuse_issuance(false);

    // The issuer goes by name, so it has passed over the first when it issues the second.
    request("second").await?;
    until("the second issued", async || secrets.get("second").await).await?;
    secrets.gone("first").await?;
    certificates.annotate("first", "renewal", "now").await?;
    until("the first issued", async || secrets.get("first").await).await.map(drop)
}
