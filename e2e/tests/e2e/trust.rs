//! Each cluster's CA, from the stand-in issuer.

use crate::prelude::*;
use mesh_e2e::pki::{Pair, ca_params};
pub use mesh_e2e::trust::{sign_with, trusting, with_issuer};
use rcgen::KeyPair;
use std::time::{Duration, SystemTime};
use x509_parser::pem::parse_x509_pem;

pub async fn no_cacerts(sandbox: &Sandbox, spoke: &str) -> Result<()> {
    until("cacerts gone", async || sandbox.spoke(spoke)?.within(SECRET, "istio-system").gone("cacerts").await)
        .await
}

#[tokio::test]
async fn each_cluster_gets_its_own_ca_until_it_leaves() -> Result<()> {
    Options::spokes(&["a", "b"]).run(async |sandbox| {
        // The garbage collector is what removes a CA that the link agent wrote.
        sandbox.spokes.iter().try_for_each(|spoke| spoke.start_controller_manager())?;
        let mesh = sandbox.mesh(trusting()).await?;
        mesh.explains("Ready", "CertManagerMissing", "install it").await?;
        mesh.links(&["a", "b"]).await?;

        sandbox.agents.start_issuer().await?;
        let root = Pair::root("root")?;
        sign_with(sandbox, &root.issue(&ca_params("middle"))?, &root).await?;
        mesh.ready().await?;
        let ((a, root_on_a), (b, root_on_b)) = (mesh.ca_on("a", |_| true).await?, mesh.ca_on("b", |_| true).await?);
        assert!(a.key != b.key && root_on_a == root.certificate);
        a.signs_workloads_for(&root_on_b)?;
        assert!(a.signs_workloads_for(&Pair::root("root")?.certificate).is_err());

        let certificate = sandbox.hub.within(CERTIFICATE, "team").get(&mesh.key.name_for_cluster(&"a".into(), "ca")).await?;
        assert_eq!(certificate["metadata"]["ownerReferences"], Value::Null);
        assert_eq!(certificate["spec"]["renewBefore"], "360h0m0s");
        assert_eq!(certificate["spec"]["uris"], json!(["spiffe://cluster.local/cluster/a/ca/istio-ca"]));
        let pem = parse_x509_pem(a.certificate.as_bytes())?.1;
        let x509 = pem.parse_x509()?;
        assert_eq!(x509.subject().to_string(), "CN=Istio CA, O=prod, OU=a");
        let [from, until] = [x509.validity().not_before, x509.validity().not_after].map(|time| time.timestamp());
        assert_eq!(until - from, 60 * 86_400);
        let series = r#"certificate_expiry_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="a"}"#;
        assert_eq!(sandbox.replica(Controller::Secret)?.metric(series).await?, until as f64);
        assert_eq!(sandbox.replica(Controller::Secret)?.metric(&series.replace("expiry", "issued")).await?, from as f64);

        mesh.renew_ca("a").await?;
        let (renewed, _) = mesh.ca_on("a", |ca| *ca != a).await?;
        sandbox.spoke("a")?.within(SECRET, "istio-system").delete("cacerts").await?;
        mesh.ca_on("a", |ca| *ca == renewed).await?;

        sandbox.hub.all(CLUSTER).label("a", labels::TRUST, "disabled").await?;
        no_cacerts(sandbox, "a").await?;
        mesh.converged(&["a", "b"]).await?;
        sandbox.hub.all(CLUSTER).label("a", labels::TRUST, Value::Null).await?;
        mesh.ca_on("a", |_| true).await?;

        sandbox.leave("b").await?;
        no_cacerts(sandbox, "b").await?;
        mesh.leaves_nothing_but_for(&["a"]).await?;
        mesh.edit(json!({"security": {"trust": null}})).await?;
        no_cacerts(sandbox, "a").await?;
        mesh.ready().await?;
        mesh_e2e::until("the Certificates and the issued keys gone", async || {
            ensure!(sandbox.hub.within(CERTIFICATE, "team").names("").await?.is_empty());
            check!(sandbox.hub.within(SECRET, "team").names("").await? == ["root"])
        })
        .await
    })
    .await
}

