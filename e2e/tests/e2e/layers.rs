//! Imports point one way: from crate to crate, from folder to folder of `model`, and within each folder.

mod imports;

use crate::prelude::*;
use imports::{Import, Module};
use mesh_e2e::tools::{output, repository};
use std::collections::{BTreeMap, BTreeSet};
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
    let binaries =
        [&Controller::ALL.map(Controller::name)[..], &["link-agent", "publisher", "kubectl-mesh"]].concat();
    for binary in &binaries {
        let all = dependencies(binary).await?;
        assert!(!all.iter().any(|name| binaries.contains(&name.as_str())), "{binary}");
    }
    Ok(())
}

#[test]
fn each_folder_of_model_imports_only_from_those_below_it() -> Result<()> {
    let layers = ["plans", "trust", "platform", "discovery", "work", "status", "members", "base"];
    let rank = |module: &Module| layers.iter().position(|layer| *layer == module[0]);
    let imports = imports::of_crate("model")?;
    assert!(imports.iter().any(|import| import.from[0] == "trust" && import.to[0] == "discovery"));
    for Import { from, to } in imports.iter().filter(|import| import.from[0] != import.to[0]) {
        let is_allowed = match (rank(from), rank(to)) {
            (Some(from), Some(to)) => from < to,
            _ => from[0] == "link_agent" && to[0] == "base",
        };
        assert!(is_allowed, "{} imports {}", from.join("::"), to.join("::"));
    }
    Ok(())
}

/// The modules that are on a cycle with their siblings, or lead into one.
fn on_cycles(imports: &[Import]) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut edges = BTreeMap::<Module, BTreeSet<Module>>::new();
    for Import { from, to } in imports {
        // A module and its own parts may use each other.
        if let Some(depth) = from.iter().zip(to).position(|(from, to)| from != to) {
            edges.entry(from[..=depth].into()).or_default().insert(to[..=depth].into());
        }
    }
    loop {
        let left: BTreeSet<Module> = edges.keys().cloned().collect();
        edges.values_mut().for_each(|targets| targets.retain(|target| left.contains(target)));
        edges.retain(|_, targets| !targets.is_empty());
        if edges.len() == left.len() {
            return edges;
        }
    }
}

#[test]
fn no_folder_has_an_import_cycle() -> Result<()> {
    for name in ["model", "common", "link-agent", "kubectl-mesh"] {
        let mut imports = imports::of_crate(name)?;
        assert_eq!(on_cycles(&imports), BTreeMap::new(), "in {name}");

        let backwards: Vec<_> =
            imports.iter().map(|it| Import { from: it.to.clone(), to: it.from.clone() }).collect();
        imports.extend(backwards);
        assert!(!on_cycles(&imports).is_empty(), "no import of {name} was found");
    }
    Ok(())
}
