//! `make test-istio`: a real istiod on one spoke reads another, through all that must not cut a link. Then
//! one goes through a change of root. Before both, it must know the same through a publisher as from an API server,
//! and find the gateway that we deliver to its peer.

mod gateway;
mod root_rotation;
mod sameness;
mod sampler;
mod volume;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use mesh_api::{labels, link, spec::Mode};
use mesh_e2e::real_istiod::{Build, Istiod};
use mesh_e2e::{
    Options, Sandbox, check,
    kinds::{CLUSTER, ENDPOINT_SLICE, SECRET, SERVICE},
    mesh::{Mesh, unauthorized},
    until,
};
use sampler::{Sampler, Summary};
use serde_json::json;
use std::path::{Path, PathBuf};

const READER: &str = "east";
const SOURCE: &str = "west";
const SPOKES: &[&str] = &[READER, SOURCE];
const NEW_IMAGE: &str = "registry.test/multicluster-mesh:2";

#[derive(Parser)]
struct Cli {
    /// A folder with pilot-discovery, and Istio's CRDs as crd-all.gen.yaml
    folder: PathBuf,
}

#[tokio::main]
async fn main() -> Result<()> {
    let build = Build::find(&Cli::parse().folder)?;
    let program = build.program.clone();
    Options::spokes(&[READER, SOURCE, sameness::OUTSIDER])
        .run(async |sandbox| sameness::show(sandbox, &build).await)
        .await?;
    Options::spokes(SPOKES)
        .run(async |sandbox| {
            build.install_crds(sandbox.spoke(READER)?).await?;
            gateway::show(sandbox, &program).await
        })
        .await?;
    Options::spokes(SPOKES)
        .direct()
        .run(async |sandbox| {
            for spoke in &sandbox.spokes {
                build.install_crds(spoke).await?;
            }
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(SPOKES).await?;
            let service =
                json!({"metadata": {"name": "web"}, "spec": {"ports": [{"name": "http", "port": 80}]}});
            sandbox.spoke(SOURCE)?.within(SERVICE, "default").create(&service).await?;
            add_endpoint(sandbox, 1).await?;

            let mut run = Run::start(sandbox, &mesh, &program, 1).await?;
            run.move_to_relayed().await?;
            // That istiod synced while its identity could still read Secrets, so only a new one shows the rights.
            let endpoints = run.stop()?;
            let mut run = Run::start(sandbox, &mesh, &program, endpoints).await?;
            run.disturb_the_relay().await?;
            run.move_back().await?;
            run.check_that_a_gap_would_show().await?;
            run.stop().map(drop)
        })
        .await?;
    Options::spokes(&[READER])
        .run(async |sandbox| {
            build.install_crds(sandbox.spoke(READER)?).await?;
            root_rotation::show(sandbox, &program, READER).await
        })
        .await?;
    println!("All of that held.");
    Ok(())
}

/// Nothing dials these addresses.
fn address(number: u8) -> String {
    format!("192.0.2.{number}")
}

async fn add_endpoint(sandbox: &Sandbox, number: u8) -> Result<()> {
    let slice = json!({
        "metadata": {"name": format!("web-{number}"), "labels": {"kubernetes.io/service-name": "web"}},
        "addressType": "IPv4",
        "ports": [{"name": "http", "port": 8080}],
        "endpoints": [{"addresses": [address(number)], "conditions": {"ready": true}}],
    });
    sandbox.spoke(SOURCE)?.within(ENDPOINT_SLICE, "default").create(&slice).await.map(drop)
}

/// The life of one istiod, in which the source's first endpoint is sampled.
struct Run<'a> {
    sandbox: &'a Sandbox,
    mesh: &'a Mesh<'a>,
    sampler: Sampler,
    istiod: Istiod,
    endpoints: u8,
}

impl<'a> Run<'a> {
    async fn start(sandbox: &'a Sandbox, mesh: &'a Mesh<'a>, program: &Path, endpoints: u8) -> Result<Self> {
        let istiod = Istiod::start(sandbox, program, READER, &[]).await?;
        istiod.sees(SOURCE, &address(1)).await?;
        println!("A new istiod is synced in {:?}", mesh.mode().await?);
        let sampler = Sampler::start(istiod.view, SOURCE, address(1));
        Ok(Self { sandbox, mesh, sampler, istiod, endpoints })
    }

    /// Returns how many endpoints the source has.
    fn stop(self) -> Result<u8> {
        self.istiod.check_nothing_was_refused()?;
        Ok(self.endpoints)
    }

