//! Looks for every credential that a stand-in or a relay made, wherever we must never write one.

use crate::{
    Sandbox,
    kinds::{CONFIG_MAP, EVENT, MESH, SECRET, WORK},
    objects::{encode, items, name, namespace, text},
    standin::kubelet::Kubelet,
};
use anyhow::{Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use mesh_api::{controllers::Controller, labels, link, names::MeshKey};
use mesh_model::link_agent::secrets::SEALING_KEY;
use serde_json::Value;
use std::fs;

/// So many of its last characters identify a credential.
const MARKER: usize = 26;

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
            let keys = kubelet.spoke.all(SECRET).list(&format!("{}={SEALING_KEY}", labels::CONTENT)).await?;
            credentials
                .extend(keys.iter().filter_map(|secret| secret["data"]["key"].as_str()).map(String::from));
            places.extend(places_on_spoke(kubelet).await?);
        }

        let markers: Vec<String> = credentials.iter().flat_map(|credential| spellings(credential)).collect();
        for (place, content) in places {
            if markers.iter().any(|marker| content.contains(marker)) {
                bail!("a credential is in {place}");
            }
        }
        for mesh in meshes.iter().filter(|mesh| is_wholly_relayed(mesh)) {
            let works = self.works_with_credentials(&MeshKey::new(namespace(mesh), name(mesh))).await?;
            ensure!(works.is_empty(), "a credential is in the works {works:?}");
        }
        Ok(())
    }

    /// The mesh's works that hold a token or a private key under any layers of base64, as `cluster/content`.
    pub async fn works_with_credentials(&self, mesh: &MeshKey) -> Result<Vec<String>> {
        let credentials = self.agents.credentials();
        let markers: Vec<_> =
            credentials.iter().map(|credential| end_of(credential)).chain(["PRIVATE KEY"]).collect();
        let selector =
            format!("{}={},{}={}", labels::MESH_NAMESPACE, mesh.namespace, labels::MESH_NAME, mesh.name);
        let works = self.hub.all(WORK).list(&selector).await?;
        let found = works.iter().filter(|work| holds(work, &markers));
        Ok(found
            .map(|work| format!("{}/{}", namespace(work), text(&work["metadata"]["labels"][labels::CONTENT])))
            .collect())
    }
}

fn is_wholly_relayed(mesh: &Value) -> bool {
    mesh["spec"]["security"]["discovery"]["mode"] == "Relayed"
        && items(&mesh["status"]["discovery"]["directReaders"]).is_empty()
}

fn holds(value: &Value, markers: &[&str]) -> bool {
    match value {
        Value::String(text) => hides(text, markers),
        Value::Array(list) => list.iter().any(|item| holds(item, markers)),
        Value::Object(members) => members.values().any(|member| holds(member, markers)),
        _ => false,
    }
}

/// Looks in the text, and in every run of base64 in it.
fn hides(text: &str, markers: &[&str]) -> bool {
    let runs = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '+' | '/'));
    let mut layers =
        runs.filter(|run| run.len() >= MARKER).filter_map(|run| BASE64_STANDARD_NO_PAD.decode(run).ok());
    markers.iter().any(|marker| text.contains(marker))
        || layers.any(|layer| hides(&String::from_utf8_lossy(&layer), markers))
}

fn end_of(credential: &str) -> &str {
    &credential[credential.len().saturating_sub(MARKER)..]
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
    let end = end_of(credential);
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

    #[test]
    fn a_credential_is_found_under_any_layers() {
        let credential = "header.claims.abcdefghijklmnopqrstuvwxyz0123456789";
        let mut layer = credential.to_owned();
        for _ in 0..5 {
            let work = serde_json::json!({"manifests": [{"data": layer}]});
            assert!(holds(&work, &[end_of(credential)]) && !holds(&work, &["another credential"]));
            layer = encode(format!("token: {layer}\n"));
        }
    }
}