#[tokio::test]
async fn bad_material_and_another_root_are_held_back() -> Result<()> {
    Options::spokes(&["a"])
        .run(async |sandbox| {
            sandbox.agents.start_issuer().await?;
            let (key, mut params) = (KeyPair::generate()?, ca_params("root"));
            params.not_after = (SystemTime::now() + Duration::from_secs(80 * 86_400)).into();
            let first = Pair::self_signed(&params, &key)?;
            sign_with(sandbox, &first, &first).await?;
            let mesh = sandbox.mesh(trusting()).await?;
            mesh.explains("Ready", "RootExpiring", labels::ACCEPT_ROOT).await?;
            mesh.ready().await?;
            let (good, _) = mesh.ca_on("a", |_| true).await?;

            let (secrets, issued) =
                (sandbox.hub.within(SECRET, "team"), mesh.key.name_for_cluster(&"a".into(), "ca"));
            let mut expired = ca_params("old");
            expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
            for (bad, reason) in [
                (Pair { key: first.key.clone(), ..good.clone() }, "InvalidCertificate"),
                (first.issue(&expired)?, "CertificateExpired"),
                (Pair::root("stranger")?.issue(&ca_params("ours"))?, "InvalidCertificate"),
            ] {
                secrets.patch(&issued, json!({"data": bad.to_data(&first.certificate)})).await?;
                mesh.explains("Ready", reason, &issued).await?;
                assert!(Pair::from_secret(&mesh.staged("a", "cacerts").await?)? == good);
            }

            // The root is renewed with its key, while all that we had staged is lost.
            sandbox.kill(Controller::Secret);
            let staged = sandbox.hub.within(SECRET, OUR_NAMESPACE);
            for name in staged.names(&mesh.selector()).await? {
                staged.delete(&name).await?;
            }
            mesh.says_of("a", "TrustDelivered", "CertificateMissing").await?;
            let same_key = Pair::self_signed(&ca_params("root"), &key)?;
            sign_with(sandbox, &same_key, &same_key).await?;
            mesh.renew_ca("a").await?;
            sandbox.start(Controller::Secret).await?;
            let (_, root) = mesh.ca_on("a", |ca| *ca != good).await?;
            assert_eq!(root, first.certificate);
            assert_eq!(decode(&staged.get(&mesh.key.name_for("root")).await?["data"]["ca.crt"])?, root);

            // Accepting it needs no renewal by hand, and a root that nobody offers is pointed out.
            mesh.api().annotate("prod", labels::ACCEPT_ROOT, "0".repeat(64)).await?;
            mesh.says("Ready", "RootNotOffered").await?;
            let fingerprint = sandbox.dir.write("root.pem", &same_key.certificate)?;
            let sum =
                mesh_e2e::tools::output(tokio::process::Command::new("sha256sum").arg(fingerprint)).await?;
            mesh.api().annotate("prod", labels::ACCEPT_ROOT, sum).await?;
            until("the renewed root", async || {
                check!(mesh.ca_on("a", |_| true).await?.1 == same_key.certificate)
            })
            .await?;
            mesh.reaches(None).await?;
            mesh.says("Ready", "Ready").await?;

            let other = Pair::root("root")?;
            sign_with(sandbox, &other, &other).await?;
            sandbox.add_cluster("newcomer", "fleet").await?;
            let message = mesh.says_of("newcomer", "CertificateIssued", "RootChanged").await?;
            assert!(mesh.staged("newcomer", "cacerts").await.is_err());
            assert_eq!(mesh.ca_on("a", |_| true).await?.1, same_key.certificate);

            let sha256 = message.split_once("accept-root=").unwrap().1[..64].to_owned();
            mesh.edit(json!({"security": {"trust": {"rootRotation": {"strategy": "Immediate"}}}})).await?;
            mesh.api().annotate("prod", labels::ACCEPT_ROOT, sha256).await?;
            let (_, root) = mesh.ca_on("a", |ca| ca.signs_workloads_for(&other.certificate).is_ok()).await?;
            assert_eq!(root, other.certificate);
            mesh.says("SecretsReady", "Ready").await?;
            let withdrawals = sandbox.agents.withdrawals();
            assert!(withdrawals.is_empty(), "{withdrawals:?}");
            Ok(())
        })
        .await
}

#[tokio::test]
async fn in_direct_a_leaver_is_left_with_nothing_and_an_old_work_agent_spares_a_users_ca() -> Result<()> {
    Options::spokes(&["a"])
        .direct()
        .run(async |sandbox| {
            with_issuer(sandbox).await?;
            let secrets = sandbox.spoke("a")?.within(SECRET, "istio-system");
            let mesh = sandbox.mesh(trusting()).await?;
            for agent_has_reported in [true, false] {
                sandbox.leave("a").await?;
                mesh.leaves_nothing_but_for(&["nobody"]).await?;
                sandbox.agents.change("a", |agent| agent.work_agent = false).await;
                sandbox.move_to_set("a", "fleet").await?;
                until("the claim", async || mesh.works("a", "cacerts").await?.pop().context("no work"))
                    .await?;
                sandbox.kill(Controller::Manifestwork);
                sandbox.agents.change("a", |agent| agent.work_agent = true).await;
                assert!(
                    until("the placeholder", async || secrets.get("cacerts").await).await?["data"].is_null()
                );
                sandbox.agents.change("a", |agent| agent.work_agent = agent_has_reported).await;

                sandbox.leave("a").await?;
                sandbox.start(Controller::Manifestwork).await?;
                settle(sandbox).await?;
                sandbox.agents.change("a", |agent| agent.work_agent = true).await;
                no_cacerts(sandbox, "a").await?;
            }
            an_old_work_agent_spares_a_users_ca(sandbox, &mesh).await
        })
        .await
}

