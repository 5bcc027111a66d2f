//! `make demo` and `make sandbox`: a hub with the controllers, and three spokes with their link agents.

use anyhow::{Result, ensure};
use clap::Parser;
use futures::future::try_join_all;
use mesh_e2e::{
    Options, Sandbox,
    controller::Launch,
    kinds::SECRET,
    mesh::{Mesh, read_endpoints, unauthorized},
    objects::{Objects, code},
    server::connect,
    standin::istiod::Gap,
    tools::{binary, output, repository},
    until,
};
use serde_json::json;
use std::{collections::BTreeMap, time::Instant};

const SPOKES: [&str; 3] = ["east", "north", "west"];

#[derive(Parser)]
struct Cli {
    /// Leave the fleet up until Ctrl-C, instead of putting it through its paces
    #[arg(long)]
    stay: bool,

    /// Run no stand-in work agent on this spoke, so that a real one can be attached
    #[arg(long, requires = "stay", value_parser = SPOKES)]
    no_work_agent: Vec<String>,

    /// The same for the managed-serviceaccount agent
    #[arg(long, requires = "stay", value_parser = SPOKES)]
    no_token_agent: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let cli = Cli::parse();
    let began = Instant::now();
    let step = |text: &str| println!("\n[{:>3}s] {text}", began.elapsed().as_secs());
    step(
        "Starting a hub and three spokes, and installing the chart. \
         OCM's agents, the kubelets, istiod and cert-manager are stand-ins.",
    );
    let values = json!({"withdrawalDelay": "1m"});
    let options = Options {
        values,
        launch: Launch::default(),
        agent_args: Vec::new(),
        has_own_servers: true,
        ..Options::spokes(&SPOKES)
    };
    options
        .run(async |sandbox| {
            for spoke in &cli.no_work_agent {
                sandbox.agents.change(spoke, |agents| agents.work_agent = false).await;
            }
            for spoke in &cli.no_token_agent {
                sandbox.agents.change(spoke, |agents| agents.token_agent = false).await;
            }
            step("Applying minimal.yaml, cert-manager-root.yaml and trust.yaml from deploy/examples");
            sandbox.agents.start_issuer().await?;
            for example in ["minimal.yaml", "cert-manager-root.yaml", "trust.yaml"] {
                let example = repository().join("deploy/examples").join(example);
                print!("{}", sandbox.hub.kubectl(&["apply", "-f", &example.to_string_lossy()]).await?);
            }
            let mesh = sandbox.existing_mesh("team", "prod").await?;
            if cli.stay { stay(sandbox).await } else { show(sandbox, &mesh, step).await }
        })
        .await?;
    step("All of that held. The fleet is gone.");
    Ok(())
}

async fn show(sandbox: &Sandbox, mesh: &Mesh<'_>, step: impl Fn(&str)) -> Result<()> {
    mesh.converged(&SPOKES).await?;
    print!("\n{}", sandbox.hub.kubectl(&["get", "mcm", "-A"]).await?);
    step("Running `kubectl mesh status prod -n team`");
    let mut plugin = tokio::process::Command::new(binary("kubectl-mesh")?);
    plugin.args(["status", "prod", "-n", "team", "--wait", "--kubeconfig"]).arg(&sandbox.hub.kubeconfig);
    print!("\n{}", output(&mut plugin).await?);
    step("Listing each peer's EndpointSlices through the relay, with the remote secret found on the spoke");
    who_reads_whom(mesh, &SPOKES).await?;
    let istiod = mesh.istiod("north").await?;
    istiod.synced(&["east", "west"]).await?;
    println!("\n  An istiod on north is synced with east and west");

    step("Trying to read Secrets with the tokens that west was sent");
    for (source, kubeconfig) in mesh.held_by("west").await? {
        cannot_read_secrets(&kubeconfig).await?;
        println!("  {source} answers 403 Forbidden");
    }

    step("Signing a workload certificate with each spoke's CA, and verifying it with the next one's root");
    for (signer, verifier) in SPOKES.iter().zip(SPOKES.iter().cycle().skip(1)) {
        let ((ca, _), (_, root)) =
            (mesh.ca_on(signer, |_| true).await?, mesh.ca_on(verifier, |_| true).await?);
        ca.signs_workloads_for(&root)?;
        println!("  {verifier} trusts {signer}");
    }

    step("Rotating the token of east");
    let before = all_remote_secrets(mesh).await?;
    sandbox.rotate("east").await?;
    mesh.converged(&SPOKES).await?;
    who_reads_whom(mesh, &SPOKES).await?;
    ensure!(all_remote_secrets(mesh).await? == before, "a remote secret changed");
    ensure!(istiod.gaps().is_empty(), "istiod had gaps: {:?}", istiod.gaps());
    println!("\n  No remote secret changed by a byte, so istiod rebuilt no peer");

    step("Making a typo in spec.clusterSelector, which now selects no cluster");
    let before = all_remote_secrets(mesh).await?;
    mesh.edit(json!({"clusterSelector": {"matchLabels": {"evn": "prod"}}})).await?;
    println!("\n  Withdrawing: {}", mesh.says("Withdrawing", "NeedsConfirmation").await?);
    who_reads_whom(mesh, &SPOKES).await?;
    step("Undoing the typo");
    mesh.edit(json!({"clusterSelector": null})).await?;
    mesh.converged(&SPOKES).await?;
    ensure!(all_remote_secrets(mesh).await? == before, "a remote secret changed");
    ensure!(sandbox.agents.withdrawals().is_empty(), "something was withdrawn");
    println!("\n  Nothing was taken from any cluster");

    step("Taking west out of the set, and confirming that instead of waiting a minute");
    let remaining = &SPOKES[..2];
    let copies = mesh.held_by("west").await?;
    sandbox.leave("west").await?;
    mesh.confirm(&mesh.withdrawing("Delayed").await?).await?;
    mesh.converged(remaining).await?;
    mesh.leaves_nothing_but_for(remaining).await?;
    who_reads_whom(mesh, remaining).await?;
    istiod.synced(&["east"]).await?;
    ensure!(istiod.gaps() == [Gap::Lost("west".into())], "istiod had gaps: {:?}", istiod.gaps());

    step("Trying the copies that west kept of its old tokens");
    for (source, copy) in &copies {
        unauthorized(copy, source).await?;
        println!("  {source} answers 401 Unauthorized");
    }
    Ok(())
}

