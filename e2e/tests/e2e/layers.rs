//! Imports point one way: `api`, `model`, `common`, the binaries.

use crate::prelude::*;
use mesh_e2e::tools::{output, repository};
use tokio::process::Command;

/// The names of all crates that the package is built from.
async fn dependencies(package: &str) -> Result<Vec<String>> {
    let mut tree = Command::new(env!("CARGO"));
    tree.current_dir(repository()).args([
        "tree",
        "--frozen",
        "--edges=normal",
        "--prefix=none",
        "-p",
        package,
    ]);
    let lines = output(&mut tree).await?;
    Ok(lines.lines().skip(1).filter_map(|line| line.split(' ').next()).map(Into::into).collect())
}

#[tokio::test]
async fn decisions_have_no_client_and_no_binary_depends_on_another() -> Result<()> {
    let decisions = dependencies("mesh-model").await?;
    assert!(decisions.iter().any(|name| name == "mesh-api"));
    for forbidden in ["mesh-common", "kube-client", "hyper", "tokio", "clap"] {
        assert!(!decisions.iter().any(|name| name == forbidden), "{forbidden}");
    }
    let binaries = [&Controller::ALL.map(Controller::name)[..], &["link-agent", "kubectl-mesh"]].concat();
    for binary in &binaries {
        let all = dependencies(binary).await?;
        assert!(!all.iter().any(|name| binaries.contains(&name.as_str())), "{binary}");
    }
    Ok(())
}
