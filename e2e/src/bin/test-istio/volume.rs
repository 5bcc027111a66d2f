//! Stands in for the kubelet's volume of the Secret `cacerts`.

use anyhow::Result;
use mesh_e2e::{
    Sandbox,
    kinds::SECRET,
    links::data_of,
    objects::{Objects, text},
};
use std::{fs, os::unix::fs::symlink, path::Path, time::Duration};
use tokio::{task::JoinSet, time::sleep};

/// The real kubelet takes up to a minute.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Puts it where istiod looks, and keeps it up to date until the result is dropped.
pub async fn mount_cacerts(sandbox: &Sandbox, spoke: &str) -> Result<JoinSet<()>> {
    let (secrets, folder) =
        (sandbox.spoke(spoke)?.within(SECRET, "istio-system"), sandbox.dir.folder.join("etc/cacerts"));
    update(&secrets, &folder).await?;
    let mut task = JoinSet::new();
    task.spawn(async move {
        loop {
            sleep(LOOK_EVERY).await;
            if let Err(error) = update(&secrets, &folder).await {
                eprintln!("cannot update the volume: {error:#}");
            }
        }
    });
    Ok(task)
}

/// Each file is a link through `..data`, which is swapped in one step.
async fn update(secrets: &Objects, folder: &Path) -> Result<()> {
    let secret = secrets.get("cacerts").await?;
    let version = format!("..{}", text(&secret["metadata"]["resourceVersion"]));
    if folder.join(&version).exists() {
        return Ok(());
    }
    fs::create_dir_all(folder.join(&version))?;
    for (key, value) in data_of(&secret) {
        fs::write(folder.join(&version).join(&key), value.0)?;
        if !folder.join(&key).is_symlink() {
            symlink(Path::new("..data").join(&key), folder.join(&key))?;
        }
    }
    symlink(version, folder.join("..data_tmp"))?;
    Ok(fs::rename(folder.join("..data_tmp"), folder.join("..data"))?)
}
