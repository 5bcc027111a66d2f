//! The CronJob that looks after a CA which we leave behind. The test plays Kubernetes' part of starting its pod.

use crate::{prelude::*, reader::CONTROL_PLANE, trust::trusting};
use mesh_e2e::{container::Container, pki::Pair, pki::fingerprints, trust::sign_with};
use mesh_model::trust::own_root::NAME;

/// Runs the job's pod once, with its own account. Returns its log.
async fn run_job(sandbox: &Sandbox, cluster: &str) -> Result<String> {
    let spoke = sandbox.spoke(cluster)?;
    let job = spoke.within(CRON_JOB, CONTROL_PLANE).get(NAME).await?;
    let pod = &job["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    let (container, name) = (&pod["containers"][0], format!("{}-job-{}", link::AGENT, fastrand::u32(..)));
    let mut command = Container {
        name: &name,
        program: text(&container["command"][0]),
        namespace: CONTROL_PLANE,
        env: vec![("POD_NAMESPACE".into(), CONTROL_PLANE.into())],
        api_server_port: spoke.port,
        api_server_ca: &spoke.ca,
        token: &spoke.token_for(CONTROL_PLANE, text(&pod["serviceAccountName"]), 600).await?,
    }
    .command(&sandbox.dir)?;
    let mut process = sandbox.dir.spawn(&name, command.args(items(&container["args"]).iter().map(text)))?;
    let exit = until("the job end", async || process.exit().context("it runs")).await?;
    ensure!(exit.success(), "{}", process.log());
    Ok(process.log())
}

async fn job_is_gone(sandbox: &Sandbox, cluster: &str) -> Result<()> {
    for kind in [CRON_JOB, SERVICE_ACCOUNT, ROLE, ROLE_BINDING, CONFIG_MAP] {
        until("the job gone", async || sandbox.spoke(cluster)?.within(kind, CONTROL_PLANE).gone(NAME).await)
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_leaver_moves_to_a_root_of_its_own_and_nothing_of_ours_is_left() -> Result<()> {
    Options::spokes(&["a"])
        .run(async |sandbox| {
            sandbox.agents.start_issuer().await?;
            let root = Pair::root("root")?;
            sign_with(sandbox, &root, &root).await?;
            // An overlap never fits in this CA's life, so a job that took its cluster for a leaver would begin at once.
            let mut spec = trusting();
            spec["security"]["trust"]["caValidity"] = "1h".into();
            let (mesh, spoke) = (sandbox.mesh(spec).await?, sandbox.spoke("a")?);
            let (secrets, config_maps) =
                (spoke.within(SECRET, CONTROL_PLANE), spoke.within(CONFIG_MAP, CONTROL_PLANE));
            let roots = async || decode(&secrets.get(link::CACERTS).await?["data"]["ca.crt"]);
            let publish = async || {
                let data = json!({"root-cert.pem": roots().await?});
                config_maps.apply(&json!({"metadata": {"name": "istio-ca-root-cert"}, "data": data})).await
            };
            mesh.ca_on("a", |_| true).await?;
            publish().await?;
            until("a CA in use", async || {
                check!(items(&secrets.get(link::CACERTS).await?["metadata"]["ownerReferences"]).is_empty())
            })
            .await?;
            until("a run on a member", async || run_job(sandbox, "a").await).await?;
            assert_eq!(roots().await?, root.certificate);

            sandbox.leave("a").await?;
            mesh.leaves_nothing_but_for(&["nobody"]).await?;
            assert_has(&run_job(sandbox, "a").await?, "added a root");
            assert_eq!(fingerprints(&roots().await?).len(), 2);

            // Nothing else makes a soak pass.
            let jobs = spoke.within(CRON_JOB, CONTROL_PLANE);
            let mut job = jobs.get(NAME).await?;
            job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"][1] =
                "--soak=0s".into();
            jobs.replace(&job).await?;
            run_job(sandbox, "a").await?;
            assert_eq!(fingerprints(&roots().await?).len(), 2, "istiod has not published both");
            publish().await?;
            assert_has(&run_job(sandbox, "a").await?, "removed itself");

            let cacerts = secrets.get(link::CACERTS).await?;
            Pair::from_secret(&cacerts)?.signs_workloads_for(&roots().await?)?;
            assert!(!roots().await?.contains(&root.certificate) && cacerts["metadata"]["labels"].is_null());
            job_is_gone(sandbox, "a").await?;
            until("no Secret of ours", async || check!(secrets.names("").await? == [link::CACERTS])).await
        })
        .await
}

#[tokio::test]
async fn the_job_goes_on_the_way_to_direct() -> Result<()> {
    Options::spokes(&["a"])
        .run(async |sandbox| {
            mesh_e2e::trust::with_issuer(sandbox).await?;
            let mesh = sandbox.mesh(trusting()).await?;
            until("the job", async || sandbox.spoke("a")?.within(CRON_JOB, CONTROL_PLANE).get(NAME).await)
                .await?;
            mesh.edit(json!({"security": {"discovery": {"mode": "Direct"}}})).await?;
            job_is_gone(sandbox, "a").await?;
            mesh.says_of("a", "TrustDelivered", "Delivered").await.map(drop)
        })
        .await
}
