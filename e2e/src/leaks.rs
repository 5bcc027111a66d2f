//! Looks for every credential that a stand-in or a relay made, wherever we must never write one.

use crate::{
    Sandbox,
    kinds::{CONFIG_MAP, EVENT, MESH, SECRET},
    objects::{encode, name, namespace},
    standin::kubelet::Kubelet,
};
use anyhow::{Result, bail};
use mesh_api::{controllers::Controller, link};
use std::fs;

impl Sandbox {
    pub async fn check_no_leaks(&self) -> Result<()> {
        let is_ours = |log: &str| {
            log.contains(link::AGENT)
                || Controller::ALL.iter().any(|controller| log.contains(controller.name()))
        };
        let mut places = Vec::new();
        for file in fs::read_dir(&self.dir.folder)? {
            let path = file?.path();
            if path.extension().is_some_and(|extension| extension == "log")
                && is_ours(&path.to_string_lossy())
            {
                places.push((
                    path.display().to_string(),
                    String::from_utf8_lossy(&fs::read(&path)?).into_owned(),
                ));
            }
        }
        let replicas = self.replicas.lock().clone();
        for replica in replicas {
            places.push(("metrics".into(), replica.metrics().await?));
        }
        let meshes = self.hub.all(MESH).list("").await?;
        for mesh in &meshes {
            for kind in [SECRET, CONFIG_MAP] {
                let objects = self.hub.within(kind, namespace(mesh)).list("").await?;
                let tokens_only = objects.iter().filter(|object| object["type"] != "kubernetes.io/tls");
                places.push((
                    "a mesh's namespace".into(),
                    serde_json::to_string(&tokens_only.collect::<Vec<_>>())?,
                ));
            }
        }
        places.push(("a mesh".into(), serde_json::to_string(&meshes)?));
        places.push(("an event".into(), serde_json::to_string(&self.hub.all(EVENT).list("").await?)?));

        let mut credentials = self.agents.credentials();
        for kubelet in &self.kubelets {
            credentials.extend(kubelet.relay_tokens().await?);
            places.extend(places_on_spoke(kubelet).await?);
        }

        let markers: Vec<String> = credentials.iter().flat_map(|credential| spellings(credential)).collect();
        for (place, content) in places {
            if markers.iter().any(|marker| content.contains(marker)) {
                bail!("a credential is in {place}");
            }
        }
        Ok(())
    }
}

async fn places_on_spoke(kubelet: &Kubelet) -> Result<Vec<(String, String)>> {
    let mut places = Vec::new();
    for pod in kubelet.pods().iter().filter(|pod| pod.is_ready()) {
        places.push(("an agent's metrics".into(), pod.metrics().await?));
    }
    // The report is one of the ConfigMaps.
    for kind in [CONFIG_MAP, EVENT] {
        for object in kubelet.spoke.all(kind).list("").await? {
            let place = format!("{} {} on {}", kind.name, name(&object), kubelet.spoke.name);
            places.push((place, object.to_string()));
        }
    }
    Ok(places)
}

/// Its end as it is, and in base64 at each of the three alignments.
fn spellings(credential: &str) -> Vec<String> {
    let end = &credential[credential.len().saturating_sub(26)..];
    let encoded = (0..3).filter_map(|skip| end.get(skip..skip + 24)).map(encode);
    encoded.chain([end.to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_found_inside_base64_at_any_offset() {
        let credential = "header.claims.abcdefghijklmnopqrstuvwxyz0123456789";
        for prefix in ["", "a", "ab"] {
            let encoded = encode(format!("{prefix}{credential}\n"));
            assert!(spellings(credential).iter().any(|spelling| encoded.contains(spelling)));
        }
    }
}
