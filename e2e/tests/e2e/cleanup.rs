//! The sandbox itself.

use crate::prelude::*;
use std::{fs, path::Path, process::Stdio};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

/// The processes whose working directory is the sandbox's folder.
fn running_in(folder: &str) -> Result<usize> {
    let places =
        fs::read_dir("/proc")?.flatten().filter_map(|process| fs::read_link(process.path().join("cwd")).ok());
    Ok(places.filter(|place| place.to_string_lossy().starts_with(folder)).count())
}

/// SIGKILL is the hard case of Ctrl-C: no code of the sandbox's gets to run.
#[tokio::test]
async fn nothing_is_left_when_it_is_killed() -> Result<()> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_demo"));
    let mut sandbox = command.arg("--stay").stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(sandbox.stdout.take().unwrap()).lines();
    let folder = loop {
        let line = lines.next_line().await?.context("the sandbox did not come up")?;
        if let Some((folder, _)) = line.strip_prefix("Logs are in ").and_then(|rest| rest.split_once(". ")) {
            break fs::canonicalize(folder)?.to_string_lossy().into_owned();
        }
    };
    let everything = "four API servers, each with etcd and a controller manager, four controllers, six agents and six publishers";
    until(everything, async || check!(running_in(&folder)? == 28)).await?;
    sandbox.kill().await?;
    until("all of it gone", async || check!(running_in(&folder)? == 0 && !Path::new(&folder).exists())).await
}
