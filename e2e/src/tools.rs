//! Finds the programs that the sandbox runs, and fetches other people's on first use.

use anyhow::{Context, Result, ensure};
use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

const KUBERNETES: &[&str] =
    &["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd", "kubernetes-helm"];

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(1).unwrap_or(Path::new("/")).into()
}

/// etcd, kube-apiserver, kube-controller-manager, kubectl or helm.
pub fn tool(name: &str) -> Result<PathBuf> {
    let supplied = env::var_os("KUBEBUILDER_ASSETS").map(|folder| Path::new(&folder).join(name));
    if let Some(path) = supplied.filter(|path| path.exists()) {
        return Ok(std::path::absolute(path)?);
    }
    let mut fetch = Command::new("micromamba");
    fetch.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix", "./kubernetes"]);
    let cached = cached("kubernetes", fetch.args(KUBERNETES)).with_context(|| {
        format!(
            "cannot fetch {name}: install micromamba, or set KUBEBUILDER_ASSETS to a folder that has etcd, \
             kube-apiserver, kube-controller-manager, kubectl and helm"
        )
    })?;
    Ok(cached.join("bin").join(name))
}

/// The command for etcd or one of Kubernetes' servers.
pub fn go_server(name: &str, for_benchmark: bool) -> Result<Command> {
    let mut command = Command::new(tool(name)?);
    if !for_benchmark {
        // Collecting garbage takes a fifth of an API server's time, and this makes it a quarter as frequent.
        // The limit is there since several sandboxes have to fit in memory.
        command.env("GOGC", "400").env("GOMEMLIMIT", "900MiB");
    }
    Ok(command)
}

/// From the PATH, or else unpacked from Debian's package, which would start a server if installed.
pub fn promtool() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    if let Some(found) =
        env::split_paths(&path).map(|folder| folder.join("promtool")).find(|path| path.exists())
    {
        return Ok(found);
    }
    let script = "{ apt-get download promtool 2>/dev/null || apt-get download prometheus; } \
                  && dpkg -x prom*.deb prometheus && rm prom*.deb";
    let cached = cached("prometheus", Command::new("sh").args(["-c", script]));
    Ok(cached.context("cannot fetch promtool: put it on the PATH")?.join("usr/bin/promtool"))
}

/// A folder in the cache, which `fetch` makes on first use.
fn cached(folder: &str, fetch: &mut Command) -> Result<PathBuf> {
    let cache = repository().join(".cache");
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    let complete = cache.join(format!("{folder}.complete"));
    if !complete.exists() {
        eprintln!("Fetching {folder} into {}", cache.display());
        ensure!(fetch.current_dir(&cache).status()?.success(), "{fetch:?} failed");
        File::create(complete)?;
    }
    Ok(cache.join(folder))
}

/// One of our binaries: from `MESH_BINARIES`, or else built with the program that is running.
pub fn binary(name: &str) -> Result<PathBuf> {
    let program = env::current_exe()?;
    let built = program.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).map(PathBuf::from);
    let path = env::var_os("MESH_BINARIES").map(PathBuf::from).or(built).unwrap_or_default().join(name);
    ensure!(path.exists(), "{} is missing: run `cargo build --workspace`", path.display());
    Ok(path)
}

/// The chart: `MESH_CHART`, or else this checkout's.
pub fn chart() -> PathBuf {
    env::var_os("MESH_CHART").map_or_else(|| repository().join("deploy/chart"), PathBuf::from)
}

/// Runs a program to its end. The error holds what it wrote to stderr.
pub async fn output(command: &mut tokio::process::Command) -> Result<String> {
    let output = command.kill_on_drop(true).output().await.with_context(|| format!("{command:?}"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{}", format!("{stderr}{stdout}").trim());
    Ok(stdout.into_owned())
}
