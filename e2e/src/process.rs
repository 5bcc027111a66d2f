//! Child processes that never outlive their sandbox.

use crate::until;
use anyhow::{Context, Result, ensure};
use std::{
    fs::{self, OpenOptions},
    net::TcpListener,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

/// A process group and a folder. A reaper outside the group waits for its stdin to close, which
/// also happens when this process is killed, and then ends the one and removes the other.
pub struct WorkDir {
    pub folder: PathBuf,
    group_leader: Child,
    reaper: Child,
}

impl WorkDir {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("multicluster-mesh-").tempdir()?.keep();
        let group_leader = Command::new("cat").process_group(0).stdin(Stdio::piped()).spawn()?;
        let reaper = Command::new("sh")
            .args([
                "-c",
                r#"read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#,
                "sh",
            ])
            .arg(group_leader.id().to_string())
            .arg(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { folder, group_leader, reaper })
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        fs::write(&path, content)?;
        Ok(path)
    }

    /// Its output is appended to `<name>.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let log = self.folder.join(format!("{name}.log"));
        let file = OpenOptions::new().create(true).append(true).open(&log)?;
        command.process_group(self.group_leader.id().try_into()?).current_dir(&self.folder);
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        Ok(Process { child: child.with_context(|| format!("cannot start {name}"))?, log })
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        // Waiting closes stdin first.
        let _ = (self.reaper.wait(), self.group_leader.wait());
    }
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        let sent = Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id())]).status()?;
        ensure!(sent.success(), "cannot send SIG{name}");
        Ok(())
    }

    pub fn kill(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }

    pub fn exit(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Waits for `probe` to succeed, and gives up at once if the process ends.
    pub async fn started(&mut self, probe: impl AsyncFn() -> Result<String>) -> Result<()> {
        let wait = async || match self.exit() {
            Some(_) => Ok(false),
            None => probe().await.map(|_| true),
        };
        let runs = until("a server start", wait).await;
        ensure!(runs.is_ok_and(|runs| runs), "{} did not start:\n{}", self.log.display(), self.log_tail(5));
        Ok(())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self, lines: usize) -> String {
        let log = self.log();
        let all: Vec<_> = log.lines().filter(|line| !line.contains("DEBUG")).collect();
        all[all.len().saturating_sub(lines)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Below the range of outgoing connections, one of which could take the port before its server does.
pub fn free_port() -> Result<u16> {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..20_000)));
    (0..1000)
        .filter_map(|_| u16::try_from(10_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 20_000).ok())
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .context("no free port")
}
