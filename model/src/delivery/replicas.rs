//! How far a Deployment on a cluster has rolled out, from the feedback on its work.

use crate::ocm::work::Observed;
use mesh_api::ocm::work::ManifestConfig;

const GENERATION: &str = "generation";
const STATUS_FIELDS: [&str; 4] = ["observedGeneration", "replicas", "updatedReplicas", "availableReplicas"];

pub fn ask(deployment: &mut ManifestConfig) {
    deployment.feed_back(GENERATION, ".metadata.generation");
    for field in STATUS_FIELDS {
        deployment.feed_back(field, &format!(".status.{field}"));
    }
}

pub fn available(deployment: &Observed) -> u64 {
    number(deployment, "availableReplicas")
}

/// The old pods stay available while the new ones cannot start, so availability alone would hide a bad image.
pub fn is_rolling(deployment: &Observed) -> bool {
    let [observed_generation, replicas, updated, _] = STATUS_FIELDS.map(|field| number(deployment, field));
    let has_a_status = deployment.value("observedGeneration").is_some();
    has_a_status && (observed_generation < number(deployment, GENERATION) || updated < replicas)
}

/// A status leaves out a count of zero.
fn number(deployment: &Observed, name: &str) -> u64 {
    deployment.value(name).and_then(|text| text.parse().ok()).unwrap_or(0)
}