/// Before OCM 1.1, the report that our label is gone makes the agent apply the work again.
async fn an_old_work_agent_spares_a_users_ca(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    sandbox.agents.change("a", |agent| agent.applies_after_status_write = true).await;
    sandbox.move_to_set("a", "fleet").await?;
    let (secrets, own) = (sandbox.spoke("a")?.within(SECRET, "istio-system"), Pair::root("theirs")?);
    for is_replaced in [true, false] {
        mesh.says_of("a", "TrustDelivered", "Delivered").await?;
        at_step(mesh, "a", "owned").await?;
        let mut theirs = secrets.get("cacerts").await?;
        if is_replaced {
            theirs = json!({"metadata": {"name": "cacerts"}, "data": own.to_data(&own.certificate)});
        } else {
            theirs["metadata"]["labels"].take();
        }
        let theirs = secrets.replace(&theirs).await?;
        mesh.says_of("a", "TrustDelivered", "ForeignCACerts").await?;
        at_step(mesh, "a", "claim").await?;
        if !is_replaced {
            mesh.delete().await?;
            mesh.leaves_nothing_but_for(&[]).await?;
        }
        let kept = secrets.get("cacerts").await?;
        assert!(kept["data"] == theirs["data"] && kept["metadata"]["uid"] == theirs["metadata"]["uid"]);
        assert!(kept["metadata"]["labels"][labels::OWNER].is_null());
        secrets.delete("cacerts").await?;
    }
    Ok(())
}

/// Waits until the cluster has applied this step of its `cacerts` work.
pub async fn at_step(mesh: &Mesh<'_>, cluster: &str, step: &str) -> Result<()> {
    until(&format!("the step {step} on {cluster}"), async || {
        let work = mesh.works(cluster, "cacerts").await?.pop().context("no work")?;
        let actual = &work["metadata"]["annotations"]["mesh.open-cluster-management.io/step"];
        ensure!(actual == step, "it is {actual}");
        let applied =
            items(&work["status"]["conditions"]).iter().find(|condition| condition["type"] == "Applied");
        check!(applied.is_some_and(|applied| applied["observedGeneration"] == work["metadata"]["generation"]))
    })
    .await
}

#[tokio::test]
async fn ca_keys_are_never_shared_between_meshes_or_put_where_a_cluster_reads() -> Result<()> {
    Options::hub_only(&["a"])
        .run(async |sandbox| {
            with_issuer(sandbox).await?;
            let mut spec = trusting();
            let first = sandbox.mesh(spec.clone()).await?;
            spec["controlPlane"] = json!({"namespace": "second"});
            let second = sandbox.mesh_named("team", "second", spec.clone()).await?;
            let mut keys = Vec::new();
            for mesh in [&first, &second] {
                mesh.says("SecretsReady", "Ready").await?;
                keys.push(Pair::from_secret(&mesh.staged("a", "cacerts").await?)?.key);
            }
            assert!(keys[0] != keys[1]);

            // cert-manager keeps the old Secret, so only the Certificate shows this.
            second.edit(json!({"security": {"trust": {"certManager": {"issuerRef": {"name": "typo"}}}}})).await?;
            until("the issuer awaited", async || {
                let message = second.says("SecretsReady", "Pending").await?;
                check!(message.contains("describe certificate"), "{message}")
            })
            .await?;
            let failed = json!({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"}]});
            sandbox.hub.within(CERTIFICATE, "team").patch_status(&second.key.name_for_cluster(&"a".into(), "ca"), failed).await?;
            second.says("SecretsReady", "NotIssued").await?;
            assert!(Pair::from_secret(&second.staged("a", "cacerts").await?)?.key == keys[1]);

            spec["controlPlane"] = json!({"namespace": "third"});
            sandbox.bind("a", "fleet").await?;
            let exposed = sandbox.mesh_named("a", "prod", spec).await?;
            exposed.says("Ready", "UnsafeNamespace").await?;
            assert_eq!(sandbox.hub.within(CERTIFICATE, "a").names("").await?, [""; 0]);
            exposed.delete().await
        })
        .await
}
