//! The files in deploy/examples that are meant for the hub.

use crate::prelude::*;
use mesh_e2e::tools::repository;
use std::fs;

/// The same YAML, as other editors and tools save it.
fn respellings(yaml: &str) -> Result<[String; 4]> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    Ok([
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")),
        format!("---\n{}", yaml.trim_end().replace('\n', "  # note\n")),
        yaml.replace(": 360h", ": '360h'").replace(": fleet", ": \"fleet\""),
        // Flow style, with every string quoted and the keys sorted.
        documents
            .iter()
            .map(|document| format!("--- # document\n{document}\n"))
            .collect::<String>()
            .replace("--- # document", "---\n# document"),
    ])
}

#[tokio::test]
async fn each_applies_however_it_is_saved() -> Result<()> {
    Options::spokes(&["a"])
        .run(async |sandbox| {
            sandbox.agents.start_issuer().await?;
            sandbox.agents.start_olm(sandbox.spoke("a")?).await?;
            let folder = repository().join("deploy/examples");
            let mut files: Vec<_> = fs::read_dir(&folder)?
                .flatten()
                .map(|file| file.path())
                // That one needs three clusters, and has a test of its own.
                .filter(|file| file.is_file() && !file.ends_with("mixed-fleet.yaml"))
                .collect();
            files.sort_by_key(|file| (!file.ends_with("minimal.yaml"), file.clone()));
            assert!(files.len() >= 6);
            for file in files {
                sandbox.hub.kubectl(&["apply", "-f", &file.to_string_lossy()]).await?;
                let mesh = sandbox.existing_mesh("team", "prod").await?;
                mesh.ready().await?;
                let spec = mesh.api().get("prod").await?["spec"].take();
                for respelt in respellings(&fs::read_to_string(&file)?)? {
                    let respelt = sandbox.dir.write("respelt.yaml", respelt)?;
                    sandbox.hub.kubectl(&["apply", "-f", &respelt.to_string_lossy()]).await?;
                    assert_eq!(mesh.api().get("prod").await?["spec"], spec, "{}", file.display());
                }
            }
            Ok(())
        })
        .await
}