    async fn move_to_relayed(&mut self) -> Result<()> {
        let direct = self.mesh.held_by(READER).await?;
        self.set_mode(Mode::Relayed).await?;
        // The move ends with a round of revocation, which must cost no gap of its own.
        unauthorized(&direct[SOURCE], SOURCE).await?;
        self.mesh.converged(SPOKES).await?;
        // The move also renews the relay's identity, which peers could read, and so replaces the secret twice.
        self.cost_at_most("The move to Relayed", 2).await
    }

    async fn disturb_the_relay(&mut self) -> Result<()> {
        let (sandbox, mesh) = (self.sandbox, self.mesh);
        let (clusters, kubelet) = (sandbox.hub.all(CLUSTER), sandbox.kubelet(READER)?);
        let secrets = sandbox.spoke(READER)?.within(SECRET, &mesh.control_plane);
        let remote_secrets = secrets.list("istio/multiCluster=true").await?;

        sandbox.rotate(SOURCE).await?;
        mesh.converged(SPOKES).await?;
        self.cost_no_gap("A rotation").await?;

        let exposed = mesh.held_by(READER).await?;
        mesh.api().annotate(&mesh.key.name, labels::ROTATE_IDENTITIES, "now").await?;
        unauthorized(&exposed[SOURCE], SOURCE).await?;
        mesh.converged(SPOKES).await?;
        self.cost_no_gap("A revocation").await?;

        clusters.annotate(SOURCE, labels::API_SERVER, sandbox.hub.url()).await?;
        mesh.says_of(READER, "LinksHealthy", "LinkFailing").await?;
        self.cost_no_gap("A wrong URL").await?;
        clusters.annotate(SOURCE, labels::API_SERVER, sandbox.spoke(SOURCE)?.url()).await?;
        mesh.converged(SPOKES).await?;
        self.cost_no_gap("Its correction").await?;

        kubelet.kill_all();
        kubelet.ready_pods(2).await?;
        self.cost_no_gap("Killing both replicas").await?;

        clusters.annotate(READER, labels::AGENT_IMAGE, NEW_IMAGE).await?;
        until("only pods of the new image", async || {
            let pods = kubelet.pods();
            check!(pods.len() == 2 && pods.iter().all(|pod| pod.is_ready() && pod.image() == NEW_IMAGE))
        })
        .await?;
        self.cost_no_gap("A new image").await?;

        check!(secrets.list("istio/multiCluster=true").await? == remote_secrets, "a remote secret changed")
    }

    async fn move_back(&mut self) -> Result<()> {
        self.set_mode(Mode::Direct).await?;
        self.sandbox.kubelet(READER)?.ready_pods(0).await?;
        // The hub rewrites the direct secret once more when the agent is gone, and istiod must survive that.
        until("the hub label the direct secret", async || {
            let works = self.mesh.works(READER, "peers").await?;
            let secret = &works.first().context("no work")?["spec"]["workload"]["manifests"][0];
            ensure!(secret["metadata"]["labels"][labels::ISTIO_MULTICLUSTER] == "true");
            check!(self.mesh.works(READER, link::LINKS).await?.is_empty())
        })
        .await?;
        self.sandbox.settle().await?;
        self.mesh.converged(SPOKES).await?;
        self.cost_at_most("The move back to Direct", 1).await
    }

    async fn check_that_a_gap_would_show(&self) -> Result<()> {
        self.sandbox.spoke(SOURCE)?.within(ENDPOINT_SLICE, "default").delete("web-1").await?;
        self.sampler.sees_a_gap().await?;
        add_endpoint(self.sandbox, 1).await?;
        let summary = self.sampler.take().await?;
        check!(summary.gaps.len() == 1, "deleting the endpoint showed as {summary}")
    }

    async fn set_mode(&self, mode: Mode) -> Result<()> {
        self.mesh.edit(json!({"security": {"discovery": {"mode": mode}}})).await
    }

    async fn cost_no_gap(&mut self, step: &str) -> Result<()> {
        let summary = self.finish(step).await?;
        check!(summary.gaps.is_empty() && summary.unsynced == 0, "{step} cut the link")
    }

    /// A gap can fall between two samples.
    async fn cost_at_most(&mut self, step: &str, gaps: usize) -> Result<()> {
        check!(self.finish(step).await?.gaps.len() <= gaps, "{step} made more gaps than {gaps}")
    }

    /// istiod keeps what it knows of a dead link, so only a new endpoint shows that the link works.
    async fn finish(&mut self, step: &str) -> Result<Summary> {
        self.endpoints += 1;
        add_endpoint(self.sandbox, self.endpoints).await?;
        self.istiod.sees(SOURCE, &address(self.endpoints)).await.with_context(|| format!("{step} failed"))?;
        let summary = self.sampler.take().await?;
        println!("{step:<26}{summary}");
        Ok(summary)
    }
}