async fn cannot_read_secrets(kubeconfig: &str) -> Result<()> {
    let secrets = Objects::new(connect(kubeconfig).await?, SECRET.resource(), "istio-system");
    for error in [secrets.get("cacerts").await.err(), secrets.list("").await.err()] {
        ensure!(error.as_ref().and_then(code) == Some(403), "a peer's token was not forbidden: {error:?}");
    }
    Ok(())
}

async fn all_remote_secrets(mesh: &Mesh<'_>) -> Result<Vec<BTreeMap<String, String>>> {
    try_join_all(SPOKES.map(|spoke| mesh.remote_secrets(spoke))).await
}

/// Fails unless exactly the members can read each other.
async fn who_reads_whom(mesh: &Mesh<'_>, members: &[&str]) -> Result<()> {
    println!("\n  {:<8}{}", "", SPOKES.map(|source| format!("{:<24}", format!("reads {source}"))).concat());
    for reader in SPOKES {
        print!("  {reader:<8}");
        let is_link =
            |source: &&str| reader != *source && members.contains(&reader) && members.contains(source);
        let held = until(&format!("the right remote secrets on {reader}"), async || {
            let held = mesh.remote_secrets(reader).await?;
            ensure!(held.keys().eq(SPOKES.into_iter().filter(is_link)), "it has {:?}", held.keys());
            Ok(held)
        })
        .await?;
        for source in SPOKES {
            let cell = match held.get(source) {
                Some(secret) => {
                    // The replica that answers may not be the one that reported.
                    until("the relay answer", async || read_endpoints(secret, source).await).await?;
                    format!("yes (secret {:.6})", mesh_api::digest::Digest::of(secret).short())
                }
                None => if reader == source { "-" } else { "no secret" }.into(),
            };
            print!("{cell:<24}");
        }
        println!();
    }
    Ok(())
}

async fn stay(sandbox: &Sandbox) -> Result<()> {
    for spoke in &sandbox.spokes {
        sandbox.agents.start_olm_with_sail(spoke).await?;
        sandbox.agents.start_sail(spoke);
    }
    let kubectl = mesh_e2e::tools::tool("kubectl")?;
    let plugin = std::path::absolute(binary("kubectl-mesh")?)?;
    println!("\nThe fleet is up. In another terminal:\n");
    let [tools, plugin] = [&kubectl, &plugin].map(|program| program.parent().unwrap_or(program).display());
    println!("  export PATH={tools}:{plugin}:$PATH");
    println!("  export KUBECONFIG={}", sandbox.hub.kubeconfig.display());
    println!("  kubectl mesh status prod -n team");
    for spoke in &sandbox.spokes {
        sandbox.work_agent_kubeconfig(spoke)?;
        println!("  kubectl --kubeconfig {} -n istio-system get secrets", spoke.kubeconfig.display());
    }
    println!("\nOLM and Sail are stand-ins too. To install Istio, and then roll out another version:\n");
    println!("  kubectl apply -f deploy/examples/walkthrough/mesh.yaml");
    let patch = r#"{"spec":{"controlPlane":{"istio":{"version":"v1.30.2"}}}}"#;
    println!("  kubectl -n team patch mcm prod --type merge -p '{patch}'");
    println!("\nLogs are in {}. Ctrl-C stops and removes everything.", sandbox.dir.folder.display());
    std::future::pending().await
}
