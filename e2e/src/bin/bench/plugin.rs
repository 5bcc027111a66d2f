//! How long each command of `kubectl mesh` takes, beside kubectl for the same objects.

use crate::{meter::median, table::Table};
use anyhow::{Result, ensure};
use mesh_e2e::{
    Sandbox,
    mesh::Mesh,
    tools::{binary, tool},
};
use serde_json::json;
use std::{path::Path, process::Stdio};
use tokio::{process::Command, time::Instant};

const ROUNDS: usize = 5;

pub async fn time_commands(
    table: &Table,
    sandbox: &Sandbox,
    mesh: &Mesh<'_>,
    clusters: &[String],
) -> Result<()> {
    let stored = mesh.api().get(&mesh.key.name).await?;
    let (metadata, mut spec) = (json!({"name": mesh.key.name}), stored["spec"].clone());
    // This edit withdraws every link.
    spec["clusterSelector"] = json!({"matchLabels": {"tier": "none"}});
    let edited = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"], "metadata": metadata, "spec": spec});
    sandbox.dir.write("edited.json", edited.to_string())?;

    let (first, second) = (&clusters[0], &clusters[1]);
    let commands = [
        "status",
        "links",
        "links -o json",
        "links -o dot",
        &format!("why {first} {second}"),
        "check",
        "preview -f edited.json",
        &format!("drain {first}"),
        &format!("undrain {first}"),
        "confirm",
        "revoke",
        &format!("accept-root {}", "ab".repeat(32)),
    ];
    for args in commands {
        let seconds = time(sandbox, &binary("kubectl-mesh")?, args).await?;
        table.at_most(&format!("kubectl mesh {args:.24}"), seconds, 1.0, " s");
    }
    for args in ["get meshmembers", "get mcm,meshmembers -o json"] {
        table.measure(&format!("kubectl {args}"), time(sandbox, &tool("kubectl")?, args).await?, None, " s");
    }
    Ok(())
}

/// In seconds. An action shows its plan and stops, since nobody agrees to it. `undrain` and `confirm` find nothing to do.
async fn time(sandbox: &Sandbox, program: &Path, args: &str) -> Result<f64> {
    let mut command = Command::new(program);
    command.args(args.split(' ')).arg("--namespace=team").arg("--kubeconfig").arg(&sandbox.hub.kubeconfig);
    command.current_dir(&sandbox.dir.folder).env("KUBECACHEDIR", "kubectl-cache").stdin(Stdio::null());
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        let output = command.output().await?;
        times.push(began.elapsed().as_secs_f64());
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(!output.stdout.is_empty(), "{args}: {complaint}");
    }
    Ok(median(times))
}
